"""Stand-ins for the two SDKs that cannot be installed, following freenect2 0.2.3 and pyk4a 1.5."""

import sys
import threading
from collections import deque
from contextlib import contextmanager
from enum import Enum
from types import SimpleNamespace

import numpy as np


@contextmanager
def installed(name, module):
    """`None` makes the import fail."""
    before = sys.modules.get(name)
    sys.modules[name] = module
    try:
        yield module
    finally:
        del sys.modules[name]
        if before is not None:
            sys.modules[name] = before


class Freenect2:
    """The module. As in the binding, devices are listed only when its context is made."""

    FrameType = Enum("FrameType", "Color Ir Depth")

    class NoDeviceError(RuntimeError):
        pass

    def __init__(self, camera, distortion, depth_mm):
        self.plugged = self.starts = True
        self.open_devices = 0
        self.depth_mm = depth_mm.astype(np.float32)
        self.lens = dict(zip(("fx", "fy", "cx", "cy"), camera.pinhole, strict=True))
        self.lens |= dict(zip(("k1", "k2", "p1", "p2", "k3"), distortion, strict=True))
        self._FREENECT2_SINGLETON = None

    def Device(self):
        if self._FREENECT2_SINGLETON is None:
            self._FREENECT2_SINGLETON = SimpleNamespace(listed=self.plugged)
        if not (self._FREENECT2_SINGLETON.listed and self.plugged):
            raise self.NoDeviceError
        return _Kinect2(self)


class _Kinect2:
    ir_camera_params = None

    def __init__(self, sdk):
        self._sdk = sdk
        self._stopping = threading.Event()
        sdk.open_devices += 1

    def start(self, frame_listener=None):
        lens = self._sdk.lens if self._sdk.starts else dict.fromkeys(self._sdk.lens, 0.0)
        self.ir_camera_params = SimpleNamespace(**lens)
        self._thread = threading.Thread(target=self._stream, args=(frame_listener,), daemon=True)
        self._thread.start()

    def _stream(self, listener):
        types = self._sdk.FrameType
        while not self._stopping.wait(1 / 60) and self._sdk.plugged:
            infrared = np.full((424, 512), 9000, np.float32)
            for kind, pixels in ((types.Depth, self._sdk.depth_mm.copy()), (types.Ir, infrared)):
                listener(kind, SimpleNamespace(to_array=lambda pixels=pixels: pixels))
                pixels[:] = 0  # the SDK frees the frame

    def stop(self):
        self._stopping.set()
        self._thread.join()

    def close(self):
        self._sdk.open_devices -= 1


class Pyk4a:
    """The module. Captures in `backlog` are waiting; after them one comes whenever awaited."""

    FPS = Enum("FPS", "FPS_5 FPS_15 FPS_30")
    DepthMode = Enum("DepthMode", "OFF NFOV_2X2BINNED NFOV_UNBINNED WFOV_2X2BINNED WFOV_UNBINNED")
    ColorResolution = Enum("ColorResolution", "OFF RES_720P")
    CalibrationType = Enum("CalibrationType", "DEPTH COLOR")

    class K4AException(Exception):
        pass

    class K4ATimeoutException(K4AException):
        pass

    def __init__(self, camera, distortion, depth_mm):
        self.plugged = self.opens = self.starts = True
        self.open_devices = 0
        self.backlog = deque()
        self.camera, self.distortion = camera, distortion
        self.depth_mm = np.rint(depth_mm).astype(np.uint16)

    def connected_device_count(self):
        return int(self.plugged)

    def Config(self, *, color_resolution, depth_mode, camera_fps, synchronized_images_only=True):
        valid = color_resolution != self.ColorResolution.OFF or not synchronized_images_only
        self.config = SimpleNamespace(depth_mode=depth_mode, camera_fps=camera_fps, valid=valid)
        return self.config

    def PyK4A(self, config):
        return _Azure(self, config)


class _Azure:
    opened = is_running = False

    def __init__(self, sdk, config):
        self._sdk, self._config = sdk, config
        fx, fy, cx, cy = sdk.camera.pinhole
        depth = sdk.CalibrationType.DEPTH
        self.calibration = SimpleNamespace(
            get_camera_matrix={depth: np.array([[fx, 0, cx], [0, fy, cy], [0, 0, 1]])}.get,
            get_distortion_coefficients={depth: np.array(sdk.distortion)}.get,
        )

    def start(self):
        if not self._sdk.opens:
            raise self._sdk.K4AException
        self.opened = True
        self._sdk.open_devices += 1
        if not (self._sdk.starts and self._config.valid):
            raise self._sdk.K4AException
        self.is_running = True

    def get_capture(self, timeout=-1):
        assert timeout >= 0, "this would wait forever"
        if not self._sdk.plugged:
            raise self._sdk.K4AException
        if self._sdk.backlog:
            return SimpleNamespace(depth=self._sdk.backlog.popleft())
        if timeout == 0:
            raise self._sdk.K4ATimeoutException
        threading.Event().wait(1 / 60)
        return SimpleNamespace(depth=self._sdk.depth_mm.copy())

    def stop(self):
        self.is_running = False
        self.close()

    def close(self):
        self.opened = False
        self._sdk.open_devices -= 1
