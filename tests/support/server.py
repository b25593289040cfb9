"""Starts `headpose serve` as a user does, on a free loopback port."""

import json
import os
import re
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

import httpx
from websockets.sync.client import connect

# A first start compiles the kernels.
START_SECONDS = 240


def wait_until(condition, seconds=30):
    """The condition's first true value."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"still false after {seconds} s"
        time.sleep(0.01)
    return value


def receive(client, seconds=START_SECONDS):
    return json.loads(client.recv(seconds))


def receive_until(client, condition, seconds=START_SECONDS):
    """The first message that meets the condition."""
    deadline = time.monotonic() + seconds
    while not condition(message := receive(client, seconds)):
        assert time.monotonic() < deadline, f"no such message in {seconds} s; the last: {message}"
    return message


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


class Client:
    """HTTP and websocket access to a service on a loopback port."""

    def __init__(self, port):
        self.port = port
        self.url = f"http://127.0.0.1:{port}"
        # Plain HTTP needs no certificates, and loading them is slow.
        self.http = httpx.Client(base_url=self.url, trust_env=False, timeout=60, verify=False)

    def connect(self, path="/ws/pose", **options):
        options = {"proxy": None, "open_timeout": 60, "close_timeout": 0.1, **options}
        return connect(f"ws://127.0.0.1:{self.port}{path}", **options)

    def metric(self, name):
        text = self.http.get("/metrics").text
        return float(re.search(rf"^headpose_{name} (\S+)$", text, re.MULTILINE)[1])


class Server(Client):
    def __init__(self, port, process, log_path):
        super().__init__(port)
        self.process = process
        self._log_path = log_path

    @property
    def log(self):
        """Everything it has printed so far."""
        return self._log_path.read_text(encoding="utf-8")

    def wait_for_log(self, text):
        wait_until(lambda: text in self.log or not self._is_running(), START_SECONDS)

    def _is_running(self):
        assert self.process.poll() is None, f"the server exited:\n{self.log}"
        return True

    def _is_listening(self):
        with socket.socket() as probe:
            return self._is_running() and probe.connect_ex(("127.0.0.1", self.port)) == 0


@contextmanager
def running_server(*arguments, env=None, program=("-m", "headpose")):
    """Yields once the port is open, which is before warm-up: a client then misses no frame.

    `env` is added to the environment. `program` is what Python runs in place of headpose.
    """
    port = free_port()
    command = [sys.executable, *map(str, (*program, "serve", "--port", port, *arguments))]
    with tempfile.TemporaryDirectory() as folder:
        log_path = Path(folder, "serve.log")
        with log_path.open("wb") as log:
            process = subprocess.Popen(
                command, stdout=log, stderr=log, env={**os.environ, **(env or {})}
            )
        try:
            server = Server(port, process, log_path)
            with server.http:
                wait_until(server._is_listening, START_SECONDS)
                yield server
        finally:
            process.terminate()
            try:
                process.wait(20)
            finally:
                process.kill()
