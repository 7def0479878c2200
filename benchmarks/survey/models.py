"""Generalized linear models, curves and maximum likelihood, on shapes they were not tuned to."""

import tempfile
from pathlib import Path

import numpy as np
import polars as pl

import hooke as hk
from benchmarks.harness import Race, in_r, job
from benchmarks.jobs.glm import close, glum_fit, outcome_frame
from benchmarks.jobs.likelihood import against_scipy

FIVE = "y ~ x0 + x1 + x2 + x3 + x4"


def coef_and_se(fit):
    return np.array([fit.coef, fit.se])


def of_statsmodels(fit):
    return np.array([fit.params, fit.bse])


@job("glm, printed, 100 × 5")
def printed_glm():
    import statsmodels.formula.api as smf

    frame = outcome_frame(100, 5, "binomial").to_pandas()

    def ours():
        return str(fit := hk.glm(FIVE, frame)) and fit.coef

    def theirs():
        return str((fit := smf.logit(FIVE, frame).fit(disp=False)).summary()) and fit.params

    return Race(ours, {"statsmodels (no profiles or checks)": theirs}, rtol=1e-6, calls=3)


@job("glm, profile intervals, 10⁴ × 5")
def glm_profiles():
    frame = outcome_frame(10**4, 5, "binomial")

    def ours():
        return hk.glm(FIVE, frame).table(interval="profile")["low"].to_numpy()

    timed = "suppressMessages(confint(glm(y ~ x, binomial)))[, 1]"
    peer = in_r("", timed, ["MASS"], x=frame.drop("y").to_numpy(), y=frame["y"].to_numpy())
    return Race(ours, {"R": peer}, agree=lambda a, b: np.allclose(a, b, atol=1e-4))


@job("glm, 10⁴ × 200")
def wide_glm():
    from sklearn.linear_model import LogisticRegression

    frame = outcome_frame(10**4, 200, "binomial")
    x, y = frame.drop("y").to_numpy(order="c"), frame["y"].to_numpy()

    def peer(solver):
        model = LogisticRegression(C=np.inf, solver=solver, tol=1e-8, max_iter=1000)
        return lambda: np.append(model.fit(x, y).intercept_, model.coef_)

    peers = {
        f"scikit-learn {name} (no errors)": peer(name) for name in ("newton-cholesky", "lbfgs")
    }
    return Race(lambda: hk.glm("y ~ .", frame).coef, peers, agree=close)


@job("glm, Poisson, gaps and offset, 10⁶ × 5")
def poisson_with_gaps():
    frame = outcome_frame(10**6, 5, "poisson").to_pandas()
    frame["e"] = np.random.default_rng(2).uniform(0.9, 1.1, len(frame))
    frame.loc[::50, "x1"] = np.nan

    def theirs():
        from glum import GeneralizedLinearRegressor

        rows = frame.dropna()
        model = GeneralizedLinearRegressor(family="poisson", alpha=0, gradient_tol=1e-8)
        model.fit(rows.iloc[:, :5], rows["y"], offset=np.log(rows["e"]))
        return np.append(model.intercept_, model.coef_)

    def ours():
        return coef_and_se(hk.glm(f"{FIVE} + offset(log(e))", frame, family="poisson"))[0]

    return Race(ours, {"glum": theirs}, agree=close)


@job("glm, gamma, 10⁶ × 5")
def gamma_glm():
    frame = outcome_frame(10**6, 5, "binomial")
    x = frame.drop("y").to_numpy()
    y = np.random.default_rng(2).gamma(3, np.exp(x.sum(axis=1) / 5))
    frame = frame.with_columns(y=y)
    return Race(
        lambda: coef_and_se(hk.glm(FIVE, frame, family="gamma"))[0],
        {"glum": lambda: glum_fit(x, y, "gamma")},
        agree=close,
    )


@job("glm, negative binomial, 10⁴ × 5")
def negative_binomial():
    import statsmodels.formula.api as smf

    frame = outcome_frame(10**4, 5, "poisson").to_pandas()
    frame["y"] = np.random.default_rng(2).negative_binomial(2, 2 / (2 + np.exp(1 + frame.x0 / 2)))

    def theirs():
        return smf.negativebinomial(FIVE, frame).fit(disp=False, method="newton").params[:-1]

    return Race(
        lambda: coef_and_se(hk.glm(FIVE, frame, family="negative_binomial"))[0],
        {"statsmodels": theirs},
        agree=close,
    )


