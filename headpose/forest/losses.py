"""Gradients of the global losses: sample weights for classes, pseudo-targets for values."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from headpose.compiling import kernel
from headpose.forest.settings import ClassLoss, ForestSettings

# Keeps a node splittable when the loss is flat for all of its samples.
LEAST_WEIGHT = 1e-4

_SLOPES: dict[str, Callable[[NDArray], NDArray]] = {
    "hinge": lambda m: np.where(m < 1, -1, 0),  # max(0, 1 - m)
    "logit": lambda m: -1 / (1 + np.exp(m)),  # log(1 + exp(-m))
    "exponential": lambda m: -np.exp(-m),  # exp(-m)
    "savage": lambda m: -4 * np.exp(2 * m) / (1 + np.exp(2 * m)) ** 3,  # (1 + exp(2m))^-2
    "tangent": lambda m: 4 * (2 * np.arctan(m) - 1) / (1 + m * m),  # (2 atan(m) - 1)^2
}


def sample_weights(loss: ClassLoss, margins: NDArray) -> NDArray[np.float32]:
    """The size of the loss's gradient at each margin."""
    return np.maximum(np.abs(_SLOPES[loss](margins)), LEAST_WEIGHT).astype(np.float32)


@kernel
def margins(shares: NDArray, labels: NDArray) -> NDArray:
    """The true class's share less the largest other share (thesis equation 3.9)."""
    out = np.empty(len(labels), np.float32)
    for i, label in enumerate(labels):
        rival = np.float32(0)
        for c in range(shares.shape[1]):
            rival = max(rival, shares[i, c] * np.float32(c != label))
        out[i] = shares[i, label] - rival
    return out


def residual_limit(settings: ForestSettings) -> float:
    """Each regression loss as a Huber width: squared is infinitely wide, absolute has none."""
    limits = {None: np.inf, "squared": np.inf, "absolute": 0, "huber": settings.huber_delta}
    return float(limits[settings.regression_loss])


@kernel
def pseudo_target(residual: float, limit: float) -> float:
    """The negative gradient of the regression loss with this `residual_limit`."""
    return np.sign(residual) if limit == 0 else min(max(residual, -limit), limit)


@kernel
def robust_steps(samples: NDArray, starts: NDArray, residuals: NDArray, limit: float) -> NDArray:
    """Each node's step under the absolute or Huber loss: the median, plus the clipped rest.

    The mean gradient would move at most `limit` a level, whatever the unit of the values.
    """
    steps = np.zeros((len(starts) - 1, residuals.shape[1]), np.float32)
    for k in range(len(steps)):
        column = np.empty(starts[k + 1] - starts[k], np.float32)
        for d in range(residuals.shape[1]):
            for i in range(len(column)):
                column[i] = residuals[samples[starts[k] + i], d]
            median = np.median(column)
            rest = 0.0
            for residual in column:
                rest += min(max(residual - median, -limit), limit)
            steps[k, d] = median + rest / len(column)
    return steps
