"""The two split features that the forest engine is given: image regions and window pairs."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from headpose.compiling import kernel
from headpose.estimation.patches import RECTANGLE_UNIT_MM, region_difference
from headpose.estimation.trees import Trees
from headpose.forest import Forest


@dataclass(frozen=True)
class RegionFeature:
    """The difference of two rectangles' mean depths, within `reach_mm` of a patch's centre."""

    integrals: NDArray[np.int64]
    patches: NDArray[np.int64]
    reach_mm: float

    @property
    def n_samples(self) -> int:
        return len(self.patches)

    def draw(self, rng: np.random.Generator, count: int) -> NDArray[np.int16]:
        # Small, near pairs see a face's relief; large, far ones see the outline of the head.
        scale = self.reach_mm * rng.uniform(0.2, 1, (count, 1, 1))
        centres = rng.uniform(-1, 1, (count, 2, 2)) * scale
        close = rng.random(count) < 0.35
        centres[close, 1] = centres[close, 0] + rng.normal(
            0, 0.15 * self.reach_mm, (close.sum(), 2)
        )
        halves = rng.uniform(0, 0.3, (count, 2, 2)) * scale
        edges = np.concatenate([centres - halves, centres + halves], axis=2)
        edges = np.clip(edges, -self.reach_mm, self.reach_mm) / RECTANGLE_UNIT_MM
        return np.rint(edges).astype(np.int16).reshape(count, 8)

    def respond(self, tests: NDArray, samples: NDArray, starts: NDArray, out: NDArray) -> None:
        _respond_regions(self.integrals, self.patches, tests, samples, starts, out)


@kernel
def _respond_regions(
    integrals: NDArray,
    patches: NDArray,
    tests: NDArray,
    samples: NDArray,
    starts: NDArray,
    out: NDArray,
) -> None:
    for node in range(len(tests)):
        own = tests[node]
        for row in range(starts[node], starts[node + 1]):
            patch = np.uint32(samples[row])
            for test in range(len(own)):
                out[row, test] = region_difference(integrals, patches, patch, own, test)


@dataclass(frozen=True)
class PairFeature:
    """The difference of two of a window's values."""

    windows: NDArray[np.int8]
    anchors: NDArray[np.float32]

    @property
    def n_samples(self) -> int:
        return len(self.windows)

    def draw(self, rng: np.random.Generator, count: int) -> NDArray[np.int16]:
        """Neighbours tell of local shape, so most pairs are the nearest of a few drawn."""
        total = self.anchors.shape[1]
        first, others = rng.integers(total, size=count), rng.integers(total, size=(count, 12))
        apart = ((self.anchors[:, others] - self.anchors[:, first, None]) ** 2).sum(axis=0)
        apart[np.arange(12) > rng.integers(12, size=(count, 1))] = np.inf
        second = others[np.arange(count), apart.argmin(axis=1)]
        second[(rng.random(count) < 0.15) | (second == first)] = total
        return np.column_stack([first, second]).astype(np.int16)

    def respond(self, tests: NDArray, samples: NDArray, starts: NDArray, out: NDArray) -> None:
        _respond_pairs(self.windows, tests, samples, starts, out)


@kernel
def _respond_pairs(
    windows: NDArray, tests: NDArray, samples: NDArray, starts: NDArray, out: NDArray
) -> None:
    for node in range(len(tests)):
        own = tests[node]
        for row in range(starts[node], starts[node + 1]):
            window = windows[samples[row]]
            for test in range(len(own)):
                out[row, test] = window[np.uint16(own[test, 0])] - window[np.uint16(own[test, 1])]


def compact(forest: Forest, values: NDArray) -> Trees:
    """The forest as the estimator walks it, given each node's values (nodes, values)."""
    is_split = forest.children > 0
    splits = np.column_stack([forest.tests, np.floor(forest.thresholds)])[is_split].astype(np.int16)
    return Trees.build(forest.roots, is_split, splits, values[~is_split])
