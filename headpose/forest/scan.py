"""The inner loop of training: the best test and threshold for each node of a batch.

A test's candidate thresholds are its responses on a few random samples of the node, so they
follow the data whatever its tails. The sums on the left of all candidates are then one matrix
product, of the samples' statistics with their comparisons, and nothing is sorted.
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
from headpose.forest.primitives import stratified_pick
from headpose.forest.tiles import LANES, TILE_GROUPS, TILE_STATISTICS, add_tile

_BLOCK_GROUPS = 12 * TILE_GROUPS  # scored together; their sums stay in the first-level cache
_STRETCH = 1024  # samples summed in one go: few enough for that cache and for float32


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
    most_width = max(most_width, 1 + n_classes)
    most_groups = max(_BLOCK_GROUPS, _ceiling(n_thresholds, LANES)) + TILE_GROUPS
    rows = np.empty((most_width, most_rows), np.float32)
    rows[0] = 1
    picks = np.empty(n_thresholds, np.uint64)
    cuts = np.empty(most_groups * LANES, np.float32)
    group_tests = np.empty(most_groups, np.int64)
    left = np.empty((most_width, len(cuts)), np.float32)
    work = np.empty((4 + largest_block * largest_block, len(cuts)), np.float32)
    scores = np.empty(len(cuts), np.float32)
    total = np.empty(most_width, np.float32)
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
        for s in range(width):
            whole = 0.0
            for i in range(n):
                whole += rows[s, i]
            total[s] = whole

        n_cuts = min(n, n_thresholds)
        step = max(1, _BLOCK_GROUPS // _ceiling(n_cuts, LANES))
        for first in range(0, n_tests, step):
            for c in range(n_cuts):
                picks[c] = stratified_pick(seed, c, n_cuts, n)
            seed += n_cuts
            end = min(first + step, n_tests)
            n_groups = _lay_out(node_responses, first, end, picks, n_cuts, cuts, group_tests)
            _sum_left(node_responses, rows, width, cuts, group_tests, n_groups, left)
            count = n_groups * LANES
            if measure < VARIANCE:
                score_classes(left, total, width, measure == GINI, work, scores, count)
            elif measure == VARIANCE:
                score_variance(left, total, spreads, scores, count)
            else:
                score_gaussian(left, total[:width], spreads, blocks, work, scores, count)
            winner = _best_candidate(scores, left, count, min_leaf, n - min_leaf, best_scores[k])
            if winner >= 0:
                best_scores[k], best_thresholds[k] = scores[winner], cuts[winner]
                best_tests[k] = group_tests[winner // LANES]
        if best_scores[k] > -np.inf:
            best_thresholds[k] = _mid_gap(node_responses, best_tests[k], best_thresholds[k])
    return best_scores, best_tests, best_thresholds


@kernel
def _ceiling(count: int, size: int) -> int:
    return (count + size - 1) // size


@kernel
def _lay_out(
    responses: NDArray,
    first: int,
    end: int,
    picks: NDArray,
    n_cuts: int,
    cuts: NDArray,
    group_tests: NDArray,
) -> int:
    """Put the tests' thresholds in groups of LANES, in whole tiles. Returns the number of groups.

    Spare places hold infinity, which sends every sample left and so never wins.
    """
    per_test = _ceiling(n_cuts, LANES)
    n_groups = _ceiling((end - first) * per_test, TILE_GROUPS) * TILE_GROUPS
    for j in range(n_groups * LANES):
        cuts[j] = np.inf
    for group in range(n_groups):
        group_tests[group] = first
    for t in range(end - first):
        for group in range(per_test):
            group_tests[np.uint64(t * per_test + group)] = first + t
    for c in range(n_cuts):
        pick = picks[c]
        for t in range(end - first):
            cuts[np.uint64(t * per_test * LANES + c)] = responses[pick, np.uint64(first + t)]
    # A repeated threshold gives way to the smallest response, so that rare low ones are found.
    for t in range(end - first if 1 < n_cuts < len(responses) else 0):
        place = np.uint64(t * per_test * LANES)
        if cuts[place] == cuts[place + np.uint64(n_cuts - 1)]:
            lowest = cuts[place]
            for i in range(len(responses)):
                lowest = min(lowest, responses[i, np.uint64(first + t)])
            cuts[place] = lowest
    return n_groups


@kernel
def _sum_left(
    responses: NDArray,
    rows: NDArray,
    width: int,
    cuts: NDArray,
    group_tests: NDArray,
    n_groups: int,
    left: NDArray,
) -> None:
    for s in range(width):
        for j in range(n_groups * LANES):
            left[s, j] = 0
    for first in range(0, len(responses), _STRETCH):
        end = min(first + _STRETCH, len(responses))
        for group in range(0, n_groups, TILE_GROUPS):
            for s in range(0, width, TILE_STATISTICS):
                count = min(width - s, TILE_STATISTICS)
                add_tile(left, rows, responses, cuts, group_tests, group, s, count, first, end)


@kernel
def _best_candidate(
    scores: NDArray, left: NDArray, count: int, least: int, most: int, best: float
) -> int:
    """The first best candidate that beats `best` and has an allowed size, or else -1."""
    n_better = 0
    for j in range(count):
        is_allowed = (left[0, j] >= np.float32(least)) & (left[0, j] <= np.float32(most))
        scores[j] = scores[j] if is_allowed else np.float32(-np.inf)
        n_better += scores[j] > best
    winner = -1
    for j in range(count if n_better else 0):
        if scores[j] > best:
            best, winner = scores[j], j
    return winner


@kernel
def _mid_gap(responses: NDArray, test: int, cut: np.float32) -> np.float32:
    """Half way from the cut to the next response, which is fairer to unseen samples."""
    above = np.float32(np.inf)
    for i in range(len(responses)):
        response = responses[i, test]
        above = min(above, response if response > cut else np.float32(np.inf))
    middle = np.float32((np.float64(cut) + np.float64(above)) / 2)
    return middle if middle < above else cut
