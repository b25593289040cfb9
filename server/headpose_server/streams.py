"""The routes that carry poses out and frames in."""

from collections.abc import Callable
from typing import Annotated, Any

from fastapi import APIRouter, Query, Request, WebSocket
from fastapi.responses import JSONResponse

from headpose_server.hub import Hub
from headpose_server.refusals import RefusalError
from headpose_server.schemas import CameraQuery, Message, PoseQuery, StreamQuery
from headpose_server.uploads import Uploads

UPLOAD_PATH = "/estimate"

_PNG_BODY = {"requestBody": {"required": True, "content": {"image/png": {}}}}
_EACH_MESSAGE = {
    "description": "Each text message.",
    "content": {"application/json": {"schema": {"$ref": "#/components/schemas/Message"}}},
}


def stream_routes(hub: Hub, uploads: Uploads) -> APIRouter:
    router = APIRouter()

    @router.websocket("/ws/pose")
    async def poses(websocket: WebSocket, query: Annotated[PoseQuery, Query()]) -> None:
        """A websocket that sends one message a frame."""
        await hub.stream(websocket, query.rate)

    @router.websocket("/ws/track")
    async def track(websocket: WebSocket, query: Annotated[StreamQuery, Query()]) -> None:
        """A websocket that takes one frame a binary message, tracks them, and answers each."""
        await uploads.track(websocket, query)

    @router.post(UPLOAD_PATH, response_model=Message, openapi_extra=_PNG_BODY)
    async def estimate(request: Request, camera: Annotated[CameraQuery, Query()]) -> JSONResponse:
        """The heads in one 16-bit greyscale PNG, sent as the body."""
        return JSONResponse(await uploads.estimate(camera, request.body))

    _describe_handshake(router, "/ws/pose", poses, Annotated[PoseQuery, Query()])
    _describe_handshake(router, "/ws/track", track, Annotated[StreamQuery, Query()])
    return router


def _describe_handshake(router: APIRouter, path: str, route: Callable, query_type: Any) -> None:
    """OpenAPI has no websockets, so each is listed as the GET that opens it."""

    @router.get(
        path,
        name=route.__name__,
        description=route.__doc__,
        status_code=101,
        responses={101: _EACH_MESSAGE},
    )
    async def refuse_plain_request(query: query_type) -> None:
        raise RefusalError(400, "expected a websocket handshake")
