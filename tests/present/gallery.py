"""One result of every kind."""

import numpy as np
from scipy import stats
from support import ROOT

import hooke as hk

PENGUINS = ROOT / "examples" / "penguins.csv"
MASS = "body_mass_g ~ flipper_length_mm + species + sex"
SEX = "sex ~ body_mass_g + bill_depth_mm"

rng = np.random.default_rng(0)
t = np.linspace(0, 10, 40)
DECAY = {"t": t, "y": 20 * np.exp(-0.4 * t) + rng.normal(size=40), "s": np.ones(40)}
LIFE = rng.weibull(1.5, 200) * 10


def wave(rng, n):
    x = rng.uniform(0, 6, n)
    return {"x": x, "y": np.sin(x) + rng.normal(size=n) / 3}


RESULTS = {
    "lm": lambda: hk.lm(MASS, PENGUINS),
    "lm with groups": lambda: hk.lm("body_mass_g ~ flipper_length_mm * species", PENGUINS),
    "lm on dates": lambda: hk.lm(
        "y ~ day", DECAY | {"day": np.datetime64("2026-01-01") + 9 * np.arange(40)}
    ),
    "logistic": lambda: hk.glm("sex ~ bill_depth_mm", PENGUINS),
    "odds ratios": lambda: hk.glm(SEX, PENGUINS).odds_ratios(),
    "confusion": lambda: hk.glm(SEX, PENGUINS).confusion(),
    "curve": lambda: hk.curve("y ~ a * exp(-k * t)", DECAY, sigma="s"),
    "orthogonal": lambda: hk.orthogonal("y ~ t", DECAY),
    "mle": lambda: hk.mle("gamma", LIFE),
    "censored mle": lambda: hk.mle("weibull", LIFE.clip(max=12), censored=LIFE > 12),
    "discrete mle": lambda: hk.mle("poisson", np.floor(LIFE / 3)),
    "ranking": lambda: hk.mle(["gamma", "weibull", "lognormal"], LIFE),
    "polynomial": lambda: hk.polynomial("y ~ t", DECAY),
    "subsets": lambda: hk.subsets("body_mass_g ~ .", PENGUINS),
    "lasso": lambda: hk.lasso("body_mass_g ~ .", PENGUINS),
    "knn": lambda: hk.knn("y ~ t", DECAY),
    "knn of classes": lambda: hk.knn("species ~ bill_length_mm + bill_depth_mm", PENGUINS),
    "smooth": lambda: hk.smooth("y ~ t", DECAY),
    "groups": lambda: hk.lm("body_mass_g ~ flipper_length_mm", PENGUINS, by="species"),
    "anova": lambda: hk.anova(hk.lm(MASS, PENGUINS), type=2),
    "bootstrap": lambda: hk.bootstrap(hk.lm("y ~ t", DECAY), resamples=999),
    "permutation": lambda: hk.permutation_test(LIFE[:30], LIFE[30:60] + 2),
    "cv": lambda: hk.cv(hk.lm(MASS, PENGUINS)),
    "cv of chances": lambda: hk.cv(hk.glm(SEX, PENGUINS)),
    "compare": lambda: hk.compare(hk.lm("y ~ t", DECAY), hk.lm("y ~ poly(t, 3)", DECAY)),
    "importance": lambda: hk.compare(hk.lm(MASS, PENGUINS)).importance(),
    "mean": lambda: hk.mean(LIFE),
    "t test": lambda: hk.t_test(LIFE[:30], LIFE[30:60] + 2),
    "binomial test": lambda: hk.binomial_test(14, 20),
    "rule": lambda: hk.likelihood_ratio(stats.norm(0, 1), stats.norm(0.5, 1), n=25),
    "discrete rule": lambda: hk.likelihood_ratio(stats.bernoulli(0.5), stats.bernoulli(0.7), n=20),
    "power": lambda: hk.power(effect=0.5, power=0.8),
    "bayes": lambda: hk.bayes(prevalence=0.01, sensitivity=0.9, specificity=0.95),
    "expect": lambda: hk.expect(np.square, stats.norm()),
    "study": lambda: hk.study(stats.norm(), ["mean", "median"], n=20, runs=300),
    "study of fits": lambda: hk.study(
        wave,
        [hk.lm(f"y ~ poly(x, {d})", wave(rng, 30)) for d in (1, 4)],
        n=30,
        runs=30,
        target=lambda rows: np.sin(rows["x"]),
    ),
    "describe": lambda: hk.describe(PENGUINS),
}
