"""Putting the service together, starting it and stopping it."""

import asyncio
import gc
import logging
import secrets
import signal
import socket
import time
from collections.abc import Sequence
from contextlib import ExitStack, suppress

from uvicorn.server import HANDLED_SIGNALS

from headpose.choices import State
from headpose.result import Result
from headpose_server.addresses import as_ip, http_url, listen
from headpose_server.app import create_app
from headpose_server.capture import Capture
from headpose_server.control import control_routes
from headpose_server.guard import Rules
from headpose_server.hub import Hub, Update
from headpose_server.metrics import Metrics
from headpose_server.parts import Parts
from headpose_server.publisher import Output, Publisher, open_outputs
from headpose_server.settings import Settings
from headpose_server.streams import stream_routes
from headpose_server.transport import make_server
from headpose_server.uploads import Uploads
from headpose_server.viewer import viewer_routes

NO_CAMERA_PERIOD = 0.25
_RELEASE_SECONDS = 1.0

logger = logging.getLogger(__name__)


def serve(settings: Settings, parts: Parts | None = None) -> None:
    """Run until Ctrl-C or SIGTERM."""

    async def run(listener: socket.socket, outputs: Sequence[Output]) -> None:
        service = Service(settings, parts or Parts(), listener, outputs)
        # uvicorn borrows these, and raises them again when it ends. That must not end the process.
        for number in HANDLED_SIGNALS:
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
        routers = (
            stream_routes(self._hub, self._uploads),
            control_routes(self._capture, publisher, self._hub, metrics),
            viewer_routes(self._hub),
        )
        self._server = make_server(create_app(routers, Rules(settings, self._token, metrics)))

    def stop(self, failure: BaseException | None = None) -> None:
        """Safe from any thread, and from a signal handler. `run` raises `failure`."""
        if not self._server.should_exit:
            self._failure = failure
            self._server.should_exit = True

    async def run(self) -> None:
        self._capture.start()
        try:
            async with asyncio.TaskGroup() as group:
                forever = (self._hub.deliver_forever(), self._report_no_camera())
                tasks = [group.create_task(work) for work in forever]
                await self._server.serve([self._listener])
                for task in tasks:
                    task.cancel()
        finally:
            self._capture.stop()
            self._uploads.close()
            self._capture.join(_RELEASE_SECONDS)
        if self._failure is not None:
            raise self._failure

    def _on_warm(self) -> None:
        # Later collections then skip numba's many objects; visiting them would stall a frame.
        gc.freeze()
        self._announce()
        with suppress(RuntimeError):  # The loop has closed.
            self._loop.call_soon_threadsafe(self._warm.set)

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
