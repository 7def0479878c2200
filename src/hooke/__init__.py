"""Fit a model to a table and learn how far to believe it.

Names load on first use, so that a small job does not pay for SciPy's or Numba's import.
"""

from importlib import import_module
from typing import TYPE_CHECKING

_HOMES = {
    "simulation_test": "hypothesis.simulated",
    "likelihood_ratio": "hypothesis.decision",
    "study": "resampling.study",
    "expect": "resampling.expect",
    "compare": "resampling.validation.compare",
    "cv": "resampling.validation.cv",
    "mle": "models.likelihood.mle",
    "smooth": "models.local.smooth",
    "knn": "models.local.knn",
    "polynomial": "models.polynomial",
    "Estimate": "inference.estimate",
    "HookeError": "errors",
    "anova": "inference.anova",
    "bootstrap": "resampling.bootstrap",
    "permutation_test": "resampling.permutation",
    "configure": "settings",
    "curve": "models.curve",
    "elastic_net": "models.penalized.functions",
    "lasso": "models.penalized.functions",
    "ridge": "models.penalized.functions",
    "subsets": "models.subsets.recipe",
    "glm": "models.glm.recipe",
    "lm": "models.linear",
    "load": "storage",
    "orthogonal": "models.orthogonal",
    "read": "data.files",
    "scan": "data.files",
    "score": "inference.scores",
    "export": "present.export",
    "plot": "present.plots",
    "report": "present.report",
    "without": "data.exclusion",
    "adjust": "hypothesis.adjust",
    "anova_test": "hypothesis.oneway",
    "bayes": "hypothesis.bayes",
    "binomial_test": "hypothesis.proportions",
    "chi2_test": "hypothesis.contingency",
    "correlation": "hypothesis.correlation",
    "describe": "hypothesis.describe",
    "fisher_test": "hypothesis.contingency",
    "mean": "hypothesis.means",
    "power": "hypothesis.power",
    "proportion": "hypothesis.proportions",
    "proportions_test": "hypothesis.proportions",
    "quantile": "hypothesis.dispersion",
    "rank_test": "hypothesis.ranks",
    "rate": "hypothesis.rates",
    "t_test": "hypothesis.means",
    "variance": "hypothesis.dispersion",
    "z_test": "hypothesis.means",
}
__all__ = sorted(_HOMES)
__version__ = "0.1.0"

if TYPE_CHECKING:
    from hooke.data.exclusion import without as without
    from hooke.data.files import read as read
    from hooke.data.files import scan as scan
    from hooke.errors import HookeError as HookeError
    from hooke.hypothesis.adjust import adjust as adjust
    from hooke.hypothesis.bayes import bayes as bayes
    from hooke.hypothesis.contingency import chi2_test as chi2_test
    from hooke.hypothesis.contingency import fisher_test as fisher_test
    from hooke.hypothesis.correlation import correlation as correlation
    from hooke.hypothesis.decision import likelihood_ratio as likelihood_ratio
    from hooke.hypothesis.describe import describe as describe
    from hooke.hypothesis.dispersion import quantile as quantile
    from hooke.hypothesis.dispersion import variance as variance
    from hooke.hypothesis.means import mean as mean
    from hooke.hypothesis.means import t_test as t_test
    from hooke.hypothesis.means import z_test as z_test
    from hooke.hypothesis.oneway import anova_test as anova_test
    from hooke.hypothesis.power import power as power
    from hooke.hypothesis.proportions import binomial_test as binomial_test
    from hooke.hypothesis.proportions import proportion as proportion
    from hooke.hypothesis.proportions import proportions_test as proportions_test
    from hooke.hypothesis.ranks import rank_test as rank_test
    from hooke.hypothesis.rates import rate as rate
    from hooke.hypothesis.simulated import simulation_test as simulation_test
    from hooke.inference.anova import anova as anova
    from hooke.inference.estimate import Estimate as Estimate
    from hooke.inference.scores import score as score
    from hooke.models.curve import curve as curve
    from hooke.models.glm.recipe import glm as glm
    from hooke.models.likelihood.mle import mle as mle
    from hooke.models.linear import lm as lm
    from hooke.models.local.knn import knn as knn
    from hooke.models.local.smooth import smooth as smooth
    from hooke.models.orthogonal import orthogonal as orthogonal
    from hooke.models.penalized.functions import elastic_net as elastic_net
    from hooke.models.penalized.functions import lasso as lasso
    from hooke.models.penalized.functions import ridge as ridge
    from hooke.models.polynomial import polynomial as polynomial
    from hooke.models.subsets.recipe import subsets as subsets
    from hooke.present.export import export as export
    from hooke.present.plots import plot as plot
    from hooke.present.report import report as report
    from hooke.resampling.bootstrap import bootstrap as bootstrap
    from hooke.resampling.expect import expect as expect
    from hooke.resampling.permutation import permutation_test as permutation_test
    from hooke.resampling.study import study as study
    from hooke.resampling.validation.compare import compare as compare
    from hooke.resampling.validation.cv import cv as cv
    from hooke.settings import configure as configure
    from hooke.storage import load as load
else:

    def __getattr__(name: str) -> object:
        if name not in _HOMES:
            raise AttributeError(f"module 'hooke' has no attribute {name!r}")
        value = globals()[name] = getattr(import_module(f"hooke.{_HOMES[name]}"), name)
        return value

    def __dir__() -> list[str]:
        return __all__
