import subprocess
import sys
from dataclasses import asdict, replace

import numpy as np
import pytest

from headpose.forest import ForestSettings, grow_forest

SETTINGS = ForestSettings(n_trees=4, max_depth=6, n_tests=12, min_samples_leaf=3, node_samples=200)
ALTERNATING = replace(SETTINGS, class_loss="tangent", regression_loss="squared")


class Differences:
    """The smallest possible feature: the difference of two whole-numbered columns."""

    def __init__(self, table):
        self.table, self.n_samples = table, len(table)

    def draw(self, rng, count):
        return rng.integers(self.table.shape[1], size=(count, 2), dtype=np.uint8)

    def respond(self, tests, samples, starts, out):
        for k, pairs in enumerate(tests):
            members = samples[starts[k] : starts[k + 1]]
            assert (np.diff(members) > 0).all()
            rows = self.table[members]
            out[starts[k] : starts[k + 1]] = rows[:, pairs[:, 0]] - rows[:, pairs[:, 1]]


TABLE = np.random.default_rng(0).integers(-50, 50, (3000, 6))
FEATURE = Differences(TABLE)
LABELS = (TABLE[:, 0] - TABLE[:, 1] > TABLE[:, 2] - TABLE[:, 3]).astype(int)
VALUES = np.float32(TABLE[:, 2:5] - TABLE[:, [5]])
HOUGH = {
    "labels": LABELS,
    "values": np.where(LABELS[:, None], VALUES, np.nan),
    "has_value": LABELS == 1,
}


def members_of_nodes(forest):
    """Route with floored thresholds, in one pass, which also needs parents before children."""
    members = dict.fromkeys(forest.roots, np.arange(len(TABLE)))
    for node in np.flatnonzero(forest.children):
        rows, (a, b) = members[node], forest.tests[node]
        right = TABLE[rows, a] - TABLE[rows, b] > np.floor(forest.thresholds[node])
        members[forest.children[node]] = rows[~right]
        members[forest.children[node] + 1] = rows[right]
    return members


def squared_error(settings, values=VALUES):
    forest = grow_forest(FEATURE, settings, values=values, seed=0)
    return np.mean((forest.means[forest.leaves(FEATURE)].mean(axis=1) - VALUES) ** 2)


@pytest.mark.parametrize("measure", ["variance", "gaussian"])
def test_hough_nodes_hold_the_real_statistics_of_their_samples(measure):
    settings = replace(ALTERNATING, regression_measure=measure, value_blocks=(2, 1))
    forest = grow_forest(FEATURE, settings, **HOUGH, seed=1)
    members, leaves = members_of_nodes(forest), forest.leaves(FEATURE)
    assert len(members) == len(forest.children) > 100
    for node, rows in members.items():
        positives = VALUES[rows[LABELS[rows] == 1]]
        assert forest.counts[node] == len(rows) >= 3
        assert forest.value_counts[node] == len(positives)
        assert forest.shares[node, 1] == pytest.approx(LABELS[rows].mean())
        if len(positives):
            assert forest.means[node] == pytest.approx(positives.mean(axis=0), abs=1e-3)
            assert forest.variances[node] == pytest.approx(positives.var(axis=0), rel=1e-3)
        else:
            assert forest.children[node] == 0
        if forest.children[node] == 0:
            assert np.array_equal(np.nonzero(leaves == node)[0], rows)


def test_children_can_be_rebuilt_from_which_nodes_are_leaves():
    forest = grow_forest(FEATURE, SETTINGS, labels=LABELS, seed=0)
    for root, children in zip(
        forest.roots, np.split(forest.children, forest.roots[1:]), strict=True
    ):
        inner = children[children > 0]
        assert np.array_equal(inner, root + 1 + 2 * np.arange(len(inner)))
        assert len(children) == 2 * len(inner) + 1
    assert forest.tests.dtype == np.uint8
    assert forest.children.dtype == forest.counts.dtype == forest.value_counts.dtype == np.int32


def test_the_seed_decides_the_forest_and_the_threads_do_not():
    settings = replace(ALTERNATING, tree_share=0.6)
    one, three, other = (
        asdict(grow_forest(FEATURE, settings, **HOUGH, seed=seed, threads=threads))
        for seed, threads in [(5, 1), (5, 3), (6, 1)]
    )
    np.testing.assert_equal(one, three)
    assert not np.array_equal(one["thresholds"], other["thresholds"])
    assert (one["counts"][one["roots"]] == 1800).all()


