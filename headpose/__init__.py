"""Real-time 6-DoF head pose from depth cameras."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from headpose.errors import HeadposeError
    from headpose.estimation import Estimator
    from headpose.geometry import Frame, Head, Intrinsics
    from headpose.sources import open_source
    from headpose.tracking import Tracker

__all__ = ["Estimator", "Frame", "Head", "HeadposeError", "Intrinsics", "Tracker", "open_source"]

# Imported on first use, so that `headpose --help` pays for neither NumPy nor numba.
_HOMES = {
    "Estimator": "estimation",
    "Frame": "geometry",
    "Head": "geometry",
    "HeadposeError": "errors",
    "Intrinsics": "geometry",
    "Tracker": "tracking",
    "open_source": "sources",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'headpose' has no attribute {name!r}")
    return getattr(import_module(f"headpose.{_HOMES[name]}"), name)
