"""The call that made a result, kept so that a report can say how to get it again."""

from collections.abc import Callable
from functools import wraps
from typing import Any, NamedTuple, ParamSpec, TypeVar

Arguments = ParamSpec("Arguments")
R = TypeVar("R")


class Origin(NamedTuple):
    function: Callable[..., Any]
    args: tuple[Any, ...]
    options: dict[str, Any]

    def __reduce__(self) -> tuple[Any, ...]:
        return type(None), ()  # a result sent to another process leaves its inputs behind


def remembered(function: Callable[Arguments, R]) -> Callable[Arguments, R]:
    """For a public function that gives a result other than a fit, which has its recipe."""

    @wraps(function)
    def calling(*args: Arguments.args, **options: Arguments.kwargs) -> R:
        result = function(*args, **options)
        vars(result)["origin"] = Origin(function, args, options)
        return result

    return calling
