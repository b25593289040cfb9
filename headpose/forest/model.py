"""A trained forest as flat arrays."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from headpose.forest.feature import SplitFeature


@dataclass(frozen=True, eq=False)
class Forest:
    """Trees follow one another, each in breadth-first order. Every node has statistics.

    A sample goes right when its response is above the threshold.
    """

    roots: NDArray[np.int32]  # (n_trees,)
    children: NDArray[np.int32]  # the left child, with the right one next to it; 0 for a leaf
    tests: NDArray  # (n_nodes, P); zeros for a leaf
    thresholds: NDArray[np.float32]
    shares: NDArray[np.float32]  # (n_nodes, C); C is 0 without labels
    means: NDArray[np.float32]  # (n_nodes, D); the parent's where value_counts is 0
    variances: NDArray[np.float32]  # (n_nodes, D)
    counts: NDArray[np.int32]
    value_counts: NDArray[np.int32]

    def leaves(self, feature: SplitFeature) -> NDArray[np.int32]:
        """The leaf that each of the feature's samples reaches, (n_samples, n_trees)."""
        from headpose.forest.partition import Partition

        leaves = np.empty((len(self.roots), feature.n_samples), np.int32)
        for first, reached in zip(self.roots, leaves, strict=True):
            partition = Partition.whole(np.arange(feature.n_samples, dtype=np.int32))
            while True:
                partition.mark(reached, first)
                parents = np.flatnonzero(self.children[first : first + partition.n_nodes])
                if not len(parents):
                    break
                nodes = first + parents
                partition = partition.split(
                    feature, parents, self.tests[nodes], self.thresholds[nodes]
                )
                first = self.children[nodes[0]]
        return np.ascontiguousarray(leaves.T)
