"""A camera made with the RealSense SDK's own software device, and recordings of it."""

import threading
import time
from contextlib import contextmanager
from unittest import mock

import numpy as np
import pyrealsense2 as rs

_real_context = rs.context
# A real sensor's stop waits for the thread that delivers frames; a software one has no such thread
# of its own, so these calls must be kept apart from `send`.
_SENSOR_CALLS = ("open", "start", "stop", "close")
_lock = threading.RLock()


class SoftwareRealSense:
    """`modes` are (intrinsics, fps). `picture(intrinsics, count)` gives raw pixels."""

    def __init__(self, modes, picture, unit_mm=1, serial="0042", usb="3.2", lens=None):
        self.modes, self.picture, self.unit_mm = modes, picture, unit_mm
        self.serial, self.usb = serial, usb
        self.lens = lens or (rs.distortion.brown_conrady, [0] * 5)
        self.sent = 0
        self.plug()

    def plug(self):
        device = rs.software_device()
        device.register_info(rs.camera_info.name, "Intel RealSense D435")
        device.register_info(rs.camera_info.serial_number, self.serial)
        device.register_info(rs.camera_info.usb_type_descriptor, self.usb)
        sensor = device.add_sensor("Stereo Module")
        sensor.add_read_only_option(rs.option.depth_units, self.unit_mm / 1000)
        profiles = [sensor.add_video_stream(self._stream(*mode)) for mode in self.modes]
        with _lock:
            self.device, self.sensor, self.profiles = device, sensor, profiles

    def unplug(self):
        with _lock:
            self.device = self.sensor = self.profiles = self._holder = None

    def add_to(self, context):
        with _lock:
            if self.device is not None:
                # A context forgets a software device unless an earlier pipeline holds it.
                self._holder = rs.pipeline(context)
                self.device.add_to(context)

    def _stream(self, camera, fps):
        lens = rs.intrinsics()
        lens.width, lens.height = camera.width, camera.height
        lens.fx, lens.fy, lens.ppx, lens.ppy = camera.pinhole
        lens.model, lens.coeffs = self.lens
        stream = rs.video_stream()
        stream.type, stream.fmt, stream.bpp = rs.stream.depth, rs.format.z16, 2
        stream.width, stream.height, stream.fps = camera.width, camera.height, fps
        stream.index, stream.uid, stream.intrinsics = 0, 0, lens
        return stream

    @property
    def streaming(self):
        return self.sensor is not None and bool(self.sensor.get_active_streams())

    def send(self, timestamp=None, domain=rs.timestamp_domain.hardware_clock):
        """One frame in whichever mode is open, if any is."""
        with _lock:
            if not self.streaming:
                return
            for profile in map(_video, self.sensor.get_active_streams()):
                size = (profile.width(), profile.height())
                camera = next(c for c, _ in self.modes if (c.width, c.height) == size)
                frame = rs.software_video_frame()
                frame.pixels = np.ascontiguousarray(self.picture(camera, self.sent), np.uint16)
                frame.bpp, frame.stride, frame.profile = 2, 2 * camera.width, profile
                frame.timestamp = 1000 * (self.sent / 30 if timestamp is None else timestamp)
                frame.domain, frame.frame_number = domain, self.sent
                frame.depth_units = self.unit_mm / 1000
                self.sensor.on_video_frame(frame)
                self.sent += 1

    def record(self, path, timestamps):
        recorder = rs.recorder(str(path), self.device)
        sensor = recorder.query_sensors()[0]
        sensor.open(self.profiles[0])
        sensor.start(lambda frame: None)
        for timestamp in timestamps:
            self.send(timestamp)
            # The recorder drops frames if it falls a pool's worth behind.
            time.sleep(0.02)
        sensor.stop()
        sensor.close()
        return path


def _video(profile):
    return profile.as_video_stream_profile()


def _between_frames(call):
    def locked(*arguments, **options):
        with _lock:
            return call(*arguments, **options)

    return locked


@contextmanager
def attached(*cameras, streaming=True):
    """Every context made meanwhile finds those of `cameras` that are plugged in."""

    def context(settings):
        made = _real_context(settings)
        for camera in cameras:
            camera.add_to(made)
        return made

    def stream():
        while streaming and not stopping.wait(1 / 60):
            for camera in cameras:
                camera.send()

    stopping = threading.Event()
    thread = threading.Thread(target=stream, daemon=True)
    # The product keeps its first context for good, which must not be one holding these cameras.
    from headpose.sources.cameras.realsense import make_context

    make_context(rs)
    calls = {name: _between_frames(getattr(rs.sensor, name)) for name in _SENSOR_CALLS}
    with mock.patch.object(rs, "context", context), mock.patch.multiple(rs.sensor, **calls):
        thread.start()
        try:
            yield
        finally:
            stopping.set()
            thread.join()
