"""Split measures. Each sample becomes a few statistics whose sums decide a split's score.

Statistic s of a node's sample i is `rows[s, i]`. The caller fills row 0 with ones, so that its
sum is a count. The scorers take `left[s, j]`, the sums on the left of candidate j, and the node's
`total[s]`. Their inner loops run over candidates, which vectorises. Higher is better.
"""

import numpy as np
from numpy.typing import NDArray

from headpose.compiling import kernel
from headpose.forest.losses import pseudo_target
from headpose.forest.primitives import quick_log

ENTROPY, GINI, VARIANCE, GAUSSIAN = range(4)
MEASURES = {"entropy": ENTROPY, "gini": GINI, "variance": VARIANCE, "gaussian": GAUSSIAN}

# A child's covariance is mixed with this many samples' worth of its parent's, and a share of
# the parent's variances is added. Otherwise a child of three samples would score infinitely well.
PRIOR_SAMPLES = np.float32(4)
RIDGE = np.float32(1e-3)

_TINY = np.float32(1e-30)


@kernel
def class_rows(
    samples: NDArray, labels: NDArray, weights: NDArray, slots: NDArray, rows: NDArray
) -> int:
    """Write each sample's weight under its class, for the classes present. Returns the width."""
    for c in range(len(slots)):
        slots[c] = 0
    width = 1
    for i in range(len(samples)):
        sample = np.uint32(samples[i])
        label = np.uint32(labels[sample])
        if slots[label] == 0:
            slots[label] = width
            for other in range(len(samples)):
                rows[width, other] = 0
            width += 1
        rows[np.uint64(slots[label]), i] = weights[sample]
    return width


@kernel
def value_rows(
    samples: NDArray,
    residuals: NDArray,
    offset: NDArray,
    limit: float,
    spreads: NDArray,
    rows: NDArray,
) -> int:
    """Write standardised pseudo-targets, and their variances as shares of the sum to `spreads`."""
    n, n_values = len(samples), residuals.shape[1]
    all_spread = 1e-300
    for d in range(n_values):
        for i in range(n):
            rows[d + 1, i] = residuals[np.uint32(samples[i]), d] - offset[d]
        mean = 0.0
        for i in range(n):
            rows[d + 1, i] = pseudo_target(rows[d + 1, i], limit)
            mean += rows[d + 1, i]
        mean /= n
        spread = 0.0
        for i in range(n):
            spread += (rows[d + 1, i] - mean) ** 2
        scale = np.sqrt(n / spread) if spread > 0 else 0.0
        for i in range(n):
            rows[d + 1, i] = (rows[d + 1, i] - mean) * scale
        spreads[d] = spread
        all_spread += spread
    for d in range(n_values):
        spreads[d] /= all_spread
    return 1 + n_values


@kernel
def product_rows(n: int, blocks: NDArray, width: int, rows: NDArray) -> int:
    """Append the products of each block's values: the lower triangle, row by row."""
    first = 1
    for size in blocks:
        for a in range(first, first + size):
            for b in range(first, a + 1):
                for i in range(n):
                    rows[width, i] = rows[a, i] * rows[b, i]
                width += 1
        first += size
    return width


@kernel
def _x_log_x(x: np.float32) -> np.float32:
    return x * quick_log(max(x, _TINY))


@kernel
def score_classes(
    left: NDArray, total: NDArray, width: int, gini: bool, work: NDArray, scores: NDArray, n: int
) -> None:
    """Less the children's entropies or Gini indices, each times its weight, up to a constant."""
    for j in range(n):
        work[0, j] = work[1, j] = work[2, j] = work[3, j] = 0
    for s in range(1, width):
        whole = total[s]
        for j in range(n):
            work[0, j] += left[s, j]
            work[1, j] += max(whole - left[s, j], np.float32(0))
        if gini:
            for j in range(n):
                work[2, j] += left[s, j] * left[s, j]
                work[3, j] += (whole - left[s, j]) * (whole - left[s, j])
        else:
            for j in range(n):
                work[2, j] += _x_log_x(left[s, j]) + _x_log_x(whole - left[s, j])
    if gini:
        for j in range(n):
            least = np.float32(1e-6) * (work[0, j] + work[1, j])  # above the rounding error
            scores[j] = work[2, j] / max(work[0, j], least) + work[3, j] / max(work[1, j], least)
    else:
        for j in range(n):
            scores[j] = work[2, j] - _x_log_x(work[0, j]) - _x_log_x(work[1, j])


