"""The two ends that benchmarks/service.py measures between: a camera, and many cheap clients.

Run as a program, it is the real service and pipeline, fed by a camera that replays saved frames.
"""

import base64
import os
import re
import selectors
import socket
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from http.client import HTTPConnection
from itertools import count, cycle
from pathlib import Path

import numpy as np
import psutil

from headpose.geometry import Frame, Intrinsics

CAMERA = Intrinsics(width=640, height=480, fx=575.8, fy=575.8, cx=320, cy=240)
FPS = 30
START_SECONDS = 300

_TEXT, _PING, _PONG = 0x81, 0x89, 0x8A
_TIMESTAMP = re.compile(rb'"timestamp": ([\d.]+)')


class ReplayedCamera:
    """Plays frames forwards and back. Paced, each is stamped with the time of its arrival."""

    name = "replayed frames"
    live = True
    fps = float(FPS)

    def __init__(self, path: str, paced: bool) -> None:
        self._frames = list(np.load(path))
        self._paced = paced

    def __iter__(self) -> Iterator[Frame]:
        for number, pixels in zip(count(), cycle(self._frames + self._frames[::-1])):
            if self._paced:
                time.sleep(-time.time() % (1 / FPS))
            yield Frame(pixels, CAMERA, time.time() if self._paced else number / FPS, number)

    def close(self) -> None:
        print("released", flush=True)


class Client:
    """Just enough of a websocket client that 500 of them do not measure themselves."""

    def __init__(self, port: int) -> None:
        self.socket = socket.create_connection(("127.0.0.1", port), timeout=START_SECONDS)
        self.socket.sendall(
            b"GET /ws/pose HTTP/1.1\r\nHost: localhost\r\nConnection: Upgrade\r\n"
            b"Upgrade: websocket\r\nSec-WebSocket-Version: 13\r\nSec-WebSocket-Key: %s\r\n\r\n"
            % base64.b64encode(os.urandom(16))
        )
        reply = b""
        while b"\r\n\r\n" not in reply:
            reply += self._receive()
        head, _, self._unread = reply.partition(b"\r\n\r\n")
        if not head.startswith(b"HTTP/1.1 101"):
            raise RuntimeError(f"the service refused a client: {head!r}")

    def read(self) -> list[bytes]:
        """Wait for data, and give the messages that it completes."""
        data, messages = self._unread + self._receive(), []
        while len(data) >= 4:
            start, size = (4, data[2] << 8 | data[3]) if data[1] == 126 else (2, data[1])
            if len(data) < start + size:
                break
            kind, payload, data = data[0], data[start : start + size], data[start + size :]
            if kind == _TEXT:
                messages.append(payload)
            elif kind == _PING:
                self.socket.sendall(bytes([_PONG, 0x80 | size, 0, 0, 0, 0]) + payload)
        self._unread = data
        return messages

    def next_message(self) -> bytes:
        while not (messages := self.read()):
            pass
        return messages[-1]

    def close(self) -> None:
        self.socket.close()

    def _receive(self) -> bytes:
        if not (data := self.socket.recv(1 << 16)):
            raise ConnectionError("the service hung up")
        return data


def age_seconds(message: bytes, now: float) -> float:
    return now - float(_TIMESTAMP.search(message)[1])


def latencies_ms(clients: Sequence[Client], seconds: float) -> np.ndarray:
    """From arrival to receipt, for each client and each frame of the next `seconds`."""
    received = []
    start = time.time() + 0.5  # Time to read what is already waiting.
    with selectors.DefaultSelector() as selector:
        for client in clients:
            selector.register(client.socket, selectors.EVENT_READ, client)
        while time.time() < start + seconds + 0.2:
            for key, _ in selector.select(0.1):
                for message in key.data.read():
                    now = time.time()
                    if start <= now - (age := age_seconds(message, now)) < start + seconds:
                        received.append(1000 * age)
    return np.array(received)


class Running:
    def __init__(self, port: int, process: subprocess.Popen) -> None:
        self.port = port
        self.process = process
        self._watched = psutil.Process(process.pid)

    def client(self) -> Client:
        """Connects as soon as the port is open."""
        while True:
            try:
                return Client(self.port)
            except ConnectionRefusedError:
                if self.process.poll() is not None:
                    raise RuntimeError(
                        f"the service failed: {self.process.stdout.read()}"
                    ) from None
                time.sleep(0.01)

    def cpu_seconds(self) -> float:
        return sum(self._watched.cpu_times()[:2])

    def memory_mb(self) -> float:
        return self._watched.memory_info().rss / 1e6

    def metric(self, name: str) -> float:
        with closing(HTTPConnection("127.0.0.1", self.port)) as link:
            link.request("GET", "/metrics")
            return float(
                re.search(rf"\nheadpose_{name} (.+)", link.getresponse().read().decode())[1]
            )


@contextmanager
def started(*arguments: object, **variables: str) -> Iterator[Running]:
    """Python with these arguments, and then a free port. `variables` join the environment."""
    with socket.create_server(("127.0.0.1", 0)) as placeholder:
        port = placeholder.getsockname()[1]
    # Bytecode is one of the caches that a user's second start finds warm.
    environment = {**os.environ, "PYTHONDONTWRITEBYTECODE": "", "OPENBLAS_NUM_THREADS": "1"}
    with subprocess.Popen(
        [sys.executable, *map(str, arguments), str(port)],
        env=environment | variables,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    ) as process:
        try:
            yield Running(port, process)
        finally:
            process.kill()


@contextmanager
def replaying(frames: Path, paced: bool = True) -> Iterator[Running]:
    """The service on frames saved with `np.save`, once it is sending poses."""
    with started(__file__, frames, "paced" if paced else "unpaced") as running:
        with closing(running.client()) as client:
            client.next_message()
        yield running


if __name__ == "__main__":
    from headpose_server.parts import Parts
    from headpose_server.service import serve
    from headpose_server.settings import Settings

    path, pace, port = sys.argv[1:]
    serve(Settings(port=int(port)), Parts(lambda _: ReplayedCamera(path, pace == "paced")))
