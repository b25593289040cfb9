"""16-bit greyscale PNG depth images, alone or in a folder with `camera.json`."""

import io
import logging
import struct
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL.PngImagePlugin import PngImageFile

from headpose.errors import InputError
from headpose.geometry import Intrinsics
from headpose.sources.base import DEFAULT_FPS, Adapter, RawFrame
from headpose.sources.calibration import CAMERA_JSON, Calibration, read_calibration
from headpose.sources.correction import check_size, to_millimetres
from headpose.sources.folders import find_name, natural_order, read_limited, visible_names
from headpose.sources.recording import INDEX_NAME, read_timestamps

_START = b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR"
_HEADER = struct.Struct(">IIBB")
_KINDS = {0: "greyscale", 2: "colour", 3: "palette", 4: "greyscale and alpha", 6: "colour"}
_METADATA_BYTES = 1 << 20

log = logging.getLogger(__name__)


def decode_depth_png(
    data: bytes, intrinsics: Intrinsics, depth_unit_mm: float, name: str
) -> NDArray[np.uint16]:
    """Millimetres. Kind and size are checked from the header, before anything is decoded."""
    if not data.startswith(_START) or len(data) < len(_START) + _HEADER.size:
        cause = "the file is cut short" if _START.startswith(data[:16]) else "not a PNG image"
        raise InputError(f"{name}: {cause if data else 'the file is empty'}")
    width, height, bits, kind = _HEADER.unpack_from(data, len(_START))
    if (bits, kind) != (16, 0):
        raise InputError(
            f"{name}: depth must be a 16-bit greyscale PNG, "
            f"but this is {bits}-bit {_KINDS.get(kind, 'unknown')}"
        )
    check_size(width, height, intrinsics, name)
    try:
        # Decoding alone skips the checksums.
        PngImageFile(io.BytesIO(data)).verify()
        image = PngImageFile(io.BytesIO(data))
        if (image.size, image.mode) != ((width, height), "I;16"):
            raise ValueError("it has two headers")
        pixels = np.asarray(image)
    except (OSError, SyntaxError, ValueError, IndexError, EOFError) as error:
        raise InputError(f"{name}: the PNG is cut short or damaged ({error})") from error
    return to_millimetres(pixels, depth_unit_mm)


def png_names(names: list[str]) -> list[str]:
    return sorted((name for name in names if name.lower().endswith(".png")), key=natural_order)


class PngFolder(Adapter):
    """Every PNG of a folder in natural order, or the one that `path` names."""

    def __init__(self, path: Path, calibration: Calibration | None = None) -> None:
        self.name = str(path)
        self._folder = path if path.is_dir() else path.parent
        names = visible_names(self._folder)
        self._names = png_names(names) if path.is_dir() else [path.name]
        self._calibration = self._choose(find_name(self._folder, names, CAMERA_JSON), calibration)
        self.frame_count = len(self._names)
        self.fps = self._calibration.fps or DEFAULT_FPS
        index = find_name(self._folder, names, INDEX_NAME)
        self._timestamps = read_timestamps(index, self._names) if index else None

    def _choose(self, own_file: Path | None, given: Calibration | None) -> Calibration:
        if given is not None and given.unit_stated:
            return given
        if own_file is not None:
            chosen = read_calibration(own_file)
            if given is not None:
                chosen = replace(chosen, intrinsics=given.intrinsics, distortion=given.distortion)
            if not chosen.unit_stated:
                raise InputError(f"{own_file}: missing depth_unit_mm")
            return chosen
        if given is None:
            raise InputError(
                f"{self._folder}: {CAMERA_JSON} is missing; add it, or give --calibration"
            )
        log.warning(
            "%s: reading depth in steps of %g mm, as is usual with this calibration; "
            "set depth_unit_mm in a calibration file for any other unit",
            self._folder,
            given.depth_unit_mm,
        )
        return given

    def raw_frames(self) -> Iterator[RawFrame]:
        camera = self._calibration.intrinsics
        max_bytes = 4 * camera.width * camera.height + _METADATA_BYTES
        for number, name in enumerate(self._names):
            path = self._folder / name
            pixels = decode_depth_png(read_limited(path, max_bytes), camera, 1, str(path))
            timestamp = self._timestamps[number] if self._timestamps else number / self.fps
            yield RawFrame(pixels, self._calibration, timestamp, number)
