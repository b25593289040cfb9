"""Plain tables as samples: a test is a column."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
from numpy.typing import NDArray

from headpose.compiling import kernel
from headpose.forest.model import Forest
from headpose.forest.primitives import draw_seed, random_below

_TASK_ROWS = 1 << 13
_WALKERS = 64  # rows that descend a tree side by side, so that their memory reads overlap
_NODE = np.dtype([("left", np.uint32), ("column", np.uint32), ("threshold", np.float32)])


class TableFeature:
    def __init__(self, table: NDArray) -> None:
        self._columns = np.ascontiguousarray(table.T, np.float32)
        self.n_samples = len(table)

    def draw(self, rng: np.random.Generator, count: int) -> NDArray[np.int32]:
        return rng.integers(len(self._columns), size=(count, 1), dtype=np.int32)

    def draw_for_nodes(
        self, rng: np.random.Generator, samples: NDArray, starts: NDArray, n_tests: int
    ) -> NDArray[np.int32]:
        """Different columns that vary within the node, repeated only if there are too few."""
        return _draw_columns(self._columns, samples, starts, int(n_tests), draw_seed(rng))

    def respond(self, tests: NDArray, samples: NDArray, starts: NDArray, out: NDArray) -> None:
        _gather(self._columns, tests, samples, starts, out)


def predict_table(forest: Forest, outputs: NDArray, table: NDArray, threads: int) -> NDArray:
    """For each row, the mean over trees of `outputs` (n_nodes, K) at its leaves."""
    table = np.require(table, np.float32, "C")
    nodes = _pack(forest.children, forest.tests, forest.thresholds)
    sums = np.zeros((len(table), outputs.shape[1]))
    step = min(_TASK_ROWS, max(16 * _WALKERS, -(-len(table) // threads)))
    tasks = [slice(first, first + step) for first in range(0, len(table), step)]

    def walk(rows: slice) -> None:
        _add_leaves(forest.roots, nodes, outputs, table[rows], sums[rows])

    with ThreadPoolExecutor(threads) as pool:
        list((pool.map if min(threads, len(tasks)) > 1 else map)(walk, tasks))
    return sums / len(forest.roots)


@kernel
def _draw_columns(
    columns: NDArray, samples: NDArray, starts: NDArray, n_tests: int, seed: int
) -> NDArray:
    tests = np.zeros((len(starts) - 1, n_tests, 1), np.int32)
    deck = np.arange(len(columns))
    for k in range(len(tests)):
        found = 0
        for place in range(len(deck)):
            other = place + random_below(seed + k, place, len(deck) - place)
            deck[place], deck[other] = deck[other], deck[place]
            column = deck[place]
            for row in range(starts[k] + 1, starts[k + 1]):
                if columns[column, samples[row]] != columns[column, samples[starts[k]]]:
                    tests[k, found, 0] = column
                    found += 1
                    break
            if found == n_tests:
                break
        for t in range(found, n_tests):
            tests[k, t, 0] = tests[k, t - found, 0]
    return tests


@kernel
def _gather(
    columns: NDArray, tests: NDArray, samples: NDArray, starts: NDArray, out: NDArray
) -> None:
    for k in range(len(tests)):
        for t in range(tests.shape[1]):
            column = np.uint32(tests[k, t, 0])
            for row in range(np.uint64(starts[k]), np.uint64(starts[k + 1])):
                out[row, t] = columns[column, np.uint32(samples[row])]


@kernel
def _pack(children: NDArray, tests: NDArray, thresholds: NDArray) -> NDArray:
    """One record a node. A leaf is its own left child, so walking on from it changes nothing."""
    nodes = np.empty(len(children), _NODE)
    for i, child in enumerate(children):
        nodes[i].left = child if child else i
        nodes[i].column = tests[i, 0]
        nodes[i].threshold = thresholds[i] if child else np.inf
    return nodes


@kernel
def _add_leaves(
    roots: NDArray, nodes: NDArray, outputs: NDArray, table: NDArray, sums: NDArray
) -> None:
    at = np.empty(_WALKERS, np.uint32)
    for root in roots:
        for first in range(0, len(table), _WALKERS):
            n = min(_WALKERS, len(table) - first)
            for i in range(n):
                at[i] = root
            moved = np.uint32(1)
            while moved:
                moved = np.uint32(0)
                for i in range(n):
                    node = nodes[at[i]]
                    goes_right = table[np.uint64(first + i), node.column] > node.threshold
                    child = np.uint32(node.left + np.uint32(goes_right))
                    moved |= child ^ at[i]
                    at[i] = child
            for i in range(n):
                for d in range(outputs.shape[1]):
                    sums[np.uint64(first + i), d] += outputs[at[i], d]
