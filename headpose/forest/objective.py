"""The training targets, and the gradients of the global loss that steer the next level."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from headpose.forest.losses import margins, residual_limit, robust_steps, sample_weights
from headpose.forest.partition import Partition
from headpose.forest.settings import ForestSettings
from headpose.forest.summaries import moments


class Objective:
    """Shared by all trees: read while a level grows, updated between levels."""

    def __init__(
        self,
        settings: ForestSettings,
        n_samples: int,
        labels: ArrayLike | None,
        values: ArrayLike | None,
        has_value: ArrayLike | None,
    ) -> None:
        if labels is None and values is None:
            raise ValueError("a forest needs labels, values or both")
        self.is_hough = labels is not None and values is not None
        if self.is_hough != (has_value is not None):
            raise ValueError("has_value is needed with both labels and values, and only then")
        self.settings = settings
        self.labels = _checked_labels(labels, n_samples)
        self.has_value = (
            np.ones(n_samples, bool) if has_value is None else np.array(has_value, bool)
        )
        if self.has_value.shape != (n_samples,):
            raise ValueError(f"has_value must have shape ({n_samples},)")
        self.values = _checked_values(values, self.has_value)
        self.n_classes = 0 if labels is None else int(self.labels.max()) + 1
        self.n_values = self.values.shape[1]

        self.reweights = labels is not None and settings.class_loss is not None
        self.retargets = values is not None and settings.regression_loss is not None
        self.boosts = self.retargets and not self.is_hough
        self._forest_weight = settings.forest_weight if self.is_hough else 1.0
        self._weights = np.ones(len(self.labels), np.float32)
        self._residuals = self.values.copy() if self.retargets else self.values
        self._limit = residual_limit(settings)
        self.class_inputs = (self.labels, self._weights, self.n_classes)
        self.value_inputs = (self._residuals, self._limit, _blocks(settings, self.n_values))

    def reweight(self, rows: slice, shares: NDArray[np.float32]) -> None:
        """Take in the whole forest's class shares for these samples."""
        assert self.settings.class_loss is not None
        self._weights[rows] = sample_weights(
            self.settings.class_loss, margins(shares, self.labels[rows])
        )

    def retarget(self, rows: slice, means: NDArray[np.float32]) -> None:
        """Take in the whole forest's estimates of these samples' values."""
        self._residuals[rows] = self.values[rows] - self._forest_weight * means

    def offsets(self, means: NDArray[np.float32]) -> NDArray[np.float32]:
        """A node's own part in the estimate that its samples' residuals are measured from.

        Hough trees vote one by one, so each must be right by itself as well as in the mean.
        """
        return np.float32(1 - self._forest_weight) * means

    def steps(self, partition: Partition) -> NDArray[np.float32]:
        """The change to each node's estimate that lowers the global loss most."""
        if np.isinf(self._limit):
            return moments(*partition, self._residuals)[0]
        return robust_steps(*partition, self._residuals, self._limit)


def _checked_labels(labels: ArrayLike | None, n_samples: int) -> NDArray[np.int32]:
    if labels is None:
        return np.empty(0, np.int32)
    array = np.asarray(labels)
    if array.shape != (n_samples,) or array.dtype.kind not in "biu":
        raise ValueError(f"labels must be integers of shape ({n_samples},)")
    if array.min() < 0 or array.max() > max(n_samples, 255):
        raise ValueError("labels must number the classes from 0")
    return array.astype(np.int32)


def _checked_values(values: ArrayLike | None, has_value: NDArray[np.bool_]) -> NDArray[np.float32]:
    if values is None:
        return np.empty((len(has_value), 0), np.float32)
    array = np.array(values, np.float32, order="C")
    if array.ndim != 2 or len(array) != len(has_value) or not array.size:
        raise ValueError(f"values must have shape ({len(has_value)}, D), not {array.shape}")
    array[~has_value] = 0
    if not np.isfinite(array).all():
        raise ValueError("values must be finite")
    return array


def _blocks(settings: ForestSettings, n_values: int) -> NDArray[np.int64]:
    """The sizes of the covariance blocks that the regression measure needs."""
    if settings.regression_measure != "gaussian" or not n_values:
        return np.empty(0, np.int64)
    blocks = np.array(settings.value_blocks or [n_values], np.int64)
    if blocks.sum() != n_values:
        raise ValueError(f"value_blocks must add up to the number of values, {n_values}")
    return blocks
