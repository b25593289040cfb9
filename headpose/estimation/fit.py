"""Fits the head surface to depth: projective point-to-plane Gauss-Newton over pose and modes."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from headpose.compiling import kernel
from headpose.estimation.least_squares import add_normal_equations, solve
from headpose.estimation.surface import POSE_SIZE, HeadSurface
from headpose.estimation.windows import project
from headpose.geometry.poses import Poses, move_pose

ALL = 1e6
# One row a step: points used, modes free, and the robust weight's width in millimetres.
FROM_AFAR = np.array(
    [
        *[(250, 0, width) for width in (18, 14, 11, 9)],
        *[(400, 14, width) for width in (9, 7, 6)],
        *[(ALL, ALL, width) for width in (5, 4, 3.5, 3.5)],
    ],
    float,
)
TUNE = np.array([60.0, 0.15, 0.45, 1.0, 1.5e-6, 0.0])


@dataclass(frozen=True)
class Fit:
    pose: Poses  # (3, 4)
    amounts: NDArray[np.float64]  # of each mode
    agreement: float  # the share of the face, as seen from here, that lies on measured depth
    system: NDArray[np.float64]  # the last step's normal equations, without the prior
    residuals: NDArray[np.float32]  # the last step's, in millimetres along the normals
    weights: NDArray[np.float32]


def fit_surface(
    surface: HeadSurface,
    depth_mm: NDArray[np.uint16],
    pinhole: tuple,
    start: Poses,
    steps: NDArray[np.float64] = FROM_AFAR,
    points: NDArray[np.float32] | None = None,
    prior: NDArray[np.float64] | None = None,
) -> Fit:
    """Refine a pose. `points` is the shape to start from, and `prior` the modes' precision about it."""
    pose, amounts = start.copy(), np.zeros(len(surface.modes))
    agreement, system, residuals, weights = _fit(
        depth_mm,
        pinhole,
        pose,
        amounts,
        surface.points if points is None else points,
        surface.normals,
        surface.modes,
        surface.slopes,
        surface.trust,
        np.eye(len(amounts)) if prior is None else prior,
        steps,
        TUNE,
    )
    return Fit(pose, amounts, agreement, system, residuals, weights)


@kernel
def _fit(
    depth: NDArray[np.uint16],
    pinhole: tuple,
    pose: Poses,
    amounts: NDArray[np.float64],
    start: NDArray[np.float32],
    normals: NDArray[np.float32],
    modes: NDArray[np.float32],
    slopes: NDArray[np.float32],
    trust: NDArray[np.float32],
    prior: NDArray[np.float64],
    steps: NDArray[np.float64],
    tune: NDArray[np.float64],
) -> tuple[float, NDArray, NDArray, NDArray]:
    total = start.shape[1]
    points, projected = start.copy(), np.empty((3, total), np.float32)
    residuals, weights = np.zeros(total, np.float32), np.zeros(total, np.float32)
    change = np.zeros(len(slopes))
    system = np.zeros((len(slopes), len(slopes) + 1))
    agreement = 0.0
    for step in range(len(steps)):
        count, free = int(min(steps[step, 0], total)), int(min(steps[step, 1], len(modes)))
        project(pose, pinhole, points, projected)
        agreement = _compare(
            depth,
            pinhole,
            pose,
            points,
            projected,
            normals,
            trust,
            steps[step, 2],
            residuals[:count],
            weights[:count],
            tune,
        )
        system[:] = 0
        add_normal_equations(slopes, weights[:count], residuals, POSE_SIZE + free, system)
        posterior = system.copy()
        for row in range(POSE_SIZE):
            posterior[row, row] += 2e-3  # keeps the step short when little of the head is seen
        for row in range(free):
            for column in range(free):
                posterior[POSE_SIZE + row, POSE_SIZE + column] += prior[row, column]
                posterior[POSE_SIZE + row, -1] -= prior[row, column] * amounts[column]
        solve(posterior, POSE_SIZE + free, change)
        move_pose(pose, change)
        for mode in range(free):
            amount = np.float32(change[POSE_SIZE + mode])
            amounts[mode] += amount
            for axis in range(3):
                for i in range(total):
                    points[axis, i] += amount * modes[mode, axis, i]
    return agreement, system, residuals, weights


@kernel
def _compare(
    depth: NDArray[np.uint16],
    pinhole: tuple,
    pose: Poses,
    points: NDArray[np.float32],
    projected: NDArray[np.float32],
    normals: NDArray[np.float32],
    trust: NDArray[np.float32],
    width_mm: float,
    residuals: NDArray[np.float32],
    weights: NDArray[np.float32],
    tune: NDArray[np.float64],
) -> float:
    """Fill in each point's residual and weight. Returns the share that agrees with the depth."""
    single = np.float32
    count = len(weights)
    _read_depth(depth, projected, residuals)
    # The camera, in the head's frame.
    eye_x = single(-(pose[0, 0] * pose[0, 3] + pose[1, 0] * pose[1, 3] + pose[2, 0] * pose[2, 3]))
    eye_y = single(-(pose[0, 1] * pose[0, 3] + pose[1, 1] * pose[1, 3] + pose[2, 1] * pose[2, 3]))
    eye_z = single(-(pose[0, 2] * pose[0, 3] + pose[1, 2] * pose[1, 3] + pose[2, 2] * pose[2, 3]))
    noise = 1 + (tune[4] * pose[2, 3] ** 2 / 2.5) ** 2
    sharpness = single(1 / (width_mm**2 + 6 * (noise - 1)))
    scale = single(tune[0] / count / noise)
    least, ramp, front = single(tune[1]), single(1 / (tune[2] - tune[1])), single(tune[3])
    agreeing = expected = single(1e-6)
    for i in range(count):
        facing = (eye_x - points[0, i]) * normals[0, i] + (eye_y - points[1, i]) * normals[1, i]
        facing = (facing + (eye_z - points[2, i]) * normals[2, i]) / projected[2, i]
        ahead = projected[2, i] - residuals[i]
        is_near = abs(ahead) < single(45)
        residual = ahead * facing if is_near else single(0)
        seen = trust[i] * min(max((facing - least) * ramp, single(0)), single(1))
        closeness = single(1) / (
            single(1) + residual * residual * sharpness * (front if residual > 0 else single(1))
        )
        closeness = closeness * closeness if is_near else single(0)
        residuals[i], weights[i] = residual, scale * seen * closeness
        agreeing += seen * closeness
        expected += seen
    return agreeing / (expected + single(1e-3))


@kernel
def _read_depth(
    depth: NDArray[np.uint16], projected: NDArray[np.float32], out: NDArray[np.float32]
) -> None:
    """Bilinear depth at each projection; 0 at holes and depth edges."""
    height, width = depth.shape
    pixels = depth.reshape(-1)
    single = np.float32
    for i in range(len(out)):
        u, v = projected[0, i], projected[1, i]
        out[i] = 0
        if 0 <= u < width - 1 and 0 <= v < height - 1:
            column, row = np.int32(u), np.int32(v)
            place = np.uint64(row * width + column)
            below = place + np.uint64(width)
            a, b = single(pixels[place]), single(pixels[place + np.uint64(1)])
            c, d = single(pixels[below]), single(pixels[below + np.uint64(1)])
            upper, lower = a + (b - a) * (u - single(column)), c + (d - c) * (u - single(column))
            is_smooth = max(a, b, c, d) - min(a, b, c, d) < single(40)
            out[i] = upper + (lower - upper) * (v - single(row)) if is_smooth else single(0)
