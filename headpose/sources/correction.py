"""From a sensor's raw image to upright, unmirrored, undistorted millimetres."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from headpose.errors import InputError
from headpose.geometry import Intrinsics
from headpose.sources.calibration import Calibration


def check_size(width: int, height: int, intrinsics: Intrinsics, name: object) -> None:
    if (width, height) != (intrinsics.width, intrinsics.height):
        raise InputError(
            f"{name}: the frame is {width}x{height} but its intrinsics are for "
            f"{intrinsics.width}x{intrinsics.height}"
        )


def to_millimetres(pixels: NDArray[np.uint16], depth_unit_mm: float) -> NDArray[np.uint16]:
    """Rounded to the nearest; what no longer fits in 16 bits becomes 0."""
    if depth_unit_mm == 1:
        return pixels
    import cv2

    scaled = np.asarray(cv2.addWeighted(pixels, depth_unit_mm, pixels, 0, 0), np.uint16)
    if depth_unit_mm > 1:
        scaled[scaled == 65535] = 0
    return scaled


class Correction:
    """Undistorts, then mirrors left to right, then turns clockwise by `rotate` degrees."""

    def __init__(self, calibration: Calibration, rotate: int = 0, mirror: bool = False) -> None:
        self._unit = calibration.depth_unit_mm
        self._mirror = mirror
        self._turns = rotate // 90
        self._lens_map = _lens_map(calibration) if any(calibration.distortion) else None
        self.intrinsics = calibration.intrinsics
        if mirror:
            self.intrinsics = _mirrored(self.intrinsics)
        for _ in range(self._turns):
            self.intrinsics = _turned(self.intrinsics)

    def apply(self, pixels: NDArray[np.uint16]) -> NDArray[np.uint16]:
        """The result may be a view of `pixels`."""
        if self._lens_map is not None:
            import cv2

            # Nearest neighbour: blending across an edge would invent a surface in mid-air.
            pixels = np.asarray(cv2.remap(pixels, self._lens_map, np.empty(0), cv2.INTER_NEAREST))
        pixels = to_millimetres(pixels, self._unit)
        if self._mirror:
            pixels = pixels[:, ::-1]
        return np.rot90(pixels, -self._turns) if self._turns else pixels


def _lens_map(calibration: Calibration) -> NDArray[np.int16]:
    """For each undistorted pixel, the nearest raw one: (height, width, 2) as x, y."""
    import cv2

    camera = calibration.intrinsics
    matrix = np.array([[camera.fx, 0, camera.cx], [0, camera.fy, camera.cy], [0, 0, 1]])
    distortion = np.array(calibration.distortion, np.float64)
    size = (camera.width, camera.height)
    exact, _ = cv2.initUndistortRectifyMap(
        matrix, distortion, np.eye(3), matrix, size, cv2.CV_32FC2
    )
    return np.rint(np.nan_to_num(exact, nan=-1).clip(-1, max(size))).astype(np.int16)


def _mirrored(camera: Intrinsics) -> Intrinsics:
    return replace(camera, cx=camera.width - 1 - camera.cx)


def _turned(camera: Intrinsics) -> Intrinsics:
    return Intrinsics(
        camera.height, camera.width, camera.fy, camera.fx, camera.height - 1 - camera.cy, camera.cx
    )
