"""A depth frame as a picture, with poses drawn on it."""

from collections.abc import Iterable
from functools import cache

import cv2
import numpy as np
from numpy.typing import ArrayLike, NDArray

from headpose.geometry import Frame, Head, Intrinsics

Picture = NDArray[np.uint8]
Colour = tuple[int, int, int]

AXIS_COLOURS: tuple[Colour, ...] = ((255, 70, 70), (60, 220, 90), (70, 150, 255))
# The head's x and y axes, and the way that it looks: along -z.
_AXIS_TIPS_MM = np.array([[100.0, 0, 0], [0, 100.0, 0], [0, 0, -150.0]])
_NEAREST_DRAWN_MM = 10.0
_SUBPIXEL_BITS = 4
_FAR_OUTSIDE_PIXELS = 30_000


def draw_heads(frame: Frame, heads: Iterable[Head]) -> Picture:
    """The frame as (height, width, 3) RGB, with each head's axes, id and angles."""
    picture = shade_depth(frame)
    for row, head in enumerate(heads):
        draw_axes(picture, frame.intrinsics, head.rotation, head.position_mm)
        if head.position_mm[2] >= _NEAREST_DRAWN_MM:
            above = frame.intrinsics.project(np.add(head.position_mm, (-10, -135, 0)))
            _write(picture, str(head.id), above)
        angles = f"yaw {head.yaw_deg:+.0f}  pitch {head.pitch_deg:+.0f}  roll {head.roll_deg:+.0f}"
        _write(picture, f"{head.id}:  {angles}  {head.position_mm[2]:.0f} mm", (8, 20 + 20 * row))
    return picture


def shade_depth(frame: Frame) -> Picture:
    """Grey relief lit from the camera, dimmer with distance, and black where nothing is measured.

    The scale is fixed, so a video does not flicker as things come and go.
    """
    depth = frame.depth_mm.astype(np.float32)
    measured = (frame.depth_mm > 0).astype(np.float32)
    weight = cv2.GaussianBlur(measured, (5, 5), 0)
    smooth = np.maximum(cv2.GaussianBlur(depth, (5, 5), 0) / np.maximum(weight, 1e-3), 1)
    slope_x = cv2.Sobel(smooth, cv2.CV_32F, 1, 0, scale=frame.intrinsics.fx / 8) / smooth
    slope_y = cv2.Sobel(smooth, cv2.CV_32F, 0, 1, scale=frame.intrinsics.fy / 8) / smooth
    facing = 1 / np.sqrt(1 + slope_x * slope_x + slope_y * slope_y)
    grey = _brightness_by_depth()[frame.depth_mm] * (0.25 + 0.75 * facing)
    return np.asarray(cv2.cvtColor(grey.astype(np.uint8), cv2.COLOR_GRAY2RGB), np.uint8)


def draw_axes(
    picture: Picture,
    intrinsics: Intrinsics,
    rotation: NDArray,
    position_mm: ArrayLike,
    colours: Iterable[Colour] = AXIS_COLOURS,
    thickness: int = 2,
) -> None:
    """Draw the head's x axis, y axis and line of sight onto `picture`."""
    origin = np.asarray(position_mm, np.float64)
    for tip, colour in zip(origin + _AXIS_TIPS_MM @ rotation.T, colours, strict=True):
        if min(origin[2], tip[2]) < _NEAREST_DRAWN_MM:
            continue
        start, end = _drawable(intrinsics.project([origin, tip]), _SUBPIXEL_BITS)
        cv2.line(picture, start, end, colour, thickness, cv2.LINE_AA, _SUBPIXEL_BITS)


@cache
def _brightness_by_depth() -> NDArray[np.float32]:
    brightness = np.interp(np.arange(1 << 16), (500, 2000, 6000), (235, 160, 70))
    brightness[0] = 0
    return brightness.astype(np.float32)


def _drawable(pixels: ArrayLike, subpixel_bits: int = 0) -> list:
    bounded = np.clip(np.asarray(pixels), -_FAR_OUTSIDE_PIXELS, _FAR_OUTSIDE_PIXELS)
    return np.rint(bounded * (1 << subpixel_bits)).astype(int).tolist()


def _write(picture: Picture, text: str, pixel: ArrayLike) -> None:
    x, y = _drawable(pixel)
    for shift, colour in ((1, (0, 0, 0)), (0, (255, 220, 90))):
        place = (x + shift, y + shift)
        cv2.putText(picture, text, place, cv2.FONT_HERSHEY_SIMPLEX, 0.5, colour, 1, cv2.LINE_AA)
