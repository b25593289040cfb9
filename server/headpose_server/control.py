"""The small HTTP requests: the latest pose, recentring, smoothing and health."""

import time

from aiohttp import web
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest

from headpose_server import limits
from headpose_server.capture import Capture
from headpose_server.hub import Hub
from headpose_server.metrics import Metrics
from headpose_server.publisher import Publisher
from headpose_server.replies import RefusalError, json_reply, parse, read_body
from headpose_server.schemas import Smoothing, Status

STALE_SECONDS = 2.0


class Control:
    def __init__(self, capture: Capture, publisher: Publisher, hub: Hub, metrics: Metrics) -> None:
        self._capture = capture
        self._publisher = publisher
        self._hub = hub
        self._metrics = metrics
        metrics.clients.set_function(lambda: len(hub.clients))
        metrics.heads.set_function(lambda: len(hub.latest.message["heads"]) if hub.latest else 0)
        metrics.ready.set_function(lambda: self._problem() is None)

    async def pose(self, request: web.BaseRequest) -> web.Response:
        """The latest message."""
        if self._hub.latest is None:
            raise RefusalError(503, "warming up")
        return json_reply(self._hub.latest.message)

    async def recentre(self, request: web.BaseRequest) -> web.Response:
        """Take the followed head's present pose as neutral."""
        if self._problem() or not self._publisher.recentre():
            raise RefusalError(409, "no head is in view to recentre on")
        return json_reply({"detail": "recentred"})

    async def clear_recentre(self, request: web.BaseRequest) -> web.Response:
        """Forget the neutral pose."""
        self._publisher.neutral = None
        return json_reply({"detail": "no longer recentred"})

    async def set_smoothing(self, request: web.BaseRequest) -> web.Response:
        """Change the smoothing of the live stream, for every client."""
        wanted = parse(Smoothing, await read_body(request, limits.SMALL_MESSAGE_BYTES))
        self._capture.smoothing = wanted.smoothing
        return json_reply(wanted.model_dump())

    async def status(self, request: web.BaseRequest) -> web.Response:
        """The source, the mode, and why no frames are arriving if none are."""
        status = Status(
            source=self._capture.source_name,
            mode=self._capture.mode,
            smoothing=self._capture.smoothing,
            recentred=self._publisher.neutral is not None,
            clients=len(self._hub.clients),
            problem=self._problem(),
        )
        return json_reply(status.model_dump())

    async def health(self, request: web.BaseRequest) -> web.Response:
        """Succeeds while the process answers, with or without a camera."""
        return json_reply({"detail": "ok"})

    async def readiness(self, request: web.BaseRequest) -> web.Response:
        """Succeeds while frames are arriving."""
        # The reason can name a path or a serial number, and this route needs no token.
        if self._problem():
            raise RefusalError(503, "no frames are arriving; /status says why")
        return json_reply({"detail": "ready"})

    async def metrics(self, request: web.BaseRequest) -> web.Response:
        """Counters and timings for Prometheus."""
        body = generate_latest(self._metrics.registry)
        return web.Response(body=body, headers={"Content-Type": CONTENT_TYPE_LATEST})

    def _problem(self) -> str | None:
        latest = self._hub.latest
        if problem := self._capture.problem:
            return problem
        if latest is None or latest.frame is None:
            return "warming up"
        if time.perf_counter() - latest.arrived > STALE_SECONDS:
            return "no frame has been processed lately; see the log"
        return None
