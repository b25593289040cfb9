"""Biwi's depth files: int32 width and height, then runs of (empty, full, int16 millimetres)."""

import struct
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from headpose.compiling import kernel
from headpose.errors import InputError
from headpose.files import atomic_path
from headpose.geometry import Intrinsics
from headpose.sources.correction import check_size
from headpose.sources.folders import read_limited

_PAIR = struct.Struct("<ii")
_MAX_BYTES_PER_PIXEL = _PAIR.size + 2
_WHOLE, _CUT, _IMPOSSIBLE = 0, 1, 2


def read_depth(path: str | Path, intrinsics: Intrinsics) -> NDArray[np.uint16]:
    """The size comes from the intrinsics, so a header alone can cause no allocation."""
    count = intrinsics.width * intrinsics.height
    data = read_limited(path, 2 * _PAIR.size + _MAX_BYTES_PER_PIXEL * count)
    status = _CUT
    if len(data) >= _PAIR.size and len(data) % 2 == 0:
        width, height = _PAIR.unpack_from(data)
        check_size(width, height, intrinsics, path)
        pixels = np.empty(count, np.uint16)
        status = _expand_runs(np.frombuffer(data, np.int16, offset=_PAIR.size), pixels)
    if status == _CUT:
        raise InputError(f"{path}: the file is cut short")
    if status == _IMPOSSIBLE:
        raise InputError(f"{path}: impossible run lengths; the file is damaged")
    return pixels.reshape(intrinsics.height, intrinsics.width)


@kernel
def _expand_runs(words: NDArray[np.int16], pixels: NDArray[np.uint16]) -> int:
    read = written = 0
    while read + 4 <= words.size:
        empty = (np.int64(words[read + 1]) << 16) | (np.int64(words[read]) & 0xFFFF)
        full = (np.int64(words[read + 3]) << 16) | (np.int64(words[read + 2]) & 0xFFFF)
        read += 4
        if empty < 0 or full < 0 or written + empty + full > pixels.size:
            return _IMPOSSIBLE
        if read + full > words.size:
            return _CUT
        pixels[written : written + empty] = 0
        written += int(empty)
        # Indexing slices from 0 lets the compiler drop the wrap-around test and vectorise.
        stored, run = words[read : read + full], pixels[written : written + full]
        for index in range(full):
            run[index] = max(stored[index], 0)
        read += int(full)
        written += int(full)
    return _WHOLE if written == pixels.size and read == words.size else _CUT


def write_depth(path: Path, depth_mm: NDArray) -> None:
    """Rounded to millimetres; what int16 cannot hold is stored as no measurement."""
    height, width = depth_mm.shape
    rounded = np.rint(depth_mm, dtype=np.float32).ravel()
    measured = (rounded > 0) & (rounded <= 32767)
    values = np.where(measured, rounded, 0).astype("<i2")
    edges = np.flatnonzero(np.diff(measured, prepend=False, append=False)).tolist()
    if not measured[-1]:
        edges += [values.size, values.size]
    parts, done = [_PAIR.pack(width, height)], 0
    for start, stop in zip(edges[::2], edges[1::2], strict=True):
        parts += [_PAIR.pack(start - done, stop - start), values[start:stop].tobytes()]
        done = stop
    with atomic_path(Path(path)) as partial:
        partial.write_bytes(b"".join(parts))
