"""A camera and an estimator that tests control, around the real service."""

import asyncio
import threading
import time
from concurrent.futures import Future
from contextlib import ExitStack, contextmanager

import numpy as np
from headpose_server.addresses import listen
from headpose_server.parts import Parts
from headpose_server.publisher import open_outputs
from headpose_server.service import Service
from headpose_server.settings import Settings
from scipy.spatial.transform import Rotation
from support.server import Client

from headpose.choices import State
from headpose.geometry import Frame, Head, Intrinsics
from headpose.result import Result
from headpose.sources import CameraUnavailableError

INTRINSICS = Intrinsics(64, 48, 60, 60, 32, 24)


def turned(yaw=0, pitch=0, roll=0):
    return Rotation.from_euler("YXZ", [yaw, pitch, roll], degrees=True)


def head_at(position=(0, 0, 800), rotation=None, id=1):
    quaternion = (turned() if rotation is None else rotation).as_quat(canonical=True)
    return Head(id, tuple(map(float, position)), tuple(quaternion.tolist()), 0.9)


class Camera:
    """Runs on its own clock and gives its newest frame, as an SDK does."""

    name = "stand-in"
    live = True

    def __init__(self, fps=100, plugged=True):
        self.fps = fps
        self.plugged = plugged
        self.is_open = False
        self.fault = None
        self.responsive = threading.Event()
        self.responsive.set()
        self._start = time.time()

    def open(self, settings):
        self.responsive.wait()
        self._check_cable()
        self.is_open = True
        return self

    def close(self):
        self.is_open = False

    def newest(self):
        return int((time.time() - self._start) * self.fps)

    def __iter__(self):
        given = -1
        while True:
            time.sleep(max(0, self._start + (given + 1) / self.fps - time.time()))
            self.responsive.wait()
            self._check_cable()
            fault, self.fault = self.fault, None
            if fault:
                raise fault
            given = max(given + 1, self.newest())
            depth = np.full((48, 64), 800, np.uint16)
            yield Frame(depth, INTRINSICS, self._start + given / self.fps, given)

    def _check_cable(self):
        if not self.plugged:
            raise CameraUnavailableError("plug the stand-in in")


class Estimator:
    """Reports `heads` for every frame, after calling `on_frame`."""

    mode = "stand-in"

    def __init__(self, on_frame=None):
        self.smoothing = 1.0
        self.heads = [head_at()]
        self.state = None
        self.on_frame = on_frame or (lambda frame: None)
        self.may_warm = threading.Event()
        self.may_warm.set()

    def warm_up(self):
        self.may_warm.wait()

    def process(self, frame):
        self.on_frame(frame)
        state = self.state or (State.TRACKING if self.heads else State.SEARCHING)
        return Result(frame.number, frame.timestamp, state, 0.1, self.heads)


@contextmanager
def staged_service(camera=None, estimator=None, **options):
    """The service on a thread of this process. Given a `source`, it opens the real one."""
    camera, estimator = camera or Camera(), estimator or Estimator()
    settings = Settings(**{"port": 0, **options})
    open_source = Parts().open_source if "source" in options else camera.open
    parts = Parts(open_source, lambda settings, track: estimator)
    made = Future()

    async def run(listener, outputs):
        made.set_result(Service(settings, parts, listener, outputs))
        await made.result().run()

    with ExitStack() as stack:
        listener = stack.enter_context(listen(settings.host, settings.port))
        client = Client(listener.getsockname()[1])
        client.camera, client.estimator = camera, estimator
        work = run(listener, open_outputs(settings, stack))
        thread = threading.Thread(target=asyncio.run, args=(work,), daemon=True)
        thread.start()
        service = made.result(30)
        try:
            yield client
        finally:
            client.http.close()
            camera.responsive.set()
            estimator.may_warm.set()
            service.stop()
            thread.join(30)
            assert not thread.is_alive()
