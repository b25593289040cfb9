"""Learns one person's head shape as views of it come."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from headpose.estimation.fit import ALL, fit_surface
from headpose.estimation.surface import POSE_SIZE, HeadSurface
from headpose.geometry.poses import Poses

T = dict(cell=0.22, cap=6, view=1.0, front=2.0, relief=0.5, quick=3, every=10, width=4.0)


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
        self._precision = np.eye(len(surface.modes))
        self._shape = slice(surface.expression_count, None)
        shape_count = len(surface.modes) - surface.expression_count
        self._total = np.zeros(shape_count * (shape_count + 1) + 2 * surface.points.shape[1])
        self._skipped = 0

    def observe(self, depth_mm: NDArray[np.uint16], pinhole: tuple, pose: Poses) -> None:
        """Learn from this frame if its direction is new, and otherwise now and then."""
        x, y, z = (pose[:, 3] @ pose[:, :3]).tolist()
        distance = (x * x + y * y + z * z) ** 0.5
        cell = round(x / distance / T["cell"]), round(y / distance / T["cell"])
        view = self._views.setdefault(cell, _View())
        self._skipped += 1
        if self._skipped < (
            1
            if len(self._views) == 1 and view.frames < 3
            else T["quick"]
            if view.frames < 2
            else T["every"]
        ):
            return
        self._skipped = 0
        worth = T["view"] * (0.05 + max(z / distance, 0.0) ** T["front"])
        change = (worth * self._evidence(depth_mm, pinhole, pose) - view.evidence) / min(
            view.frames + 1, T["cap"]
        )
        view.frames, view.evidence = view.frames + 1, view.evidence + change
        self._total += change
        self._settle()

    def _evidence(self, depth_mm: NDArray[np.uint16], pinhole: tuple, pose: Poses) -> NDArray:
        """One frame's information on the shape whatever the pose and expression, and its relief."""
        surface, shape = self._surface, self._shape
        steps = np.array([(ALL, ALL, T["width"])] * 3)
        fit = fit_surface(
            surface, depth_mm, pinhole, pose, steps, self._mode_points, self._precision
        )
        lower = fit.system[:, :-1]
        system = lower + lower.T - np.diag(lower.diagonal())
        passing = POSE_SIZE + surface.expression_count
        prior = np.diag([1e-3] * POSE_SIZE + [1.0] * surface.expression_count)
        coupling = system[:passing, passing:]
        information = system[passing:, passing:] - coupling.T @ np.linalg.solve(
            system[:passing, :passing] + prior, coupling
        )
        amounts = (self._amounts + fit.amounts)[shape]
        pull = information @ amounts + self._precision[shape, shape] @ fit.amounts[shape]
        heights = fit.residuals + amounts @ surface.slopes[passing:]
        weights = fit.weights * len(heights) / 60
        return np.concatenate([information.ravel(), pull, weights, weights * heights])

    def _settle(self) -> None:
        surface, shape = self._surface, self._shape
        count = len(surface.modes) - surface.expression_count
        modes, relief = self._total[: count * (count + 1)], self._total[count * (count + 1) :]
        self._precision[shape, shape] = np.eye(count) + modes[:-count].reshape(count, count)
        self._amounts[shape] = np.linalg.solve(self._precision[shape, shape], modes[-count:])
        self._mode_points = surface.shaped(self._amounts)
        weights, weighted_heights = relief.reshape(2, -1)
        explained = self._amounts @ surface.slopes[POSE_SIZE:]
        heights = (weighted_heights - weights * explained) / (weights + T["relief"])
        self.points = self._mode_points + surface.normals * heights.astype(np.float32)
