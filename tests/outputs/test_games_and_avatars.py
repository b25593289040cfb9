import socket
import struct
from contextlib import closing

import numpy as np
import pytest
from pythonosc.osc_message import OscMessage
from scipy.spatial.transform import Rotation
from support.staged_service import head_at, turned

from headpose.choices import State
from headpose.errors import InputError
from headpose.geometry.head import NECK_MM, pose_fields
from headpose.outputs.opentrack import OpentrackOutput
from headpose.outputs.vmc import VmcOutput
from headpose.result import Result

# The camera faces the user, so their left is its +x, their up its -y, and their back its +z.
LEFT, UP, BACK = np.array([1, 0, 0]), np.array([0, -1, 0]), np.array([0, 0, 1])
SEAT = np.array([0, 0, 800])


def tipping(axis, towards, degrees):
    """The turn that tips one of the user's directions towards another."""
    return Rotation.from_rotvec(np.cross(axis, towards) * degrees, degrees=True)


def on_neck(rotation):
    return head_at(SEAT + NECK_MM - rotation.apply(NECK_MM), rotation)


def message(time, *heads):
    return Result(0, time, State.TRACKING, 0.0, list(heads)).as_message()


@pytest.fixture
def receiver():
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as udp:
        udp.bind(("127.0.0.1", 0))
        udp.settimeout(5)
        yield udp


@pytest.fixture
def opentrack(receiver):
    """Sends a message; gives the six numbers that arrive, or None."""

    def send(sent):
        output.send(sent)
        receiver.sendto(b"end", receiver.getsockname())
        packets = list(iter(lambda: receiver.recv(1024), b"end"))
        assert len(packets) <= 1
        return np.array(struct.unpack("<6d", packets[0])) if packets else None

    with closing(OpentrackOutput(f"127.0.0.1:{receiver.getsockname()[1]}")) as output:
        yield send


@pytest.fixture
def vmc(receiver):
    with closing(VmcOutput(f"127.0.0.1:{receiver.getsockname()[1]}")) as output:

        def send(sent):
            output.send(sent)
            return [receiver.recv(1024) for _ in range(3)]

        yield send


@pytest.mark.parametrize("form", ["{}", "localhost:{}", " 127.0.0.1:{} "])
def test_opentrack_packet_bytes(receiver, form):
    with closing(OpentrackOutput(form.format(receiver.getsockname()[1]))) as output:
        output.send(message(0, head_at((10, 20, 800))))
    x, y, z = "000000000000f03f", "00000000000000c0", "0000000000005440"
    zero, minus_zero = "0000000000000000", "0000000000000080"
    assert receiver.recv(1024).hex() == x + y + z + zero + minus_zero + zero


@pytest.mark.parametrize(
    ("head", "expected"),
    [
        (head_at(SEAT + 50 * LEFT), [5, 0, 80, 0, 0, 0]),
        (head_at(SEAT + 50 * UP), [0, 5, 80, 0, 0, 0]),
        (head_at(SEAT + 50 * BACK), [0, 0, 85, 0, 0, 0]),
        (on_neck(tipping(-BACK, -LEFT, 20)), [0, 0, 80, 20, 0, 0]),
        (on_neck(tipping(-BACK, UP, 20)), [0, 0, 80, 0, 20, 0]),
        (on_neck(tipping(UP, LEFT, 20)), [0, 0, 80, 0, 0, 20]),
    ],
    ids=["left", "up", "back", "look right", "look up", "tilt to the left shoulder"],
)
def test_opentrack_signs_and_a_turn_moves_nothing(opentrack, head, expected):
    np.testing.assert_allclose(opentrack(message(0, head)), expected, atol=0.01)


def test_nothing_is_sent_without_a_head(opentrack):
    assert opentrack(message(0)) is None
    assert opentrack(message(0.1, head_at())) is not None
    assert opentrack(message(0.2)) is None


def test_recentred_values_win_over_screen_and_camera_ones(opentrack):
    sent = message(0, head_at())
    sent["heads"][0]["screen"] = pose_fields((0, 0, 600), (0, 0, 0, 1))
    assert opentrack(sent)[2] == 60
    sent["heads"][0]["recentred"] = pose_fields((0, 0, 10), (0, 0, 0, 1))
    assert opentrack(sent)[2] == 1


