"""How a forest is grown."""

from dataclasses import dataclass
from numbers import Integral, Real
from typing import Literal, get_args

ClassLoss = Literal["hinge", "logit", "exponential", "savage", "tangent"]
RegressionLoss = Literal["squared", "absolute", "huber"]
ClassMeasure = Literal["entropy", "gini"]
RegressionMeasure = Literal["variance", "gaussian"]

_CHOICES = {
    "class_loss": (None, *get_args(ClassLoss)),
    "regression_loss": (None, *get_args(RegressionLoss)),
    "class_measure": get_args(ClassMeasure),
    "regression_measure": get_args(RegressionMeasure),
}
_LEAST = {
    "n_trees": 1,
    "max_depth": 0,
    "n_tests": 1,
    "n_thresholds": 1,
    "min_samples_split": 2,
    "min_samples_leaf": 1,
}


@dataclass(frozen=True, kw_only=True)
class ForestSettings:
    """With neither loss, a plain random forest. docs/forests.md explains each field."""

    n_trees: int = 8
    max_depth: int = 15
    n_tests: int = 100
    n_thresholds: int = 8
    min_samples_split: int = 10
    min_samples_leaf: int = 1
    node_samples: int | None = None
    tree_share: float = 1.0
    class_loss: ClassLoss | None = None
    regression_loss: RegressionLoss | None = None
    huber_delta: float = 1.0
    shrinkage: float = 1.0
    class_measure: ClassMeasure = "entropy"
    regression_measure: RegressionMeasure = "variance"
    value_blocks: tuple[int, ...] | None = None
    regression_from_depth: int | None = None
    pure_share: float = 0.95
    forest_weight: float = 0.5

    def __post_init__(self) -> None:
        for name, least in _LEAST.items():
            require_whole(name, getattr(self, name), least)
        if self.node_samples is not None:
            require_whole("node_samples", self.node_samples, 2 * self.min_samples_leaf)
        if self.regression_from_depth is not None:
            require_whole("regression_from_depth", self.regression_from_depth, 0)
        for size in self.value_blocks or ():
            require_whole("each of value_blocks", size, 1)
        for name in ("tree_share", "shrinkage", "pure_share", "forest_weight"):
            share = getattr(self, name)
            if not (isinstance(share, Real) and 0 < float(share) <= 1):
                raise ValueError(f"{name} must be above 0 and at most 1, not {share!r}")
        if not (isinstance(self.huber_delta, Real) and self.huber_delta > 0):
            raise ValueError(f"huber_delta must be above 0, not {self.huber_delta!r}")
        for name, choices in _CHOICES.items():
            if getattr(self, name) not in choices:
                raise ValueError(f"{name} must be one of {choices}, not {getattr(self, name)!r}")


def require_whole(name: str, number: object, least: int) -> None:
    if not isinstance(number, Integral) or int(number) < least:
        raise ValueError(f"{name} must be a whole number of at least {least}, not {number!r}")