@job("glm, probit, cluster errors, 10⁵ × 5")
def clustered_probit():
    import statsmodels.formula.api as smf

    frame = outcome_frame(10**5, 5, "binomial").to_pandas().assign(c=np.arange(10**5) % 500)
    options = {"cov_type": "cluster", "cov_kwds": {"groups": frame["c"]}, "disp": False}
    return Race(
        lambda: coef_and_se(hk.glm(FIVE, frame, link="probit", cluster="c")),
        {"statsmodels": lambda: of_statsmodels(smf.probit(FIVE, frame).fit(**options))},
        rtol=1e-2,  # it takes the observed information, and Hooke, like R, the expected
    )


@job("glm, anova, 10⁴ × 5 and a factor")
def deviance_table():
    frame = outcome_frame(10**4, 5, "binomial", 20)
    arrays = {"x": frame[:, :5].to_numpy(), "y": frame["y"].to_numpy()}
    arrays["g"] = frame["g"].to_physical().to_numpy()
    peer = in_r(
        "d <- data.frame(x, g = factor(g), y)",
        "drop1(glm(y ~ ., binomial, d), test = 'LRT')$LRT[-1]",
        **arrays,
    )
    return Race(
        lambda: hk.anova(hk.glm("y ~ .", frame), type=2).table()["statistic"].to_numpy(),
        {"R": peer},
        rtol=1e-5,
    )


@job("glm, marginal effects, 10⁴ × 5")
def marginal_effects():
    import statsmodels.formula.api as smf

    frame = outcome_frame(10**4, 5, "binomial").to_pandas()
    return Race(
        lambda: hk.glm(FIVE, frame).marginal_effects().table()["estimate"],
        {"statsmodels": lambda: smf.logit(FIVE, frame).fit(disp=False).get_margeff().margeff},
        rtol=1e-5,
    )


@job("glm, predict with intervals, 10⁶ × 5")
def predictions():
    import statsmodels.formula.api as smf

    new = outcome_frame(10**6, 5, "binomial").to_pandas()
    ours, theirs = hk.glm(FIVE, new[:1000]), smf.logit(FIVE, new[:1000]).fit(disp=False)
    return Race(
        lambda: ours.predict_interval(new)["low"],
        {"statsmodels": lambda: theirs.get_prediction(new).conf_int()[:, 0]},
        rtol=1e-5,
    )


@job("glm, from CSV, 10⁵ × 5")
def from_file():
    folder = tempfile.TemporaryDirectory()
    outcome_frame(10**5, 5, "binomial").write_csv(Path(folder.name, "rows.csv"))

    def theirs():
        frame = pl.read_csv(Path(folder.name, "rows.csv"))
        return glum_fit(frame.drop("y").to_numpy(), frame["y"].to_numpy(), "binomial")

    return Race(
        lambda: coef_and_se(hk.glm(FIVE, Path(folder.name, "rows.csv")))[0],
        {"Polars and glum": theirs},
        agree=close,
    )


DECAY, START = "y ~ a * exp(-k * t) + c", {"a": 4.0, "k": 0.5, "c": 0.5}


def decay(t, a, k, c):
    return a * np.exp(-k * t) + c


def measured(n, function=decay, truth=(5, 0.4, 1)):
    t = np.linspace(0, 10, n)
    return {"t": t, "y": function(t, *truth) + np.random.default_rng(0).normal(0, 0.1, n)}


def against_curve_fit(model, function, data, start, calls=1, **options):
    from scipy.optimize import curve_fit

    def theirs():
        coef, cov = curve_fit(function, data["t"], data["y"], list(start.values()), **options)
        return np.array([coef, np.sqrt(cov.diagonal())])

    def ours():
        return coef_and_se(hk.curve(model, data, start=start))

    return Race(ours, {"SciPy": theirs}, rtol=1e-3, calls=calls)


@job("curve, 100 points")
def small_curve():
    return against_curve_fit(DECAY, decay, measured(100), START, calls=20)


@job("curve, a function, 10⁴ points")
def traced_function():
    return against_curve_fit(decay, decay, measured(10**4), START, calls=3)


