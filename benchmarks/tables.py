"""The forests on plain tables: accuracy, and speed against scikit-learn's random forests.

Exits with status 1 if a target is missed.
"""

import argparse
import statistics
import sys
import time
from collections.abc import Callable, Iterator

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.datasets import load_digits, make_classification, make_friedman1
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from sklearn.model_selection import train_test_split

from headpose.forest import AlternatingDecisionForest, AlternatingRegressionForest

MOST_FRIEDMAN_ERROR = 0.88
LEAST_SPEED_UP = 2.0


def split(data: tuple, seed: int) -> list[np.ndarray]:
    return train_test_split(*data, train_size=0.6, random_state=seed)


def friedman(seed: int) -> list[np.ndarray]:
    return split(make_friedman1(40_768, noise=1, random_state=seed), seed)


def digits(seed: int) -> list[np.ndarray]:
    return split(load_digits(return_X_y=True), seed)


def four_classes(seed: int) -> list[np.ndarray]:
    return split(
        make_classification(40_000, n_informative=10, n_classes=4, random_state=seed), seed
    )


def error(model: BaseEstimator, data: list[np.ndarray]) -> float:
    """Mean absolute error for a regressor, and percent wrong for a classifier."""
    x, x_test, y, y_test = data
    predicted = model.fit(x, y).predict(x_test)
    if hasattr(model, "classes_"):
        return float(100 * np.mean(predicted != y_test))
    return float(np.abs(predicted - y_test).mean())


def mean_error(kind: type, loss: str | None, dataset: Callable, seeds: int) -> float:
    errors = [error(kind(loss=loss, random_state=s, n_jobs=-1), dataset(s)) for s in range(seeds)]
    mean, spread = statistics.mean(errors), statistics.stdev(errors)
    print(f"{dataset.__name__}, loss {loss}: error {mean:.3f} +- {spread:.3f} ({seeds} seeds)")
    return mean


def rival(ours: BaseEstimator) -> BaseEstimator:
    """scikit-learn's forest with the same shared settings, and its faster default criterion."""
    is_classifier = isinstance(ours, AlternatingDecisionForest)
    theirs = RandomForestClassifier() if is_classifier else RandomForestRegressor()
    shared = ours.get_params().keys() & theirs.get_params().keys() - {"criterion"}
    return theirs.set_params(**{name: getattr(ours, name) for name in shared})


def speed_ups(ours: BaseEstimator, dataset: Callable, clock: Callable) -> Iterator[float]:
    """For fitting, then predicting: the best of three turns each, which leaves out compiling."""
    x, x_test, y, _ = dataset(0)
    models = ours, rival(ours)
    for method, arguments in ("fit", (x, y)), ("predict", (x_test,)):
        times = np.empty((3, 2))
        for turn, which in np.ndindex(times.shape):
            start = clock()
            getattr(models[which], method)(*arguments)
            times[turn, which] = clock() - start
        mine, theirs = times.min(axis=0)
        print(
            f"{dataset.__name__}, {method}: {1e3 * mine:.1f} ms, "
            f"scikit-learn {1e3 * theirs:.1f} ms, {theirs / mine:.1f} times as fast"
        )
        yield theirs / mine


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--only", choices=["accuracy", "speed"])
    options = parser.parse_args()
    met = True
    if options.only != "speed":
        for loss in None, "squared", "absolute", "huber":
            found = mean_error(AlternatingRegressionForest, loss, friedman, seeds=3)
            met &= loss != "squared" or found <= MOST_FRIEDMAN_ERROR
        for loss in None, "tangent":
            mean_error(AlternatingDecisionForest, loss, digits, seeds=10)
    if options.only != "accuracy":
        # One thread is timed by its CPU time, which other programs disturb less.
        clock = time.process_time if options.threads == 1 else time.perf_counter
        common = {"n_estimators": 50, "n_jobs": options.threads, "random_state": 0}
        for kind, dataset in (
            (AlternatingRegressionForest, friedman),
            (AlternatingDecisionForest, four_classes),
            (AlternatingDecisionForest, digits),
        ):
            slowest = min(speed_ups(kind(**common), dataset, clock))
            # Digits shows the fixed costs on a tiny table; the target is for the larger two.
            met &= dataset is digits or slowest >= LEAST_SPEED_UP
    print("All targets met." if met else "A target was missed.")
    return int(not met)


if __name__ == "__main__":
    sys.exit(main())
