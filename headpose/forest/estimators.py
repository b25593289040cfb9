"""The engine as scikit-learn estimators, with the thesis's settings as defaults."""

import math
from dataclasses import KW_ONLY, dataclass, replace
from numbers import Integral, Real
from typing import Any, Self

import numpy as np
from joblib import effective_n_jobs
from numpy.typing import ArrayLike, NDArray
from scipy.sparse import issparse
from sklearn.base import BaseEstimator, ClassifierMixin, MultiOutputMixin, RegressorMixin
from sklearn.utils import check_random_state
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from headpose.forest.growth import grow_forest
from headpose.forest.settings import (
    ClassLoss,
    ClassMeasure,
    ForestSettings,
    RegressionLoss,
    RegressionMeasure,
    require_whole,
)
from headpose.forest.table import TableFeature, predict_table


@dataclass(eq=False, repr=False)
class _TableForest(BaseEstimator):
    n_estimators: int
    _: KW_ONLY
    n_thresholds: int
    min_samples_split: int
    min_samples_leaf: int = 1
    max_depth: int | None = 15
    max_features: str | float | None = "sqrt"
    n_jobs: int | None = None
    random_state: int | np.random.RandomState | None = None

    def _settings(self, table: NDArray, **task_settings: Any) -> ForestSettings:
        require_whole("n_estimators", self.n_estimators, 1)
        return ForestSettings(
            n_trees=self.n_estimators,
            max_depth=len(table) if self.max_depth is None else self.max_depth,
            n_tests=_column_count(self.max_features, table.shape[1]),
            n_thresholds=self.n_thresholds,
            min_samples_split=self.min_samples_split,
            min_samples_leaf=self.min_samples_leaf,
            **task_settings,
        )

    def _grow(self, table: NDArray, settings: ForestSettings, **targets: Any) -> None:
        self.forest_ = grow_forest(
            TableFeature(table),
            settings,
            **targets,
            seed=check_random_state(self.random_state).randint(2**31 - 1),
            threads=effective_n_jobs(self.n_jobs),
        )

    def _checked(self, X: ArrayLike) -> NDArray[np.float32]:
        check_is_fitted(self, "forest_")
        return validate_data(self, X, dtype=np.float32, reset=False)

    def _average(self, X: ArrayLike, field: str) -> NDArray[np.float64]:
        table = self._checked(X)
        outputs = getattr(self.forest_, field)
        return predict_table(self.forest_, outputs, table, effective_n_jobs(self.n_jobs))

    def apply(self, X: ArrayLike) -> NDArray[np.int32]:
        """The node of `forest_` that each row reaches in each tree, (n_rows, n_estimators)."""
        feature = TableFeature(self._checked(X))
        return self.forest_.leaves(feature)


@dataclass(eq=False, repr=False)
class AlternatingDecisionForest(ClassifierMixin, _TableForest):
    """A random forest classifier whose samples are reweighted by a global loss at each depth.

    `loss=None` gives a plain forest. `n_thresholds` is the number of thresholds tried for each
    of a node's `max_features` columns. The other parameters are as in scikit-learn's forests.
    """

    n_estimators: int = 100
    _: KW_ONLY
    loss: ClassLoss | None = "tangent"
    criterion: ClassMeasure = "entropy"
    n_thresholds: int = 10
    min_samples_split: int = 5

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        table, y = validate_data(self, X, y, dtype=np.float32)
        check_classification_targets(y)
        self.classes_, labels = np.unique(y, return_inverse=True)
        settings = self._settings(table, class_loss=self.loss, class_measure=self.criterion)
        self._grow(table, settings, labels=labels)
        return self

    def predict_proba(self, X: ArrayLike) -> NDArray[np.float64]:
        shares = self._average(X, "shares")
        return shares / shares.sum(axis=1, keepdims=True)  # they are stored as float32

    def predict(self, X: ArrayLike) -> NDArray:
        best = self._average(X, "shares").argmax(axis=1)
        return self.classes_[best]


@dataclass(eq=False, repr=False)
class AlternatingRegressionForest(MultiOutputMixin, RegressorMixin, _TableForest):
    """A random forest regressor in which each depth fits the whole forest's residuals.

    `loss=None` gives a plain forest. `huber_delta` is in the unit of y, and `shrinkage` scales
    each depth's step. The other parameters are as in `AlternatingDecisionForest`.
    """

    n_estimators: int = 50
    _: KW_ONLY
    loss: RegressionLoss | None = "squared"
    criterion: RegressionMeasure = "variance"
    n_thresholds: int = 20
    min_samples_split: int = 10
    huber_delta: float = 1.0
    shrinkage: float = 1.0

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        table, given = validate_data(
            self, X, y, dtype=np.float32, multi_output=True, y_numeric=True
        )
        settings = self._settings(
            table,
            regression_loss=self.loss,
            regression_measure=self.criterion,
            huber_delta=self.huber_delta,
            shrinkage=self.shrinkage,
        )
        # Centred and scaled, so that the engine's float32 serves any origin and unit.
        values = np.asarray(given.toarray() if issparse(given) else given, np.float64)
        self.intercept_ = values.mean(axis=0)
        self.scale_ = float(np.abs(values - self.intercept_).max()) or 1.0
        values = (values - self.intercept_).reshape(len(table), -1) / self.scale_
        settings = replace(settings, huber_delta=self.huber_delta / self.scale_)
        self._grow(table, settings, values=values)
        return self

    def predict(self, X: ArrayLike) -> NDArray[np.float64]:
        means = self._average(X, "means") * self.scale_
        return means.reshape(len(means), *self.intercept_.shape) + self.intercept_


def _column_count(max_features: object, n_columns: int) -> int:
    match max_features:
        case None:
            return n_columns
        case "sqrt":
            return math.isqrt(n_columns)
        case "log2":
            return max(1, int(math.log2(n_columns)))
        case Integral() if int(max_features) >= 1:
            return min(int(max_features), n_columns)
        case Real() if 0 < float(max_features) <= 1:
            return max(1, int(float(max_features) * n_columns))
    raise ValueError(
        f"max_features must be 'sqrt', 'log2', None, a count or a share, not {max_features!r}"
    )
