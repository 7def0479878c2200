"""Which pictures each kind of result has. The first is its default."""

from collections.abc import Callable
from typing import Any

from hooke.inference.fit import Fit
from hooke.present.plots import choices, diagnostics, effects, estimates, likelihoods, sampling
from hooke.present.plots.canvas import Canvas
from hooke.present.plots.points import is_binary

Kinds = dict[str, Callable[[Any, Canvas], None]]

PANELS = ("residuals", "quantile", "scale", "leverage")

# By the name of a class or a base, so that drawing one result imports no other's code.
_BY_CLASS: dict[str, Kinds] = {
    "Anova": {"tests": estimates.term_tests},
    "Bootstrap": {"distribution": sampling.replicates, "coefficients": estimates.coefficients},
    "Candidates": {"errors": choices.candidate_errors},
    "Comparison": {"differences": choices.differences},
    "Decision": {"hypotheses": sampling.hypotheses},
    "Description": {"columns": estimates.columns_described},
    "Expectation": {"convergence": sampling.convergence},
    "GroupedFit": {"coefficients": estimates.by_group},
    "Importance": {"importance": choices.importance},
    "Posterior": {"posterior": estimates.posterior},
    "Power": {"power": sampling.power_curve},
    "PredictionStudy": {"errors": sampling.error_parts},
    "Ranking": {"density": likelihoods.density},
    "Rule": {"hypotheses": sampling.hypotheses, "trade_off": sampling.trade_off},
    "Study": {"distribution": sampling.estimators, "coverage": sampling.coverage},
    "TestResult": {"distribution": sampling.under_null, "estimate": estimates.coefficients},
}


def kinds_of(result: Any) -> Kinds:
    if isinstance(result, list):
        return {"curves": choices.overlaid} if all(isinstance(r, Fit) for r in result) else {}
    classes = [cls.__name__ for cls in type(result).__mro__]
    if "LikelihoodFit" in classes:
        return _of_likelihood(result)
    if isinstance(result, Fit):
        return _of_fit(result, classes)
    if "CrossValidation" in classes:
        return _of_validation(result)
    if known := next((name for name in classes if name in _BY_CLASS), None):
        return _BY_CLASS[known]
    if estimates.value_column(result.columns()) is not None:
        return {"coefficients": estimates.coefficients}
    return {"table": estimates.any_table}


def _of_fit(fit: Any, classes: list[str]) -> Kinds:
    kinds: Kinds = {}
    has_rows = fit.attached is not None and len(fit.design.response_levels or ()) <= 2
    if "ElasticNetFit" in classes:
        kinds["path"] = choices.path
    if "SubsetsFit" in classes:
        kinds["errors"] = choices.candidate_errors
    if has_rows and fit.design.predictors:
        kinds |= {"fit": effects.fitted_curve, "effects": effects.effects}
    if has_rows and "PolynomialFit" in classes:
        kinds["candidates"] = choices.degrees
    if "TunedFit" in classes:
        kinds["errors"] = choices.candidate_errors
    if hasattr(fit, "coef"):
        kinds["coefficients"] = estimates.coefficients
    if has_rows and is_binary(fit):
        kinds |= _of_chances(diagnostics.own_outcomes, "on the fit's own rows")
    if has_rows:
        panels = PANELS if "RegressionFit" in classes else PANELS[:1]
        # Yes-or-no residuals are never normal or equal in spread, so those panels say nothing.
        kinds |= {"diagnostics": diagnostics.panel(*panels[:: 3 if is_binary(fit) else 1])}
        kinds |= {name: diagnostics.panel(name) for name in panels}
    if has_rows and "profile" in getattr(fit, "intervals", ()):
        kinds["profile"] = likelihoods.profiles
    return kinds


def _of_likelihood(fit: Any) -> Kinds:
    kinds: Kinds = {"density": likelihoods.density} if fit.has_distribution else {}
    if fit.attached is not None:
        kinds |= {"likelihood": likelihoods.profiles, "profile": likelihoods.profiles}
        if fit.has_distribution and not fit.n_censored:
            kinds["quantile"] = likelihoods.quantiles
    return kinds | {"coefficients": estimates.coefficients}


def _of_validation(result: Any) -> Kinds:
    kinds: Kinds = {}
    if is_binary(result.fit):
        kinds = _of_chances(diagnostics.held_out_outcomes, "held out")
    elif result.fit.design.response_levels is None:
        kinds["predictions"] = choices.held_out
    return kinds | ({"folds": choices.fold_errors} if len(result.fold_errors) else {})


def _of_chances(outcomes: Callable[[Any], Any], whose: str) -> Kinds:
    def drawing(draw: Callable[..., None]) -> Callable[[Any, Canvas], None]:
        return lambda result, canvas: draw(canvas.axes(), *outcomes(result), whose)

    return {"roc": drawing(diagnostics.roc), "calibration": drawing(diagnostics.calibration)}
