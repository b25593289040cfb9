"""Progress bars on standard error."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, TypeVar

from rich.console import Console
from rich.progress import Progress, TimeElapsedColumn

from headpose.forest import Forest, ForestSettings, SplitFeature, grow_forest

Item = TypeVar("Item")


@contextmanager
def bar(title: str, total: int) -> Iterator[Callable[[int], None]]:
    """Gives the function that advances the bar."""
    columns = (*Progress.get_default_columns()[:-1], TimeElapsedColumn())
    with Progress(*columns, console=Console(stderr=True), refresh_per_second=2) as progress:
        task = progress.add_task(f"{title:<32}", total=total)
        yield lambda steps: progress.advance(task, steps)
        progress.update(task, completed=total)


def tracked(title: str, items: Sequence[Item]) -> Iterator[Item]:
    with bar(title, len(items)) as advance:
        for item in items:
            yield item
            advance(1)


def grow(title: str, feature: SplitFeature, settings: ForestSettings, **arguments: Any) -> Forest:
    with bar(title, settings.max_depth) as advance:
        return grow_forest(feature, settings, on_level=lambda _: advance(1), **arguments)
