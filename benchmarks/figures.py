"""One measured figure beside its target."""

from collections.abc import Iterable
from typing import NamedTuple

from yardstick import yardstick_seconds


class Figure(NamedTuple):
    name: str
    value: float
    unit: str
    limit: float | None = None
    note: str = ""

    @classmethod
    def timed(
        cls, name: str, seconds: float, y: float, limit: float | None = None, note: str = ""
    ) -> "Figure":
        return cls(name, seconds / y, "Y", limit, f"{1000 * seconds:.3f} ms  {note}")

    @property
    def is_met(self) -> bool:
        return self.limit is None or self.value <= self.limit

    def __str__(self) -> str:
        verdict = "ok" if self.is_met else "MISSED"
        target = "" if self.limit is None else f"<= {self.limit:.4g} {verdict}"
        return f"{self.name:<52}{self.value:>9.2f} {self.unit:<4} {target:<16}{self.note}".rstrip()


def report(figures: Iterable[Figure]) -> int:
    """Print each figure as it comes. Returns an exit status: 1 if a target is missed."""
    print(f"Y = {1000 * yardstick_seconds():.2f} ms")
    all_met = True
    for figure in figures:
        print(figure, flush=True)
        all_met &= figure.is_met
    return int(not all_met)
