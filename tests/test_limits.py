"""Input past a stated limit is refused at once, and any text gives a result or a HookeError."""

import subprocess
import sys
from contextlib import suppress

import numpy as np
import pytest

import hooke as hk

REFUSALS = """
import resource, time
import numpy as np, polars as pl
import hooke as hk

rng = np.random.default_rng(0)
wide = {f"x{j}": rng.normal(size=200) for j in range(40)} | {"y": rng.normal(size=200)}
n = 300_000
tall = pl.DataFrame({"y": rng.normal(size=n), "k": np.arange(n)})
tall = tall.with_columns(a=pl.col("k") % 3000, b=pl.col("k") // 100, id=pl.format("row-{}", "k"))
fit = hk.lm("y ~ x0", wide)
hk.lm("y ~ a", tall)
total = " + ".join(wide).removesuffix(" + y")
jobs = {
    "terms": lambda: hk.lm(f"y ~ ({total})^20", wide),
    "products": lambda: hk.lm("y ~ " + total.replace("+", "*"), wide),
    "length": lambda: hk.lm("y ~ " + "x0 + " * 10**6 + "x1", wide),
    "nesting": lambda: hk.lm("y ~ " + "log(" * 5000 + "x0" + ")" * 5000, wide),
    "signs": lambda: hk.lm("y ~ I(" + "-" * 50_000 + "x0)", wide),
    "degree": lambda: hk.lm("y ~ poly(x0, 1e9)", wide),
    "knots": lambda: hk.lm("y ~ bs(x0, df = 1e9)", wide),
    "identifier": lambda: hk.lm("y ~ .", tall),
    "levels": lambda: hk.lm("y ~ factor(k)", tall),
    "cells": lambda: hk.lm("y ~ factor(a):factor(b)", tall),
    "columns": lambda: hk.lm("y ~ factor(a) + factor(b)", tall),
    "resamples": lambda: hk.bootstrap(fit, resamples=10**12),
    "subsets": lambda: hk.subsets(f"y ~ ({total})^2", wide),
}
with open("/proc/self/statm") as sizes:
    cap = int(sizes.read().split()[0]) * resource.getpagesize() + 2**30
resource.setrlimit(resource.RLIMIT_AS, (cap, cap))
for name, job in jobs.items():
    start = time.process_time()
    try:
        job()
    except hk.HookeError:
        print(name, round(time.process_time() - start, 2))
    else:
        raise SystemExit(f"{name} was not refused")
"""


@pytest.mark.skipif(sys.platform != "linux", reason="caps memory as Linux does")
def test_refusals_need_little_memory():
    done = subprocess.run(
        [sys.executable, "-c", REFUSALS], capture_output=True, text=True, timeout=120
    )
    assert done.returncode == 0, done.stderr
    assert len(done.stdout.splitlines()) == 13


def words(text):
    return text.split()


LEAVES = words("""x z g t y . 0 1 2 0.5 1e308 pi TRUE "a" "2026-01-01" `x`""")
CALLS = words("I log poly ns bs factor C c center scale offset cbind ifelse pmax round")
OPERATORS = words("+ - * / : ^ %in% %% < == & |")
PIECES = LEAVES + CALLS + OPERATORS + words("( ( ) ) `` ** ! , = ~ [ ] df= __import__ \\ ' \x00 é")


def expression(rng, depth):
    if depth == 0 or rng.random() < 0.25:
        return rng.choice(LEAVES)
    parts = [expression(rng, depth - 1) for _ in range(rng.choice([1, 1, 2, 3]))]
    if rng.random() < 0.5:
        return f"{rng.choice(CALLS)}({rng.choice([', ', ', df=', ', ref=']).join(parts)})"
    return f"({f' {rng.choice(OPERATORS)} '.join(parts)})"


@pytest.mark.parametrize("seed", range(4))
def test_any_formula_gives_a_fit_or_a_hooke_error(seed):
    rng = np.random.default_rng(seed)
    data = {"y": rng.normal(size=30), "x": rng.lognormal(size=30), "z": rng.integers(0, 4, 30)}
    data |= {"g": rng.choice(["a", "b", "c"], 30), "t": rng.random(30) < 0.5}
    line, fitted = hk.lm("y ~ x + z", data), 0
    for _ in range(300):
        soup = " ".join(rng.choice(PIECES, rng.integers(1, 8)))
        text = soup if rng.random() < 0.3 else expression(rng, 3)
        for formula in (f"y ~ {text}", f"{text} ~ x"):
            try:
                fit = hk.lm(formula, data)
            except hk.HookeError:
                continue
            fitted += bool(str(fit)) and len(fit.predict(data)) == 30
        with suppress(hk.HookeError):
            assert np.isfinite(line.derive(text).value)
    assert fitted > 20
