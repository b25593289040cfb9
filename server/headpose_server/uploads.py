"""Frames sent by clients, for cameras that have no driver here."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor

import numpy as np
from fastapi import WebSocket, WebSocketException, status
from pydantic import ValidationError

from headpose.errors import InputError
from headpose.geometry import Frame, Intrinsics
from headpose.outputs.files import Message
from headpose.sources.correction import to_millimetres
from headpose_server import limits
from headpose_server.connections import Connections, receive
from headpose_server.metrics import Metrics
from headpose_server.parts import FramePipeline, Parts
from headpose_server.refusals import RefusalError, invalid
from headpose_server.schemas import CameraQuery, FrameTime, StreamQuery
from headpose_server.settings import Settings


class _Allowance:
    """A token bucket that holds one second of frames."""

    def __init__(self, per_second: float) -> None:
        self._per_second = per_second
        self._left = per_second
        self._time = time.monotonic()

    def take(self) -> bool:
        now = time.monotonic()
        self._left = min(self._per_second, self._left + (now - self._time) * self._per_second)
        self._time = now
        if self._left < 1:
            return False
        self._left -= 1
        return True


class Uploads:
    """All uploads share one thread, which rests as long as it works, so the camera keeps a core."""

    def __init__(
        self, settings: Settings, parts: Parts, warm: asyncio.Event, metrics: Metrics
    ) -> None:
        self._connections = Connections("uploads at once", limits.UPLOAD_CONNECTIONS)
        self._settings = settings
        self._parts = parts
        self._warm = warm
        self._metrics = metrics
        self._allowance = _Allowance(limits.UPLOADS_PER_SECOND)
        self._worker = ThreadPoolExecutor(max_workers=1, thread_name_prefix="uploads")
        self._rest_until = 0.0

    def close(self) -> None:
        self._worker.shutdown(wait=False, cancel_futures=True)

    async def estimate(
        self, camera: CameraQuery, read_png: Callable[[], Awaitable[bytes]]
    ) -> Message:
        """The PNG is read only once the limits allow it."""
        decoder = _Decoder(camera, raw=False)
        with self._connections.place():
            if not self._allowance.take():
                raise RefusalError(429, f"over {limits.UPLOADS_PER_SECOND} uploads a second")
            data = await read_png()
            pipeline = await self._new_pipeline(track=False)
            return await self._process(pipeline, decoder, data, 0.0, 0)

    async def track(self, websocket: WebSocket, stream: StreamQuery) -> None:
        decoder = _Decoder(stream, raw=stream.format == "raw")
        async with self._connections.accept(websocket, limits.UPLOAD_BYTES):
            try:
                await self._answer_frames(websocket, decoder, 1 / stream.fps)
            except RefusalError as refusal:
                code = status.WS_1007_INVALID_FRAME_PAYLOAD_DATA
                raise WebSocketException(code, refusal.detail) from None
            except TimeoutError:
                reason = f"no frame for {limits.IDLE_SECONDS:g} s"
                raise WebSocketException(status.WS_1008_POLICY_VIOLATION, reason) from None

    async def _answer_frames(
        self, websocket: WebSocket, decoder: "_Decoder", period: float
    ) -> None:
        pipeline = await self._new_pipeline(track=True)
        number, timestamp = 0, 0.0
        while True:
            async with asyncio.timeout(limits.IDLE_SECONDS):
                received = await receive(websocket)
                if isinstance(received, str):
                    timestamp = _read_timestamp(received)
                    received = await receive(websocket)
                if isinstance(received, str):
                    raise RefusalError(422, "expected a binary frame after the timestamp")
                while not self._allowance.take():
                    await asyncio.sleep(1 / limits.UPLOADS_PER_SECOND)
                await websocket.send_json(
                    await self._process(pipeline, decoder, received, timestamp, number)
                )
            number, timestamp = number + 1, timestamp + period

    async def _new_pipeline(self, track: bool) -> FramePipeline:
        await self._warm.wait()
        making = self._worker.submit(self._parts.make_pipeline, self._settings, track)
        return await asyncio.wrap_future(making)

    async def _process(
        self,
        pipeline: FramePipeline,
        decoder: "_Decoder",
        data: bytes,
        timestamp: float,
        number: int,
    ) -> Message:
        def work() -> Message:
            time.sleep(max(0.0, self._rest_until - time.monotonic()))
            start = time.thread_time()
            try:
                return pipeline.process(decoder.decode(data, timestamp, number)).as_message()
            finally:
                self._rest_until = time.monotonic() + min(time.thread_time() - start, 1.0)

        try:
            message = await asyncio.wrap_future(self._worker.submit(work))
        except InputError as error:
            raise RefusalError(422, str(error)) from None
        self._metrics.uploads.inc()
        return message


def _read_timestamp(text: str) -> float:
    if len(text) > limits.SMALL_MESSAGE_BYTES:
        raise RefusalError(413, f"a text message is limited to {limits.SMALL_MESSAGE_BYTES} bytes")
    try:
        return FrameTime.model_validate_json(text, strict=True).timestamp
    except ValidationError as error:
        raise invalid(error.errors()) from None


class _Decoder:
    """Turns one camera's uploads into frames. Its size is checked before any pixel is read."""

    def __init__(self, camera: CameraQuery, raw: bool) -> None:
        if camera.width * camera.height > limits.UPLOAD_PIXELS:
            raise RefusalError(413, f"a frame is limited to {limits.UPLOAD_PIXELS:,} pixels")
        try:
            self._intrinsics = Intrinsics(
                camera.width, camera.height, camera.fx, camera.fy, camera.cx, camera.cy
            )
        except (InputError, OverflowError) as error:
            raise RefusalError(422, str(error)) from None
        self._unit_mm = camera.depth_unit_mm
        self._raw = raw

    def decode(self, data: bytes, timestamp: float, number: int) -> Frame:
        camera = self._intrinsics
        if self._raw:
            if len(data) != (size := 2 * camera.width * camera.height):
                raise InputError(f"a raw frame must be {size} bytes, got {len(data)}")
            pixels = np.frombuffer(data, "<u2").reshape(camera.height, camera.width)
            depth_mm = to_millimetres(pixels, self._unit_mm)
        else:
            from headpose.sources.png import decode_depth_png

            depth_mm = decode_depth_png(data, camera, self._unit_mm, "upload")
        return Frame(depth_mm, camera, timestamp, number)
