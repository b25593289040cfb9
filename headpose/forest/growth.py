"""Grows all trees together, one level at a time (thesis 3.2)."""

from collections.abc import Callable
from concurrent.futures import Executor, ThreadPoolExecutor
from dataclasses import fields

import numpy as np
from joblib import cpu_count
from numpy.typing import ArrayLike, NDArray

from headpose.forest.feature import SplitFeature
from headpose.forest.model import Forest
from headpose.forest.objective import Objective
from headpose.forest.settings import ForestSettings, require_whole
from headpose.forest.summaries import add_rows
from headpose.forest.tree import GrowingTree, Level

_UPDATE_ROWS = 1 << 15


def grow_forest(
    feature: SplitFeature,
    settings: ForestSettings,
    *,
    labels: ArrayLike | None = None,
    values: ArrayLike | None = None,
    has_value: ArrayLike | None = None,
    seed: int,
    threads: int | None = None,
    on_level: Callable[[int], None] | None = None,
) -> Forest:
    """Labels give a classifier, values a regressor, and both, with `has_value`, a Hough forest.

    The result depends on the seed but not on `threads`, which defaults to all cores.
    `on_level` is called with each finished depth, from 1, until no tree can grow.
    """
    require_whole("the number of samples", feature.n_samples, 1)
    objective = Objective(settings, feature.n_samples, labels, values, has_value)
    rngs = np.random.default_rng(seed).spawn(settings.n_trees)
    with ThreadPoolExecutor(cpu_count() if threads is None else threads) as pool:
        trees = list(pool.map(lambda rng: GrowingTree(feature, objective, rng), rngs))
        for depth in range(1, settings.max_depth + 1):
            growing = [tree for tree in trees if tree.is_growing]
            if not growing:
                break
            if objective.reweights:
                _feed_back(pool, trees, "shares", objective.reweight)
            if objective.retargets:
                _feed_back(pool, trees, "means", objective.retarget)
            list(pool.map(GrowingTree.grow, growing))
            if on_level is not None:
                on_level(depth)
    return _flatten(trees)


def _feed_back(
    pool: Executor, trees: list[GrowingTree], name: str, take: Callable[[slice, NDArray], None]
) -> None:
    """Hand the forest's present prediction for every sample to the objective."""
    tables = [tree.column(name) for tree in trees]

    def update(first: int) -> None:
        rows = slice(first, first + _UPDATE_ROWS)
        sums = np.zeros((len(trees[0].reached[rows]), tables[0].shape[1]), np.float32)
        for tree, table in zip(trees, tables, strict=True):
            add_rows(table, tree.reached[rows], sums)
        take(rows, sums / len(trees))

    list(pool.map(update, range(0, len(trees[0].reached), _UPDATE_ROWS)))


def _flatten(trees: list[GrowingTree]) -> Forest:
    sizes = [tree.n_nodes for tree in trees]
    roots = np.cumsum([0, *sizes[:-1]], dtype=np.int32)
    columns = {
        field.name: np.concatenate([tree.column(field.name) for tree in trees])
        for field in fields(Level)
    }
    columns["children"] += roots.repeat(sizes) * (columns["children"] > 0)
    return Forest(roots=roots, **columns)
