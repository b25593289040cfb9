"""One tree while it grows."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from headpose.forest.feature import SplitFeature
from headpose.forest.measures import MEASURES, VARIANCE
from headpose.forest.objective import Objective
from headpose.forest.partition import Partition
from headpose.forest.primitives import draw_seed
from headpose.forest.search import find_splits
from headpose.forest.summaries import class_shares, moments


@dataclass
class Level:
    """The per-node arrays of `Forest` for one depth, with children numbered within the tree."""

    children: NDArray[np.int32]
    tests: NDArray
    thresholds: NDArray[np.float32]
    shares: NDArray[np.float32]
    means: NDArray[np.float32]
    variances: NDArray[np.float32]
    counts: NDArray[np.int32]
    value_counts: NDArray[np.int32]


class GrowingTree:
    def __init__(self, feature: SplitFeature, objective: Objective, rng: np.random.Generator):
        self._feature, self._objective, self._rng = feature, objective, rng
        self._settings = objective.settings
        self._no_test = np.zeros_like(feature.draw(rng, 1))
        self.levels: list[Level] = []
        self.n_nodes = 0
        self.is_growing = True

        n = feature.n_samples
        is_alternating = objective.reweights or objective.retargets
        in_bag = np.ones(n, bool)
        if self._settings.tree_share < 1:
            in_bag[rng.permutation(n)[max(1, round(self._settings.tree_share * n)) :]] = False
        self._partition = Partition.whole(np.flatnonzero(in_bag).astype(np.int32))
        # The global loss is the whole forest's, so the tree also routes what it does not train on.
        self._followers = Partition.whole(np.flatnonzero(~in_bag & is_alternating).astype(np.int32))
        self.reached = np.zeros(n if is_alternating else 0, np.int32)
        self._add_level(np.zeros((1, objective.n_values), np.float32), step_size=1.0)

    def column(self, name: str) -> NDArray:
        """One field of `Level` for all nodes so far."""
        return np.concatenate([getattr(level, name) for level in self.levels])

    def grow(self) -> None:
        """Split the deepest level's nodes where that is allowed and possible."""
        level = self.levels[-1]
        nodes, measures = self._open_nodes(level)
        if len(nodes):
            found, tests, thresholds = find_splits(
                self._feature,
                self._objective,
                self._voters(nodes, measures),
                measures,
                level.means[nodes],
                self._rng,
            )
            nodes, tests, thresholds = nodes[found], tests[found], thresholds[found]
        if not len(nodes):
            self.is_growing = False
            return
        level.children[nodes] = self.n_nodes + 2 * np.arange(len(nodes))
        level.tests[nodes], level.thresholds[nodes] = tests, thresholds
        self._partition = self._partition.split(self._feature, nodes, tests, thresholds)
        if len(self._followers.samples):
            self._followers = self._followers.split(self._feature, nodes, tests, thresholds)
        self._add_level(level.means[nodes].repeat(2, axis=0), self._settings.shrinkage)

    def _open_nodes(self, level: Level) -> tuple[NDArray[np.intp], NDArray[np.int8]]:
        """The nodes to split, and the measure that each one uses."""
        settings = self._settings
        least = max(settings.min_samples_split, 2 * settings.min_samples_leaf)
        classify = (level.counts >= least) & (np.count_nonzero(level.shares, axis=1) > 1)
        regress = (level.value_counts >= least) & level.variances.any(axis=1)
        if self._objective.is_hough:
            classify &= level.value_counts > 0
            prefers_values = self._rng.random(len(regress)) < 0.5
            prefers_values |= level.value_counts >= settings.pure_share * level.counts
            if settings.regression_from_depth is not None:
                prefers_values |= len(self.levels) > settings.regression_from_depth
            regress &= prefers_values | ~classify
        nodes = np.flatnonzero(classify | regress)
        by_values, by_class = settings.regression_measure, settings.class_measure
        measures = np.where(regress[nodes], MEASURES[by_values], MEASURES[by_class])
        return nodes, measures.astype(np.int8)

    def _voters(self, nodes: NDArray[np.intp], measures: NDArray[np.int8]) -> Partition:
        """The samples on which these nodes' splits are chosen."""
        voters = self._partition.select(nodes)
        if self._objective.is_hough:
            voters = voters.restrict(measures >= VARIANCE, self._objective.has_value)
        if self._settings.node_samples is not None:
            voters = voters.thin(int(self._settings.node_samples), draw_seed(self._rng))
        return voters

    def _add_level(self, parent_means: NDArray[np.float32], step_size: float) -> None:
        objective, partition = self._objective, self._partition
        n = partition.n_nodes
        valued = partition
        if objective.is_hough:
            valued = partition.restrict(np.ones(n, bool), objective.has_value)
        value_counts = np.diff(valued.starts).astype(np.int32) * (objective.n_values > 0)
        means, variances = moments(*valued, objective.values)
        if objective.boosts:
            means = parent_means + np.float32(step_size) * objective.steps(partition)
        elif objective.is_hough:
            means[value_counts == 0] = parent_means[value_counts == 0]
        self.levels.append(
            Level(
                children=np.zeros(n, np.int32),
                tests=self._no_test.repeat(n, axis=0),
                thresholds=np.zeros(n, np.float32),
                shares=class_shares(*partition, objective.labels, objective.n_classes),
                means=means,
                variances=variances,
                counts=np.diff(partition.starts).astype(np.int32),
                value_counts=value_counts,
            )
        )
        if len(self.reached):
            partition.mark(self.reached, self.n_nodes)
            self._followers.mark(self.reached, self.n_nodes)
        self.n_nodes += n
