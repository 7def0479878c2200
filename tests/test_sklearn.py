import numpy as np
import pytest
from held_out import mixed
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

import hooke as hk
from hooke.sklearn import Classifier, Regressor

DATA = mixed()
X = DATA["x", "z"].to_numpy()


@pytest.mark.parametrize("estimator", [Regressor(), Classifier(), Classifier("knn")], ids=repr)
def test_estimator_checks(estimator):
    check_estimator(estimator, on_skip=None)


def test_the_defaults_equal_scikit_learns_own_in_a_pipeline():
    ours = make_pipeline(StandardScaler(), Regressor()).fit(X, DATA["y"])
    assert ours.predict(X) == pytest.approx(LinearRegression().fit(X, DATA["y"]).predict(X))
    ours = make_pipeline(StandardScaler(), Classifier()).fit(X, DATA["won"])
    peer = LogisticRegression(C=np.inf, solver="newton-cholesky", tol=1e-12).fit(X, DATA["won"])
    assert ours.predict_proba(X) == pytest.approx(peer.predict_proba(X))
    assert ours.predict(X).tolist() == peer.predict(X).tolist()


@pytest.mark.parametrize("frame", [DATA, DATA.to_pandas()], ids=["polars", "pandas"])
def test_a_recipe_keeps_its_formula_and_a_frame_its_factors(frame):
    fit = hk.lasso("positive ~ y * g", frame, penalty=0.01)
    estimator = Regressor(fit.recipe).fit(frame[["y", "g"]], frame["positive"])
    assert estimator.predict(frame[["y", "g"]]) == pytest.approx(fit.predict())
    assert estimator.fit_.terms == fit.terms


def test_a_grid_search_over_formulas():
    search = GridSearchCV(Regressor(), {"formula": ["x0", "x0 + I(x1^2)"]}).fit(X, DATA["y"])
    assert search.best_params_ == {"formula": "x0 + I(x1^2)"}


def test_bad_input():
    with pytest.raises(hk.HookeError, match="model cannot be"):
        Regressor("load").fit(X, DATA["y"])
    with pytest.raises(hk.HookeError, match="TransformedTargetRegressor"):
        Regressor(formula="log(y) ~ x0").fit(X, DATA["positive"])
