"""Fits the head surface to depth: projective point-to-plane Gauss-Newton over pose and modes."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from headpose.compiling import kernel
from headpose.estimation.least_squares import normal_equations, solve
from headpose.estimation.residuals import compare
from headpose.estimation.surface import POSE_SIZE, HeadSurface
from headpose.estimation.windows import project
from headpose.geometry.poses import Poses, move_pose

ALL = 1e6


@dataclass(frozen=True)
class Schedule:
    # One row a step: points used, modes free, and the robust weight's width in millimetres.
    steps: NDArray[np.float64]
    # How far off the starting pose is expected to be, in millimetres and in degrees.
    start_spread: float


FROM_HOLISTIC = Schedule(
    np.array([(300, 12, 9), (300, 12, 6), (500, ALL, 5), (ALL, ALL, 4), (ALL, ALL, 3.7)]), 2.2
)


@dataclass(frozen=True)
class Fit:
    pose: Poses  # (3, 4)
    amounts: NDArray[np.float64]  # of each mode
    agreement: float  # the share of the face, as seen from here, that lies on measured depth
    system: NDArray[np.float64]  # the last step's normal equations, without any prior
    residuals: NDArray[np.float32]  # the last step's, in millimetres along the normals
    weights: NDArray[np.float32]


def fit_surface(
    surface: HeadSurface,
    depth_mm: NDArray[np.uint16],
    pinhole: tuple,
    start: Poses,
    schedule: Schedule = FROM_HOLISTIC,
    points: NDArray[np.float32] | None = None,
    precision: NDArray[np.float64] | None = None,
) -> Fit:
    """Refine a pose. `points` is the shape expected, and `precision` the modes' about it."""
    pose, amounts = start.copy(), np.zeros(len(surface.modes))
    found = _fit(
        depth_mm,
        pinhole,
        pose,
        amounts,
        (surface.points if points is None else points).copy(),
        surface.normals,
        surface.modes,
        surface.slopes,
        surface.trust,
        surface.precision if precision is None else precision,
        schedule.steps,
        schedule.start_spread,
    )
    return Fit(pose, amounts, *found)


@kernel
def _fit(
    depth: NDArray[np.uint16],
    pinhole: tuple,
    pose: Poses,
    amounts: NDArray[np.float64],
    points: NDArray[np.float32],
    normals: NDArray[np.float32],
    modes: NDArray[np.float32],
    slopes: NDArray[np.float32],
    trust: NDArray[np.float32],
    precision: NDArray[np.float64],
    steps: NDArray[np.float64],
    start_spread: float,
) -> tuple[float, NDArray, NDArray, NDArray]:
    """Changes `pose`, `amounts` and `points` in place."""
    total = points.shape[1]
    projected = np.empty((3, total), np.float32)
    residuals, weights = np.zeros(total, np.float32), np.zeros(total, np.float32)
    change, travelled = np.zeros(len(slopes)), np.zeros(POSE_SIZE)
    system = np.zeros((len(slopes), len(slopes) + 1))
    posterior = np.zeros((len(slopes), len(slopes) + 1))
    agreement = 0.0
    for step in range(len(steps)):
        count, free = int(min(steps[step, 0], total)), int(min(steps[step, 1], len(modes)))
        size, width_mm, used = POSE_SIZE + free, steps[step, 2], weights[:count]
        project(pose, pinhole, points, projected)
        agreement = compare(
            depth, pose, points, projected, normals, trust, width_mm, residuals, used
        )
        normal_equations(slopes, used, residuals, size, system)
        for row in range(size):
            posterior[row, -1] = system[row, -1]
            for column in range(row + 1):
                posterior[row, column] = system[row, column]
        for row in range(POSE_SIZE):
            # The start holds what depth leaves loose, but lets go once depth says it was wrong.
            hold = 1 / (start_spread**2 + (travelled[row] / 2) ** 2)
            posterior[row, row] += hold
            posterior[row, -1] -= hold * travelled[row]
        for row in range(free):
            for column in range(free):
                posterior[POSE_SIZE + row, POSE_SIZE + column] += precision[row, column]
                posterior[POSE_SIZE + row, -1] -= precision[row, column] * amounts[column]
        solve(posterior, size, change)
        move_pose(pose, change)
        for row in range(POSE_SIZE):
            travelled[row] += change[row]
        for mode in range(free):
            amount = np.float32(change[POSE_SIZE + mode])
            amounts[mode] += amount
            for axis in range(3):
                for i in range(total):
                    points[axis, i] += amount * modes[mode, axis, i]
    return agreement, system, residuals, weights
