"""A summary as rows of text, for the terminal and the report alike. The first row is the header."""

from typing import Any

from rich import box
from rich.console import Console
from rich.table import Table

Summary = dict[str, Any]
Rows = list[list[str]]

_MAIN_ERRORS = ("position_mm", "geodesic_deg", "axis_deg")


def figure(value: float | None) -> str:
    return "-" if value is None else f"{value:.2f}"


def percent(share: float) -> str:
    """Never rounded up to 100%, which would hide a failure."""
    return f"{share if share == 1 else min(share, 0.999):.1%}"


def label(name: str) -> str:
    return name.replace("_", " ")


def sequence_rows(summary: Summary) -> Rows:
    groups = summary["sequences"]
    if len(groups) > 1:
        groups = [*groups, summary | {"name": "all"}]
    return [["sequence", "frames", "missed", *map(label, _MAIN_ERRORS), "ok"]] + [
        [
            group["name"] + ("" if group["complete"] else " (incomplete)"),
            f"{group['frames']:,}",
            f"{group['missed']:,}",
            *(figure(group[name]) for name in _MAIN_ERRORS),
            percent(group["ok"]) if group["frames"] else "-",
        ]
        for group in groups
    ]


def error_rows(summary: Summary) -> Rows:
    return [["absolute error", "mean", "median"]] + [
        [label(name), figure(summary[name]), figure(median)]
        for name, median in summary["median"].items()
    ]


def position_threshold_rows(summary: Summary) -> Rows:
    return _threshold_rows(summary, "mm", "position")


def angle_threshold_rows(summary: Summary) -> Rows:
    return _threshold_rows(summary, "deg", "axis", "geodesic")


def _threshold_rows(summary: Summary, unit: str, *errors: str) -> Rows:
    shares = [summary["within"][f"{error}_{unit}"] for error in errors]
    return [["frames within", *errors]] + [
        [f"{threshold} {unit}", *(percent(share[threshold]) for share in shares)]
        for threshold in shares[0]
    ]


def notes(summary: Summary) -> list[str]:
    lines = [
        "Means are over the frames with a head; in every share a miss is a failure.",
        "ok: within 20 mm and 10 degrees geodesic.",
    ]
    if summary["unlabelled"]:
        lines.append(f"Frames left out for having no true pose: {summary['unlabelled']:,}.")
    return lines


def print_summary(summary: Summary) -> None:
    console = Console(markup=False, highlight=False, emoji=False)
    console.print(f"Mode: {summary['mode']}\n")
    for make_rows in (sequence_rows, position_threshold_rows, angle_threshold_rows):
        header, *rows = make_rows(summary)
        table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
        for index, title in enumerate(header):
            table.add_column(title, justify="right" if index else "left", overflow="fold")
        for row in rows:
            table.add_row(*row)
        console.print(table, "")
    console.print("\n".join(notes(summary)))
