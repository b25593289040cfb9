"""The inner loop of training: the best test and threshold for each node of a batch.

A test's candidate thresholds are its responses on a few random samples of the node, so they
follow the data whatever its tails. A sample's bin is the number of thresholds below its response.
One vector comparison finds the bin and one vector addition files the sample's statistics there.
"""

import numpy as np
from numpy.typing import NDArray

from headpose.compiling import kernel
from headpose.forest.measures import (
    GAUSSIAN,
    GINI,
    VARIANCE,
    class_rows,
    product_rows,
    score_classes,
    score_gaussian,
    score_variance,
    value_rows,
)
from headpose.forest.primitives import LANES, add_lanes, lanes_below, random_below

_CANDIDATES = 256  # scored together; their sums stay in the first-level cache


@kernel
def scan_nodes(
    responses: NDArray,
    samples: NDArray,
    starts: NDArray,
    measures: NDArray,
    offsets: NDArray,
    classes: tuple[NDArray, NDArray, int],
    values: tuple[NDArray, float, NDArray],
    n_thresholds: int,
    min_leaf: int,
    seed: int,
) -> tuple[NDArray, NDArray, NDArray]:
    """Each node's best score (-inf where nothing divides it), test number and threshold."""
    labels, weights, n_classes = classes
    residuals, limit, blocks = values
    n_nodes, n_tests = len(measures), responses.shape[1]
    best_scores = np.full(n_nodes, -np.inf, np.float32)
    best_tests = np.zeros(n_nodes, np.int64)
    best_thresholds = np.zeros(n_nodes, np.float32)

    most_rows, most_width, largest_block = 0, 1 + residuals.shape[1], 0
    for k in range(n_nodes):
        most_rows = max(most_rows, starts[k + 1] - starts[k])
    for size in blocks:
        most_width += size * (size + 1) // 2
        largest_block = max(largest_block, size)
    groups = _groups(max(most_width, 1 + n_classes))
    capacity = max(_CANDIDATES, n_thresholds) + LANES
    rows = np.zeros((groups, most_rows, LANES), np.float32)
    bins = np.empty(most_rows, np.int32)
    histogram = np.empty((n_thresholds + 1) * LANES, np.float32)
    cuts = np.empty(_groups(n_thresholds) * LANES, np.float32)
    picks = np.empty(n_thresholds, np.int64)
    left = np.zeros((groups * LANES, capacity), np.float32)
    work = np.zeros((4 + largest_block * largest_block, capacity), np.float32)
    scores = np.empty(capacity, np.float32)
    total = np.empty(groups * LANES, np.float32)
    spreads = np.empty(residuals.shape[1], np.float64)
    slots = np.empty(n_classes, np.int64)

    for k in range(n_nodes):
        members, measure = samples[starts[k] : starts[k + 1]], measures[k]
        node_responses = responses[starts[k] : starts[k + 1]]
        n = len(members)
        if measure < VARIANCE:
            width = class_rows(members, labels, weights, slots, rows)
        else:
            width = value_rows(members, residuals, offsets[k], limit, spreads, rows)
            if measure == GAUSSIAN:
                width = product_rows(n, blocks, width, rows)
        _sum_rows(rows, n, width, total)

        n_cuts = min(n, n_thresholds)
        step = max(1, _CANDIDATES // n_cuts)
        for first in range(0, n_tests, step):
            end = min(first + step, n_tests)
            for c in range(n_cuts):
                low, high = c * n // n_cuts, (c + 1) * n // n_cuts
                picks[c] = low + random_below(
                    seed, (k * n_tests + first) * n_thresholds + c, high - low
                )
            _sum_left(
                node_responses, first, end, picks, n_cuts, rows, width, cuts, bins, histogram, left
            )
            count = (end - first) * n_cuts
            padded = _groups(count) * LANES
            if measure < VARIANCE:
                score_classes(left, total, width, measure == GINI, work, scores, padded)
            elif measure == VARIANCE:
                score_variance(left, total, spreads, scores, padded)
            else:
                score_gaussian(left, total[:width], spreads, blocks, work, scores, padded)
            best, winner = best_scores[k], -1
            for j in range(count):
                if scores[j] > best and min_leaf <= left[0, j] <= n - min_leaf:
                    best, winner = scores[j], j
            if winner >= 0:
                test = first + winner // n_cuts
                best_scores[k], best_tests[k] = best, test
                _load_cuts(node_responses, test, picks, n_cuts, cuts)
                best_thresholds[k] = _cut_of_rank(cuts, n_cuts, winner % n_cuts)
        if best_scores[k] > -np.inf:
            best_thresholds[k] = _mid_gap(node_responses, best_tests[k], best_thresholds[k])
    return best_scores, best_tests, best_thresholds


@kernel
def _groups(count: int) -> int:
    return (count + LANES - 1) // LANES


@kernel
def _sum_rows(rows: NDArray, n: int, width: int, total: NDArray) -> None:
    for s in range(len(total)):
        total[s] = 0
    for group in range(_groups(width)):
        for i in range(n):
            add_lanes(total, group * LANES, rows, (group * rows.shape[1] + i) * LANES)


@kernel
def _load_cuts(responses: NDArray, test: int, picks: NDArray, n_cuts: int, cuts: NDArray) -> None:
    for c in range(len(cuts)):
        cuts[c] = responses[picks[c], test] if c < n_cuts else np.inf


@kernel
def _sum_left(
    responses: NDArray,
    first: int,
    end: int,
    picks: NDArray,
    n_cuts: int,
    rows: NDArray,
    width: int,
    cuts: NDArray,
    bins: NDArray,
    histogram: NDArray,
    left: NDArray,
) -> None:
    """For tests first to end, the sums of the statistics at or below each cut, lowest first."""
    n = len(responses)
    for test in range(first, end):
        t = np.uint64(test)
        _load_cuts(responses, test, picks, n_cuts, cuts)
        for i in range(n):
            bins[i] = lanes_below(cuts, 0, responses[i, t])
        for start in range(LANES, n_cuts, LANES):
            for i in range(n):
                bins[i] += lanes_below(cuts, start, responses[i, t])
        for group in range(_groups(width)):
            for position in range((n_cuts + 1) * LANES):
                histogram[position] = 0
            start = group * rows.shape[1] * LANES
            for i in range(n):
                add_lanes(histogram, bins[i] * LANES, rows, start + i * LANES)
            for c in range(1, n_cuts):
                add_lanes(histogram, c * LANES, histogram, (c - 1) * LANES)
            column = np.uint64((test - first) * n_cuts)
            for lane in range(min(LANES, width - group * LANES)):
                s = np.uint64(group * LANES + lane)
                for c in range(n_cuts):
                    left[s, column + np.uint64(c)] = histogram[np.uint64(c * LANES + lane)]


@kernel
def _cut_of_rank(cuts: NDArray, n_cuts: int, rank: int) -> float:
    """The largest cut with at most `rank` cuts below it."""
    found = np.float32(-np.inf)
    for c in range(n_cuts):
        below = 0
        for start in range(0, n_cuts, LANES):
            below += lanes_below(cuts, start, cuts[c])
        found = max(found, cuts[c] if below <= rank else np.float32(-np.inf))
    return found


@kernel
def _mid_gap(responses: NDArray, test: int, cut: float) -> float:
    """Half way from the cut to the next response, which is fairer to unseen samples."""
    above = np.float32(np.inf)
    for i in range(len(responses)):
        response = responses[i, test]
        above = min(above, response if response > cut else np.float32(np.inf))
    middle = np.float32((np.float64(cut) + np.float64(above)) / 2)
    return middle if middle < above else cut
