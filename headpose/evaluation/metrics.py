"""The definition of every error, and of the figures made from them."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from headpose.sources.biwi import biwi_angles

Errors = dict[str, NDArray[np.float64]]

OK_POSITION_MM = 20.0
OK_GEODESIC_DEG = 10.0
POSITION_THRESHOLDS_MM = (10.0, 15.0, 20.0, 25.0, 30.0)
ANGLE_THRESHOLDS_DEG = (5.0, 10.0, 15.0, 20.0)

ERROR_NAMES = (
    *("position_mm", "geodesic_deg", "axis_deg", "angle_deg"),
    *("x_mm", "y_mm", "z_mm", "yaw_deg", "pitch_deg", "roll_deg"),
)

# Absorbs rounding, so that an error of exactly the threshold is within it.
_SLACK = 1e-9


def pose_errors(
    rotation: ArrayLike,
    position_mm: ArrayLike,
    true_rotation: ArrayLike,
    true_position_mm: ArrayLike,
) -> Errors:
    """Errors (n,) of rotations (n, 3, 3) and positions (n, 3), or of one pose, by name.

    Mark a frame with no head by NaN in its position or rotation: all its errors are then NaN.

    x_mm, y_mm, z_mm: estimate minus truth, signed.
    yaw_deg, pitch_deg, roll_deg: the same for Biwi's angles, wrapped to -180..180.
    position_mm: Euclidean distance.
    geodesic_deg: angle of the relative rotation.
    axis_deg: mean of the three absolute angle errors.
    angle_deg: their Euclidean norm, as in the Angle row of Schulter's thesis.
    """
    estimated, true = (
        np.asarray(matrices, np.float64).reshape(-1, 3, 3) for matrices in (rotation, true_rotation)
    )
    shift = np.subtract(position_mm, true_position_mm, dtype=np.float64).reshape(-1, 3)
    turn = (biwi_angles(estimated) - biwi_angles(true) + 180) % 360 - 180
    table = np.vstack(
        [
            np.linalg.norm(shift, axis=1),
            _rotation_angle_deg(estimated @ true.mT),
            np.abs(turn).mean(axis=1),
            np.linalg.norm(turn, axis=1),
            shift.T,
            turn.T,
        ]
    )
    table[:, np.isnan(table).any(axis=0)] = np.nan
    return dict(zip(ERROR_NAMES, table, strict=True))


def _rotation_angle_deg(rotation: NDArray[np.float64]) -> NDArray[np.float64]:
    """SciPy refuses NaN, and arccos of the trace magnifies the rounding in pose files."""
    sine = np.linalg.norm(rotation - rotation.mT, axis=(1, 2)) / np.sqrt(8)
    cosine = (np.trace(rotation, axis1=1, axis2=2) - 1) / 2
    return np.degrees(np.arctan2(sine, cosine))


def is_found(errors: Errors) -> NDArray[np.bool_]:
    return ~np.isnan(errors["position_mm"])


def is_ok(errors: Errors) -> NDArray[np.bool_]:
    near = errors["position_mm"] <= OK_POSITION_MM + _SLACK
    return near & (errors["geodesic_deg"] <= OK_GEODESIC_DEG + _SLACK)


def share_within(error: NDArray[np.float64], thresholds: ArrayLike) -> NDArray[np.float64]:
    """The share of all frames at or under each threshold. A miss is under none."""
    # NaN sorts last, so misses stay beyond every threshold.
    counts = np.searchsorted(np.sort(np.abs(error)), np.add(thresholds, _SLACK), side="right")
    return np.asarray(counts / max(len(error), 1))


def summarise(
    errors: Errors,
    thresholds_mm: Sequence[float] = POSITION_THRESHOLDS_MM,
    thresholds_deg: Sequence[float] = ANGLE_THRESHOLDS_DEG,
) -> dict[str, Any]:
    """Figures ready for JSON, pooled over frames.

    `frames`, `missed`; each error's mean absolute value over the frames with a head (None if there
    are none), and the same under `median`; `ok` and `within`, which are shares of all frames.
    """
    found = is_found(errors)
    sizes = {name: np.abs(error[found]) for name, error in errors.items()}
    thresholds = {
        "position_mm": thresholds_mm,
        "axis_deg": thresholds_deg,
        "geodesic_deg": thresholds_deg,
    }
    return {
        "frames": len(found),
        "missed": int(np.count_nonzero(~found)),
        "ok": int(np.count_nonzero(is_ok(errors))) / max(len(found), 1),
        **{name: float(size.mean()) if size.size else None for name, size in sizes.items()},
        "median": {
            name: float(np.median(size)) if size.size else None for name, size in sizes.items()
        },
        "within": {
            name: {f"{limit:g}": float(share_within(errors[name], limit)) for limit in limits}
            for name, limits in thresholds.items()
        },
    }
