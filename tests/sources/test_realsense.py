import threading
import time
from itertools import islice

import numpy as np
import pyrealsense2 as rs
import pytest
from support.depth_files import SMALL, speckle
from support.software_realsense import SoftwareRealSense, attached

from headpose import open_source
from headpose.cli.commands.devices import devices
from headpose.errors import InputError
from headpose.geometry import Intrinsics
from headpose.sources import CameraUnavailableError


def modes(*listed):
    return [
        (Intrinsics(width, height, width / 2, width / 1.9, width / 2.1, height / 1.8), fps)
        for width, height, *rates in listed
        for fps in rates
    ]


USB3 = modes((1280, 720, 30), (848, 480, 30, 60, 90), (640, 480, 30, 60), (256, 144, 300))
USB2 = modes((1280, 720, 6), (848, 480, 10), (640, 480, 15, 30), (480, 270, 60))


def counting(camera, count):
    return np.full((camera.height, camera.width), 1000 + count)


def small_camera(**options):
    return SoftwareRealSense([(SMALL, 30)], counting, **options)


@pytest.mark.parametrize(
    ("listed", "usb", "options", "expected"),
    [
        (USB3, "3.2", {}, (848, 60)),
        (USB3, "3.2", {"fps": 90}, (848, 90)),
        (USB3, "3.2", {"resolution": " 1280 X 720"}, (1280, 30)),
        (USB3, "3.2", {"resolution": "640x480", "fps": 30}, (640, 30)),
        (USB2, "2.1", {}, (640, 30)),
        (USB2, "2.1", {"resolution": "1280x720"}, (1280, 6)),
    ],
)
def test_mode_is_chosen_from_those_listed_with_its_own_intrinsics(listed, usb, options, expected):
    camera = SoftwareRealSense(listed, counting, usb=usb)
    with attached(camera), open_source("realsense", **options) as source:
        frame = next(iter(source))
        assert camera.sensor.get_active_streams()[0].fps() == source.fps
    assert (frame.intrinsics.width, source.fps) == expected
    own = next(mode for mode, _ in listed if mode.width == expected[0])
    assert frame.intrinsics.pinhole == pytest.approx(own.pinhole)
    assert not camera.streaming


def test_unlisted_mode_is_refused_with_the_list():
    with attached(SoftwareRealSense(USB3, counting)), pytest.raises(InputError, match="30/60/90"):
        open_source("realsense", resolution="800x600")


def test_mode_that_vanished_on_usb_2_is_worth_retrying():
    with (
        attached(SoftwareRealSense(USB2, counting, usb="2.1")),
        pytest.raises(CameraUnavailableError, match=r"USB 2\.1 has no such mode.*another port"),
    ):
        open_source("realsense", fps=90)


def test_serial_selects_the_camera():
    first, second = small_camera(serial="111"), small_camera(serial="f222")
    with attached(first, second):
        with open_source("RealSense:F222"):
            assert (first.streaming, second.streaming) == (False, True)
        with pytest.raises(CameraUnavailableError, match=r"serial 333; attached: .*111"):
            open_source("realsense:333")


def test_devices_lists_cameras_and_modes(capsys):
    with attached(SoftwareRealSense(USB3, counting)):
        devices()
    printed = capsys.readouterr().out
    assert "--source realsense:0042: Intel RealSense D435 0042 on USB 3.2" in printed
    assert "848x480 at 30/60/90 Hz, 1280x720 at 30 Hz" in printed


def test_no_camera_is_reported_with_advice():
    with attached(), pytest.raises(CameraUnavailableError, match=r"no RealSense.*udev"):
        open_source("realsense")


def test_busy_camera_says_so_and_is_left_running():
    camera = small_camera()
    with attached(camera), open_source("realsense") as first:
        with pytest.raises(CameraUnavailableError, match="close any other program"):
            open_source("auto")
        assert next(iter(first)).depth_mm.min() >= 1000


def test_forbidden_camera_names_the_udev_rules(monkeypatch):
    def refuse(*_):
        raise RuntimeError("failed to set power state")

    monkeypatch.setattr(rs.sensor, "open", refuse)
    with attached(small_camera()), pytest.raises(CameraUnavailableError, match="99-realsense"):
        open_source("realsense")


