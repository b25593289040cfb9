"""Line charts as inline SVG."""

from collections.abc import Sequence
from dataclasses import dataclass
from html import escape
from math import floor, log10

import numpy as np
from numpy.typing import ArrayLike, NDArray

_WIDTH, _HEIGHT = 480, 310
_LEFT, _RIGHT, _TOP, _BOTTOM = 48, 464, 34, 264
_LEGEND_SPACING = 130


@dataclass(frozen=True)
class Axis:
    title: str
    ticks: Sequence[float]

    def place(self, values: ArrayLike, start: float, end: float) -> NDArray[np.float64]:
        return np.asarray(
            np.interp(np.asarray(values), (self.ticks[0], self.ticks[-1]), (start, end))
        )


def ticks_to(largest: float) -> list[float]:
    """Up to seven round numbers from 0 that reach `largest`."""
    power = 10.0 ** floor(log10(largest / 6))
    step = next(power * factor for factor in (1, 2, 5, 10) if 6 * power * factor >= largest)
    return [step * index for index in range(int(np.ceil(largest / step)) + 1)]


def line_chart(
    title: str,
    across: Axis,
    up: Axis,
    x: ArrayLike,
    lines: dict[str, NDArray[np.float64]],
    dots: bool = False,
) -> str:
    """A line for each name over the shared `x`, broken wherever its value is NaN."""
    parts = [_grid(across, up)]
    for index, (name, values) in enumerate(lines.items()):
        points = np.column_stack([across.place(x, _LEFT, _RIGHT), up.place(values, _BOTTOM, _TOP)])
        parts.append(f'<g class="series-{index}">{_line(points, dots)}{_key(index, name)}</g>')
    return (
        f"<figure><figcaption>{escape(title)}</figcaption>"
        f'<svg viewBox="0 0 {_WIDTH} {_HEIGHT}" role="img" aria-label="{escape(title)}">'
        f"{''.join(parts)}</svg></figure>"
    )


def _grid(across: Axis, up: Axis) -> str:
    parts = []
    for tick, x in zip(across.ticks, across.place(across.ticks, _LEFT, _RIGHT), strict=True):
        parts.append(f'<path class="grid" d="M{x:.1f} {_TOP}V{_BOTTOM}"/>')
        parts.append(f'<text x="{x:.1f}" y="{_BOTTOM + 17}" text-anchor="middle">{tick:g}</text>')
    for tick, y in zip(up.ticks, up.place(up.ticks, _BOTTOM, _TOP), strict=True):
        parts.append(f'<path class="grid" d="M{_LEFT} {y:.1f}H{_RIGHT}"/>')
        parts.append(f'<text x="{_LEFT - 7}" y="{y + 4:.1f}" text-anchor="end">{tick:g}</text>')
    for axis, transform in (
        (across, f"translate({(_LEFT + _RIGHT) / 2} {_HEIGHT - 8})"),
        (up, f"translate(13 {(_TOP + _BOTTOM) / 2}) rotate(-90)"),
    ):
        title = escape(axis.title)
        parts.append(f'<text transform="{transform}" text-anchor="middle">{title}</text>')
    return "".join(parts)


def _line(points: NDArray[np.float64], dots: bool) -> str:
    steps, marks, joined = [], [], False
    for x, y in points:
        if not np.isnan(y):
            steps.append(f"{'L' if joined else 'M'}{x:.1f} {y:.1f}")
            marks.append(f'<circle cx="{x:.1f}" cy="{y:.1f}" r="3"/>')
        joined = not np.isnan(y)
    return f'<path class="line" d="{"".join(steps)}"/>{"".join(marks) if dots else ""}'


def _key(index: int, name: str) -> str:
    x = _LEFT + _LEGEND_SPACING * index
    return f'<path class="key" d="M{x} 14h24"/><text x="{x + 30}" y="18">{escape(name)}</text>'
