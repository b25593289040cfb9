"""Finds a level's splits, asking the feature for responses in batches that fit the cache."""

from collections.abc import Callable, Iterator

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from headpose.forest.feature import SplitFeature
from headpose.forest.objective import Objective
from headpose.forest.partition import Partition
from headpose.forest.primitives import draw_seed
from headpose.forest.scan import scan_nodes

_BATCH_RESPONSES = 1 << 18
_LEAST_BATCH_TESTS = 16
_POOL_TESTS = 1 << 14


def find_splits(
    feature: SplitFeature,
    objective: Objective,
    partition: Partition,
    measures: NDArray[np.int8],
    means: NDArray[np.float32],
    rng: np.random.Generator,
) -> tuple[NDArray[np.bool_], NDArray, NDArray[np.float32]]:
    """For each node: whether a split was found, its test and its threshold."""
    settings = objective.settings
    draw = _test_source(feature, rng, partition.n_nodes, settings.n_tests)
    offsets = objective.offsets(means)
    scores = np.full(partition.n_nodes, -np.inf, np.float32)
    thresholds = np.zeros(partition.n_nodes, np.float32)
    winners = []
    buffer = np.empty(0, np.float32)
    for batch in _batches(partition.starts, _BATCH_RESPONSES // settings.n_tests):
        starts = partition.starts[batch.start : batch.stop + 1]
        samples = partition.samples[starts[0] : starts[-1]]
        starts = starts - starts[0]
        tests = draw(samples, starts)
        chosen = np.zeros(len(tests), np.int64)
        step = max(_LEAST_BATCH_TESTS, _BATCH_RESPONSES // len(samples))
        for first in range(0, settings.n_tests, step):
            some = np.ascontiguousarray(tests[:, first : first + step])
            size = len(samples) * some.shape[1]
            if size > len(buffer):
                buffer = np.empty(size, np.float32)
            responses = buffer[:size].reshape(len(samples), -1)
            feature.respond(some, samples, starts, responses)
            score, test, threshold = scan_nodes(
                responses,
                samples,
                starts,
                measures[batch],
                offsets[batch],
                objective.class_inputs,
                objective.value_inputs,
                int(settings.n_thresholds),
                int(settings.min_samples_leaf),
                draw_seed(rng),
            )
            better = score > scores[batch]
            np.copyto(scores[batch], score, where=better)
            np.copyto(thresholds[batch], threshold, where=better)
            np.copyto(chosen, first + test, where=better)
        winners.append(tests[np.arange(len(tests)), chosen])
    return scores > -np.inf, np.concatenate(winners), thresholds


def _batches(starts: NDArray[np.int64], most_rows: int) -> Iterator[slice]:
    """Runs of nodes with at most `most_rows` samples together, or else single nodes."""
    first = 0
    while first < len(starts) - 1:
        end = max(first + 1, int(starts.searchsorted(starts[first] + most_rows, "right")) - 1)
        yield slice(first, end)
        first = end


def _test_source(
    feature: SplitFeature, rng: np.random.Generator, n_nodes: int, n_tests: int
) -> Callable[[NDArray, NDArray], NDArray]:
    """A function from a batch of nodes to their tests: random stretches of one drawn pool."""
    if hasattr(feature, "draw_for_nodes"):
        return lambda samples, starts: feature.draw_for_nodes(rng, samples, starts, n_tests)
    pool = feature.draw(rng, min(n_nodes * n_tests, max(_POOL_TESTS, 8 * n_tests)))
    stretches = sliding_window_view(pool, n_tests, axis=0).transpose(0, 2, 1)
    return lambda _, starts: stretches[rng.integers(len(stretches), size=len(starts) - 1)]
