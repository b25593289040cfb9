"""From what the user typed to an open source."""

from collections.abc import Iterator
from pathlib import Path

from headpose.errors import InputError
from headpose.sources.base import Adapter, RawFrame
from headpose.sources.calibration import Calibration, load_calibration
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
    name = source.strip().lower() if isinstance(source, str) else None
    if resolution is not None or fps is not None:
        raise InputError(f"{source}: only a camera's resolution and frame rate can be chosen")
    adapter = _Demo() if name == "demo" else _open_path(Path(source).expanduser(), lens)
    return Source(adapter, lens, int(rotate or 0), mirror)


def _open_path(path: Path, lens: Calibration | None) -> Adapter:
    if path.is_dir():
        return _open_folder(path, lens)
    if not path.exists():
        raise InputError(f"{path}: no such file, folder or kind of camera")
    if path.suffix.lower() == ".png":
        from headpose.sources.png import PngFolder

        return PngFolder(path, lens)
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
