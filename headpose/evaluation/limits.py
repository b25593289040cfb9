"""Thresholds and required limits, as users type them."""

import operator
import re
from dataclasses import dataclass

from headpose.errors import InputError
from headpose.evaluation.metrics import ERROR_NAMES, Errors, share_within, summarise

MAX_THRESHOLDS = 100

_NUMBER = r"(?:\d+\.?\d*|\.\d+)"
_REQUIREMENT = re.compile(rf"(\w+)(?:@({_NUMBER}))?(<=|>=|<|>|=)({_NUMBER})(%?)")
_COMPARISONS = {"<=": operator.le, ">=": operator.ge, "<": operator.lt, ">": operator.gt}
_FIGURES = ("frames", "missed", "ok", *ERROR_NAMES)


def parse_thresholds(text: str) -> list[float]:
    """Numbers between commas or spaces, in rising order."""
    words = text.replace(",", " ").split()
    plain = all(re.fullmatch(_NUMBER, word) and 0 < float(word) <= 1e6 for word in words)
    if not plain or not 1 <= len(words) <= MAX_THRESHOLDS:
        raise InputError(
            f"thresholds must be 1 to {MAX_THRESHOLDS} positive numbers such as 2.5,5,10, "
            f"got {text!r:.60}"
        )
    return sorted(set(map(float, words)))


@dataclass(frozen=True)
class Requirement:
    """A limit on a figure of the summary, or on the share of frames within `threshold`."""

    figure: str
    threshold: float | None
    comparison: str
    limit: float

    def __str__(self) -> str:
        within = "" if self.threshold is None else f"@{self.threshold:g}"
        return f"{self.figure}{within}{self.comparison}{self.limit:g}"

    def check(self, errors: Errors) -> dict[str, str | float | bool | None]:
        """A mean over no frames has the value None, and meets no limit."""
        if self.threshold is None:
            value = summarise(errors)[self.figure]
        else:
            value = float(share_within(errors[self.figure], self.threshold))
        met = value is not None and _COMPARISONS[self.comparison](value, self.limit)
        return {"limit": str(self), "value": value, "met": met}


def parse_requirements(texts: list[str]) -> list[Requirement]:
    """Each text holds one limit, or several between commas."""
    return [_parse_requirement(part) for text in texts for part in text.split(",")]


def _parse_requirement(text: str) -> Requirement:
    match = _REQUIREMENT.fullmatch("".join(text.lower().split()))
    if not match:
        raise InputError(
            f'cannot read the limit {text!r:.60}: write it like "geodesic_deg<=2", in quotes'
        )
    figure, threshold, comparison, number, percent = match.groups()
    known = ERROR_NAMES if threshold else _FIGURES
    if figure not in known:
        raise InputError(f"cannot require {figure!r:.40}: choose from {', '.join(known)}")
    is_share = figure == "ok" or threshold is not None
    limit = float(number) / 100 if percent else float(number)
    if (is_share and limit > 1) or (percent and not is_share):
        raise InputError(
            f"cannot require {text.strip()}: only ok and ERROR@THRESHOLD are shares, "
            "from 0 to 1 or 0% to 100%"
        )
    if comparison == "=":
        comparison = ">=" if is_share or figure == "frames" else "<="
    return Requirement(figure, float(threshold) if threshold else None, comparison, limit)
