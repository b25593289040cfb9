"""A limited number of connections of one kind, and reading from a websocket."""

from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager

from fastapi import WebSocket, WebSocketDisconnect, WebSocketException

from headpose_server import limits
from headpose_server.refusals import RefusalError
from headpose_server.transport import Link


class Connections:
    def __init__(self, kind: str, limit: int) -> None:
        self._kind = kind
        self._limit = limit
        self._count = 0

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
        self, websocket: WebSocket, max_bytes: int = limits.SMALL_MESSAGE_BYTES
    ) -> AsyncIterator[Link]:
        """The block ends quietly if the client goes away. A `WebSocketException` closes."""
        link: Link = websocket.state.link
        with self.place():
            link.limit_messages(max_bytes)
            await websocket.accept()
            try:
                yield link
            except WebSocketException as error:
                link.close(error.code, error.reason)
            except WebSocketDisconnect:
                pass


async def receive(websocket: WebSocket) -> str | bytes:
    """The next message of either kind."""
    message = await websocket.receive()
    if message["type"] == "websocket.disconnect":
        raise WebSocketDisconnect(message["code"])
    return message["text"] if "text" in message else message["bytes"]
