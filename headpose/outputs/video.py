"""Pictures saved as a video or a GIF, one at a time, so that length costs no memory."""

from fractions import Fraction
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
from PIL import GifImagePlugin, Image

from headpose.errors import HeadposeError, import_extra
from headpose.outputs.drawing import Picture

_H264 = "libx264", {"crf": "20", "preset": "veryfast"}
_VP9 = "libvpx-vp9", {"crf": "30", "b": "0", "deadline": "realtime", "cpu-used": "8"}
_GIF_GREYS = range(0, 256, 4)
_GIF_LEVELS = (0, 70, 145, 220, 255)
# Browsers slow any shorter delay down to a tenth of a second.
_SHORTEST_GIF_DELAY_CS = 2


class VideoWriter:
    """H.264, or VP9 in a .webm file."""

    def __init__(self, path: Path, fps: float) -> None:
        self._av = import_extra("av", "video")
        self._codec, self._options = _VP9 if path.suffix.lower() == ".webm" else _H264
        if self._codec not in self._av.codecs_available:
            raise HeadposeError(f"this build of PyAV has no {self._codec} encoder; write a .gif")
        self._rate = Fraction(fps).limit_denominator(1001)
        # An absolute path, which FFmpeg cannot take for a protocol and an address.
        self._container = self._av.open(str(path.absolute()), "w")
        self._stream: Any = None

    def add(self, picture: Picture) -> None:
        # Players need 4:2:0 colour, which needs even sides.
        height, width = picture.shape[:2]
        even = np.pad(picture, ((0, height % 2), (0, width % 2), (0, 0)))
        if self._stream is None:
            self._stream = self._container.add_stream(self._codec, self._rate, self._options)
            encoder = self._stream.codec_context
            encoder.height, encoder.width = even.shape[:2]
            encoder.pix_fmt = "yuv420p"
        self._container.mux(self._stream.encode(self._av.VideoFrame.from_ndarray(even, "rgb24")))

    def close(self) -> None:
        if self._stream is not None:
            self._container.mux(self._stream.encode(None))
        self._container.close()


class GifWriter:
    """A looping GIF. Pillow's `save_all` would hold every picture until the end."""

    def __init__(self, path: Path, fps: float) -> None:
        colours = [(grey,) * 3 for grey in _GIF_GREYS] + list(product(_GIF_LEVELS, repeat=3))
        self._palette = Image.new("P", (1, 1))
        self._palette.putpalette(np.ravel(colours).tolist())
        self._file = path.open("wb")
        self._frame_cs = 100 / fps
        self._owed_cs = 0.0

    def add(self, picture: Picture) -> None:
        # Delays are whole centiseconds; carrying the remainder keeps the pace true.
        self._owed_cs += self._frame_cs
        delay_cs = round(self._owed_cs)
        is_first = self._file.tell() == 0
        if delay_cs < _SHORTEST_GIF_DELAY_CS and not is_first:
            return
        self._owed_cs -= delay_cs
        image = Image.fromarray(picture).quantize(palette=self._palette, dither=Image.Dither.NONE)
        if is_first:
            self._file.writelines(GifImagePlugin.getheader(image, info={"loop": 0})[0])
        parts = GifImagePlugin.getdata(image, duration=10 * delay_cs)
        self._file.write(b"".join(parts))
        # The list belongs to a class made for this call, and would wait for the cycle collector.
        parts.clear()

    def close(self) -> None:
        with self._file:
            self._file.write(b";")
