"""Filling the report's template."""

from html import escape
from importlib.resources import files
from pathlib import Path
from string import Template

import numpy as np

from headpose.evaluation import tables
from headpose.evaluation.metrics import share_within
from headpose.evaluation.report.by_pose import angle_charts, angle_grid
from headpose.evaluation.report.charts import Axis, line_chart, ticks_to
from headpose.evaluation.report.worst_frames import worst_frames
from headpose.evaluation.scores import Evaluation
from headpose.evaluation.tables import Rows, Summary, figure, percent
from headpose.files import atomic_path

_CURVE_POINTS = 301


def write_report(path: Path, title: str, evaluation: Evaluation, summary: Summary) -> None:
    template = files(__package__).joinpath("page.html").read_text(encoding="utf-8")
    page = Template(template).substitute(
        version=summary["version"],
        title=escape(title),
        mode=escape(summary["mode"]),
        warnings=_warnings(summary),
        headlines=_headlines(summary),
        notes=escape(" ".join(tables.notes(summary))),
        position_curve=_curves(evaluation, summary, "Position", "mm", "position"),
        angle_curves=_curves(evaluation, summary, "Angle", "deg", "axis", "geodesic"),
        position_thresholds=_table(tables.position_threshold_rows(summary)),
        angle_thresholds=_table(tables.angle_threshold_rows(summary)),
        angle_charts=angle_charts(evaluation),
        angle_grid=angle_grid(evaluation),
        sequences=_table(tables.sequence_rows(summary)),
        errors=_table(tables.error_rows(summary)),
        worst_frames=worst_frames(evaluation),
    )
    with atomic_path(path) as partial:
        partial.write_text(page, encoding="utf-8", errors="replace")


def _warnings(summary: Summary) -> str:
    lines = [f"Incomplete: {problem}" for problem in summary["problems"]]
    return "".join(f'<p class="warning">{escape(line)}</p>' for line in lines)


def _headlines(summary: Summary) -> str:
    tiles = {
        "position": f"{figure(summary['position_mm'])} mm",
        "geodesic": f"{figure(summary['geodesic_deg'])}°",
        "axis": f"{figure(summary['axis_deg'])}°",
        "ok": percent(summary["ok"]),
        "missed": f"{summary['missed']:,}",
        "frames": f"{summary['frames']:,}",
    }
    return "".join(f"<div><dt>{name}</dt><dd>{value}</dd></div>" for name, value in tiles.items())


def _curves(evaluation: Evaluation, summary: Summary, title: str, unit: str, *names: str) -> str:
    largest = max(map(float, summary["within"][f"{names[0]}_{unit}"]))
    across = Axis(f"threshold ({unit})", ticks_to(largest))
    thresholds = np.linspace(0, across.ticks[-1], _CURVE_POINTS)
    lines = {
        name: 100 * share_within(evaluation.errors[f"{name}_{unit}"], thresholds) for name in names
    }
    return line_chart(title, across, Axis("% of all frames", ticks_to(100)), thresholds, lines)


def _table(rows: Rows) -> str:
    tags = ["th"] + ["td"] * (len(rows) - 1)
    body = "".join(
        "<tr>" + "".join(f"<{tag}>{escape(cell)}</{tag}>" for cell in row) + "</tr>"
        for tag, row in zip(tags, rows, strict=True)
    )
    return f"<table>{body}</table>"
