"""Hooke's models as scikit-learn estimators."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, Self

import numpy as np

import hooke as hk
from hooke.errors import HookeError, check_choice
from hooke.formula.tree import quoted
from hooke.inference.recipe import Recipe
from hooke.models.catalogue import CLASSIFIERS, REGRESSIONS, WITH_FAMILY

try:
    from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
    from sklearn.utils.multiclass import check_classification_targets
    from sklearn.utils.validation import check_is_fitted, validate_data
except ImportError:
    raise ImportError("hooke.sklearn needs scikit-learn: pip install 'hooke[sklearn]'.") from None


class _Estimator(BaseEstimator):  # type: ignore[misc]
    model: str | Recipe
    formula: str | None
    options: Mapping[str, Any] | None

    def _validated(self, X: Any, y: Any = "no_validation", **rules: Any) -> tuple[Any, Any]:
        """X as a table, and y. A frame keeps its columns' names and its factors."""
        framed = hasattr(X, "columns")
        found = validate_data(self, X, y, dtype=None if framed else np.float64, **rules)
        values, y = (found, None) if isinstance(y, str) else found
        names = getattr(self, "feature_names_in_", [f"x{j}" for j in range(values.shape[1])])
        columns = [X[name] for name in X.columns] if framed else values.T
        return dict(zip(names, columns, strict=True)), y

    def _fit(self, table: Any, y: Any, models: tuple[str, ...], **defaults: Any) -> Any:
        model, options = self.model, dict(self.options or {})
        formula = self.formula or (model.formula if isinstance(model, Recipe) else "")
        right, response = formula.rpartition("~")[2] or ".", "y"
        if formula.partition("~")[1] and "(" in formula.partition("~")[0]:
            raise HookeError("Here the response is y as it is. Use TransformedTargetRegressor.")
        while response in map(str.casefold, table):
            response += "_"
        formula, table = f"{quoted(response)} ~ {right.strip()}", table | {response: y}
        if isinstance(model, Recipe):
            return replace(model, formula=formula, **options).run(table)
        defaults = defaults if check_choice("model", model, models) in WITH_FAMILY else {}
        return getattr(hk, model)(formula, table, **defaults | options)

    def _new_table(self, X: Any) -> Any:
        check_is_fitted(self)
        return self._validated(X, reset=False)[0]


class Regressor(RegressorMixin, _Estimator):  # type: ignore[misc]
    """Any of Hooke's regressions. After `fit`, Hooke's own result is `fit_`.

    model: a function's name, such as "lm", "lasso" or "knn", or any fit's `.recipe`.
    formula: the right side, such as "x0 * x1"; by default every column. An array's columns are
        called x0, x1 and so on.
    options: that function's other options, such as {"penalty": 0.1}.
    """

    def __init__(
        self,
        model: str | Recipe = "lm",
        formula: str | None = None,
        options: Mapping[str, Any] | None = None,
    ) -> None:
        self.model, self.formula, self.options = model, formula, options

    def fit(self, X: Any, y: Any) -> Self:
        table, y = self._validated(X, y, y_numeric=True, ensure_min_samples=2)
        self.fit_ = self._fit(table, y.astype(np.float64), REGRESSIONS, family="gaussian")
        return self

    def predict(self, X: Any) -> Any:
        table = self._new_table(X)
        return self.fit_.predict(table)


class Classifier(ClassifierMixin, _Estimator):  # type: ignore[misc]
    """A binomial model of two classes, or knn for any number. The options are `Regressor`'s."""

    def __init__(
        self,
        model: str | Recipe = "glm",
        formula: str | None = None,
        options: Mapping[str, Any] | None = None,
    ) -> None:
        self.model, self.formula, self.options = model, formula, options

    @property
    def _is_knn(self) -> bool:
        return getattr(self.model, "function", self.model) == "knn"

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = self._is_knn
        return tags

    def fit(self, X: Any, y: Any) -> Self:
        table, y = self._validated(X, y, ensure_min_samples=2)
        check_classification_targets(y)
        self.classes_, codes = np.unique(y, return_inverse=True)
        if len(self.classes_) < 2:
            raise HookeError("y has only one class, so there is nothing to tell apart.")
        if len(self.classes_) > 2 and not self._is_knn:
            raise HookeError('Only binary classification is supported. For more, use model="knn".')
        labels = codes if len(self.classes_) == 2 else np.char.zfill(codes.astype(str), 4) + "th"
        model = self.model
        if isinstance(model, Recipe) and getattr(model, "event", None) is not None:
            raise HookeError("The event is the last of classes_. Give a recipe without event=.")
        self.fit_ = self._fit(table, labels, CLASSIFIERS, family="binomial")
        return self

    def predict_proba(self, X: Any) -> Any:
        table = self._new_table(X)
        fit: Any = self.fit_
        if len(self.classes_) > 2:
            return fit.probabilities(table).to_numpy(order="c", writable=True)
        chance = fit.predict(table).clip(0.0, 1.0)
        return np.column_stack([1 - chance, chance])

    def predict(self, X: Any) -> Any:
        chances = self.predict_proba(X)
        if np.isnan(chances).any():
            raise HookeError("Some rows cannot be classified: they depend on an aliased term.")
        return self.classes_[chances.argmax(axis=1)]
