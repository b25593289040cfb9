"""Learns one person's head shape as views of it come."""

from dataclasses import dataclass
from math import hypot

import numpy as np
from numpy.typing import NDArray

from headpose.estimation.fit import ALL, Schedule, fit_surface
from headpose.estimation.residuals import TOTAL_WEIGHT
from headpose.estimation.surface import POSE_SIZE, HeadSurface
from headpose.geometry.poses import Poses

_LEARNING = Schedule(np.array([(ALL, ALL, 3.7)] * 2), 20.0)
# Directions to the camera are grouped into views about 17 degrees wide.
_VIEW_WIDTH = 0.3
_FRAMES_A_VIEW = 6
# Frames from one lesson to the next: at first, in a new view, and in a familiar one.
_FIRST_PACE, _NEW_PACE, _FAMILIAR_PACE = 1, 3, 20
# What a frontal view is worth beside a frame fitted alone, and how fast that falls in profile.
_FRONTAL_WORTH, _FRONTAL_POWER, _LEAST_WORTH = 0.08, 6, 0.01
_RELIEF_STIFFNESS = 0.02


@dataclass
class _View:
    """The running mean of what frames from one direction said about the shape."""

    frames: int = 0
    evidence: NDArray | float = 0.0


class PersonShape:
    """Amounts of the shape modes, plus the relief that the modes cannot express.

    Errors in frames from one direction repeat, so each direction counts once however long it is
    held. Learning fits the modes alone: the relief never feeds back, so the pose cannot drift.
    """

    def __init__(self, surface: HeadSurface) -> None:
        self.points = surface.points
        self._surface = surface
        self._views: dict[tuple[int, int], _View] = {}
        self._amounts = np.zeros(len(surface.modes))
        self._mode_points = surface.points
        self._precision = surface.precision.copy()
        self._shape = slice(surface.expression_count, None)
        self._total: NDArray | float = 0.0
        self._skipped = 0

    def observe(self, depth_mm: NDArray[np.uint16], pinhole: tuple, pose: Poses) -> None:
        """Learn from this frame if its direction is new, and otherwise now and then."""
        x, y, z = (pose[:, 3] @ pose[:, :3]).tolist()
        distance = hypot(x, y, z)
        direction = round(x / distance / _VIEW_WIDTH), round(y / distance / _VIEW_WIDTH)
        view = self._views.setdefault(direction, _View())
        new_pace = _FIRST_PACE if len(self._views) == 1 else _NEW_PACE
        self._skipped += 1
        if self._skipped < (new_pace if view.frames < 2 else _FAMILIAR_PACE):
            return
        self._skipped = 0
        worth = _LEAST_WORTH + _FRONTAL_WORTH * max(z / distance, 0.0) ** _FRONTAL_POWER
        view.frames = min(view.frames + 1, _FRAMES_A_VIEW)
        change = (worth * self._evidence(depth_mm, pinhole, pose) - view.evidence) / view.frames
        view.evidence = view.evidence + change
        self._total = total = self._total + change
        self._settle(total)

    def _evidence(self, depth_mm: NDArray[np.uint16], pinhole: tuple, pose: Poses) -> NDArray:
        """One frame's information on the shape whatever the pose and expression, and its relief.

        Flat, since evidence is only ever added: a matrix, a vector, then two values a point.
        """
        surface, shape = self._surface, self._shape
        fit = fit_surface(
            surface, depth_mm, pinhole, pose, _LEARNING, self._mode_points, self._precision
        )
        lower = fit.system[:, :-1]
        system = lower + lower.T - np.diag(lower.diagonal())
        passing = POSE_SIZE + surface.expression_count
        prior = np.diag([_LEARNING.start_spread**-2] * POSE_SIZE + [1.0] * surface.expression_count)
        coupling = system[:passing, passing:]
        explained = coupling.T @ np.linalg.solve(system[:passing, :passing] + prior, coupling)
        information = system[passing:, passing:] - explained
        amounts = (self._amounts + fit.amounts)[shape]
        pull = information @ amounts + self._precision[shape, shape] @ fit.amounts[shape]
        heights = fit.residuals + amounts.astype(np.float32) @ surface.slopes[passing:]
        weights = fit.weights * (len(heights) / TOTAL_WEIGHT)
        return np.concatenate([information.ravel(), pull, weights, weights * heights])

    def _settle(self, evidence: NDArray) -> None:
        surface, shape = self._surface, self._shape
        count = len(surface.modes) - surface.expression_count
        modes, relief = evidence[: count * (count + 1)], evidence[count * (count + 1) :]
        self._precision[shape, shape] = np.eye(count) + modes[:-count].reshape(count, count)
        self._amounts[shape] = np.linalg.solve(self._precision[shape, shape], modes[-count:])
        self._mode_points = surface.shaped(self._amounts)
        weights, weighted_heights = relief.reshape(2, -1)
        explained = self._amounts.astype(np.float32) @ surface.slopes[POSE_SIZE:]
        heights = (weighted_heights - weights * explained) / (weights + _RELIEF_STIFFNESS)
        self.points = self._mode_points + surface.normals * heights.astype(np.float32)
