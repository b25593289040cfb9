"""Biwi's pose files and its Euler order, R = Rz(roll) Ry(yaw) Rx(pitch)."""

from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike, NDArray

from headpose.errors import InputError
from headpose.files import atomic_path, read_text
from headpose.sources.calibration import MAX_FILE_BYTES, parse_numbers
from headpose.sources.folders import read_limited

Pose = tuple[NDArray[np.float64], NDArray[np.float64]]

_BINARY_BYTES = 24


def biwi_angles(rotation: ArrayLike) -> NDArray[np.float64]:
    """Yaw, pitch and roll in degrees (..., 3) of rotation matrices (..., 3, 3)."""
    r = np.asarray(rotation, np.float64)
    yaw = np.arctan2(-r[..., 2, 0], np.hypot(r[..., 0, 0], r[..., 1, 0]))
    pitch = np.arctan2(r[..., 2, 1], r[..., 2, 2])
    roll = np.arctan2(r[..., 1, 0], r[..., 0, 0])
    return np.degrees(np.stack([yaw, pitch, roll], axis=-1))


def read_pose(path: Path) -> Pose:
    """R and the position in millimetres, from a `_pose.txt` or `_pose.bin` file."""
    return _read_binary(path) if path.suffix.lower() == ".bin" else _read_matrix(path)


def _read_matrix(path: Path) -> Pose:
    text = read_text(path, MAX_FILE_BYTES)
    try:
        numbers = np.array(parse_numbers(text, (12,), "three rows of R, then the head centre"))
    except InputError as error:
        raise InputError(f"{path}: {error}") from error
    rotation = numbers[:9].reshape(3, 3)
    if (
        np.abs(rotation).max() > 1.02
        or np.abs(rotation @ rotation.T - np.eye(3)).max() > 0.02
        or np.linalg.det(rotation) < 0
    ):
        raise InputError(f"{path}: the first three rows are not a rotation matrix")
    return rotation, numbers[9:]


def _read_binary(path: Path) -> Pose:
    from scipy.spatial.transform import Rotation

    data = read_limited(path, _BINARY_BYTES)
    if len(data) < _BINARY_BYTES or not np.isfinite(numbers := np.frombuffer(data, "<f4")).all():
        raise InputError(f"{path}: expected six finite float32 values")
    pose = numbers.astype(np.float64)
    return Rotation.from_euler("xyz", pose[3:], degrees=True).as_matrix(), pose[:3]


def write_pose(path: Path, rotation: ArrayLike, position_mm: ArrayLike) -> None:
    write_blocks(path, rotation, position_mm)


def write_blocks(path: Path, *blocks: ArrayLike) -> None:
    """Biwi's text layout: rows of numbers, with a blank line between blocks."""
    text = "\n\n".join(
        "\n".join(" ".join(f"{value:.9g}" for value in row) for row in np.atleast_2d(block))
        for block in blocks
    )
    with atomic_path(Path(path)) as partial:
        partial.write_text(text + "\n", encoding="utf-8")
