import numpy as np
import pytest

from headpose.forest import ForestSettings
from headpose.forest.losses import (
    LEAST_WEIGHT,
    margins,
    pseudo_target,
    residual_limit,
    robust_steps,
    sample_weights,
)

CLASS_LOSSES = {
    "hinge": lambda m: np.maximum(0, 1 - m),
    "logit": lambda m: np.log1p(np.exp(-m)),
    "exponential": lambda m: np.exp(-m),
    "savage": lambda m: (1 + np.exp(2 * m)) ** -2.0,
    "tangent": lambda m: (2 * np.arctan(m) - 1) ** 2,
}
REGRESSION_LOSSES = {
    "squared": lambda r: r**2 / 2,
    "absolute": np.abs,
    "huber": lambda r: np.where(np.abs(r) <= 0.7, r**2 / 2, 0.7 * (np.abs(r) - 0.35)),
}


def slope(function, x):
    return (function(x + 1e-6) - function(x - 1e-6)) / 2e-6


@pytest.mark.parametrize("loss", CLASS_LOSSES)
def test_weights_are_the_size_of_the_gradient(loss):
    m = np.linspace(-0.99, 0.99, 100)
    assert sample_weights(loss, m) == pytest.approx(np.abs(slope(CLASS_LOSSES[loss], m)), rel=1e-4)


def test_a_flat_loss_leaves_a_little_weight():
    assert sample_weights("hinge", np.ones(1)) == pytest.approx(LEAST_WEIGHT)


@pytest.mark.parametrize("loss", REGRESSION_LOSSES)
def test_pseudo_targets_are_the_negative_gradient(loss):
    limit = residual_limit(ForestSettings(regression_loss=loss, huber_delta=0.7))
    estimates, truth = np.linspace(-3, 3, 50), 0.2
    expected = -slope(lambda f: REGRESSION_LOSSES[loss](truth - f), estimates)
    assert [pseudo_target(truth - f, limit) for f in estimates] == pytest.approx(expected, rel=1e-4)


def test_a_margin_is_measured_against_the_best_other_class():
    shares = np.float32([[0.5, 0.3, 0.2], [0.5, 0.3, 0.2], [0, 0, 1]])
    assert margins(shares, np.int32([0, 2, 2])) == pytest.approx([0.2, -0.3, 1])


@pytest.mark.parametrize(("loss", "limit"), [("absolute", 0.0), ("huber", 0.7)])
def test_a_robust_step_nearly_minimises_its_loss(loss, limit):
    residuals = np.float32(50 + np.random.default_rng(0).exponential(3, (301, 1)))
    step = robust_steps(np.arange(301, dtype=np.int32), np.array([0, 301]), residuals, limit)
    least = REGRESSION_LOSSES[loss](residuals - np.linspace(50, 56, 601)).sum(axis=0).min()
    assert REGRESSION_LOSSES[loss](residuals - step).sum() == pytest.approx(least, rel=1e-3)
