"""The checks of a regression, in the order in which their faults should be mended."""

from hooke.inference.checks.collinearity import collinearity_findings
from hooke.inference.checks.influence import row_findings
from hooke.inference.checks.noise import residual_findings, variance_finding
from hooke.inference.checks.shape import examine_shape
from hooke.inference.linear_predictor import LinearPredictorFit
from hooke.inference.regression import RegressionFit
from hooke.inference.result import Finding
from hooke.inference.spread import fit_variance_function


def regression_findings(fit: RegressionFit) -> list[Finding]:
    collinear = collinearity_findings(fit) if isinstance(fit, LinearPredictorFit) else []
    if fit.exact or fit.df_residual < 2 or not fit.basis.rank or not fit.rss > 0:
        return collinear
    # A missed curve looks like unequal, dependent and skewed noise, so it is taken out first.
    shape = examine_shape(fit)
    unequal = variance_finding(fit, shape) if fit.is_least_squares else []
    yardstick = None
    if unequal and not shape.findings:
        yardstick = fit.variance_function or fit_variance_function(
            shape.model, fit.spread_test.outward
        )
    rows, outliers = row_findings(fit, yardstick)
    noise = residual_findings(fit, shape, bool(unequal), outliers)
    return [*shape.findings, *unequal, *rows, *collinear, *noise]
