"""Where the holistic forests look."""

import numpy as np
from numpy.typing import NDArray

from headpose.estimation.surface import HeadSurface


def window_anchors() -> NDArray[np.float32]:
    """A 300 mm square that faces the camera, finest in the middle."""
    steps = np.linspace(-1, 1, 26)
    places = 150 * steps * (0.65 + 0.35 * steps**2)
    x, y = np.meshgrid(places, places - 10)
    return np.stack([x.ravel(), y.ravel(), np.zeros(x.size)]).astype(np.float32)


def head_anchors(surface: HeadSurface) -> NDArray[np.float32]:
    """Points on the face, on the rest of the head and the neck, and in the air around them."""
    count = 110
    y = np.linspace(-1, 1, count)
    angle = np.arange(count) * np.pi * (3 - 5**0.5)
    ball = np.stack([np.sqrt(1 - y**2) * np.cos(angle), y, np.sqrt(1 - y**2) * np.sin(angle)])
    shells = [
        ball * np.array([[80], [125], [108]]) * size + [[0], [-25], [55]] for size in (1, 1.3)
    ]
    neck = ball[:, ::3] * np.array([[70], [45], [70]]) + [[0], [115], [75]]
    return np.hstack([surface.points[:, :380], *shells, neck]).astype(np.float32, order="C")
