"""What it takes to get a result again."""

import hashlib
import inspect
import os
import platform
import zlib
from collections.abc import Mapping, Sequence
from importlib.metadata import version
from typing import Any

import numpy as np

import hooke
from hooke.data.columns import Labels
from hooke.data.inputs import as_source
from hooke.data.source import BLOCK_ROWS, Source
from hooke.errors import HookeError
from hooke.inference.fit import Fit
from hooke.inference.recipe import literal

_MOST_SPELT = 12  # values of a list


def data_hash(source: Source, columns: Sequence[str]) -> str:
    """SHA-256 of some columns' values, whatever kind of file or frame held them."""
    names = sorted(columns)
    digests = {name: hashlib.sha256(name.encode(errors="replace")) for name in names}
    for block in source.blocks(names, BLOCK_ROWS):
        for name, digest in digests.items():
            column = block.columns[name]
            if isinstance(column, Labels):
                codes = [zlib.crc32(level.encode(errors="replace")) for level in column.levels]
                column = np.array([*codes, np.nan])[column.codes]
            digest.update(np.where(np.isnan(column), np.nan, column).astype("<f8").tobytes())
    return hashlib.sha256(b"".join(digest.digest() for digest in digests.values())).hexdigest()


def _given(result: Any) -> list[tuple[str, Any]]:
    """The arguments that made a result, by name."""
    if (origin := getattr(result, "origin", None)) is None:
        return [("", result)] if isinstance(result, Fit) else []
    bound = inspect.signature(origin.function).bind(*origin.args, **origin.options).arguments
    several = [
        key
        for key, value in bound.items()
        if isinstance(value, tuple) and value and isinstance(value[0], Fit)
    ]
    return [
        (key, one) for key, value in bound.items() for one in (value if key in several else [value])
    ]


def inputs_of(results: Sequence[Any]) -> list[str]:
    """The files that these results were made from."""
    paths: list[str] = []
    for value in (one for result in results for one in (result, *(v for _, v in _given(result)))):
        if isinstance(value, str | os.PathLike) and os.path.isfile(value):
            paths.append(os.fspath(value))
        paths += value.paths if isinstance(value, Source) else getattr(value, "inputs", ())
    return list(dict.fromkeys(paths))


def _is_data(value: Any) -> bool:
    if isinstance(value, str):
        return os.path.isfile(value)
    if isinstance(value, Mapping):
        return any(map(_is_data, value.values()))
    long = isinstance(value, list | tuple) and len(value) > _MOST_SPELT
    return long or isinstance(value, Source | os.PathLike) or bool(getattr(value, "shape", ()))


def _written(name: str, value: Any) -> str:
    if isinstance(value, Fit):
        return value.recipe.call()
    if _is_data(value):
        return name
    if hasattr(value, "dist"):  # a frozen SciPy distribution
        parts = [*map(repr, value.args), *(f"{key}={v!r}" for key, v in value.kwds.items())]
        return f"stats.{value.dist.name}({', '.join(parts)})"
    if isinstance(value, list | tuple):
        return f"[{', '.join(_written(name, one) for one in value)}]"
    return getattr(value, "__name__", name) if callable(value) else literal(value)


def _hash_of(name: str, value: Any) -> str | None:
    try:
        if isinstance(value, Fit):
            return data_hash(value.data.verified_source(), value.design.columns)
        plain = isinstance(value, list | tuple) or (
            hasattr(value, "dtype") and not hasattr(value, "columns")
        )
        source = as_source({name: np.ravel(value)} if plain else value)
        return data_hash(source, source.names)
    except HookeError:  # such as a saved fit, which has no rows
        return None


def provenance(result: Any) -> dict[str, str]:
    given, facts = _given(result), {}
    fits = [value for _, value in given if isinstance(value, Fit)]
    recipe, origin = getattr(result, "recipe", None), getattr(result, "origin", None)
    seed = getattr(recipe, "seed", None)
    if origin is not None:
        parts = [f"{key}=" * (key in origin.options) + _written(key, value) for key, value in given]
        facts["Call"] = f"hk.{origin.function.__name__}({', '.join(parts)})"
        if option := inspect.signature(origin.function).parameters.get("seed"):
            seed = origin.options.get("seed", option.default)
    elif recipe is not None:
        facts["Call"] = recipe.call()
    if files := inputs_of([result]):
        facts["File"] = ", ".join(map(os.path.basename, files[:10]))
    hashes = (
        _hash_of(key, value) for key, value in given if isinstance(value, Fit) or _is_data(value)
    )
    if known := list(dict.fromkeys(filter(None, hashes))):
        facts["Data hash (SHA-256 of the values)"] = ", ".join(known)
    counts = (fits[0] if fits else result).stats
    if "n_dropped" in counts:
        facts["Rows dropped for missing values"] = f"{counts['n_dropped']:,}"
    facts["Seed"] = "none: nothing random was drawn" if seed is None else str(seed)
    libraries = ", ".join(f"{name} {version(name)}" for name in ("NumPy", "SciPy", "Polars"))
    facts["Versions"] = (
        f"Hooke {hooke.__version__}, Python {platform.python_version()}, {libraries}"
    )
    return facts
