"""Our recordings: a PNG folder with `camera.json` and an index of timestamps."""

import json
from math import isfinite
from pathlib import Path
from typing import Any

from headpose.errors import InputError
from headpose.files import atomic_path, read_text
from headpose.geometry import Frame
from headpose.sources.calibration import CAMERA_JSON, write_camera_json

INDEX_NAME = "recording.jsonl"
RECORDING_VERSION = 1
# About a day at 60 Hz.
MAX_INDEX_BYTES = 1 << 28


class Recorder:
    """Writes frames so that whatever stops it, every frame in the folder can be read back."""

    def __init__(self, folder: Path, source_name: str, fps: float) -> None:
        if folder.exists() and not (folder.is_dir() and next(folder.iterdir(), None) is None):
            raise InputError(f"{folder}: already exists; record into a new or empty folder")
        if not folder.parent.is_dir():
            raise InputError(f"{folder}: its folder does not exist")
        self.folder = folder
        self.count = 0
        self._source_name = source_name
        self._fps = fps

    def add(self, frame: Frame) -> None:
        # OpenCV encodes several times faster than Pillow, which keeps up with a camera.
        import cv2

        name = f"{self.count:06d}.png"
        try:
            if self.count == 0:
                self.folder.mkdir(exist_ok=True)
                write_camera_json(self.folder / CAMERA_JSON, frame.intrinsics, self._fps)
                self._append({"version": RECORDING_VERSION, "source": self._source_name})
            # The time goes first, and the image appears whole or not at all.
            self._append({"file": name, "timestamp": frame.timestamp})
            with atomic_path(self.folder / name) as partial:
                partial.write_bytes(cv2.imencode(".png", frame.depth_mm)[1].data)
        except OSError as error:
            raise InputError(f"{self.folder / name}: {error.strerror}") from error
        self.count += 1

    def _append(self, entry: dict[str, Any]) -> None:
        with (self.folder / INDEX_NAME).open("a", encoding="utf-8") as index:
            index.write(json.dumps(entry) + "\n")


def read_timestamps(index: Path, names: list[str]) -> list[float]:
    """The time of each named frame. A line cut by a kill has no frame, so it is passed over."""
    lines = filter(str.strip, read_text(index, MAX_INDEX_BYTES).splitlines())
    entries = map(_parse_entry, lines)
    version = next(entries, {}).get("version")
    if version != RECORDING_VERSION:
        raise InputError(f"{index}: expected version {RECORDING_VERSION}, got {version!r:.40}")
    times = {str(entry.get("file")): entry.get("timestamp") for entry in entries}
    timestamps = []
    for name in names:
        seconds = times.get(name)
        if not isinstance(seconds, float) or not isfinite(seconds):
            raise InputError(f"{index}: no readable timestamp for {name}")
        timestamps.append(seconds)
    return timestamps


def _parse_entry(line: str) -> dict:
    try:
        entry = json.loads(line, parse_int=float)
    except (ValueError, RecursionError):
        return {}
    return entry if isinstance(entry, dict) else {}
