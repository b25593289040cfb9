"""What a camera or file format provides, before any correction."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from headpose.errors import HeadposeError
from headpose.sources.calibration import Calibration

DEFAULT_FPS = 30.0


class CameraUnavailableError(HeadposeError):
    """A camera is absent, unplugged, busy or not permitted. Trying again may work."""


@dataclass(slots=True)
class RawFrame:
    """Pixels in the calibration's unit and lens. They need only last until the next frame."""

    pixels: NDArray[np.uint16]
    calibration: Calibration
    timestamp: float
    number: int


class Adapter(ABC):
    """One camera or format. Opening it acquires what `close` releases."""

    name: str
    fps: float = DEFAULT_FPS
    frame_count: int | None = None
    live = False
    mirrored = False

    @abstractmethod
    def raw_frames(self) -> Iterator[RawFrame]:
        """Files start again from their first frame; a camera carries on."""

    def close(self) -> None:  # noqa: B027 (most files hold nothing between passes)
        pass
