"""The samples in the nodes of one level of one tree."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from headpose.compiling import kernel
from headpose.forest.feature import SplitFeature
from headpose.forest.primitives import stratified_pick


class Partition(NamedTuple):
    """Node k holds `samples[starts[k]:starts[k + 1]]`, in ascending order."""

    samples: NDArray[np.int32]
    starts: NDArray[np.int64]

    @classmethod
    def whole(cls, samples: NDArray[np.int32]) -> "Partition":
        return cls(samples, np.array([0, len(samples)], np.int64))

    @property
    def n_nodes(self) -> int:
        return len(self.starts) - 1

    def select(self, nodes: NDArray[np.intp]) -> "Partition":
        """Only these nodes, given in ascending order."""
        return self if len(nodes) == self.n_nodes else Partition(*_select(*self, nodes))

    def restrict(self, nodes: NDArray[np.bool_], allowed: NDArray[np.bool_]) -> "Partition":
        """Keep only the allowed samples in the flagged nodes, and all samples in the others."""
        return Partition(*_restrict(*self, nodes, allowed))

    def thin(self, cap: int, seed: int) -> "Partition":
        """At most `cap` samples a node: a random one from each of `cap` equal stretches."""
        return Partition(*_thin(*self, cap, seed))

    def split(
        self, feature: SplitFeature, nodes: NDArray[np.intp], tests: NDArray, thresholds: NDArray
    ) -> "Partition":
        """The next level: the left and right child of each of these nodes."""
        parents = self.select(nodes)
        responses = np.empty((len(parents.samples), 1), np.float32)
        feature.respond(tests.reshape(len(nodes), 1, -1), *parents, responses)
        return Partition(*_split(*parents, responses.ravel(), thresholds))

    def mark(self, reached: NDArray[np.int32], first: int) -> None:
        """Write each sample's node into `reached`, numbering the nodes from `first`."""
        _mark(*self, reached, int(first))


@kernel
def _select(samples: NDArray, starts: NDArray, nodes: NDArray) -> tuple[NDArray, NDArray]:
    new_starts = np.zeros(len(nodes) + 1, np.int64)
    for k, node in enumerate(nodes):
        new_starts[k + 1] = new_starts[k] + starts[node + 1] - starts[node]
    kept = np.empty(new_starts[-1], np.int32)
    for k, node in enumerate(nodes):
        source, target = np.uint64(starts[node]), np.uint64(new_starts[k])
        for i in range(np.uint64(new_starts[k + 1] - new_starts[k])):
            kept[target + i] = samples[source + i]
    return kept, new_starts


@kernel
def _restrict(
    samples: NDArray, starts: NDArray, nodes: NDArray, allowed: NDArray
) -> tuple[NDArray, NDArray]:
    kept, new_starts = np.empty_like(samples), np.zeros_like(starts)
    count = 0
    for k in range(len(nodes)):
        for row in range(starts[k], starts[k + 1]):
            kept[count] = samples[row]
            count += allowed[samples[row]] if nodes[k] else True
        new_starts[k + 1] = count
    return kept[:count], new_starts


@kernel
def _thin(samples: NDArray, starts: NDArray, cap: int, seed: int) -> tuple[NDArray, NDArray]:
    kept = np.empty(min(len(samples), cap * (len(starts) - 1)), np.int32)
    new_starts = np.zeros_like(starts)
    count = 0
    for k in range(len(starts) - 1):
        size = starts[k + 1] - starts[k]
        for i in range(min(size, cap)):
            row = stratified_pick(seed + k, i, cap, size) if size > cap else i
            kept[count] = samples[starts[k] + row]
            count += 1
        new_starts[k + 1] = count
    return kept[:count], new_starts


@kernel
def _split(
    samples: NDArray, starts: NDArray, responses: NDArray, thresholds: NDArray
) -> tuple[NDArray, NDArray]:
    moved = np.empty_like(samples)
    new_starts = np.zeros(2 * len(thresholds) + 1, np.int64)
    for k, threshold in enumerate(thresholds):
        first, end = np.uint64(starts[k]), np.uint64(starts[k + 1])
        n_right = np.uint64(0)
        for row in range(first, end):
            n_right += np.uint64(responses[row] > threshold)
        left, right = first, end - n_right
        new_starts[2 * k + 1], new_starts[2 * k + 2] = right, end
        for row in range(first, end):
            # Arithmetic, because a branch here would be mispredicted half the time.
            goes_right = np.uint64(responses[row] > threshold)
            moved[left + goes_right * (right - left)] = samples[row]
            right += goes_right
            left += np.uint64(1) - goes_right
    return moved, new_starts


@kernel
def _mark(samples: NDArray, starts: NDArray, reached: NDArray, first: int) -> None:
    for k in range(len(starts) - 1):
        for row in range(np.uint64(starts[k]), np.uint64(starts[k + 1])):
            reached[np.uint32(samples[row])] = first + k
