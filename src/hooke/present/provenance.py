"""What it takes to get a result again."""

import hashlib
import os
import platform
import zlib
from importlib.metadata import version
from typing import Any

import numpy as np

import hooke
from hooke.data.columns import Labels
from hooke.data.source import BLOCK_ROWS
from hooke.inference.fit import Fit


def data_hash(fit: Fit) -> str:
    """SHA-256 of the values in the columns used, whatever kind of file or frame held them."""
    names = sorted(fit.design.columns)
    digests = {name: hashlib.sha256(name.encode(errors="replace")) for name in names}
    for block in fit.data.verified_source().blocks(names, BLOCK_ROWS):
        for name, digest in digests.items():
            column = block.columns[name]
            if isinstance(column, Labels):
                codes = [zlib.crc32(level.encode(errors="replace")) for level in column.levels]
                column = np.array([*codes, np.nan])[column.codes]
            digest.update(np.where(np.isnan(column), np.nan, column).astype("<f8").tobytes())
    return hashlib.sha256(b"".join(digest.digest() for digest in digests.values())).hexdigest()


def provenance(result: Any) -> dict[str, str]:
    fit = result if isinstance(result, Fit) else getattr(result, "fit", None)
    facts, seed = {}, result.stats.get("seed", getattr(result, "seed", None))
    if isinstance(fit, Fit):
        facts["Call" if fit is result else "The fit"] = fit.recipe.call()
        if fit.inputs:
            facts["File"] = ", ".join(map(os.path.basename, fit.inputs[:10]))
        known = fit.attached is not None
        facts["Data hash"] = (
            f"SHA-256 of the columns used: {data_hash(fit)}" if known else "not saved"
        )
        facts["Rows"] = (
            f"{fit.tally.n_rows:,} used, {fit.tally.n_dropped:,} dropped for missing values"
        )
        seed = getattr(fit.recipe, "seed", None) if seed is None else seed
    facts["Seed"] = "none: nothing random was drawn" if seed is None else str(seed)
    libraries = ", ".join(f"{name} {version(name)}" for name in ("NumPy", "SciPy", "Polars"))
    facts["Versions"] = (
        f"Hooke {hooke.__version__}, Python {platform.python_version()}, {libraries}"
    )
    return facts
