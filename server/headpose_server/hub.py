"""Fan-out: the newest message goes to every client that is keeping up."""

import asyncio
import itertools
import socket
import time
from contextlib import suppress
from dataclasses import dataclass

from fastapi import WebSocket, WebSocketException, status

from headpose.geometry import Frame
from headpose.outputs.files import Message, json_line
from headpose_server import limits
from headpose_server.connections import Connections, receive
from headpose_server.metrics import Metrics
from headpose_server.transport import Link

# Socket buffers hold hundreds of messages, which a slow client would read as lag. A pong shows how
# far it has read, so it is sent nothing more than `MAX_UNREAD` messages beyond that.
PING_EVERY = 16
MAX_UNREAD = 48
_BUFFER_BYTES = 8192
_RATE_SLACK = 0.1


@dataclass(frozen=True, slots=True)
class Update:
    """A message, with the frame behind it and that frame's arrival on `time.perf_counter`."""

    message: Message
    frame: Frame | None
    arrived: float


@dataclass(eq=False, slots=True)
class _Client:
    websocket: WebSocket
    link: Link
    period: float
    sent: int
    read: int | None = None  # None until the first pong: a bare client may never send one.
    due: float = 0.0

    async def send(self, text: str) -> None:
        """Waits only on a full buffer, which `is_behind` rules out."""
        await self.websocket.send_text(text)
        self.sent += 1
        if self.sent % PING_EVERY == 0:
            self.link.ping(b"%d" % self.sent)

    def acknowledge(self, pong: bytes) -> None:
        """Our pings carry the count of messages sent."""
        if pong.isdigit() and (self.read or 0) < int(pong) <= self.sent:
            self.read = int(pong)

    def is_behind(self) -> bool:
        if self.read is not None and self.sent - self.read >= MAX_UNREAD:
            return True
        return self.link.transport.get_write_buffer_size() > _BUFFER_BYTES

    def take_turn(self, now: float) -> bool:
        """Whether the rate limit allows a message. The slack absorbs jitter in frame times."""
        if now < self.due - _RATE_SLACK * self.period:
            return False
        self.due = (self.due if now - self.due < self.period else now) + self.period
        return True


class Hub:
    """Holds one update, never a queue. All but `post` runs on the event loop."""

    def __init__(self, metrics: Metrics) -> None:
        self.latest: Update | None = None
        self.clients: set[_Client] = set()
        self._connections = Connections("pose clients", limits.POSE_CLIENTS)
        self._metrics = metrics
        self._loop = asyncio.get_running_loop()
        self._posted = asyncio.Event()
        self._delivered = asyncio.Event()
        self._ping_phases = itertools.cycle(range(PING_EVERY))

    def post(self, update: Update) -> None:
        """Safe from any thread."""
        self.latest = update
        with suppress(RuntimeError):  # The loop has closed.
            self._loop.call_soon_threadsafe(self._posted.set)

    async def newer_than(self, seen: Update | None) -> Update:
        while self.latest is None or self.latest is seen:
            self._delivered.clear()
            await self._delivered.wait()
        return self.latest

    async def deliver_forever(self) -> None:
        delivered = None
        while True:
            await self._posted.wait()
            self._posted.clear()
            update = self.latest
            if update is None or update is delivered:
                continue
            delivered = update
            if self.clients:
                await self._deliver(update)
            self._delivered.set()

    async def _deliver(self, update: Update) -> None:
        text = json_line(update.message)[:-1]
        for client in tuple(self.clients):
            if client.is_behind():
                self._metrics.skipped.inc()
            elif client.link.is_open and (not client.period or client.take_turn(update.arrived)):
                await client.send(text)
        if update.frame is not None:
            self._metrics.delivery.observe(time.perf_counter() - update.arrived)

    async def stream(self, websocket: WebSocket, rate: float | None) -> None:
        """Makes the websocket a client until it leaves."""
        async with self._connections.accept(websocket) as link:
            with suppress(OSError):  # It has already left.
                tcp = link.transport.get_extra_info("socket")
                tcp.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, _BUFFER_BYTES)
            # Differing phases spread many clients' pings over the frames.
            client = _Client(websocket, link, 1 / rate if rate else 0, next(self._ping_phases))
            link.on_pong = client.acknowledge
            self.clients.add(client)
            try:
                await receive(websocket)
            finally:
                self.clients.discard(client)
            raise WebSocketException(status.WS_1003_UNSUPPORTED_DATA, "send no messages here")
