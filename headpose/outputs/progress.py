"""A progress bar on standard error."""

import sys
from collections.abc import Iterable
from typing import TypeVar

Item = TypeVar("Item")


def with_progress(items: Iterable[Item], title: str, total: int | None) -> Iterable[Item]:
    """Only on a terminal; a script pays for neither the import nor the drawing."""
    if not sys.stderr.isatty():
        return items
    from rich.console import Console
    from rich.progress import track

    return track(items, title, total, console=Console(stderr=True), transient=True)
