"""Azure Kinect `.mkv` recordings, read without the SDK."""

import json
import logging
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from headpose.errors import InputError, import_extra
from headpose.geometry import Intrinsics
from headpose.sources.base import Adapter, RawFrame
from headpose.sources.calibration import Calibration
from headpose.sources.cameras.azure import DEPTH_MODES

log = logging.getLogger(__name__)


class AzureFile(Adapter):
    def __init__(self, path: Path, lens: Calibration | None = None) -> None:
        self.name = str(path)
        self._path = path
        with self._depth_track() as track:
            self.fps = float(track.average_rate or self.fps)
            self._calibration = Calibration(lens.intrinsics) if lens else self._attached(track)

    @contextmanager
    def _depth_track(self) -> Iterator[Any]:
        av = import_extra("av", "video")
        try:
            # With the format fixed, a playlist under this name cannot make FFmpeg open others.
            with self._path.open("rb") as file, av.open(file, format="matroska") as container:
                for track in container.streams.video:
                    if track.metadata.get("title") == "DEPTH":
                        yield track
                        return
        except av.FFmpegError as error:
            raise InputError(f"{self.name}: not a readable MKV file ({error.strerror})") from error
        raise InputError(f"{self.name}: no DEPTH track; expected an Azure Kinect recording")

    def _attached(self, track: Any) -> Calibration:
        for attachment in track.container.streams.attachments:
            if attachment.name == "calibration.json":
                width, height = track.codec_context.width, track.codec_context.height
                try:
                    factory = json.loads(bytes(attachment.data).rstrip(b"\0"))
                    return _depth_calibration(factory, width, height)
                except (LookupError, TypeError, ValueError, RecursionError) as error:
                    raise InputError(
                        f"{self.name}: its calibration.json describes no "
                        f"{width}x{height} depth camera; give --calibration"
                    ) from error
        raise InputError(f"{self.name}: no calibration.json is attached; give --calibration")

    def raw_frames(self) -> Iterator[RawFrame]:
        number = 0
        with self._depth_track() as track:
            codec = track.codec_context
            if (codec.name, codec.pix_fmt) != ("rawvideo", "gray16be"):
                raise InputError(f"{self.name}: the DEPTH track is not raw 16-bit depth")
            shape = (codec.height, codec.width)
            for packet in track.container.demux(track):
                if packet.size == 0:
                    continue
                if packet.size != 2 * shape[0] * shape[1] or packet.pts is None:
                    raise InputError(f"{self.name}: frame {number} is cut short or damaged")
                pixels = np.frombuffer(packet, ">u2").reshape(shape).astype(np.uint16)
                seconds = float(packet.pts * packet.time_base)
                yield RawFrame(pixels, self._calibration, seconds, number)
                number += 1
            promised = (track.container.duration or 0) / 1e6
        if number == 0:
            raise InputError(f"{self.name}: no depth frames; the file is empty or cut short")
        # FFmpeg ends a cut file quietly. Other tracks may outlast this one by a frame or so.
        if promised - seconds > 2.5 / self.fps:
            log.warning("%s: depth ends at %.2f s of %.2f s", self.name, seconds, promised)


def _depth_calibration(factory: Any, width: int, height: int) -> Calibration:
    """The factory values are fractions of the whole sensor, measured from its corner."""
    cameras = {camera["Purpose"]: camera for camera in factory["CalibrationInformation"]["Cameras"]}
    values = cameras["CALIBRATION_CameraPurposeDepth"]["Intrinsics"]["ModelParameters"]
    cx, cy, fx, fy, k1, k2, k3, k4, k5, k6, _, _, p2, p1 = map(float, values[:14])
    mode = DEPTH_MODES[width, height]
    intrinsics = Intrinsics(
        width,
        height,
        fx * mode.side,
        fy * mode.side,
        cx * mode.side - mode.left - 0.5,
        cy * mode.side - mode.top - 0.5,
    )
    return Calibration(intrinsics, (k1, k2, p1, p2, k3, k4, k5, k6))
