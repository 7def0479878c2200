"""P-values adjusted for multiple testing."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from hooke.data.convert import is_from
from hooke.errors import HookeError, check_choice
from hooke.numeric.arrays import Array

_SYNONYMS = {"benjamini-hochberg": "bh", "fdr": "bh"}


def adjust(p_values: Any, *, method: str = "holm") -> Any:
    """Adjust a family of p-values, or of test results, keeping their order.

    method: "holm" and "bonferroni" hold the chance of any false positive (Holm's rejects all that
    Bonferroni's does). "bh", Benjamini and Hochberg's, holds the expected share of false
    discoveries. A missing p-value stays missing, and does not count as a test.

    A dict, or a pandas series or table, comes back with its labels; anything else, as an array.
    """
    spelt = str(method).lower()
    method = check_choice("method", _SYNONYMS.get(spelt, spelt), ("holm", "bonferroni", "bh"))
    if isinstance(p_values, Mapping):
        return dict(zip(p_values, _adjusted(list(p_values.values()), method).tolist(), strict=True))
    if is_from("pandas", "Series", p_values) or is_from("pandas", "DataFrame", p_values):
        numbers = p_values.to_numpy(na_value=np.nan)
        return type(p_values)(_adjusted(numbers, method), *p_values.axes)
    return _adjusted(p_values, method)


def p_value_of(outcome: Any) -> Any:
    """From a result of Hooke's or of SciPy's; a number stays as it is."""
    return getattr(outcome, "p_value", getattr(outcome, "pvalue", outcome))


def _adjusted(p_values: Any, method: str) -> Array:
    if isinstance(p_values, list | tuple) or getattr(p_values, "dtype", None) == "O":
        p_values = list(map(p_value_of, p_values))
    try:
        given = np.array(p_values, dtype=np.float64, order="C")
    except (TypeError, ValueError):
        raise HookeError("Give the p-values as a list or array of numbers.") from None
    flat = given.reshape(-1)
    order = np.argsort(flat)[: np.count_nonzero(~np.isnan(flat))]
    p, n = flat[order], len(order)
    if not n:
        raise HookeError("There are no p-values to adjust. Give one or more.")
    if p[0] < 0 or p[-1] > 1:
        raise HookeError(f"A p-value lies from 0 to 1, unlike {p[0] if p[0] < 0 else p[-1]:g}.")
    if method == "bonferroni":
        adjusted = n * p
    elif method == "holm":
        adjusted = np.maximum.accumulate(np.arange(n, 0, -1) * p)
    else:
        adjusted = np.minimum.accumulate((n / np.arange(1, n + 1) * p)[::-1])[::-1]
    flat[order] = np.minimum(adjusted, 1)
    return given
