"""Poses relative to a neutral one.

Rotations are composed, never subtracted as angles, so wherever the camera stands a turn of the
head is pure yaw. Plain arithmetic: SciPy takes longer than tracking does.
"""

from typing import NamedTuple

from headpose.geometry.head import Quaternion, Vector


class Pose(NamedTuple):
    position_mm: Vector
    quaternion: Quaternion


def multiply(first: Quaternion, second: Quaternion) -> Quaternion:
    """The quaternion of the matrix product `first @ second`."""
    ax, ay, az, aw = first
    bx, by, bz, bw = second
    return (
        aw * bx + ax * bw + ay * bz - az * by,
        aw * by - ax * bz + ay * bw + az * bx,
        aw * bz + ax * by - ay * bx + az * bw,
        aw * bw - ax * bx - ay * by - az * bz,
    )


def inverse(rotation: Quaternion) -> Quaternion:
    x, y, z, w = rotation
    return -x, -y, -z, w


def rotate(rotation: Quaternion, vector: Vector) -> Vector:
    return multiply(multiply(rotation, (*vector, 0.0)), inverse(rotation))[:3]


def moved(point: Vector, step: Vector, times: float = 1.0) -> Vector:
    return point[0] + times * step[0], point[1] + times * step[1], point[2] + times * step[2]


def recentred(pose: Pose, neutral: Pose) -> Pose:
    """`pose` in the frame of the head at `neutral`: x to its left, y down, z backwards."""
    back = inverse(neutral.quaternion)
    x, y, z, w = multiply(back, pose.quaternion)
    return Pose(
        rotate(back, moved(pose.position_mm, neutral.position_mm, -1)),
        (x, y, z, w) if w >= 0 else (-x, -y, -z, -w),
    )
