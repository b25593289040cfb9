"""What three kinds of depth camera do to a perfect render."""

from collections.abc import Callable

import cv2
import numpy as np
from numpy.typing import NDArray

Depth = NDArray  # float32 millimetres

# Blur and grain sizes are stated in the pixels of a camera with this focal length.
REFERENCE_FOCAL = 580.0
_KINECT_FOCAL_TIMES_BASELINE = 580.0 * 75.0


def smooth_field(rng: np.random.Generator, shape: tuple[int, ...], grain: float) -> Depth:
    """Random values of about unit variance that vary over `grain` pixels."""
    grain = max(grain, 1.0)
    coarse = rng.standard_normal([int(side / grain) + 2 for side in shape], np.float32)
    fine = cv2.resize(coarse, None, fx=grain, fy=grain, interpolation=cv2.INTER_CUBIC)
    return fine[: shape[0], : shape[1]]


def structured_light(depth: Depth, focal: float, rng: np.random.Generator, level: float) -> Depth:
    """Kinect v1 and its kin: ragged edges, a shadow to one side, and stepped disparity."""
    pixel = focal / REFERENCE_FOCAL
    depth = _swell(depth) if rng.random() < 0.5 else depth
    depth = _drop_steep(depth, focal, rng, rng.uniform(4, 20))
    depth = _cast_shadows(depth, focal * rng.choice([-75.0, 75.0, 30.0]))
    depth = _smooth_surfaces(depth, 1.6 * pixel * level)
    depth = _jitter(depth, rng, 0.7 * pixel * level, 3 * pixel)
    disparity = _KINECT_FOCAL_TIMES_BASELINE / np.maximum(depth, 1)
    disparity += 0.05 * level * smooth_field(rng, depth.shape, 3.5 * pixel)
    stepped = _KINECT_FOCAL_TIMES_BASELINE / np.maximum(np.rint(disparity * 8) / 8, 1)
    return stepped * (depth > 0)


def stereo(depth: Depth, focal: float, rng: np.random.Generator, level: float) -> Depth:
    """RealSense D400: broad ripples that grow with distance squared, and swollen, soft edges."""
    pixel = focal / REFERENCE_FOCAL
    depth = _cast_shadows(_swell(depth), focal * rng.uniform(10, 55))
    depth = _smooth_surfaces(depth, 2.2 * pixel * level)
    depth = _jitter(depth, rng, 1.2 * pixel * level, 8 * pixel)
    if rng.random() < 0.6:
        depth = _blend_edges(depth, rng.uniform(1, 3) * pixel)
    ripple = smooth_field(rng, depth.shape, rng.uniform(7, 14) * pixel)
    ripple += 0.3 * smooth_field(rng, depth.shape, 3 * pixel)
    depth = depth + ripple * depth**2 * np.float32(2.6e-6 * level)
    return depth * (smooth_field(rng, depth.shape, 9 * pixel) < rng.uniform(1.8, 4))


def time_of_flight(depth: Depth, focal: float, rng: np.random.Generator, level: float) -> Depth:
    """Kinect v2 and Azure: pixel noise, flying pixels at edges, and slow multipath bias."""
    pixel = focal / REFERENCE_FOCAL
    depth = _drop_steep(_blend_edges(depth, rng.uniform(0.3, 0.6)), focal, rng, rng.uniform(4, 40))
    noise = smooth_field(rng, depth.shape, 1.4 * pixel) * (1 + depth / 1500) * level
    return (depth + noise + level * smooth_field(rng, depth.shape, 30 * pixel)) * (depth > 0)


SENSORS: dict[str, Callable[[Depth, float, np.random.Generator, float], Depth]] = {
    "structured_light": structured_light,
    "stereo": stereo,
    "time_of_flight": time_of_flight,
}


def _swell(depth: Depth) -> Depth:
    """Spread the foreground one pixel over the background, as block matching does."""
    behind = np.where(depth > 0, depth, np.float32(np.inf))
    nearest = cv2.erode(behind, np.ones((3, 3), np.uint8))
    return np.where((nearest < behind - 100) & (nearest < 1e5), nearest, depth)


def _blend_edges(depth: Depth, sigma: float) -> Depth:
    """Blur across measured pixels, depth steps included."""
    valid = (depth > 0).astype(np.float32)
    weight = cv2.GaussianBlur(valid, (0, 0), max(sigma, 0.3))
    return cv2.GaussianBlur(depth, (0, 0), max(sigma, 0.3)) / np.maximum(weight, 1e-3) * valid


def _smooth_surfaces(depth: Depth, sigma: float) -> Depth:
    """Lose fine relief, as block matching does, but keep depth steps sharp."""
    blurred = _blend_edges(depth, sigma)
    return np.where(np.abs(blurred - depth) < 4 + 0.006 * depth, blurred, depth)


def _jitter(depth: Depth, rng: np.random.Generator, amount: float, grain: float) -> Depth:
    pixels: NDArray = np.indices(depth.shape, np.float32)
    rows, columns = (
        axis + np.float32(amount) * smooth_field(rng, depth.shape, grain) for axis in pixels
    )
    return cv2.remap(depth, columns, rows, cv2.INTER_NEAREST, borderMode=cv2.BORDER_REPLICATE)


def _drop_steep(depth: Depth, focal: float, rng: np.random.Generator, limit: float) -> Depth:
    """Lose surfaces whose slope to the image plane is above about `limit`."""
    slope = np.hypot(*np.gradient(depth)) * focal / np.maximum(depth, 1)
    return depth * (slope < limit * (1 + 0.3 * smooth_field(rng, depth.shape, 3)))


def _cast_shadows(depth: Depth, focal_times_baseline: float) -> Depth:
    """Lose what a projector to one side cannot light."""
    flip = slice(None, None, 1 if focal_times_baseline > 0 else -1)
    seen = depth[:, flip]
    disparity = np.float32(abs(focal_times_baseline)) / np.maximum(seen, 1)
    lit_column = np.arange(seen.shape[1], dtype=np.float32) + disparity
    lit_column *= seen > 0
    return depth * (np.maximum.accumulate(lit_column, axis=1) < lit_column + 0.5)[:, flip]
