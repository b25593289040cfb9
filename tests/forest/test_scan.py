"""The split search against an exhaustive search in plain NumPy."""

import numpy as np
import pytest
from scipy.special import xlogy

from headpose.forest.measures import MEASURES, PRIOR_SAMPLES, RIDGE
from headpose.forest.primitives import quick_log
from headpose.forest.scan import scan_nodes


class Problem:
    def __init__(self, sizes, n_tests, n_classes=3, blocks=(3, 2), seed=0):
        rng = np.random.default_rng(seed)
        self.starts = np.cumsum([0, *sizes])
        n, d = self.starts[-1], sum(blocks)
        self.samples = rng.permutation(n).astype(np.int32)
        self.responses = rng.integers(-20, 20, (n, n_tests)).astype(np.float32)
        self.labels = rng.integers(n_classes, size=n, dtype=np.int32)
        self.weights = rng.uniform(0.1, 2, n).astype(np.float32)
        self.values = np.float32(100 + rng.normal(size=(n, d)) @ rng.normal(size=(d, d)))
        self.n_classes, self.blocks = n_classes, np.array(blocks, np.int64)

    def scan(self, measure, n_thresholds, min_leaf=1):
        n_nodes = len(self.starts) - 1
        return scan_nodes(
            self.responses,
            self.samples,
            self.starts,
            np.full(n_nodes, MEASURES[measure], np.int8),
            np.zeros((n_nodes, self.values.shape[1]), np.float32),
            (self.labels, self.weights, self.n_classes),
            (self.values, np.inf, self.blocks),
            n_thresholds,
            min_leaf,
            1,
        )

    def impurity(self, measure, child, parent):
        if measure in ("entropy", "gini"):
            mass = np.bincount(self.labels[child], self.weights[child])
            p = mass / mass.sum()
            return mass.sum() * (1 - p @ p if measure == "gini" else -xlogy(p, p).sum())
        values = self.values.astype(float)
        if measure == "variance":
            return len(child) * values[child].var(axis=0).sum()
        values /= np.sqrt(values[parent].var(axis=0).sum())
        own, prior = (np.cov(values[rows].T, bias=True) for rows in (child, parent))
        mixed = np.average([own, prior], axis=0, weights=[len(child), PRIOR_SAMPLES])
        mixed += RIDGE * np.diag(np.diag(prior))
        blocks = np.split(np.arange(len(mixed)), np.cumsum(self.blocks)[:-1])
        return len(child) * np.log(sum(np.linalg.det(mixed[np.ix_(b, b)]) for b in blocks))

    def cost(self, measure, node, test, threshold, min_leaf):
        rows = slice(*self.starts[node : node + 2])
        parent, right = self.samples[rows], self.responses[rows, test] > threshold
        if min(right.sum(), (~right).sum()) < min_leaf:
            return np.inf
        return sum(self.impurity(measure, parent[side], parent) for side in (right, ~right))


@pytest.mark.parametrize("measure", MEASURES)
@pytest.mark.parametrize(
    ("n_tests", "n_classes", "blocks", "min_leaf"),
    [(1, 2, (2,), 1), (13, 3, (3, 3), 3), (4, 11, (1, 4, 2), 2)],
)
def test_with_enough_thresholds_the_best_split_is_found(
    measure, n_tests, n_classes, blocks, min_leaf
):
    problem = Problem([7, 30, 16, 41], n_tests, n_classes, blocks)
    _, tests, thresholds = problem.scan(measure, 41, min_leaf)
    for node, (test, threshold) in enumerate(zip(tests, thresholds, strict=True)):
        least = min(
            problem.cost(measure, node, t, cut, min_leaf)
            for t in range(n_tests)
            for cut in range(-20, 20)
        )
        found = problem.cost(measure, node, test, threshold, min_leaf)
        assert found == pytest.approx(least, rel=1e-4, abs=1e-3)


@pytest.mark.parametrize("measure", MEASURES)
def test_a_rare_low_response_is_found_in_a_large_node(measure):
    problem = Problem([5000], n_tests=50)
    problem.responses[:] = 7
    problem.responses[4321, 44] = 2
    _, tests, thresholds = problem.scan(measure, 8)
    assert (tests[0], thresholds[0]) == (44, 4.5)


def test_the_score_of_a_large_node_is_its_explained_variance():
    problem = Problem([5000], n_tests=5)
    problem.values[problem.samples, 0] += problem.responses[:, 3]
    scores, tests, thresholds = problem.scan("variance", 8)
    before = problem.impurity("variance", problem.samples, None)
    after = problem.cost("variance", 0, 3, thresholds[0], 1)
    assert tests[0] == 3
    assert scores[0] == pytest.approx(1 - after / before, rel=1e-4)


def test_equal_responses_give_no_split():
    problem = Problem([20], n_tests=3)
    problem.responses[:] = 1
    assert problem.scan("entropy", 8)[0][0] == -np.inf


def test_the_gaussian_measure_does_not_peel_off_tiny_children():
    problem = Problem([60] * 40, n_tests=20, blocks=(3, 3))
    problem.values[problem.samples] += 4 * (problem.responses[:, [5]] >= 0)
    _, tests, _ = problem.scan("gaussian", 60)
    assert np.mean(tests == 5) > 0.9


def test_the_quick_logarithm_has_float32_precision():
    x = np.geomspace(1e-30, 1e30, 2001).astype(np.float32)
    assert [quick_log(v) for v in x] == pytest.approx(np.log(x.astype(float)), rel=3e-7, abs=2e-7)
