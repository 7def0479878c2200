"""Options that name a model's parameters."""

from dataclasses import dataclass
from typing import Annotated, Any

from typer import Option

from hooke.errors import HookeError

Values = list[str] | None


def _assignments(option: str, written: Values) -> dict[str, Any]:
    """a=1,b=2 as a dict; for --bounds, a=0:1 or a=0: as pairs."""
    found: dict[str, Any] = {}
    for entry in (entry for given in written or () for entry in given.split(",")):
        name, _, value = (part.strip() for part in entry.rpartition("="))
        try:
            if not name or name in found:
                raise ValueError
            if option == "bounds":
                low, high = (float(end) if end.strip() else None for end in value.split(":"))
            found[name] = (low, high) if option == "bounds" else float(value)
        except ValueError:
            example = "k=0:1,a=0:" if option == "bounds" else "k=0.3,a=50"
            raise HookeError(
                f"Cannot read {entry!r}. Name each parameter once, as in --{option} {example}"
            ) from None
    return found


@dataclass
class Parameters:
    start: Annotated[
        Values, Option(metavar="NAME=VALUE,...", help="Starting values, for any parameters.")
    ] = None
    bounds: Annotated[
        Values, Option(metavar="NAME=LOW:HIGH,...", help="Bounds. Either end may be left out.")
    ] = None
    fixed: Annotated[
        Values, Option(metavar="NAME=VALUE,...", help="Parameters to hold at known values.")
    ] = None

    def options(self) -> dict[str, Any]:
        return {option: _assignments(option, written) for option, written in vars(self).items()}
