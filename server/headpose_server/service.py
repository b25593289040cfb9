"""Putting the service together, starting it and stopping it."""

import asyncio
import gc
import logging
import secrets
import signal
import socket
import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress

from aiohttp import web
from aiohttp.http import HttpProcessingError

from headpose.choices import State
from headpose.result import Result
from headpose_server import limits
from headpose_server.addresses import as_ip, http_url, listen
from headpose_server.capture import Capture
from headpose_server.control import Control
from headpose_server.guard import Guard
from headpose_server.hub import Hub, Update
from headpose_server.metrics import Metrics
from headpose_server.parts import Parts
from headpose_server.publisher import Output, Publisher, open_outputs
from headpose_server.replies import Handler
from headpose_server.routes import PUBLIC_PATHS, list_endpoints, router
from headpose_server.settings import Settings
from headpose_server.uploads import Uploads
from headpose_server.viewer import Viewer

NO_CAMERA_PERIOD = 0.25
_RELEASE_SECONDS = 1.2
_HANDLER_GRACE_SECONDS = 0.1

logger = logging.getLogger(__name__)


def _is_not_about_bad_http(record: logging.LogRecord) -> bool:
    """aiohttp quotes a malformed request line, token and all. The client has its 400 anyway."""
    return not (record.exc_info and isinstance(record.exc_info[1], HttpProcessingError))


logging.getLogger("aiohttp.server").addFilter(_is_not_about_bad_http)
logging.getLogger("aiohttp.websocket").setLevel(logging.ERROR)


def serve(settings: Settings, parts: Parts | None = None) -> None:
    """Run until Ctrl-C or SIGTERM."""

    async def run(listener: socket.socket, outputs: Sequence[Output]) -> None:
        service = Service(settings, parts or Parts(), listener, outputs)
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, lambda *_: service.stop())
        await service.run()

    with ExitStack() as stack:
        listener = stack.enter_context(listen(settings.host, settings.port))
        asyncio.run(run(listener, open_outputs(settings, stack)))


class Service:
    """Made and run on an event loop."""

    def __init__(
        self, settings: Settings, parts: Parts, listener: socket.socket, outputs: Sequence[Output]
    ) -> None:
        self._settings = settings
        self._listener = listener
        self._loop = asyncio.get_running_loop()
        self._warm = asyncio.Event()
        self._stopping = asyncio.Event()
        self._failure: BaseException | None = None
        self._address, self._port = listener.getsockname()[:2]
        self._token = settings.token
        if self._token is None and not ((ip := as_ip(self._address)) and ip.is_loopback):
            self._token = secrets.token_urlsafe(24)

        metrics = Metrics()
        self._hub = Hub(metrics)
        publisher = Publisher(settings, self._hub, outputs, metrics)
        self._capture = Capture(
            settings,
            parts,
            metrics,
            publish=publisher.publish,
            on_warm=self._on_warm,
            on_failure=self.stop,
        )
        self._uploads = Uploads(settings, parts, self._warm, metrics)
        self._viewer = Viewer(self._hub)
        control = Control(self._capture, publisher, self._hub, metrics)
        self._handler = self._build_handler(control, metrics)

    def stop(self, failure: BaseException | None = None) -> None:
        """Safe from any thread, and from a signal handler. `run` raises `failure`."""
        if not self._stopping.is_set():
            self._failure = self._failure or failure
            self._call_on_loop(self._stopping.set)

    async def run(self) -> None:
        server = web.Server(
            self._handler,
            access_log=None,
            auto_decompress=False,
            keepalive_timeout=limits.IDLE_SECONDS,
        )
        runner = web.ServerRunner(server, shutdown_timeout=_HANDLER_GRACE_SECONDS)
        await runner.setup()
        await web.SockSite(runner, self._listener, backlog=limits.POSE_CLIENTS).start()
        self._capture.start()
        try:
            async with asyncio.TaskGroup() as group:
                forever = (self._hub.deliver_forever(), self._report_no_camera())
                tasks = [group.create_task(work) for work in forever]
                await self._stopping.wait()
                for task in tasks:
                    task.cancel()
        finally:
            await self._shut_down(runner)
        if self._failure is not None:
            raise self._failure

    def _build_handler(self, control: Control, metrics: Metrics) -> Handler:
        endpoints = list_endpoints(control, self._hub, self._uploads)
        handlers = {
            **{(each.method, each.path): each.handler for each in endpoints},
            **{("GET", path): handler for path, handler in self._viewer.public.items()},
            ("GET", "/ws/viewer"): self._viewer.stream,
        }
        public_paths = {*PUBLIC_PATHS, *self._viewer.public}
        return Guard(router(handlers), self._settings, self._token, public_paths, metrics)

    def _call_on_loop(self, callback: Callable[[], None]) -> None:
        with suppress(RuntimeError):  # The loop has closed.
            self._loop.call_soon_threadsafe(callback)

    def _on_warm(self) -> None:
        # Later collections then skip numba's many objects; visiting them would stall a frame.
        gc.freeze()
        self._announce()
        self._call_on_loop(self._warm.set)

    def _announce(self) -> None:
        url = http_url(self._address, self._port)
        logger.info("Serving %s (viewer) and ws%s/ws/pose", url, url.removeprefix("http"))
        if self._token != self._settings.token:
            logger.info(
                "Other machines can connect, so clients need this token: %s/#token=%s",
                url,
                self._token,
            )

    async def _report_no_camera(self) -> None:
        await self._warm.wait()
        while True:
            if self._capture.problem is not None:
                message = Result(None, time.time(), State.NO_CAMERA, 0.0, []).as_message()
                self._hub.post(Update(message, None, time.perf_counter()))
            await asyncio.sleep(NO_CAMERA_PERIOD)

    async def _shut_down(self, runner: web.ServerRunner) -> None:
        deadline = time.monotonic() + _RELEASE_SECONDS
        self._capture.stop()
        kinds = (self._hub, self._viewer, self._uploads)
        await asyncio.gather(*(kind.connections.close_all() for kind in kinds))
        await runner.cleanup()
        self._uploads.close()
        self._capture.join(max(0.0, deadline - time.monotonic()))
