"""A trained forest in the compact form that is stored and that the kernels walk."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from headpose.estimation.arrays import Arrays, checked


@dataclass(frozen=True)
class Trees:
    """`roots` and `children` hold a split's number, or the complement (~) of a leaf's."""

    roots: NDArray[np.int32]  # (trees,)
    children: NDArray[np.int32]  # (splits, 2): the second is for responses above the threshold
    splits: NDArray[np.int16]  # (splits, parameters + 1): the test, then its threshold
    leaves: NDArray[np.int8]  # (leaves, values), in steps of `scale`
    scale: NDArray[np.float32]  # (values,)
    # The stored shape: trees one after another from `starts`, each in breadth-first order.
    starts: NDArray[np.int32]
    is_split: NDArray[np.bool_]

    @classmethod
    def build(cls, starts: NDArray, is_split: NDArray, splits: NDArray, values: NDArray) -> "Trees":
        return cls(*_link(starts, is_split), splits, *_quantise(values), starts, is_split)

    def values(self) -> NDArray[np.float32]:
        return self.leaves * self.scale

    def with_values(self, values: NDArray) -> "Trees":
        leaves, scale = _quantise(values)
        return replace(self, leaves=leaves, scale=scale)

    def to_arrays(self) -> Arrays:
        """By columns, which compress better than rows."""
        return {
            "starts": self.starts,
            "is_split": self.is_split,
            "splits": np.ascontiguousarray(self.splits.T),
            "leaves": np.ascontiguousarray(self.leaves.T),
            "scale": self.scale,
        }

    @classmethod
    def from_arrays(
        cls, arrays: Mapping[str, NDArray], parameters: int, test_range: range, values: int
    ) -> "Trees":
        """Raises ValueError unless every walk ends at a leaf, by tests within `test_range`."""
        is_split = checked(arrays, "is_split", np.bool_, (None,)).view(np.uint8) != 0
        split_count = np.count_nonzero(is_split)
        splits = checked(arrays, "splits", np.int16, (parameters + 1, int(split_count)))
        leaves = checked(arrays, "leaves", np.int8, (values, int(len(is_split) - split_count)))
        if split_count and not (
            splits[:-1].min() in test_range and splits[:-1].max() in test_range
        ):
            raise ValueError("a split test is out of range")
        starts = checked(arrays, "starts", np.int32, (None,))
        scale = checked(arrays, "scale", np.float32, (values,))
        return cls(
            *_link(starts, is_split), splits.T.copy(), leaves.T.copy(), scale, starts, is_split
        )


def _quantise(values: NDArray) -> tuple[NDArray[np.int8], NDArray[np.float32]]:
    scale = (np.maximum(np.abs(values).max(axis=0), 1e-6) / 127).astype(np.float32)
    return np.rint(values / scale).astype(np.int8, order="C"), scale


def _link(starts: NDArray[np.int32], is_split: NDArray[np.bool_]) -> tuple[NDArray, NDArray]:
    """Roots and children. In breadth-first order, the nodes after a root pair off as children."""
    sizes = np.diff(starts.astype(np.int64), append=len(is_split))
    if not len(starts) or starts[0] != 0 or (sizes <= 0).any():
        raise ValueError("the trees are out of order")
    if (sizes != 1 + 2 * np.add.reduceat(is_split, starts, dtype=np.int32)).any():
        raise ValueError("a tree's nodes do not form a tree")
    splits_before = np.cumsum(is_split, dtype=np.int32) - is_split
    leaves_before = np.arange(len(is_split), dtype=np.int32) - splits_before
    names = np.where(is_split, splits_before, ~leaves_before)
    children = np.delete(names, starts).reshape(-1, 2)
    if ((children >= 0) & (children <= np.arange(len(children), dtype=np.int32)[:, None])).any():
        raise ValueError("a tree holds a loop")
    return names[starts], children
