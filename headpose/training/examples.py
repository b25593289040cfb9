"""A depth image with the true pose of every head in it: what all training stages learn from."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from headpose.geometry import Intrinsics

# An unhidden face scores 0.6 to 0.9, since it hides some of itself and sensors lose some.
_CLEARLY_VISIBLE, _BARELY_VISIBLE = 0.42, 0.27
# Cosines of the angle between the nose's direction and the camera's: about 102 and 120 degrees.
_CLEARLY_FACING, _BARELY_FACING = -0.2, -0.5


@dataclass(frozen=True)
class TrueHead:
    rotation: NDArray
    position: NDArray
    visible: float = 1.0  # the measured share of the face's camera-facing side

    @property
    def pose(self) -> NDArray[np.float64]:
        return np.column_stack([self.rotation, self.position])

    @cached_property
    def facing(self) -> float:
        return float(self.rotation[:, 2] @ self.position / np.linalg.norm(self.position))

    @property
    def is_clear(self) -> bool:
        """Whether enough of the face shows that the head ought to be found."""
        return self.visible >= _CLEARLY_VISIBLE and self.facing > _CLEARLY_FACING

    @property
    def is_hidden(self) -> bool:
        """Whether so little shows that no pose ought to be given."""
        return self.visible < _BARELY_VISIBLE or self.facing < _BARELY_FACING


@dataclass(frozen=True)
class Example:
    depth_mm: NDArray[np.uint16]
    intrinsics: Intrinsics
    heads: list[TrueHead]

    def mirrored(self) -> "Example":
        flip = np.array([-1.0, 1.0, 1.0])
        return Example(
            np.ascontiguousarray(self.depth_mm[:, ::-1]),
            replace(self.intrinsics, cx=self.intrinsics.width - 1 - self.intrinsics.cx),
            [
                TrueHead(head.rotation * flip * flip[:, None], head.position * flip, head.visible)
                for head in self.heads
            ],
        )
