"""pandas pairs rows by their index, and nothing here may silently pair them otherwise."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import hooke as hk

rng = np.random.default_rng(0)
TABLE = pd.DataFrame({"x": rng.normal(size=40), "y": rng.normal(size=40), "g": np.arange(40) // 5})
SORTED = TABLE.sort_values("y")
CALLS = {
    "cv groups": lambda g: hk.cv(hk.lm("y ~ x", SORTED), groups=g, folds=4),
    "cv folds": lambda g: hk.cv(hk.lm("y ~ x", SORTED), folds=g),
    "tuning folds": lambda g: hk.polynomial("y ~ x", SORTED, folds=g),
    "fit": lambda g: hk.bootstrap(hk.lm("y ~ x", SORTED), cluster=g, resamples=99),
    "statistic": lambda g: hk.bootstrap(SORTED["y"], "mean", strata=g, resamples=99),
    "function": lambda g: hk.bootstrap(SORTED["y"], np.mean, cluster=g, resamples=99),
}


@pytest.mark.parametrize("name", CALLS)
def test_labels_in_another_order_are_refused(name):
    with pytest.raises(hk.HookeError, match="to_numpy"):
        CALLS[name](TABLE["g"])
    assert str(CALLS[name](SORTED["g"])) == str(CALLS[name](SORTED["g"].to_numpy()))


@pytest.mark.parametrize("model", [hk.lm, hk.smooth])
def test_tables_of_rows_line_up_with_the_data(model):
    gappy = SORTED.assign(x=SORTED["x"].drop([3, 17]))
    fit = model("y ~ x", gappy)
    joined = gappy.join(fit.rows()).join(fit.predict_interval(gappy))
    assert_allclose(joined["observed"], gappy["y"].mask(gappy["x"].isna()))
    assert_allclose(joined["prediction"], fit.predict(gappy))


def test_one_groups_rows_keep_their_labels():
    rows = hk.lm("y ~ x", SORTED, by="g")[3].rows()
    assert list(rows.index) == list(SORTED.index[SORTED["g"] == 3])
