"""The checks of a regression, in the order in which their faults should be mended."""

from hooke.inference.checks.collinearity import collinearity_findings
from hooke.inference.checks.influence import row_examiner, row_findings
from hooke.inference.checks.noise import residual_findings, residual_summer, variance_finding
from hooke.inference.checks.pilot import pilot_fit, row_drawer
from hooke.inference.checks.shape import examine_shape
from hooke.inference.linear_predictor import LinearPredictorFit
from hooke.inference.regression import RegressionFit
from hooke.inference.result import Finding
from hooke.inference.spread import fit_variance_function


def regression_findings(fit: RegressionFit) -> list[Finding]:
    """A large fit with no fault takes one pass."""
    collinear = collinearity_findings(fit) if isinstance(fit, LinearPredictorFit) else []
    if fit.exact or fit.df_residual < 2 or not fit.basis.rank or not fit.rss > 0:
        return collinear
    steps = row_examiner(fit), residual_summer(fit.linearization()), row_drawer(fit)
    suspects, residuals, drawn = fit.data.reduce(
        lambda rows: (steps[0](rows), steps[1](rows), steps[2](rows)), width=fit.basis.width
    )
    pilot = pilot_fit(fit, drawn)
    # A missed curve looks like unequal, dependent and skewed noise, so it is taken out first.
    shape = examine_shape(fit, pilot)
    unequal = variance_finding(fit, shape) if fit.has_normal_noise else []
    if unequal and not shape.findings:  # each row is then held against its own spread
        small = pilot or fit
        function = fit_variance_function(small.linearization(), fit.spread_test.outward)
        examine = row_examiner(fit, lambda rows: function.sd(small.basis, small.gradient(rows)))
        suspects = fit.data.reduce(examine, width=fit.basis.width)
    noise = residual_findings(fit, residuals, shape, bool(unequal), suspects.count)
    return [*shape.findings, *unequal, *row_findings(fit, suspects), *collinear, *noise]
