"""Poses as the kernels hold them: 3x4 matrices [R | position], moved by 6-vectors.

A move is an offset in millimetres and a rotation vector in degrees, both in the pose's own frame.
"""

from math import sqrt

import numpy as np
from numpy.typing import NDArray

from headpose.compiling import kernel
from headpose.geometry.head import Quaternion

Poses = NDArray[np.float64]


@kernel
def face_along_ray(pose: Poses) -> None:
    """Set R to the smallest rotation that takes the optical axis to the ray through the position.

    Relative to this rotation, a head looks the same anywhere in the image.
    """
    length = np.sqrt(pose[0, 3] ** 2 + pose[1, 3] ** 2 + pose[2, 3] ** 2)
    x, y, z = pose[0, 3] / length, pose[1, 3] / length, pose[2, 3] / length
    k = 1 / (1 + z)
    pose[0, 0], pose[0, 1], pose[0, 2] = 1 - k * x * x, -k * x * y, x
    pose[1, 0], pose[1, 1], pose[1, 2] = -k * x * y, 1 - k * y * y, y
    pose[2, 0], pose[2, 1], pose[2, 2] = -x, -y, z


@kernel
def ray_poses(positions: NDArray) -> Poses:
    """Poses (n, 3, 4) at the positions (n, 3), each facing the camera."""
    poses = np.empty((len(positions), 3, 4))
    for index in range(len(positions)):
        for axis in range(3):
            poses[index, axis, 3] = positions[index, axis]
        face_along_ray(poses[index])
    return poses


@kernel
def move_pose(pose: Poses, move: NDArray[np.float64]) -> None:
    degrees = np.sqrt(move[3] ** 2 + move[4] ** 2 + move[5] ** 2) + 1e-12
    x, y, z = move[3] / degrees, move[4] / degrees, move[5] / degrees
    sine, cosine = np.sin(degrees * np.pi / 180), np.cos(degrees * np.pi / 180)
    for row in range(3):
        a, b, c = pose[row, 0], pose[row, 1], pose[row, 2]
        pose[row, 3] += a * move[0] + b * move[1] + c * move[2]
        along = (a * x + b * y + c * z) * (1 - cosine)
        pose[row, 0] = a * cosine + (b * z - c * y) * sine + x * along
        pose[row, 1] = b * cosine + (c * x - a * z) * sine + y * along
        pose[row, 2] = c * cosine + (a * y - b * x) * sine + z * along


@kernel
def move_poses(poses: Poses, moves: NDArray[np.float64]) -> None:
    for index in range(len(poses)):
        move_pose(poses[index], moves[index])


def moves_between(starts: Poses, ends: Poses) -> NDArray[np.float64]:
    """The moves (n, 6) that take each start to its end."""
    from scipy.spatial.transform import Rotation

    back = starts[:, :, :3].transpose(0, 2, 1)
    offsets = back @ (ends[:, :, 3:] - starts[:, :, 3:])
    turns = Rotation.from_matrix(back @ ends[:, :, :3]).as_rotvec(degrees=True)
    return np.hstack([offsets[:, :, 0], turns])


def quaternion_of(pose: Poses) -> Quaternion:
    """x, y, z, w with w >= 0. Plain arithmetic: SciPy takes longer than tracking does."""
    (a, b, c, _), (d, e, f, _), (g, h, i, _) = pose.tolist()
    # Each row is the quaternion times one of its own parts; the largest is the most exact.
    rows = (
        (1 + a - e - i, b + d, c + g, h - f),
        (b + d, 1 - a + e - i, f + h, c - g),
        (c + g, f + h, 1 - a - e + i, d - b),
        (h - f, c - g, d - b, 1 + a + e + i),
    )
    x, y, z, w = rows[max(range(4), key=lambda part: rows[part][part])]
    scale = (1 if w >= 0 else -1) / sqrt(x * x + y * y + z * z + w * w)
    return x * scale, y * scale, z * scale, w * scale
