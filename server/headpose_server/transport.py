"""uvicorn, set up for this service. All that relies on its internals is here."""

import asyncio
import logging
import socket
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import h11
import uvicorn
from starlette.types import ASGIApp
from uvicorn.protocols.http.h11_impl import H11Protocol
from uvicorn.protocols.websockets.websockets_sansio_impl import WebSocketsSansIOProtocol
from websockets.exceptions import InvalidState
from websockets.frames import CloseCode, Frame
from websockets.protocol import State

from headpose_server import limits

_HEADERS = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": "default-src 'self'; base-uri 'none'; frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "Server": "headpose",
    "X-Content-Type-Options": "nosniff",
}
_CLOSE_SECONDS = 0.3
# uvicorn gives connections 0.1 s to end before it cancels their handlers.
_SHUTDOWN_SECONDS = 0.05
_CLOSE_REASON_BYTES = 123
_SMALL_FRAME_BYTES = 125
_MAX_READ_BYTES = 1 << 16
_REST_SECONDS = 0.05


def make_server(app: ASGIApp) -> uvicorn.Server:
    config = uvicorn.Config(
        app,
        http=_HttpProtocol,
        ws=Link,
        lifespan="off",
        workers=1,
        backlog=limits.POSE_CLIENTS,
        headers=list(_HEADERS.items()),
        proxy_headers=False,
        # Access lines, and the info line of each websocket, quote the address with its token.
        access_log=False,
        log_level=logging.ERROR,
        log_config=None,
        timeout_keep_alive=limits.IDLE_SECONDS,
        timeout_graceful_shutdown=0,
        ws_max_size=limits.SMALL_MESSAGE_BYTES,
        ws_per_message_deflate=False,
        ws_ping_interval=None,
    )
    logging.getLogger("uvicorn.error").addFilter(_is_our_fault)
    return uvicorn.Server(config)


def _is_our_fault(record: logging.LogRecord) -> bool:
    """uvicorn also logs as errors a client's bad text, and the handlers that a stop cancels."""
    if record.exc_info and isinstance(record.exc_info[1], asyncio.CancelledError):
        return False
    return not record.getMessage().startswith(("Invalid UTF-8", "Cancel "))


def _cut_off_later(protocol: "_HttpProtocol | Link", seconds: float) -> asyncio.TimerHandle:
    """A transport's own `close` waits for ever for a client that has stopped reading."""

    def cut_off() -> None:
        if protocol in protocol.connections:
            protocol.transport.abort()

    return protocol.loop.call_later(seconds, cut_off)


class _HttpProtocol(H11Protocol):
    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        # asyncio does this only for a listener that it made itself.
        with suppress(OSError):  # The client has gone.
            transport.get_extra_info("socket").setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._close_if_left_idle()

    def data_received(self, data: bytes) -> None:
        super().data_received(data)
        self._close_if_left_idle()

    def _close_if_left_idle(self) -> None:
        """uvicorn's own timer runs only from a reply to the next byte."""
        if self in self.connections and (self.cycle is None or self.cycle.response_complete):
            self.timeout_keep_alive_task = _cut_off_later(self, self.timeout_keep_alive)

    def send_400_response(self, msg: str) -> None:
        """A badly framed body can come before or after the route's reply. Only one may be sent."""
        if self.cycle is not None:
            self.cycle.disconnected = True
        with suppress(h11.LocalProtocolError):
            super().send_400_response(msg)
        self.transport.close()

    def shutdown(self) -> None:
        _cut_off_later(self, _SHUTDOWN_SECONDS)


class Link(WebSocketsSansIOProtocol, asyncio.BufferedProtocol):
    """What ASGI leaves out of a websocket. A route finds it at `websocket.state.link`.

    It reads in small pieces and rations small frames, so that a flood of pings can neither keep
    the event loop from other clients nor pile up pongs.
    """

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.app_state = {**self.app_state, "link": self}
        self.on_pong: Callable[[bytes], None] = lambda payload: None
        self._buffer = bytearray(limits.SMALL_MESSAGE_BYTES)
        self._rested_at = 0.0
        self._is_resting = False

    @property
    def is_open(self) -> bool:
        return self.conn.state is State.OPEN and not self.transport.is_closing()

    def limit_messages(self, max_bytes: int) -> None:
        """A longer one is refused from its header."""
        self.conn.max_message_size = max_bytes
        self._buffer = bytearray(min(max_bytes, _MAX_READ_BYTES))

    def ping(self, payload: bytes) -> None:
        self.conn.send_ping(payload)
        self._flush()

    def close(self, code: int, reason: str, seconds: float = _CLOSE_SECONDS) -> None:
        """Unlike ASGI's close, this never waits for a client that has stopped reading."""
        if self.is_open:
            text = reason.encode("ascii", "backslashreplace")[:_CLOSE_REASON_BYTES]
            self.conn.send_close(code, text.decode())
        self._end_within(seconds)

    def shutdown(self) -> None:
        self.close(CloseCode.GOING_AWAY, "shutting down", _SHUTDOWN_SECONDS)

    def handle_parser_exception(self) -> None:
        if not self.close_sent:
            self._end_within(_CLOSE_SECONDS)

    def _end_within(self, seconds: float) -> None:
        """Reading goes on meanwhile: unread data causes a reset, which can lose the close code."""
        self._flush()
        self.close_sent = self.disconnected = True
        self.writable.set()
        self.queue.put_nowait({"type": "websocket.disconnect", "code": CloseCode.ABNORMAL_CLOSURE})
        self.close_timer = _cut_off_later(self, seconds)
        self.read_paused = False
        self.transport.resume_reading()

    def _flush(self) -> None:
        self.transport.write(b"".join(self.conn.data_to_send()))

    def connection_lost(self, exc: Exception | None) -> None:
        super().connection_lost(exc)
        # Half of a large message would otherwise stay until a full garbage collection.
        self.conn.reader.discard()
        self.frames = []

    def get_buffer(self, sizehint: int) -> bytearray:
        return self._buffer

    def buffer_updated(self, nbytes: int) -> None:
        try:
            self.data_received(self._buffer[:nbytes])  # type: ignore[arg-type]
        except InvalidState:  # uvicorn's answer to bad text, when a close frame came with it.
            self._end_within(0)
        if self._needs_rest():
            self.transport.pause_reading()
            if not self._is_resting:
                self._rest()

    def handle_events(self) -> None:
        frames = (event for event in self.conn.events if isinstance(event, Frame))
        small = sum(len(frame.data) <= _SMALL_FRAME_BYTES for frame in frames)
        start = max(self._rested_at, self.loop.time() - 1)
        self._rested_at = start + small / limits.SMALL_FRAMES_PER_SECOND
        super().handle_events()

    def handle_cont(self, event: Frame) -> None:
        if event.data or event.fin:  # Empty fragments would pile up, unseen by the size limit.
            super().handle_cont(event)

    def handle_pong(self, event: Frame) -> None:
        self.on_pong(bytes(event.data))

    def _needs_rest(self) -> bool:
        return self._rested_at > self.loop.time() or not self.writable.is_set()

    def _rest(self) -> None:
        self._is_resting = self._needs_rest() and not self.transport.is_closing()
        if self._is_resting:
            self.loop.call_later(_REST_SECONDS, self._rest)
        elif not self.read_paused:
            self.transport.resume_reading()
