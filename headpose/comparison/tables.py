"""A comparison as text. The tables are also valid Markdown."""

from typing import Any

from rich import box
from rich.console import Console
from rich.table import Table

from headpose.comparison import Detector
from headpose.comparison.figures import DEFAULT_METHOD, TABLE_ERRORS
from headpose.evaluation.tables import figure, percent

Row = dict[str, Any]

_DETECTORS = {
    Detector.SIMULATED: "a simulated detector: the true head's pixel plus 10 pixels of noise",
    Detector.HOUGH: "the head that HF-ADRF finds",
}
_WIDE_ENOUGH = 200


def print_comparison(comparison: dict[str, Any]) -> None:
    # A fixed width keeps Rich from folding or cutting figures in a pipe or a narrow terminal.
    console = Console(markup=False, highlight=False, emoji=False, width=_WIDE_ENOUGH)
    detector = comparison["detector"]
    for title, rows in comparison["tests"].items():
        console.print(f"Tested on {title}: {rows[DEFAULT_METHOD]['frames']:,} frames")
        console.print(_table(rows, f"{detector} detector"))
    if comparison["published"]:
        console.print("Published (Schulter 2015, Table 5.1): trained on Biwi, tested on 01 and 12")
        console.print(_table(comparison["published"], "simulated detector"))
    seeds = ", ".join(map(str, comparison["seeds"]))
    notes = [
        "Every frame is estimated by itself. Errors are mean absolute, in millimetres and degrees,",
        f"over the frames with a head; +- is the standard deviation over seeds ({seeds}).",
        "ok: within 20 mm and 10 degrees geodesic; a miss is a failure.",
        f"The holistic methods start from {_DETECTORS[detector]}.",
        f"{DEFAULT_METHOD}: the full method with an existing model, which was not trained here.",
    ]
    if comparison["folds"] > 1:
        notes.append(f"Frames are pooled over {comparison['folds']} folds of people.")
    if comparison["published"]:
        notes.append(
            "The published figures are the same test only with the thesis's data and split."
        )
    console.print("\n".join(notes))


def _table(rows: dict[str, Row], detector: str) -> Table:
    table = Table("method", box=box.MARKDOWN)
    is_ours = DEFAULT_METHOD in rows
    for title in (*TABLE_ERRORS.values(), *["missed", "ok"] * is_ours):
        table.add_column(title, justify="right")
    for method, row in rows.items():
        cells = [_with_spread(row[name]) for name in TABLE_ERRORS]
        if is_ours:
            cells += [f"{row['missed']['mean']:.1f}", percent(row["ok"]["mean"])]
        table.add_row(f"{method} ({detector})" if method.startswith("Hol") else method, *cells)
    return table


def _with_spread(cell: Row) -> str:
    return figure(cell["mean"]) + ("" if cell["spread"] is None else f" +-{cell['spread']:.2f}")
