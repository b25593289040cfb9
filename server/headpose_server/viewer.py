"""The viewer's files, its 3D head, and the depth pictures that it asks for."""

import asyncio
import json
import struct
from functools import cache
from importlib.resources import files
from math import ceil
from pathlib import PurePath

from aiohttp import WSCloseCode, web

from headpose_server import limits
from headpose_server.hub import Hub, Update
from headpose_server.replies import Connections, Handler, close, receive

MAX_PICTURE_SIDE = 848

_FILES = files("headpose_server") / "static"
_MEDIA_TYPES = {
    ".css": "text/css",
    ".html": "text/html",
    ".js": "text/javascript",
    ".svg": "image/svg+xml",
}


class Viewer:
    """Pictures are made only on request, so a closed or hidden page costs nothing."""

    def __init__(self, hub: Hub) -> None:
        self.connections = Connections("viewers", limits.VIEWERS)
        self._hub = hub
        self.public: dict[str, Handler] = {
            "/": _file_handler("index.html"),
            "/viewer/head.json": _head,
            **{f"/viewer/{file.name}": _file_handler(file.name) for file in _FILES.iterdir()},
        }

    async def stream(self, request: web.BaseRequest) -> web.StreamResponse:
        """Each message asks for the next picture, so a slow link gets fewer, not older, ones.

        The message is the longest side wanted, in pixels.
        """
        async with self.connections.accept(request) as socket:
            update = None
            while (wanted := await receive(socket)) is not None:
                is_number = isinstance(wanted, str) and wanted.isdecimal()
                if not is_number or not 1 <= int(wanted) <= MAX_PICTURE_SIDE:
                    reason = f"expected a number from 1 to {MAX_PICTURE_SIDE}"
                    await close(socket, WSCloseCode.INVALID_TEXT, reason)
                    break
                update = await self._hub.newer_than(update)
                await socket.send_bytes(_picture(update, int(wanted)))
        return socket


def _picture(update: Update, longest_side: int) -> bytes:
    """A uint32 length, that much JSON, then the reduced depth as uint16; all little-endian."""
    camera, pixels = None, b""
    if update.frame is not None:
        full = update.frame.intrinsics
        step = ceil(max(full.width, full.height) / longest_side)
        depth_mm = update.frame.depth_mm[::step, ::step]
        height, width = depth_mm.shape
        fx, fy, cx, cy = (value / step for value in full.pinhole)
        camera = {"width": width, "height": height, "fx": fx, "fy": fy, "cx": cx, "cy": cy}
        pixels = depth_mm.astype("<u2", copy=False).tobytes()
    header = json.dumps({"message": update.message, "camera": camera}).encode()
    header += b" " * (len(header) % 2)
    return b"".join((struct.pack("<I", len(header)), header, pixels))


def _file_handler(name: str) -> Handler:
    async def send_file(request: web.BaseRequest) -> web.Response:
        media_type = _MEDIA_TYPES.get(PurePath(name).suffix, "text/plain")
        body = (_FILES / name).read_bytes()
        return web.Response(body=body, content_type=media_type, charset="utf-8")

    return send_file


async def _head(request: web.BaseRequest) -> web.Response:
    return web.json_response(text=await asyncio.to_thread(_head_json))


@cache
def _head_json() -> str:
    from headpose.rendering import head_mesh

    vertices_mm, triangles = head_mesh()
    return json.dumps(
        {
            "vertices_mm": vertices_mm.astype(float).round(2).ravel().tolist(),
            "triangles": triangles.ravel().tolist(),
        },
        separators=(",", ":"),
    )
