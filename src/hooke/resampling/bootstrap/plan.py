"""The options that say how to resample."""

from dataclasses import dataclass, replace
from typing import Any

from hooke.errors import HookeError, check_choice, check_count
from hooke.numeric.arrays import Array, Indices
from hooke.resampling.bootstrap.units import Units

RESPONSE_SCHEMES = ("residual", "wild", "parametric")
SCHEMES = ("rows", "strata", "clusters", "blocks", "poisson", *RESPONSE_SCHEMES)
_SPELLINGS = {
    "row": "rows",
    "stratified": "strata",
    "cluster": "clusters",
    "block": "blocks",
    "residuals": "residual",
}


@dataclass(frozen=True)
class Plan:
    scheme: str | None
    strata: Any  # a column's name, or a label for each row
    cluster: Any
    block: int | None

    def settled(self, in_memory: bool = True) -> "Plan":
        """With the scheme that the other options imply, and none of them left unused."""
        scheme, strata, cluster = self.scheme, self.strata is not None, self.cluster is not None
        block = None if self.block is None else check_count("block", self.block)
        if scheme is not None:
            spelt = _SPELLINGS.get(scheme, scheme) if isinstance(scheme, str) else scheme
            scheme = check_choice("scheme", spelt, SCHEMES)
        elif block is not None:
            scheme = "blocks"
        elif not (in_memory or strata):
            scheme = "poisson"
        else:
            scheme = "clusters" if cluster else "strata" if strata else "rows"
        if (scheme == "strata" and not strata) or (scheme == "clusters" and not cluster):
            option = "strata" if scheme == "strata" else "cluster"
            raise HookeError(
                f"scheme={scheme!r} needs {option}=, a column or a label for each row."
            )
        for option, given, schemes in (
            ("strata", strata, ("rows", "strata", "clusters", "blocks", "residual")),
            ("cluster", cluster, ("clusters", "poisson", "wild")),
            ("block", block is not None, ("blocks",)),
        ):
            if given and scheme not in schemes:
                raise HookeError(f"{option}= has no meaning with scheme={scheme!r}. Leave one out.")
        return replace(self, scheme=scheme, block=block)

    @property
    def labels(self) -> dict[str, Any]:
        """The options that label rows, where they are given."""
        options = {"strata": self.strata, "cluster": self.cluster}
        return {option: value for option, value in options.items() if value is not None}

    def units(
        self, n: int, strata: Indices | None, clusters: Indices | None, freq: Array | None = None
    ) -> Units:
        units = Units.of(n, strata, clusters, freq)
        return units.in_blocks(self.block) if self.scheme == "blocks" else units


def refuse_response_schemes(plan: Plan) -> None:
    if plan.scheme in RESPONSE_SCHEMES:
        raise HookeError(
            f"scheme={plan.scheme!r} makes new responses from a model, so it needs a fit, such as "
            'hk.lm("y ~ 1", data) or hk.mle("gamma", x).'
        )
