"""The public function, and what it remembers."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar

from hooke.data.inputs import Data
from hooke.errors import FormulaError, HookeError
from hooke.formula.model_data import ModelData
from hooke.formula.screening import Weighting
from hooke.inference.fit import Fit
from hooke.inference.recipe import Recipe
from hooke.models.glm.estimation import estimate
from hooke.models.glm.families import Family
from hooke.models.glm.response import oriented
from hooke.models.grouped import groupable, run

if TYPE_CHECKING:
    from hooke.models.glm.fit import GeneralizedFit


@groupable
def glm(
    formula: str,
    data: Data,
    *,
    family: str = "binomial",
    link: str | None = None,
    event: str | bool | int | None = None,
    firth: bool = False,
    weights: str | None = None,
    freq: str | None = None,
    se: str = "auto",
    cluster: str | None = None,
    level: float = 0.95,
    by: str | None = None,
    progress: bool | None = None,
) -> "GeneralizedFit":
    """Fit a generalized linear model, as in glm("died ~ age + dose", "trial.csv").

    family: "binomial" (logistic regression), "poisson", "negative_binomial", "gamma",
        "gaussian", "quasibinomial" or "quasipoisson". A binomial response is 0/1, Boolean, two
        labels or cbind(successes, failures).
    link: logit, probit or cloglog for a binomial; log, identity or sqrt for counts; log, inverse
        or identity for gamma; identity, log or inverse for Gaussian. The first is the default.
    event: the outcome whose chance is modelled, if not 1, True, "yes" or the later label.
    firth: penalize a binomial or Poisson likelihood, so that estimates are always finite.
    weights: a column of relative precisions; for proportions, their numbers of trials.
    freq: a column that says how many times each row was observed.
    se: "classical", "robust", "hc0" to "hc3", or "auto", which is classical unless the data
        reject the family's variance and that changes the answer.
    cluster: a column whose equal values mark rows that may depend on each other.
    level: the intervals' confidence level.
    by: a column; each of its groups gets a fit, and the result has one table for all.
    """
    recipe = GeneralizedRecipe(
        formula=formula,
        weighting=Weighting(weights, freq, None, cluster),
        family=Family.named(family, link).name,
        link=link,
        event=None if event is None else str(event),
        firth=firth,
        se=se,
        level=level,
    )
    fit: GeneralizedFit = run(recipe, data, by, progress)
    return fit


@dataclass(frozen=True, kw_only=True)
class GeneralizedRecipe(Recipe):
    function: ClassVar[str] = "glm"

    family: str = "binomial"
    link: str | None = None
    event: str | None = None
    firth: bool = False

    def __post_init__(self) -> None:
        super().__post_init__()
        family = Family.named(self.family, self.link)
        if not isinstance(self.firth, bool):
            raise HookeError(f"firth must be True or False, not {self.firth!r}.")
        if self.firth and not (family.name in ("binomial", "poisson") and family.can_separate):
            raise HookeError("firth=True is for the binomial family, and Poisson with a log link.")
        if self.event is not None and family.kind.response != "share":
            raise HookeError(f"event= is for two outcomes. Leave it out of a {family.name} fit.")
        if self.weighting.estimated:
            raise HookeError('weights="estimate" is for lm. Here the family sets the variance.')

    def fit_data(self, data: ModelData, like: Fit | None) -> "GeneralizedFit":
        from hooke.models.glm.fit import GeneralizedFit

        if not data.design.names:
            raise FormulaError('The model has no terms. "y ~ 1" fits a mean.')
        family = Family.named(self.family, self.link)
        if like is None:
            data = oriented(data, family, self.event)
        start = like.beta if isinstance(like, GeneralizedFit) and not like.separation else None
        return GeneralizedFit.of(self, data, estimate(data, family, firth=self.firth, start=start))