def test_slow_reader_gets_the_newest_frame_and_may_keep_them_all():
    camera = small_camera()
    with attached(camera, streaming=False), open_source("realsense") as source:
        frames, kept = iter(source), []
        for _ in range(40):
            for _ in range(3):
                camera.send()
            kept.append(next(frames))
    assert [frame.depth_mm[0, 0] for frame in kept] == list(range(1002, 1120, 3))
    assert [frame.number for frame in kept] == list(range(40))


def test_timestamps_are_unix_time_from_any_clock():
    camera = small_camera()
    with attached(camera, streaming=False), open_source("realsense") as source:
        frames, before = iter(source), time.time()
        for domain in (rs.timestamp_domain.hardware_clock, rs.timestamp_domain.global_time):
            camera.send(12.5, domain)
            assert before <= next(frames).timestamp <= time.time()
        captured = time.time() - 0.03
        camera.send(captured, rs.timestamp_domain.global_time)
        assert next(frames).timestamp == pytest.approx(captured, abs=1e-4)


def test_unplugging_ends_the_wait():
    camera = small_camera()
    with attached(camera), open_source("realsense") as source:
        frames = iter(source)
        next(frames)
        camera.unplug()
        with pytest.raises(CameraUnavailableError, match="cable"):
            list(frames)


def test_closing_from_another_thread_ends_the_iteration():
    with attached(small_camera(), streaming=False), open_source("realsense") as source:
        threading.Timer(0.05, source.close).start()
        assert list(source) == []


@pytest.mark.parametrize("model", ["brown_conrady", "inverse_brown_conrady"])
def test_undistortion_agrees_with_the_sdk(model):
    lens = Intrinsics(160, 120, 120, 118, 77, 63)
    index = 100 + np.arange(160 * 120).reshape(120, 160)
    terms = (getattr(rs.distortion, model), [0.14, 0.06, 0.004, -0.003, 0.05])
    camera = SoftwareRealSense([(lens, 30)], lambda *_: index, lens=terms)
    with attached(camera), open_source("realsense") as source:
        frame = next(iter(source))
    own = camera.profiles[0].as_video_stream_profile().get_intrinsics()
    for x, y in [(20, 15), (140, 20), (80, 60), (25, 105), (135, 100)]:
        raw_y, raw_x = divmod(int(frame.depth_mm[y, x]) - 100, 160)
        point = rs.rs2_deproject_pixel_to_point(own, [raw_x, raw_y], 1)
        assert lens.project(point) == pytest.approx((x, y), abs=0.6)


@pytest.fixture(scope="module")
def recording(tmp_path_factory):
    camera = SoftwareRealSense([(SMALL, 30)], lambda _, count: 4 * speckle(seed=count), 0.25)
    return camera.record(tmp_path_factory.mktemp("db3") / "desk.db3", 7 + np.arange(40) / 30)


def test_recording_plays_every_frame_to_a_slow_reader_and_again(recording):
    with open_source(recording) as source:
        assert not source.live
        for pause in (0.2, 0):
            frames = []
            for frame in source:
                frames.append(frame)
                time.sleep(pause if frame.number in (0, 20, 38) else 0)
            assert [frame.timestamp for frame in frames] == pytest.approx(7 + np.arange(40) / 30)
            for number, frame in enumerate(frames):
                np.testing.assert_array_equal(frame.depth_mm, speckle(seed=number))


def test_recording_can_be_left_half_way(recording):
    with open_source(recording) as source:
        abandoned = iter(source)
        next(abandoned)
        time.sleep(0.1)
        assert [frame.number for frame in islice(source, 2)] == [0, 1]


@pytest.mark.parametrize("suffix", [".bag", ".db3"])
@pytest.mark.parametrize("kept", [0, 0.01, 0.5])
def test_damaged_recording_is_named(recording, tmp_path, capfd, suffix, kept):
    data = recording.read_bytes()
    damaged = tmp_path / f"damaged{suffix}"
    damaged.write_bytes(data[: int(len(data) * kept)])
    with pytest.raises(InputError, match=r"damaged\.") as raised, open_source(damaged) as source:
        list(source)
    assert "\n" not in str(raised.value)
    assert capfd.readouterr() == ("", "")


def test_real_bag_matches_its_decoded_frame(real_data):
    folder = real_data / "recordings/realsense-bag"
    (expected,) = open_source(folder / "frame0.png")
    with open_source(next(folder.glob("*.bag"))) as source:
        frame = next(iter(source))
    np.testing.assert_array_equal(frame.depth_mm, expected.depth_mm)
    assert frame.intrinsics.pinhole == pytest.approx(expected.intrinsics.pinhole, abs=0.001)
