"""Choices shared by every interface. Light enough for `--help` to import."""

from enum import StrEnum

from headpose.errors import InputError

DEFAULT_SMOOTHING = 1.0
MAX_SMOOTHING = 10.0


class Method(StrEnum):
    """Where the pose comes from. The head classifier guards all three."""

    FULL = "full"
    HOUGH = "hough"
    HOLISTIC = "holistic"

    @classmethod
    def named(cls, name: str) -> "Method":
        if name not in list(cls):
            raise InputError(f"method must be one of {', '.join(cls)}, got {name!r}")
        return cls(name)


class State(StrEnum):
    TRACKING = "tracking"
    SEARCHING = "searching"
    TOO_CLOSE = "too_close"
    NO_CAMERA = "no_camera"
