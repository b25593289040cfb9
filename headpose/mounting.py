"""Where the screen is as the camera sees it, so that poses can be given relative to the screen.

The screen's frame has the camera's conventions, as if a camera looked out from its middle.
"""

import json
from collections import deque
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.spatial.transform import Rotation

from headpose.choices import State
from headpose.errors import HeadposeError, InputError
from headpose.files import atomic_path, read_text
from headpose.geometry.head import Head, Quaternion, Vector, pose_fields
from headpose.result import Result
from headpose.tracking.recentre import Pose, recentred

MOUNTING_VERSION = 1
MAX_OFFSET_MM = 100_000
STEADY_DEG = 3.0
STEADY_MM = 15.0
# Frames in which the head may be missed, or stray from the rest.
_STRAY_SHARE = 0.2
_MIN_FRAMES = 5
_PATIENCE_SECONDS = 20.0


@dataclass(frozen=True)
class Mounting:
    """The screen's pose in the camera frame: X_camera = R X_screen + position."""

    position_mm: Vector
    quaternion: Quaternion

    def screen_fields(self, head: Head) -> dict[str, Any]:
        """The head's pose relative to the screen, as messages carry a pose."""
        return pose_fields(*recentred(Pose(head.position_mm, head.quaternion), self._screen))

    @cached_property
    def _screen(self) -> Pose:
        """With a unit quaternion: a file's is rounded."""
        return Pose(self.position_mm, tuple(Rotation.from_quat(self.quaternion).as_quat().tolist()))

    def save(self, path: Path) -> None:
        saved = {"version": MOUNTING_VERSION, **pose_fields(self.position_mm, self.quaternion)}
        with atomic_path(path) as partial:
            partial.write_text(json.dumps(saved, indent=2) + "\n", encoding="utf-8")


def load_mounting(path: str | Path) -> Mounting:
    text = read_text(Path(path))
    try:
        saved = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path}: not valid JSON: {error}") from error
    if not isinstance(saved, dict) or saved.get("version") != MOUNTING_VERSION:
        raise InputError(
            f"{path}: not a version {MOUNTING_VERSION} mounting file from `headpose calibrate`"
        )
    position, quaternion = saved.get("position_mm"), saved.get("quaternion")
    if not _is_vector(position, 3, MAX_OFFSET_MM):
        raise InputError(f"{path}: position_mm must be 3 numbers within {MAX_OFFSET_MM:,} mm")
    if not _is_vector(quaternion, 4, 1.01) or abs(np.linalg.norm(saved["quaternion"]) - 1) > 0.01:
        raise InputError(f"{path}: quaternion must be 4 numbers of length 1")
    return Mounting(tuple(saved["position_mm"]), tuple(saved["quaternion"]))


def _is_vector(value: Any, length: int, limit: float) -> bool:
    return (
        isinstance(value, list)
        and len(value) == length
        and all(type(item) in (int, float) and abs(item) <= limit for item in value)
    )


def measure_mounting(
    results: Iterable[Result], seconds: float, distance_mm: float | None = None
) -> Mounting:
    """From the first stretch of `seconds` in which the nearest head holds still.

    That head is taken to face the middle of the screen, `distance_mm` away. With no distance,
    the camera is taken to lie in the screen's plane.
    """
    window: deque[Result] = deque()
    start = None
    for result in results:
        start = result.timestamp if start is None else start
        window.append(result)
        while len(window) > _MIN_FRAMES and result.timestamp - window[1].timestamp >= seconds:
            window.popleft()
        if result.timestamp - window[0].timestamp >= seconds and (pose := _steady_pose(window)):
            return _facing(*pose, distance_mm)
        if result.timestamp - start > seconds + _PATIENCE_SECONDS:
            break
    raise HeadposeError(f"cannot calibrate: {_why_not(window, seconds)}")


def _steady_pose(window: Sequence[Result]) -> tuple[Rotation, NDArray[np.float64]] | None:
    heads = [min(r.heads, key=lambda head: head.position_mm[2]) for r in window if r.heads]
    needed = max(_MIN_FRAMES, (1 - _STRAY_SHARE) * len(window))
    if len(heads) < needed:
        return None
    rotations = Rotation.from_quat([head.quaternion for head in heads])
    positions = np.array([head.position_mm for head in heads])
    steady = np.degrees((rotations.mean().inv() * rotations).magnitude()) < STEADY_DEG
    steady &= np.linalg.norm(positions - np.median(positions, axis=0), axis=1) < STEADY_MM
    if steady.sum() < needed:
        return None
    return rotations[steady].mean(), positions[steady].mean(axis=0)


def _facing(rotation: Rotation, position: NDArray, distance_mm: float | None) -> Mounting:
    backwards = rotation.apply([0, 0, 1])
    middle = position - (distance_mm or position @ backwards) * backwards
    return Mounting(tuple(middle.tolist()), tuple(rotation.as_quat(canonical=True).tolist()))


def _why_not(window: Sequence[Result], seconds: float) -> str:
    if any(result.state == State.TOO_CLOSE for result in window):
        return "the head is too close to the camera; sit farther back"
    if not any(result.heads for result in window):
        return "no head is in view"
    if len(window) < _MIN_FRAMES or window[-1].timestamp - window[0].timestamp < seconds:
        return f"the source is shorter than {seconds:g} s or {_MIN_FRAMES} frames; see --seconds"
    return f"the head never held still for {seconds:g} s"