@kernel
def score_variance(
    left: NDArray, total: NDArray, spreads: NDArray, scores: NDArray, n: int
) -> None:
    """The share of the node's summed variance that the split explains."""
    for j in range(n):
        scores[j] = 0
    for d in range(len(spreads)):
        spread = np.float32(spreads[d])
        for j in range(n):
            scores[j] += spread * left[d + 1, j] * left[d + 1, j]
    count = total[0]
    for j in range(n):
        scores[j] /= max(left[0, j] * (count - left[0, j]), np.float32(1))


@kernel
def score_gaussian(
    left: NDArray,
    total: NDArray,
    spreads: NDArray,
    blocks: NDArray,
    work: NDArray,
    scores: NDArray,
    n: int,
) -> None:
    """Less each child's count times the log of its blocks' summed determinants (equation 5.4).

    The unit of the values makes the node's variances add up to 1, which matters only between
    blocks of different sizes. Overwrites `left` with the sums on the right.
    """
    for j in range(n):
        scores[j] = 0
    for side in range(2):
        _summed_determinants(left, total, spreads, blocks, work, n)
        for j in range(n):
            scores[j] -= left[0, j] * quick_log(max(work[0, j], _TINY))
        for s in range(len(total) if side == 0 else 0):
            whole = total[s]
            for j in range(n):
                left[s, j] = whole - left[s, j]


@kernel
def _volume(spreads: NDArray, first: int, size: int) -> float:
    volume = 1.0
    for d in range(first, first + size):
        volume *= max(spreads[d], 1e-12)
    return volume


@kernel
def _summed_determinants(
    sums: NDArray, total: NDArray, spreads: NDArray, blocks: NDArray, work: NDArray, n: int
) -> None:
    """Into work[0], by elimination. Rows 1 to 3 are scratch; the matrix starts at row 4."""
    all_volume, first = 1e-300, 0
    for size in blocks:
        all_volume += _volume(spreads, first, size)
        first += size
    for j in range(n):
        work[0, j] = 0
        work[2, j] = np.float32(1) / max(sums[0, j], np.float32(1))
        work[3, j] = np.float32(1) / (sums[0, j] + PRIOR_SAMPLES)
    first, product = 0, 1 + len(spreads)
    for size in blocks:
        for a in range(size):
            for b in range(a + 1):
                prior = PRIOR_SAMPLES * total[product] / total[0]
                ridge = RIDGE if a == b else np.float32(0)
                entry, sum_a, sum_b = 4 + a * size + b, 1 + first + a, 1 + first + b
                for j in range(n):
                    scatter = sums[product, j] - sums[sum_a, j] * sums[sum_b, j] * work[2, j]
                    work[entry, j] = (scatter + prior) * work[3, j] + ridge
                product += 1
        # The values were standardised; this restores the blocks' relative sizes.
        volume = np.float32(_volume(spreads, first, size) / all_volume)
        for j in range(n):
            work[1, j] = volume
        for p in range(size):
            pivot = 4 + p * size + p
            for j in range(n):
                work[pivot, j] = max(work[pivot, j], RIDGE)
                work[1, j] *= work[pivot, j]
            for a in range(p + 1, size):
                for b in range(p + 1, a + 1):
                    entry, ap, bp = 4 + a * size + b, 4 + a * size + p, 4 + b * size + p
                    for j in range(n):
                        work[entry, j] -= work[ap, j] * work[bp, j] / work[pivot, j]
        for j in range(n):
            work[0, j] += work[1, j]
        first += size
