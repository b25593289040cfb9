"""The figures of the thesis's Table 5.1: ours over seeds, and those that it prints."""

import statistics
from collections.abc import Sequence
from typing import Any

from headpose.evaluation import Errors, summarise

DEFAULT_METHOD = "default"
TABLE_ERRORS = {
    "x_mm": "X",
    "y_mm": "Y",
    "z_mm": "Z",
    "position_mm": "Position",
    "yaw_deg": "Yaw",
    "pitch_deg": "Pitch",
    "roll_deg": "Roll",
    "angle_deg": "Angle",
}

# Schulter 2015, Table 5.1, in the order of TABLE_ERRORS. Its holistic spreads are all 0.
_MEANS = {
    "HF": (6.03, 8.63, 4.39, 12.99, 3.79, 9.27, 6.62, 13.48),
    "HF-ARF": (5.84, 4.93, 4.28, 9.84, 3.67, 9.17, 4.83, 12.14),
    "HF-ADF": (4.77, 5.88, 3.53, 9.5, 3.54, 7.87, 5.39, 11.48),
    "HF-ADRF": (4.64, 4.91, 4.0, 8.68, 3.52, 8.18, 4.77, 11.17),
    "Hol-RF": (4.56, 4.74, 5.25, 9.87, 3.18, 5.7, 2.64, 7.77),
    "Hol-ARF": (4.86, 4.58, 4.61, 9.3, 3.41, 6.26, 2.83, 8.46),
}
_SPREADS = {
    "HF": (2.2, 5.32, 2.71, 5.33, 0.8, 3.05, 3.24, 3.46),
    "HF-ARF": (1.67, 2.31, 1.48, 2.26, 0.65, 2.57, 1.7, 2.23),
    "HF-ADF": (1.34, 1.96, 1.16, 2.09, 0.49, 1.83, 1.51, 1.7),
    "HF-ADRF": (1.36, 2.02, 1.27, 1.92, 0.55, 2.08, 1.45, 1.77),
}
PUBLISHED = {
    method: {
        name: {"mean": means[row], "spread": _SPREADS[method][row] if method in _SPREADS else 0.0}
        for row, name in enumerate(TABLE_ERRORS)
    }
    for method, means in _MEANS.items()
}


def over_seeds(runs: Sequence[Errors]) -> dict[str, Any]:
    """Each figure's value for each seed, with their mean and standard deviation."""
    summaries = [summarise(errors) for errors in runs]
    return {"frames": summaries[0]["frames"]} | {
        name: _spread([summary[name] for summary in summaries])
        for name in (*TABLE_ERRORS, "geodesic_deg", "missed", "ok")
    }


def _spread(values: list[float | None]) -> dict[str, Any]:
    """A seed that found no head at all has no errors."""
    known = [value for value in values if value is not None]
    return {
        "mean": statistics.fmean(known) if known else None,
        "spread": statistics.stdev(known) if len(known) > 1 else None,
        "seeds": values,
    }
