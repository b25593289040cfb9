"""Saying no: every refusal is a status with `{"detail": "the cause"}`."""

import asyncio
from collections.abc import Iterable, Mapping
from typing import Any

from fastapi import HTTPException
from fastapi.datastructures import Headers
from fastapi.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from headpose_server import limits

_ADVICE = {401: {"WWW-Authenticate": "Bearer"}, 429: {"Retry-After": "1"}}


class RefusalError(HTTPException):
    def __init__(self, status: int, reason: str) -> None:
        super().__init__(status, reason, _ADVICE.get(status))

    def response(self) -> JSONResponse:
        """Also answers a websocket's handshake."""
        return JSONResponse({"detail": self.detail}, self.status_code, self.headers)


def invalid(problems: Iterable[Mapping[str, Any]]) -> RefusalError:
    """pydantic's errors as one line, which unlike FastAPI's own reply never quotes the input."""

    def describe(problem: Mapping[str, Any]) -> str:
        names = [part for part in problem["loc"] if isinstance(part, str)]
        return ": ".join([*names[-1:], problem["msg"]])

    return RefusalError(422, "; ".join(map(describe, problems)))


class BodyLimits:
    """Middleware. FastAPI's `max_body_size` has no deadline, and its refusal names no limit."""

    def __init__(self, app: ASGIApp, upload_path: str) -> None:
        self._app = app
        self._upload_path = upload_path

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "http":
            is_upload = scope["path"] == self._upload_path
            max_bytes = limits.UPLOAD_BYTES if is_upload else limits.SMALL_MESSAGE_BYTES
            receive = _limited(
                receive, int(Headers(scope=scope).get("Content-Length", 0)), max_bytes
            )
        await self._app(scope, receive, send)


def _limited(receive: Receive, announced_bytes: int, max_bytes: int) -> Receive:
    deadline = asyncio.get_running_loop().time() + limits.UPLOAD_SECONDS
    received_bytes = 0

    def check(size: int) -> None:
        if size > max_bytes:
            raise RefusalError(413, f"the body is larger than the limit of {max_bytes:,} bytes")

    async def receive_within_limits() -> Message:
        nonlocal received_bytes
        check(announced_bytes)
        try:
            async with asyncio.timeout_at(deadline):
                message = await receive()
        except TimeoutError:
            raise RefusalError(408, f"the body took over {limits.UPLOAD_SECONDS:g} s") from None
        if message["type"] == "http.disconnect":
            raise RefusalError(400, "the body is cut off")
        received_bytes += len(message["body"])
        check(received_bytes)
        return message

    return receive_within_limits
