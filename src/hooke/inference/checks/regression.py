"""The checks of a regression, in the order in which their faults should be mended."""

from hooke.data.exclusion import without
from hooke.errors import HookeError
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
    if unequal and not shape.findings:
        rest = pilot or _without_row(fit, suspects.gross_row)
        if pilot is None and min(rest.spread_test.p_trend, rest.spread_test.p_outward) > 0.05:
            unequal = []  # one gross error was all of it
        elif fit.spread_test.mappable:  # each row is then held against its own spread
            function = fit_variance_function(rest.linearization(), fit.spread_test.outward)
            examine = row_examiner(fit, lambda rows: function.sd(rest.basis, rest.gradient(rows)))
            suspects = fit.data.reduce(examine, width=fit.basis.width)
    noise = residual_findings(fit, residuals, shape, bool(unequal), suspects.count)
    return [*shape.findings, *unequal, *row_findings(fit, suspects), *collinear, *noise]


def _without_row(fit: RegressionFit, number: int | None) -> RegressionFit:
    """A gross error would otherwise swell the spread that it is judged by."""
    if number is None:
        return fit
    try:
        rest: RegressionFit = fit.recipe.fit(without(fit.data.source, number), like=fit)
    except HookeError:
        return fit
    return rest
