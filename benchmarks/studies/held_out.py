"""How often held-out errors mislead, in seeded simulations.

python -m benchmarks.studies.held_out [RUNS]
"""

import sys

import numpy as np

import hooke as hk


def noise_after_selection(rng):
    frame = dict(
        zip(["y", *(f"x{j}" for j in range(100))], rng.normal(size=(101, 150)), strict=True)
    )
    fits = {
        "forward": hk.subsets("y ~ .", frame, method="forward"),
        "lasso": hk.lasso("y ~ .", frame),
    }
    return {f"pure noise, held-out R² of {n}": hk.cv(f).scores["r2"] for n, f in fits.items()}


def verdicts(rng):
    a, b, idle, noise = rng.normal(size=(4, 100))
    frame = {"a": a, "b": b, "idle": idle, "y": a + b + noise}
    equal = hk.compare(hk.lm("y ~ a", frame), hk.lm("y ~ b", frame))
    fit = hk.lm("y ~ .", frame)
    table = hk.compare(fit).importance().columns()
    verdict = dict(zip(table["predictor"], table["verdict"], strict=True))
    result = hk.cv(fit)
    truth = 1 + np.sum((fit.coef - [0, 1, 1, 0]) ** 2)
    return {
        "equal models, a winner is named": not equal.tied,
        "an idle predictor is said to matter": verdict["idle"] == "matters",
        "an idle predictor is said to harm": verdict["idle"] == "better without",
        "cv mse ± 1.96 se covers the fit's true mse": abs(result.scores["mse"] - truth)
        < 1.96 * result.std_errors["mse"],
    }


def noise_floor(rng):
    found = {}
    for p in (1, 3, 5):
        x = rng.uniform(-2, 2, size=(p, 300))
        y = np.sin(2 * x[:3]).sum(axis=0) + rng.normal(0, 0.5, 300)
        floor = hk.compare(hk.lm("y ~ .", dict(zip("abcde", x, strict=False), y=y))).noise_floor
        found[f"noise floor over the truth, {p} predictor(s)"] = floor.value / 0.25
        found[f"its interval covers, {p} predictor(s)"] = floor.low < 0.25 < floor.high
    return found


def band(rng):
    found, at = {}, np.linspace(0.2, 9.8, 25)
    for name, spread in (("equal", lambda x: 0.4), ("growing", lambda x: 0.1 + 0.06 * x)):
        x = rng.uniform(0, 10, 200)
        fit = hk.smooth("y ~ x", {"x": x, "y": np.sin(x) + spread(x) * rng.normal(size=200)})
        new = np.sin(at) + spread(at) * rng.normal(size=25)
        for kind, truth in (("mean", np.sin(at)), ("prediction", new)):
            _, low, high, _ = fit.predict_interval({"x": at}, kind=kind).to_numpy().T
            found[f"smooth's {kind} interval covers, {name} noise"] = np.mean(
                (low < truth) & (truth < high)
            )
    return found


def main(runs=400):
    for study, share in ((noise_after_selection, 40), (verdicts, 1), (noise_floor, 2), (band, 4)):
        rng = np.random.default_rng(0)
        outcomes = [study(rng) for _ in range(max(runs // share, 2))]
        for name in outcomes[0]:
            values = np.array([outcome[name] for outcome in outcomes], dtype=float)
            error = values.std(ddof=1) / len(values) ** 0.5
            print(f"{name:52} {values.mean():6.3f} ± {error:.3f}")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
