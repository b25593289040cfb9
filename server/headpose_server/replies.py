"""Reading requests into typed values, and answering or refusing them."""

import asyncio
import json
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator, Mapping
from contextlib import asynccontextmanager, contextmanager, suppress
from typing import Any, TypeVar

from aiohttp import WSCloseCode, WSMsgType, web
from aiohttp.http import HttpProcessingError
from pydantic import BaseModel, ValidationError

from headpose_server import limits

Handler = Callable[[web.BaseRequest], Awaitable[web.StreamResponse]]
Model = TypeVar("Model", bound=BaseModel)

_CONTROL_FRAME_SECONDS = 0.01
_CLOSE_SECONDS = 0.3
_CLOSE_REASON_BYTES = 123


class RefusalError(Exception):
    """Becomes a reply of `{"detail": reason}` with this status."""

    def __init__(self, status: int, reason: str, headers: Mapping[str, str] | None = None) -> None:
        super().__init__(reason)
        self.status = status
        self.headers = {"Retry-After": "1"} if status == 429 else headers


def json_reply(
    content: Any, status: int = 200, headers: Mapping[str, str] | None = None
) -> web.Response:
    return web.json_response(text=json.dumps(content) + "\n", status=status, headers=headers)


def parse(model: type[Model], data: Mapping[str, str] | str | bytes) -> Model:
    """A mapping of query parameters, or JSON text."""
    try:
        if isinstance(data, Mapping):
            return model.model_validate({key: data[key] for key in data if key != "token"})
        return model.model_validate_json(data, strict=True)
    except ValidationError as error:
        problems = (": ".join([*map(str, each["loc"]), each["msg"]]) for each in error.errors())
        raise RefusalError(422, "; ".join(problems)) from None


async def read_body(request: web.BaseRequest, max_bytes: int) -> bytes:
    too_large = RefusalError(413, f"the body is larger than the limit of {max_bytes:,} bytes")
    if (request.content_length or 0) > max_bytes:
        raise too_large
    body = bytearray()
    try:
        async with asyncio.timeout(limits.UPLOAD_SECONDS):
            if request.headers.get("Expect", "").lower() == "100-continue" and request.transport:
                request.transport.write(b"HTTP/1.1 100 Continue\r\n\r\n")
            async for chunk in request.content.iter_any():
                body += chunk
                if len(body) > max_bytes:
                    raise too_large
    except TimeoutError:
        raise RefusalError(408, f"the body took over {limits.UPLOAD_SECONDS:g} s") from None
    except (ConnectionError, HttpProcessingError, web.RequestPayloadError):
        raise RefusalError(400, "the body is cut off or badly framed") from None
    return bytes(body)


class Connections:
    """A limited number of connections of one kind."""

    def __init__(self, kind: str, limit: int) -> None:
        self._kind = kind
        self._limit = limit
        self._count = 0
        self._sockets: set[web.WebSocketResponse] = set()

    @contextmanager
    def place(self) -> Iterator[None]:
        if self._count >= self._limit:
            raise RefusalError(429, f"the limit of {self._limit} {self._kind} is reached")
        self._count += 1
        try:
            yield
        finally:
            self._count -= 1

    @asynccontextmanager
    async def accept(
        self,
        request: web.BaseRequest,
        max_bytes: int = limits.SMALL_MESSAGE_BYTES,
    ) -> AsyncIterator[web.WebSocketResponse]:
        """A websocket to read with `receive`. The block ends quietly if the client goes away."""
        socket = web.WebSocketResponse(
            timeout=_CLOSE_SECONDS, autoping=False, compress=False, max_msg_size=max_bytes
        )
        with self.place():
            try:
                await socket.prepare(request)
            except (web.HTTPBadRequest, ConnectionError, ValueError):
                raise RefusalError(400, "expected a websocket handshake") from None
            self._sockets.add(socket)
            try:
                with suppress(ConnectionError):
                    yield socket
            finally:
                self._sockets.discard(socket)

    async def close_all(self) -> None:
        going = (close(each, WSCloseCode.GOING_AWAY, "shutting down") for each in self._sockets)
        await asyncio.gather(*going)


async def receive(
    socket: web.WebSocketResponse, is_awaited_pong: Callable[[bytes], bool] = lambda _: False
) -> str | bytes | None:
    """The next message, or None once the socket has closed."""
    async for received in socket:
        if received.type in (WSMsgType.TEXT, WSMsgType.BINARY):
            return received.data
        if received.type is WSMsgType.PING:
            await socket.pong(received.data)
        elif received.type is not WSMsgType.PONG or is_awaited_pong(received.data):
            continue
        # A flood of pings or pongs would otherwise keep the event loop from everyone else.
        await asyncio.sleep(_CONTROL_FRAME_SECONDS)
    return None


async def close(socket: web.WebSocketResponse, code: WSCloseCode, reason: str) -> None:
    """Never waits long, even for a client that has stopped reading."""
    message = reason.encode("ascii", "backslashreplace")[:_CLOSE_REASON_BYTES]
    with suppress(TimeoutError):
        async with asyncio.timeout(_CLOSE_SECONDS):
            await socket.close(code=code, message=message, drain=False)