@job("curve, Voigt function, 10⁵ points")
def opaque_function():
    from scipy.special import voigt_profile

    def voigt(t, area, center, sigma, gamma):
        return area * voigt_profile(t - center, sigma, gamma)

    start = {"area": 8.0, "center": 4.8, "sigma": 0.6, "gamma": 0.4}
    return against_curve_fit(voigt, voigt, measured(10**5, voigt, (10, 5, 0.5, 0.3)), start)


@job("curve, four peaks, 10⁵ points")
def peaks():
    def function(t, *p):
        return sum(p[j] * np.exp(-(((t - p[j + 1]) / p[j + 2]) ** 2)) for j in range(0, 12, 3))

    truth = [value for j in range(4) for value in (3 + j, 2 + 2 * j, 0.5)]
    words = [f"{word}{j}" for j in range(4) for word in "hmw"]
    formula = "y ~ " + " + ".join(f"h{j} * exp(-((t - m{j}) / w{j})^2)" for j in range(4))
    start = dict(zip(words, np.add(truth, 0.1), strict=True))
    return against_curve_fit(formula, function, measured(10**5, function, truth), start)


@job("curve, profile intervals, 100 points")
def curve_profiles():
    import lmfit

    data = measured(100)

    def theirs():
        fit = lmfit.Model(decay).fit(data["y"], t=data["t"], **START)
        return [ends[0][1] for ends in fit.conf_interval(sigmas=[0.95]).values()]

    def ours():
        return hk.curve(DECAY, data, start=START, interval="profile").table()["low"].to_numpy()

    return Race(ours, {"lmfit": theirs}, rtol=1e-3)


@job("curve, broken line, 10⁶ points")
def broken_line():
    from scipy.optimize import curve_fit

    def line(t, a, b, knee, c):
        return a + b * np.minimum(t, knee) + c * np.maximum(t - knee, 0)

    data = measured(10**6, line, (1, 1, 6, 0.2))
    return Race(
        lambda: coef_and_se(hk.curve("y ~ broken_line(t)", data))[0],
        {"SciPy, given a start": lambda: curve_fit(line, *data.values(), [1, 1, 5, 0.5])[0]},
        rtol=1e-4,
    )


@job("orthogonal, 10⁶ points")
def deming():
    data = measured(10**6, lambda t: 1 + 2 * t, ())

    def theirs():
        across = np.linalg.eigh(np.cov(data["t"], data["y"])).eigenvectors[:, 0]
        return -across[0] / across[1]

    def ours():
        return coef_and_se(hk.orthogonal("y ~ t", data))[0, 1]

    return Race(ours, {"NumPy (no errors)": theirs})


@job("mle, gamma, 100 values")
def small_gamma():
    from scipy import stats

    x = np.random.default_rng(0).gamma(2.5, 3, 100)
    return against_scipy("gamma", x, lambda: stats.gamma.fit(x, floc=0)[::2], 2, calls=20)


@job("mle, beta, 10⁶ values")
def beta():
    from scipy import stats

    x = np.random.default_rng(0).beta(2, 5, 10**6)
    return against_scipy("beta", x, lambda: stats.beta.fit(x, floc=0, fscale=1)[:2], 2)


@job("mle, SciPy's genextreme, 10⁴ values")
def extremes():
    from scipy import stats

    x = stats.genextreme.rvs(-0.2, 10, 2, size=10**4, random_state=0)
    return against_scipy(stats.genextreme, x, lambda: stats.genextreme.fit(x), 2)


@job("mle, censored lognormal, 10⁵ values")
def censored():
    from scipy import stats

    x = np.random.default_rng(0).lognormal(1, 0.5, 10**5).clip(max=4)

    def theirs():
        sd, _, scale = stats.lognorm.fit(stats.CensoredData.right_censored(x, x == 4), floc=0)
        return np.log(scale), sd

    def ours():
        return coef_and_se(hk.mle("lognormal", x, censored=x == 4))[0]

    return Race(ours, {"SciPy": theirs}, rtol=1e-3)


@job("mle, own function, 10⁴ values")
def own_likelihood():
    from scipy import optimize, stats

    x = np.random.default_rng(0).logistic(3, 2, 10**4)

    def loglik(x, mu=1.0, scale=1.0):
        return stats.logistic.logpdf(x, mu, scale).sum()

    def theirs():
        return optimize.minimize(lambda p: -loglik(x, *p), [1, 1], method="L-BFGS-B").x

    return Race(lambda: coef_and_se(hk.mle(loglik, x))[0], {"SciPy (no errors)": theirs}, rtol=1e-4)
