import numpy as np
import pytest
from numpy.testing import assert_allclose
from support import reference

import hooke as hk

R = reference("linear")
DATA, NEW = R["data"], R["new"]


def each(cases):
    return pytest.mark.parametrize("case", cases, ids=lambda case: case["formula"])


def fitted(case, **options):
    return hk.lm(case["formula"], DATA, weights="w" if case.get("weighted") else None, **options)


def same(ours, theirs):
    assert_allclose(np.asarray(ours, float), np.asarray(theirs, float), rtol=1e-9, atol=1e-12)


@pytest.fixture(params=[None, 7], ids=["whole", "blocks"], autouse=True)
def block_rows(request):
    with hk.configure(block_rows=request.param, threads=1):
        yield


@each(R["fits"])
def test_estimates_statistics_and_predictions(case):
    fit = fitted(case, se="classical")
    same(fit.coef, case["coef"])
    same(fit.se, case["se"])
    names = ["sigma", "aic", "bic"]
    if "offset" not in case["formula"]:  # R counts the offset as explained variation
        names += ["r2", "adj_r2"]
        same(fit.stats["f_statistic"], case["f"])
    same([fit.stats[name] for name in names], [case[name] for name in names])
    for kind in ("mean", "prediction"):
        same(fit.predict_interval(NEW, kind=kind)[:, :3], case[kind])
    same(hk.anova(fit).table()["statistic"].drop_nans(), case["type1"])


@each(R["sandwiches"])
def test_robust_errors(case):
    for method, errors in case["hc"].items():
        same(fitted(case, se=method).se, errors)
    robust = fitted(case, se="robust")
    same(robust.se, case["hc"]["hc2"])
    assert_allclose(robust.table()["p_value"], case["robust_p"], rtol=1e-8)


@each(R["sandwiches"])
def test_cluster_errors(case):
    same(fitted(case, cluster="id", se="hc1").se, case["cluster"])
    corrected = fitted(case, cluster="id", se="robust")
    same(corrected.se, case["cr2"])
    assert_allclose(corrected.table()["p_value"], case["cr2_p"], rtol=1e-8)
    # R gives next to no error to a term that rests on one cluster.
    fit, theirs = fitted(case, cluster="m", se="hc1"), np.array(case["by_label"])
    alike = np.array(["m" not in case["formula"] or term[0] in "xg" for term in fit.terms])
    assert_allclose(fit.se[alike], theirs[alike], rtol=1e-8)
    assert np.all(fit.se[~alike] > theirs[~alike])


@each(R["sandwiches"])
def test_influence(case):
    rows = fitted(case).rows()
    for name in ("leverage", "cooks_distance", "standardized", "studentized"):
        same(rows[name], case[name])


@each(R["anovas"])
def test_anova_types(case):
    def statistics(kind, se):
        return hk.anova(fitted(case, se=se), type=kind).table()["statistic"][:-1]

    same(statistics(2, "classical"), case["type2"])
    if case["type3"] is None:
        with pytest.raises(hk.HookeError, match="aliased"):
            statistics(3, "classical")
    else:
        same(statistics(3, "classical"), case["type3"])
        same(statistics(3, "hc3"), case["type3_hc3"])


@pytest.mark.parametrize("case", R["nested"], ids=lambda case: case["formulas"][0])
def test_nested_models(case):
    fits = [hk.lm(formula, DATA, se="classical") for formula in case["formulas"]]
    same(hk.anova(*fits).table()["statistic"], case["f"])
    same(hk.anova(*reversed(fits)).table()["statistic"], case["f"])
