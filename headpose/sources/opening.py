"""From what the user typed to an open source."""

import re
from collections.abc import Iterator
from pathlib import Path

from headpose.errors import InputError
from headpose.sources.base import Adapter, RawFrame
from headpose.sources.calibration import Calibration, load_calibration
from headpose.sources.cameras import CAMERAS, open_first
from headpose.sources.cameras.camera import Request
from headpose.sources.folders import visible_names
from headpose.sources.source import Source


def open_source(
    source: str | Path,
    *,
    calibration: str | Path | None = None,
    rotate: int | None = 0,
    mirror: bool = False,
    resolution: str | None = None,
    fps: int | None = None,
) -> Source:
    """Open a camera, `demo`, a Biwi sequence, a folder of PNGs or a recording.

    `calibration`, a preset or a file, describes the raw image and replaces the source's own.
    `mirror` flips that image left to right, and `rotate` then turns it clockwise.
    `resolution` (such as "848x480") and `fps` choose a camera's mode.
    """
    if rotate not in (None, 0, 90, 180, 270):
        raise InputError(f"rotate must be 90, 180 or 270 degrees, got {rotate}")
    lens = None if calibration is None else load_calibration(calibration)
    # Only text can name a camera: Path("demo") is a folder.
    kind, colon, serial = source.strip().partition(":") if isinstance(source, str) else ("", "", "")
    kind = kind.lower()
    if kind == "auto" or kind in CAMERAS:
        if colon and (kind != "realsense" or not serial):
            raise InputError(f"{source}: only a RealSense is chosen by serial, as realsense:SERIAL")
        request = Request(_parse_resolution(resolution), fps, serial.strip() or None)
        adapter: Adapter = open_first(request) if kind == "auto" else CAMERAS[kind](request)
    elif resolution is not None or fps is not None:
        raise InputError(f"{source}: only a camera's resolution and frame rate can be chosen")
    elif kind == "demo" and not colon:
        adapter = _Demo()
    else:
        adapter = _open_path(Path(source), lens)
    return Source(adapter, lens, int(rotate or 0), mirror)


def _parse_resolution(text: str | None) -> tuple[int, int] | None:
    if text is None:
        return None
    match = re.fullmatch(r"(\d{1,5})\s*[x\u00d7]\s*(\d{1,5})", text.strip().lower())
    if not match:
        raise InputError(f"resolution must be a width and height such as 848x480, got {text!r}")
    return int(match[1]), int(match[2])


def _open_path(path: Path, lens: Calibration | None) -> Adapter:
    if path.is_dir():
        return _open_folder(path, lens)
    if not path.exists():
        raise InputError(
            f"{path}: no such file or folder, and not one of auto, demo, {', '.join(CAMERAS)}"
        )
    if path.is_file() and path.stat().st_size == 0:
        raise InputError(f"{path}: the file is empty")
    match path.suffix.lower():
        case ".png":
            from headpose.sources.png import PngFolder

            return PngFolder(path, lens)
        case ".bag" | ".db3":
            from headpose.sources.realsense_file import RealSenseFile

            return RealSenseFile(path)
        case ".mkv":
            from headpose.sources.azure_file import AzureFile

            return AzureFile(path, lens)
    raise InputError(f"{path}: expected a folder of frames, or a .png, .bag, .db3 or .mkv file")


def _open_folder(folder: Path, lens: Calibration | None) -> Adapter:
    names = [name.lower() for name in visible_names(folder)]
    # Biwi keeps colour PNGs beside its depth files.
    is_biwi = any(name.endswith("_depth.bin") for name in names)
    if not is_biwi and any(name.endswith(".png") for name in names):
        from headpose.sources.png import PngFolder

        return PngFolder(folder, lens)
    from headpose.sources.biwi import BiwiSequence, find_sequences

    sequences = [folder] if is_biwi else find_sequences(folder)
    if not sequences:
        raise InputError(f"{folder}: holds no depth frames (*.png or frame_NNNNN_depth.bin)")
    if len(sequences) > 1:
        raise InputError(
            f"{folder}: holds {len(sequences)} sequences; choose one, such as {sequences[0]}"
        )
    return BiwiSequence(sequences[0], lens)


class _Demo(Adapter):
    name = "demo"

    def raw_frames(self) -> Iterator[RawFrame]:
        from headpose.sources.demo import demo_frames

        calibration = None
        for frame in demo_frames():
            calibration = calibration or Calibration(frame.intrinsics)
            yield RawFrame(frame.depth_mm, calibration, frame.timestamp, frame.number)
