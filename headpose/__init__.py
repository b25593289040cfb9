"""Real-time 6-DoF head pose from depth cameras."""

from typing import TYPE_CHECKING

from headpose.lazy import lazy_exports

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
__getattr__ = lazy_exports(__name__, _HOMES)