@pytest.mark.parametrize("loss", [{"class_loss": "tangent"}, {"regression_loss": "squared"}])
def test_each_loss_steers_a_hough_forest(loss):
    plain = grow_forest(FEATURE, SETTINGS, **HOUGH, seed=0)
    steered = grow_forest(FEATURE, replace(SETTINGS, **loss), **HOUGH, seed=0)
    assert not np.array_equal(plain.tests, steered.tests)


def test_hough_nodes_turn_to_values_from_the_given_depth():
    def purity(**changes):
        forest = grow_forest(FEATURE, replace(SETTINGS, **changes), **HOUGH, seed=0)
        return forest.shares[forest.leaves(FEATURE)].max(axis=2).mean()

    assert purity(regression_from_depth=0) == purity(pure_share=1e-9) < purity() - 0.05


@pytest.mark.parametrize("loss", ["squared", "absolute", "huber"])
@pytest.mark.parametrize("tree_share", [1, 0.5])
def test_alternating_regression_fits_better_than_a_plain_forest(loss, tree_share):
    plain = replace(SETTINGS, n_trees=12, n_tests=4, tree_share=tree_share)
    alternating = replace(plain, regression_loss=loss, huber_delta=20)
    assert squared_error(alternating) < 0.7 * squared_error(plain)


def test_a_child_adds_its_shrunk_mean_residual_to_its_parent():
    settings = replace(SETTINGS, max_depth=2, regression_loss="squared", shrinkage=0.5)
    forest = grow_forest(FEATURE, settings, values=VALUES, seed=0)
    before = grow_forest(FEATURE, replace(settings, max_depth=1), values=VALUES, seed=0)
    residuals = VALUES - before.means[before.leaves(FEATURE)].mean(axis=1)
    members = members_of_nodes(forest)
    for parent in forest.roots + 1:
        child = forest.children[parent]
        step = 0.5 * residuals[members[child]].mean(axis=0)
        assert forest.means[child] == pytest.approx(forest.means[parent] + step, abs=1e-3)


def test_the_absolute_loss_shrugs_off_outliers():
    spoilt = VALUES.copy()
    spoilt[::50] = 5000
    settings = replace(SETTINGS, min_samples_leaf=10)
    robust = squared_error(replace(settings, regression_loss="absolute"), spoilt)
    assert robust < 0.1 * squared_error(replace(settings, regression_loss="squared"), spoilt)


def test_the_best_test_wins_when_tests_come_in_several_batches():
    table = np.random.default_rng(1).integers(0, 2, (20_000, 12))
    settings = ForestSettings(n_trees=3, max_depth=1, n_tests=900)
    forest = grow_forest(Differences(table), settings, labels=table[:, 3] > table[:, 8], seed=0)
    assert np.sort(forest.tests[forest.roots]).tolist() == [[3, 8]] * 3
    assert forest.shares[forest.children == 0].max(axis=1).min() == 1


def test_progress_is_reported_for_each_level():
    depths = []
    grow_forest(FEATURE, SETTINGS, labels=LABELS, seed=0, on_level=depths.append)
    assert depths == [1, 2, 3, 4, 5, 6]


@pytest.mark.parametrize(
    ("targets", "message"),
    [
        ({}, "labels, values or both"),
        ({"labels": LABELS[1:]}, "shape"),
        ({"labels": LABELS - 1}, "from 0"),
        ({"labels": LABELS / 2}, "integers"),
        ({"values": VALUES[:, 0]}, "shape"),
        ({"values": HOUGH["values"]}, "finite"),
        ({"labels": LABELS, "values": VALUES}, "has_value"),
        ({**HOUGH, "has_value": [True]}, "has_value"),
        ({"values": VALUES[:, :2]}, "value_blocks"),
    ],
)
def test_bad_targets_are_refused(targets, message):
    settings = replace(SETTINGS, regression_measure="gaussian", value_blocks=(3,))
    with pytest.raises(ValueError, match=message):
        grow_forest(FEATURE, settings, **targets, seed=0)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("n_trees", 0),
        ("n_tests", 2.5),
        ("node_samples", 1),
        ("tree_share", 1.5),
        ("shrinkage", float("nan")),
        ("huber_delta", 0),
        ("class_loss", "squared"),
        ("value_blocks", (3, 0)),
    ],
)
def test_bad_settings_are_refused_by_name(name, value):
    with pytest.raises(ValueError, match=name):
        ForestSettings(**{name: value})


@pytest.mark.parametrize(("name", "unwanted"), [("Forest", "numba"), ("grow_forest", "sklearn")])
def test_imports_stay_light(name, unwanted):
    code = f"import sys; from headpose.forest import {name}; assert {unwanted!r} not in sys.modules"
    subprocess.run([sys.executable, "-c", code], check=True)
