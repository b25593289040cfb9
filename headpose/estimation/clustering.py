"""Groups votes into heads.

A vote is x, y, z, a rotation vector in degrees, a weight, and the leaf that cast it.
"""

import numpy as np
from numpy.typing import NDArray

from headpose.compiling import inlined, kernel

WEIGHT, LEAF, VOTE_SIZE = 6, 7, 8
_CLUSTER_RADIUS_MM = 80.0
_SHIFT_RADIUS_MM = 65.0
_MOST_CLUSTERS = 256


@inlined
def _squared_distance(rows: NDArray, row: int, x: float, y: float, z: float) -> float:
    return (rows[row, 0] - x) ** 2 + (rows[row, 1] - y) ** 2 + (rows[row, 2] - z) ** 2


@kernel
def mean_shift(votes: NDArray, mode: NDArray, radius_mm: float) -> None:
    """Move the position of `mode` uphill among the votes."""
    for _ in range(8):
        x, y, z = mode[0], mode[1], mode[2]
        total = dx = dy = dz = 1e-12
        for vote in range(len(votes)):
            nearness = 1 - _squared_distance(votes, vote, x, y, z) / radius_mm**2
            weight = max(nearness, 0.0) * votes[vote, WEIGHT]
            dx += weight * (votes[vote, 0] - x)
            dy += weight * (votes[vote, 1] - y)
            dz += weight * (votes[vote, 2] - z)
            total += weight
        mode[0], mode[1], mode[2] = x + dx / total, y + dy / total, z + dz / total
        if dx * dx + dy * dy + dz * dz < (0.04 * radius_mm * total) ** 2:
            return


@kernel
def _cluster(votes: NDArray) -> NDArray:
    """Each vote joins the first cluster near it, or starts one."""
    clusters = np.zeros((_MOST_CLUSTERS, VOTE_SIZE))
    count = 0
    for vote in votes:
        # Votes come in image order, so the newest clusters are the likeliest.
        home, x, y, z = count - 1, vote[0], vote[1], vote[2]
        while home >= 0 and _squared_distance(clusters, home, x, y, z) > _CLUSTER_RADIUS_MM**2:
            home -= 1
        if home < 0 and count < _MOST_CLUSTERS:
            home = count
            count += 1
        elif home < 0:
            home = _heaviest(clusters, -1.0)
            clusters[home, WEIGHT] = 0
        clusters[home, WEIGHT] += vote[WEIGHT]
        for axis in range(3):
            share = vote[WEIGHT] / clusters[home, WEIGHT]
            clusters[home, axis] += share * (vote[axis] - clusters[home, axis])
    return clusters[:count]


@kernel
def _heaviest(clusters: NDArray, sign: float) -> int:
    best = 0
    for index in range(len(clusters)):
        if sign * clusters[index, WEIGHT] > sign * clusters[best, WEIGHT]:
            best = index
    return best


@kernel
def find_modes(votes: NDArray, most: int, least_weight: float) -> NDArray:
    """Up to `most` distinct modes, starting from the heaviest clusters."""
    clusters = _cluster(votes)
    modes = np.empty((most, VOTE_SIZE))
    count = 0
    for _ in range(min(len(clusters), 2 * most)):
        seed = _heaviest(clusters, 1.0)
        if clusters[seed, WEIGHT] < least_weight:
            break
        mode = modes[count]
        for axis in range(VOTE_SIZE):
            mode[axis] = clusters[seed, axis]
        clusters[seed, WEIGHT] = -1
        mean_shift(votes, mode, _SHIFT_RADIUS_MM)
        is_new = mode[2] > 0
        for other in range(count):
            is_new &= (
                _squared_distance(modes, other, mode[0], mode[1], mode[2]) > _SHIFT_RADIUS_MM**2
            )
        count += is_new
        if count == most:
            break
    return modes[:count]
