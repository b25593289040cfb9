"""Our recordings: a PNG folder with `camera.json` and an index of timestamps."""

import json
from math import isfinite
from pathlib import Path

from headpose.errors import InputError
from headpose.files import read_text

INDEX_NAME = "recording.jsonl"
RECORDING_VERSION = 1
# About a day at 60 Hz.
MAX_INDEX_BYTES = 1 << 28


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
