"""A trained forest in the compact form that is stored and that the kernels walk."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from headpose.estimation.arrays import Arrays, checked


@dataclass(frozen=True)
class Trees:
    """A sample goes right when its response is above the threshold."""

    roots: NDArray[np.int32]  # (trees,)
    children: NDArray[np.int32]  # (nodes,): the left child, the right one next; or ~leaf
    splits: NDArray[np.int16]  # (nodes, parameters + 1): the test, then its threshold
    leaves: NDArray[np.float32]  # (leaves, values)

    def to_arrays(self) -> Arrays:
        """Leaves keep 8 bits a value, and the tree's shape one bit a node."""
        is_split = self.children > 0
        scale = np.maximum(np.abs(self.leaves).max(axis=0), 1e-6) / np.float32(127)
        splits = np.ascontiguousarray(self.splits[is_split].T)
        return {
            "roots": self.roots,
            "is_split": is_split,
            "splits": splits,
            "leaves": np.ascontiguousarray(np.rint(self.leaves / scale).astype(np.int8).T),
            "leaf_scale": scale,
        }

    @classmethod
    def from_arrays(
        cls, arrays: Mapping[str, NDArray], parameters: int, test_range: range, values: int
    ) -> "Trees":
        """Raises ValueError unless every walk ends at a leaf, by tests within `test_range`."""
        is_split = checked(arrays, "is_split", np.bool_, (None,)).view(np.uint8) != 0
        split_count = int(is_split.sum())
        stored = checked(arrays, "splits", np.int16, (parameters + 1, split_count))
        leaves = checked(arrays, "leaves", np.int8, (values, len(is_split) - split_count))
        scale = checked(arrays, "leaf_scale", np.float32, (values,))
        if ((stored[:-1] < test_range.start) | (stored[:-1] >= test_range.stop)).any():
            raise ValueError("a split test is out of range")
        roots = checked(arrays, "roots", np.int32, (None,))
        splits = np.zeros((len(is_split), parameters + 1), np.int16)
        splits[is_split] = stored.T
        return cls(roots, link(roots, is_split), splits, np.ascontiguousarray(leaves.T * scale))


def link(roots: NDArray[np.int32], is_split: NDArray[np.bool_]) -> NDArray[np.int32]:
    """The children of trees stored one after another, each in breadth-first order."""
    if not len(roots) or roots[0] != 0 or (np.diff(roots, append=len(is_split)) <= 0).any():
        raise ValueError("the trees' roots are out of order")
    children = -np.cumsum(~is_split, dtype=np.int32)
    for root, end in zip(roots.tolist(), [*roots[1:].tolist(), len(is_split)], strict=True):
        parents = root + np.flatnonzero(is_split[root:end])
        left = root + 1 + 2 * np.arange(len(parents))
        if root + 1 + 2 * len(parents) != end or (left <= parents).any():
            raise ValueError("a tree's nodes do not form a tree")
        children[parents] = left
    return children
