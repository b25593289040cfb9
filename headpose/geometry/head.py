"""One head's pose: X_camera = R X_head + position, with R = Ry(yaw) Rx(pitch) Rz(roll)."""

from dataclasses import dataclass
from math import asin, atan2, degrees
from typing import Any

import numpy as np
from numpy.typing import NDArray

Vector = tuple[float, float, float]
Quaternion = tuple[float, float, float, float]

# The point that an adult's head turns about, in the head frame: below and behind the origin.
NECK_MM = (0.0, 70.0, 75.0)


def yaw_pitch_roll(quaternion: Quaternion) -> Vector:
    """The published angles in degrees. Plain arithmetic: SciPy takes longer than tracking does."""
    x, y, z, w = quaternion
    return (
        degrees(atan2(2 * (x * z + y * w), 1 - 2 * (x * x + y * y))),
        degrees(asin(max(-1.0, min(1.0, 2 * (x * w - y * z))))),
        degrees(atan2(2 * (x * y + z * w), 1 - 2 * (x * x + z * z))),
    )


@dataclass(frozen=True, slots=True)
class Head:
    """A head in the camera frame. `quaternion` is x, y, z, w; `confidence` is 0 to 1."""

    id: int
    position_mm: Vector
    quaternion: Quaternion
    confidence: float

    @property
    def yaw_deg(self) -> float:
        """Positive turns the nose to the image's left."""
        return yaw_pitch_roll(self.quaternion)[0]

    @property
    def pitch_deg(self) -> float:
        """Positive lowers the nose."""
        return yaw_pitch_roll(self.quaternion)[1]

    @property
    def roll_deg(self) -> float:
        """Positive is clockwise in the image."""
        return yaw_pitch_roll(self.quaternion)[2]

    @property
    def rotation(self) -> NDArray[np.float64]:
        """R, as a 3x3 matrix."""
        from scipy.spatial.transform import Rotation

        return Rotation.from_quat(self.quaternion).as_matrix()

    def as_dict(self) -> dict[str, Any]:
        """The head as it appears in a message."""
        return {
            "id": self.id,
            **pose_fields(self.position_mm, self.quaternion),
            "confidence": round(self.confidence, 3),
        }


def pose_fields(position_mm: Vector, quaternion: Quaternion) -> dict[str, Any]:
    """A pose as messages carry it, rounded far below the estimator's error."""
    yaw, pitch, roll = yaw_pitch_roll(quaternion)
    return {
        "position_mm": [round(value, 2) for value in position_mm],
        "quaternion": [round(value, 6) for value in quaternion],
        "yaw_deg": round(yaw, 3),
        "pitch_deg": round(pitch, 3),
        "roll_deg": round(roll, 3),
    }
