"""The deformable head surface that is fitted to depth."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from headpose.estimation.arrays import Arrays, checked

POSE_SIZE = 6


@dataclass(frozen=True)
class HeadSurface:
    """Any prefix of the points covers the head evenly. Modes have unit variance.

    The first `expression_count` modes change from frame to frame; the rest are a person's shape.
    """

    points: NDArray[np.float32]  # (3, points), the mean head
    normals: NDArray[np.float32]  # (3, points)
    modes: NDArray[np.float32]  # (modes, 3, points)
    trust: NDArray[np.float32]  # (points,), 0 to 1: low where hair or speech moves the surface
    triangles: NDArray[np.int32]
    expression_count: int

    @cached_property
    def slopes(self) -> NDArray[np.float32]:
        """How far each point moves along its normal per unit of each pose and mode parameter."""
        turning = np.cross(self.points, self.normals, axis=0) * np.float32(np.pi / 180)
        return np.vstack([self.normals, turning, (self.modes * self.normals).sum(axis=1)])

    @cached_property
    def precision(self) -> NDArray[np.float64]:
        """Of the modes' amounts, before anything is known of a person."""
        return np.eye(len(self.modes))

    def shaped(self, amounts: NDArray) -> NDArray[np.float32]:
        """The points (3, points) with these amounts of the modes."""
        return self.points + np.einsum("m,map->ap", amounts.astype(np.float32), self.modes)

    def to_arrays(self) -> Arrays:
        return {
            "points": self.points,
            "normals": self.normals,
            "modes": self.modes.astype(np.float16).astype(np.float32),
            "trust": self.trust,
            "triangles": self.triangles,
            "expression_count": np.array([self.expression_count], np.int32),
        }

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, NDArray]) -> "HeadSurface":
        points = checked(arrays, "points", np.float32, (3, None))
        count = points.shape[1]
        modes = checked(arrays, "modes", np.float32, (None, 3, count))
        triangles = checked(arrays, "triangles", np.int32, (None, 3))
        expression_count = int(checked(arrays, "expression_count", np.int32, (1,))[0])
        if not 0 <= expression_count < len(modes) <= 200 or not 100 <= count <= 20_000:
            raise ValueError("the head surface's size is out of range")
        if ((triangles < 0) | (triangles >= count)).any():
            raise ValueError("a triangle of the head surface is out of range")
        normals = checked(arrays, "normals", np.float32, (3, count))
        trust = checked(arrays, "trust", np.float32, (count,))
        return cls(points, normals, modes, trust, triangles, expression_count)
