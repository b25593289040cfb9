"""The small HTTP routes: the latest pose, recentring, smoothing and health."""

import time

from fastapi import APIRouter
from fastapi.responses import JSONResponse, PlainTextResponse, Response
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from pydantic.json_schema import GenerateJsonSchema

from headpose_server.capture import Capture
from headpose_server.hub import Hub
from headpose_server.metrics import Metrics
from headpose_server.publisher import Publisher
from headpose_server.refusals import RefusalError
from headpose_server.schemas import Detail, Message, Smoothing, Status

HEALTH_PATHS = ("/healthz", "/readyz")
STALE_SECONDS = 2.0


def control_routes(capture: Capture, publisher: Publisher, hub: Hub, metrics: Metrics) -> APIRouter:
    router = APIRouter()

    def problem() -> str | None:
        latest = hub.latest
        if absence := capture.problem:
            return absence
        if latest is None or latest.frame is None:
            return "warming up"
        if time.perf_counter() - latest.arrived > STALE_SECONDS:
            return "no frame has been processed lately; see the log"
        return None

    metrics.clients.set_function(lambda: len(hub.clients))
    metrics.heads.set_function(lambda: len(hub.latest.message["heads"]) if hub.latest else 0)
    metrics.ready.set_function(lambda: problem() is None)

    @router.get("/pose", response_model=Message)
    async def pose() -> JSONResponse:
        """The latest message."""
        if hub.latest is None:
            raise RefusalError(503, "warming up")
        return JSONResponse(hub.latest.message)

    @router.post("/recentre")
    async def recentre() -> Detail:
        """Take the followed head's present pose as neutral."""
        if problem() or not publisher.recentre():
            raise RefusalError(409, "no head is in view to recentre on")
        return Detail(detail="recentred")

    @router.delete("/recentre")
    async def clear_recentre() -> Detail:
        """Forget the neutral pose."""
        publisher.neutral = None
        return Detail(detail="no longer recentred")

    @router.put("/smoothing")
    async def set_smoothing(wanted: Smoothing) -> Smoothing:
        """Change the smoothing of the live stream, for every client."""
        capture.smoothing = wanted.smoothing
        return wanted

    @router.get("/status")
    async def status() -> Status:
        """The source, the mode, and why no frames are arriving if none are."""
        return Status(
            source=_printable(capture.source_name),
            mode=capture.mode,
            smoothing=capture.smoothing,
            recentred=publisher.neutral is not None,
            clients=len(hub.clients),
            problem=(reason := problem()) and _printable(reason),
        )

    @router.get("/healthz")
    async def health() -> Detail:
        """Succeeds while the process answers, with or without a camera."""
        return Detail(detail="ok")

    @router.get("/readyz")
    async def readiness() -> Detail:
        """Succeeds while frames are arriving."""
        # The reason can name a path or a serial number, and this route needs no token.
        if problem():
            raise RefusalError(503, "no frames are arriving; /status says why")
        return Detail(detail="ready")

    @router.get("/metrics", response_class=PlainTextResponse)
    async def prometheus_metrics() -> Response:
        """Counters and timings for Prometheus."""
        return Response(generate_latest(metrics.registry), media_type=CONTENT_TYPE_LATEST)

    @router.get("/schema.json")
    async def message_schema() -> JSONResponse:
        """The JSON Schema of the message."""
        dialect = GenerateJsonSchema.schema_dialect
        return JSONResponse({"$schema": dialect, **Message.model_json_schema()})

    return router


def _printable(text: str) -> str:
    """A file's name need not be valid UTF-8."""
    return text.encode(errors="replace").decode()