def test_a_passer_by_never_takes_the_view(opentrack):
    user, far = head_at((0, 0, 800), id=1), head_at((0, 0, 1500), id=2)
    near = head_at((0, 0, 500), id=3)
    assert opentrack(message(0.0, far, user))[2] == 80
    assert opentrack(message(0.1, near, user))[2] == 80
    assert opentrack(message(2.0, near)) is None
    assert opentrack(message(2.05, near, user))[2] == 80


def test_after_two_seconds_the_view_glides_to_the_nearest_head(opentrack):
    opentrack(message(0, head_at((0, 0, 800), id=1)))
    others = head_at((0, 0, 1500), id=2), head_at((0, 0, 500), id=3)
    depths = [opentrack(message(2 + frame / 30, *others))[2] for frame in range(20)]
    assert (depths[0], depths[-1]) == (80, 50)
    assert np.abs(np.diff(depths)).max() < 3.5


@pytest.mark.parametrize("empty_messages", [True, False], ids=["hidden face", "camera away"])
def test_losing_and_finding_the_head_makes_no_jump(opentrack, empty_messages):
    before = opentrack(message(0, on_neck(turned(-30, 10, 0))))
    if empty_messages:
        opentrack(message(0.9))
    found = on_neck(turned(30, -10, 5))
    after = np.array([opentrack(message(1 + frame / 30, found)) for frame in range(20)])
    np.testing.assert_allclose(after[0], before, atol=1e-3)
    np.testing.assert_allclose(after[-1], [0, 0, 80, 30, 10, 5], atol=0.01)
    assert np.abs(np.diff(after, axis=0)).max() < 7


def test_steady_tracking_is_not_delayed(opentrack):
    for frame in range(5):
        sent = message(frame / 30, on_neck(turned(yaw=10 * frame)))
        assert opentrack(sent)[3] == pytest.approx(10 * frame, abs=0.01)


def test_vmc_packet_bytes(vmc):
    loaded, root, bone = vmc(message(0, head_at()))
    assert loaded == b"/VMC/Ext/OK\0,i\0\0\0\0\0\1"
    tags = b"\0\0\0,sfffffff\0\0\0"
    unturned = struct.pack(">4f", 0, 0, 0, 1)
    assert root == b"/VMC/Ext/Root/Pos" + tags + b"root\0\0\0\0" + bytes(12) + unturned
    offset = struct.pack(">3f", 0, 0.08, 0)
    assert bone == b"/VMC/Ext/Bone/Pos" + tags + b"Head\0\0\0\0" + offset + unturned


UNITY_RIGHT, UNITY_UP, UNITY_FORWARD = np.eye(3)


@pytest.mark.parametrize(
    ("step", "unity"), [(LEFT, -UNITY_RIGHT), (UP, UNITY_UP), (BACK, -UNITY_FORWARD)]
)
def test_vmc_root_moves_in_unity_metres(vmc, step, unity):
    vmc(message(0, head_at(SEAT)))
    root = OscMessage(vmc(message(0.03, head_at(SEAT + 50 * step)))[1]).params
    np.testing.assert_allclose(root[1:4], 0.05 * unity, atol=1e-5)


@pytest.mark.parametrize(
    ("turn", "unity_from", "unity_to"),
    [
        (tipping(-BACK, -LEFT, 90), UNITY_FORWARD, UNITY_RIGHT),
        (tipping(-BACK, UP, 90), UNITY_FORWARD, UNITY_UP),
        (tipping(UP, LEFT, 90), UNITY_UP, -UNITY_RIGHT),
    ],
    ids=["look right", "look up", "tilt to the left shoulder"],
)
def test_vmc_head_turns_as_the_user_does(vmc, turn, unity_from, unity_to):
    vmc(message(0, head_at(SEAT)))
    _, root, bone = (OscMessage(packet).params for packet in vmc(message(0.03, on_neck(turn))))
    np.testing.assert_allclose(Rotation.from_quat(bone[4:]).apply(unity_from), unity_to, atol=1e-4)
    np.testing.assert_allclose(root[1:4], 0, atol=1e-4)


@pytest.mark.parametrize("address", ["127.0.0.1:99999", "127.0.0.1:x", "udp://x", "0", "[::1"])
def test_a_bad_address_is_named(address):
    with pytest.raises(InputError, match="cannot send to") as caught:
        OpentrackOutput(address)
    assert address in str(caught.value)
