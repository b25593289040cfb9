"""One frame to heads: Hough forest, holistic forests, head classifier and model fit."""

from headpose.estimation.estimator import Estimator

__all__ = ["Estimator"]
