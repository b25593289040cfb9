"""What the samples in each node have in common."""

import numpy as np
from numpy.typing import NDArray

from headpose.compiling import kernel

_CHUNK = 512  # samples whose values stay in the cache while each column is summed


@kernel
def class_shares(samples: NDArray, starts: NDArray, labels: NDArray, n_classes: int) -> NDArray:
    shares = np.empty((len(starts) - 1, n_classes), np.float32)
    counts = np.empty(n_classes, np.int64)
    for k in range(len(shares) if n_classes else 0):
        for c in range(n_classes):
            counts[c] = 0
        for row in range(np.uint64(starts[k]), np.uint64(starts[k + 1])):
            counts[np.uint32(labels[np.uint32(samples[row])])] += 1
        for c in range(n_classes):
            shares[k, c] = counts[c] / (starts[k + 1] - starts[k])
    return shares


@kernel
def moments(samples: NDArray, starts: NDArray, values: NDArray) -> tuple[NDArray, NDArray]:
    """Each node's means and variances; zeros for an empty node."""
    n_values = values.shape[1]
    means = np.zeros((len(starts) - 1, n_values), np.float32)
    variances = np.zeros_like(means)
    sums = np.empty((n_values, 2))
    for k in range(len(means)):
        first, end = starts[k], starts[k + 1]
        if first == end:
            continue
        for d in range(n_values):
            sums[d, 0] = sums[d, 1] = 0
        for chunk in range(first, end, _CHUNK):
            for d in range(n_values):
                # Measured from one of the values, so that equal values give exactly no variance.
                origin = np.float64(values[samples[first], d])
                linear = square = 0.0
                for row in range(np.uint64(chunk), np.uint64(min(chunk + _CHUNK, end))):
                    distance = values[np.uint32(samples[row]), d] - origin
                    linear += distance
                    square += distance * distance
                sums[d, 0] += linear
                sums[d, 1] += square
        for d in range(n_values):
            mean = sums[d, 0] / (end - first)
            means[k, d] = values[samples[first], d] + mean
            variances[k, d] = max(sums[d, 1] / (end - first) - mean * mean, 0.0)
    return means, variances


@kernel
def add_rows(table: NDArray, reached: NDArray, sums: NDArray) -> None:
    """sums += table[reached]"""
    if table.shape[1] == 1:
        for i in range(len(reached)):
            sums[i, 0] += table[np.uint32(reached[i]), 0]
        return
    for i in range(len(reached)):
        for d in range(table.shape[1]):
            sums[i, d] += table[np.uint32(reached[i]), d]
