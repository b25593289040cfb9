"""The viewer's files, its 3D head, and the depth pictures that it asks for."""

import json
import struct
from functools import cache
from importlib.resources import files
from math import ceil
from pathlib import PurePath

from fastapi import APIRouter, Response, WebSocket, WebSocketException, status

from headpose_server import limits
from headpose_server.connections import Connections, receive
from headpose_server.hub import Hub, Update
from headpose_server.refusals import RefusalError

MAX_PICTURE_SIDE = 848

_FILES = {file.name: file for file in (files("headpose_server") / "static").iterdir()}
# Not guessed, as StaticFiles would: Windows can name a type for .js that browsers refuse to run.
_MEDIA_TYPES = {
    ".css": "text/css",
    ".html": "text/html",
    ".js": "text/javascript",
    ".svg": "image/svg+xml",
}

VIEWER_PATHS = ("/", "/viewer/head.json", *(f"/viewer/{name}" for name in _FILES))


def viewer_routes(hub: Hub) -> APIRouter:
    """Pictures are made only on request, so a closed or hidden page costs nothing."""
    router = APIRouter(include_in_schema=False)
    viewers = Connections("viewers", limits.VIEWERS)

    @router.get("/")
    async def page() -> Response:
        return await static_file("index.html")

    @router.get("/viewer/head.json")
    def head() -> Response:
        return Response(_head_json(), media_type="application/json")

    @router.get("/viewer/{name}")
    async def static_file(name: str) -> Response:
        if name not in _FILES:
            raise RefusalError(404, "the viewer has no such file")
        media_type = _MEDIA_TYPES.get(PurePath(name).suffix, "text/plain")
        return Response(_FILES[name].read_bytes(), media_type=media_type)

    @router.websocket("/ws/viewer")
    async def pictures(websocket: WebSocket) -> None:
        """Each message asks for the next picture, so a slow link gets fewer, not older, ones."""
        async with viewers.accept(websocket):
            update = None
            while True:
                longest_side = _read_side(await receive(websocket))
                update = await hub.newer_than(update)
                await websocket.send_bytes(_picture(update, longest_side))

    return router


def _read_side(message: str | bytes) -> int:
    if isinstance(message, str) and message.isdecimal() and 1 <= int(message) <= MAX_PICTURE_SIDE:
        return int(message)
    reason = f"expected a number from 1 to {MAX_PICTURE_SIDE}"
    raise WebSocketException(status.WS_1007_INVALID_FRAME_PAYLOAD_DATA, reason)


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
