"""The one rigid offset from the frame that the bodies are aligned in to Biwi's head frame.

It was measured on ten Biwi frames of three people, and is the only thing fitted to real data.
"""

import numpy as np
from numpy.typing import NDArray
from scipy.spatial.transform import Rotation

ORIGIN_MM = np.array([0.0, -2.3, -4.1])
AXES = Rotation.from_euler("x", 1.3, degrees=True).as_matrix()


def published_pose(rotation: NDArray, position: NDArray) -> tuple[NDArray, NDArray]:
    return rotation @ AXES, position + rotation @ ORIGIN_MM


def published_points(points: NDArray) -> NDArray:
    """Points (n, 3) of a body, in Biwi's head frame."""
    return (points - ORIGIN_MM) @ AXES
