import json
import os
import subprocess
import sys

import numpy as np
import pytest
from support.depth_files import azure_mkv, fakenect, speckle
from support.kinect_stand_ins import Freenect2, Pyk4a, installed
from support.software_realsense import attached

from headpose import Intrinsics, open_source
from headpose.cli.commands.devices import devices
from headpose.errors import InputError, MissingExtraError
from headpose.sources import CameraUnavailableError

KINECT2 = Intrinsics(512, 424, 365, 366, 259, 207)
AZURE = Intrinsics(640, 576, 504, 505, 330, 340)
PINHOLE = (0,) * 8


@pytest.fixture
def freenect2():
    with installed("freenect2", Freenect2(KINECT2, PINHOLE[:5], speckle(KINECT2))) as module:
        yield module
    assert module.open_devices == 0


@pytest.fixture
def pyk4a():
    with installed("pyk4a", Pyk4a(AZURE, PINHOLE, speckle(AZURE))) as module:
        yield module
    assert module.open_devices == 0


@pytest.fixture
def no_other_camera():
    with attached(), installed("freenect", None):
        yield


def first_frame(source, **options):
    with open_source(source, **options) as frames:
        return next(iter(frames))


def test_kinect1_reports_a_stream_that_ends_and_leaves_no_thread(tmp_path):
    script = (
        "import freenect, headpose, threading\n"
        "freenect.DEPTH_MM = freenect.DEPTH_11BIT\n"
        "with headpose.open_source('auto') as source: next(iter(source))\n"
        "assert threading.active_count() == 1\n"
        "list(headpose.open_source('kinect1'))"
    )
    env = os.environ | fakenect(tmp_path / "dump", np.full((480, 640), 900), 30)
    ended = subprocess.run([sys.executable, "-c", script], env=env, capture_output=True, timeout=90)
    assert b"CameraUnavailableError: Kinect v1 is sending no frames" in ended.stderr


def test_kinect2_invalid_depth_becomes_zero(freenect2):
    freenect2.depth_mm[0, :5] = [np.nan, np.inf, -1, 1e9, 700.6]
    assert first_frame("kinect2").depth_mm[0, :-6:-1].tolist() == [0, 0, 0, 0, 701]


@pytest.mark.parametrize(("kind", "module"), [("kinect2", "freenect2"), ("azure", "pyk4a")])
def test_camera_is_found_when_plugged_in_late_and_again(request, kind, module):
    sdk = request.getfixturevalue(module)
    sdk.plugged = False
    with pytest.raises(CameraUnavailableError, match="USB 3"):
        open_source(kind)
    sdk.plugged = True
    with open_source(kind) as source, pytest.raises(CameraUnavailableError, match="cable"):
        for _ in source:
            sdk.plugged = False
    sdk.plugged = True
    assert first_frame(kind).depth_mm.any()


def test_kinect2_that_does_not_start_is_released(freenect2):
    freenect2.starts = False
    with pytest.raises(CameraUnavailableError, match=r"other program.*90-kinect2\.rules"):
        open_source("kinect2")


def test_kinect2_opens_once_in_a_program(freenect2):
    with open_source("kinect2"), pytest.raises(CameraUnavailableError, match="already open"):
        open_source("kinect2")


@pytest.mark.parametrize(("step", "advice"), [("opens", "99-k4a"), ("starts", "depth engine")])
def test_azure_faults_are_told_apart(pyk4a, step, advice):
    setattr(pyk4a, step, False)
    with pytest.raises(CameraUnavailableError, match=advice):
        open_source("azure")


def test_azure_backlog_is_skipped(pyk4a):
    pyk4a.backlog.extend([None, speckle(AZURE, 1), speckle(AZURE, 2), None])
    np.testing.assert_array_equal(first_frame("azure").depth_mm, speckle(AZURE, 2))


def test_azure_modes(pyk4a):
    open_source("azure", resolution="1024x1024").close()
    assert pyk4a.config.depth_mode == pyk4a.DepthMode.WFOV_UNBINNED
    assert pyk4a.config.camera_fps == pyk4a.FPS.FPS_15
    with pytest.raises(InputError, match="640x576 at 5/15/30 Hz"):
        open_source("azure", fps=60)


def test_auto_passes_over_missing_sdks_and_absent_cameras(no_other_camera, freenect2, pyk4a):
    freenect2.plugged = False
    assert first_frame("auto").intrinsics == AZURE
    pyk4a.plugged = False
    with pytest.raises(CameraUnavailableError, match=r'look for kinect1 .*install "\.\[kinect1\]"'):
        open_source("auto")


def test_missing_sdk_names_the_extra_and_the_library(no_other_camera):
    with pytest.raises(MissingExtraError, match=r"\[kinect1\].*libfreenect-dev"):
        open_source("kinect1")


def test_devices_lists_sdks_and_releases_cameras(no_other_camera, freenect2, pyk4a, capsys):
    devices()
    printed = capsys.readouterr().out
    assert "realsense: SDK installed, no camera attached" in printed
    assert "kinect1: SDK not installed" in printed
    assert "--source kinect2: Kinect v2\n    512x424 at 30 Hz" in printed
    assert "1024x1024 at 5/15 Hz" in printed


def test_mkv_gives_every_depth_frame_at_its_own_time(tmp_path, caplog):
    images = [speckle(AZURE, seed) for seed in range(6)]
    path = azure_mkv(tmp_path / "a.mkv", images, AZURE, PINHOLE)
    with open_source(path) as source:
        frames = list(source)
        assert source.fps == 5
    assert [frame.timestamp for frame in frames] == pytest.approx(np.arange(6) / 5)
    assert frames[0].intrinsics == AZURE
    np.testing.assert_array_equal([frame.depth_mm for frame in frames], images)
    assert not caplog.text

    os.truncate(path, path.stat().st_size * 2 // 5)
    assert len(list(open_source(path))) == 2
    assert "depth ends at 0.20 s" in caplog.text


def test_mkv_without_calibration_needs_one(tmp_path):
    path = azure_mkv(tmp_path / "a.mkv", [speckle(AZURE)], AZURE, PINHOLE, attach=False)
    with pytest.raises(InputError, match=r"a\.mkv: no calibration\.json"):
        open_source(path)
    assert first_frame(path, calibration="azure").intrinsics.fx == 504


def test_junk_mkv_is_named(tmp_path, capfd):
    (tmp_path / "a.mkv").write_text("#EXTM3U\nother.ts\n")
    with pytest.raises(InputError, match=r"a\.mkv: not a readable MKV"):
        open_source(tmp_path / "a.mkv")
    assert capfd.readouterr() == ("", "")


def test_real_mkv_matches_its_decoded_frame(real_data):
    folder = real_data / "recordings/azure-mkv"
    raw = first_frame(folder / "recording.mkv", calibration=folder / "camera.json")
    np.testing.assert_array_equal(raw.depth_mm, first_frame(folder).depth_mm)
    stated = json.loads((folder / "camera.json").read_text())
    undistorted = first_frame(folder / "recording.mkv")
    expected = [stated[name] for name in ("fx", "fy", "cx", "cy")]
    assert undistorted.intrinsics.pinhole == pytest.approx(expected, abs=0.001)
    assert (undistorted.depth_mm != raw.depth_mm).mean() > 0.5
