"""How the error depends on where the head truly points."""

import numpy as np
from numpy.typing import NDArray

from headpose.evaluation.metrics import is_found
from headpose.evaluation.report.charts import Axis, line_chart, ticks_to
from headpose.evaluation.scores import Evaluation
from headpose.sources.biwi import biwi_angles

_BIN_DEG = 15
_CENTRES = np.arange(-90, 91, _BIN_DEG)
# The geodesic error at which a cell reaches its deepest colour.
_DEEPEST_DEG = 10


def angle_charts(evaluation: Evaluation) -> str:
    charts = []
    for angle, bins in zip(("yaw", "pitch"), _bins(evaluation), strict=True):
        lines = {
            name: np.array(
                [_mean(evaluation.errors[f"{name}_deg"][bins == centre]) for centre in _CENTRES]
            )
            for name in ("axis", "geodesic")
        }
        across = Axis(f"true {angle} (degrees)", _CENTRES[::2].tolist())
        up = Axis(
            "mean error (degrees)", ticks_to(np.nanmax([[1.0] * len(_CENTRES), *lines.values()]))
        )
        charts.append(line_chart(f"By {angle}", across, up, _CENTRES, lines, dots=True))
    return "".join(charts)


def angle_grid(evaluation: Evaluation) -> str:
    """A table of yaw across and pitch down, over the range that the data covers."""
    yaw, pitch = _bins(evaluation)
    columns, rows = (range(bins.min(), bins.max() + 1, _BIN_DEG) for bins in (yaw, pitch))
    header = "".join(f"<th>{column}°</th>" for column in columns)
    body = "".join(
        f"<tr><th>{row}°</th>"
        + "".join(_cell(evaluation, (yaw == column) & (pitch == row)) for column in columns)
        + "</tr>"
        for row in rows
    )
    return f'<table class="heat"><tr><th>pitch \\ yaw</th>{header}</tr>{body}</table>'


def _bins(evaluation: Evaluation) -> NDArray[np.int64]:
    """The centre of each frame's yaw bin and pitch bin, as (2, n)."""
    angles = biwi_angles(evaluation.records["true_rotation"])[:, :2].T
    return _BIN_DEG * np.rint(angles.clip(-90, 90) / _BIN_DEG).astype(np.int64)


def _mean(errors: NDArray[np.float64]) -> float:
    return np.nan if np.isnan(errors).all() else float(np.nanmean(errors))


def _cell(evaluation: Evaluation, inside: NDArray[np.bool_]) -> str:
    frames = np.count_nonzero(inside)
    if not frames:
        return "<td></td>"
    missed = frames - np.count_nonzero(is_found(evaluation.errors)[inside])
    mean = _mean(evaluation.errors["geodesic_deg"][inside])
    value, depth = ("-", 1.0) if missed == frames else (f"{mean:.1f}", min(mean / _DEEPEST_DEG, 1))
    counts = f"<small>{frames:,}</small>" + (f"<small>{missed:,} missed</small>" if missed else "")
    return f'<td style="--depth:{depth:.2f}">{value}{counts}</td>'
