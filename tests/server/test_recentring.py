import socket
import struct

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation
from support.server import receive, receive_until
from support.staged_service import head_at, staged_service, turned

from headpose.mounting import Mounting
from headpose.tracking.recentre import Pose, recentred

LOW_AND_ASIDE = turned(25, -30, 4)
angles = st.tuples(*[st.floats(-180, 180)] * 3)
points = st.tuples(*[st.floats(-2000, 2000)] * 3)


@given(angles, points, angles, points)
def test_recentred_pose_matches_scipy(turn, place, neutral_turn, neutral_place):
    rotation, neutral = turned(*turn), turned(*neutral_turn)
    pose = recentred(Pose(place, rotation.as_quat()), Pose(neutral_place, neutral.as_quat()))
    assert Rotation.from_quat(pose.quaternion).approx_equal(neutral.inv() * rotation, atol=1e-6)
    expected = neutral.inv().apply(np.subtract(place, neutral_place))
    np.testing.assert_allclose(pose.position_mm, expected, atol=1e-6)
    assert pose.quaternion[3] >= 0


def first_head(service, client, heads):
    """Show these heads, and give the first of the message that has them."""
    service.estimator.heads = heads
    wanted = heads[0].as_dict()
    message = receive_until(client, lambda m: wanted.items() <= m["heads"][0].items())
    return message["heads"][0]


def test_a_camera_below_and_beside_the_screen_leaks_no_yaw():
    seat = np.array([100, -50, 800])
    with staged_service() as service, service.connect() as client:
        assert "recentred" not in first_head(service, client, [head_at(seat, LOW_AND_ASIDE)])
        assert service.http.post("/recentre").status_code == 200
        moved = head_at(seat + LOW_AND_ASIDE.apply([30, 0, 0]), LOW_AND_ASIDE * turned(yaw=40))
        head = first_head(service, client, [moved])
        pose = head["recentred"]
        assert [pose[f"{name}_deg"] for name in ("yaw", "pitch", "roll")] == pytest.approx(
            [40, 0, 0], abs=0.01
        )
        assert pose["position_mm"] == pytest.approx([30, 0, 0], abs=0.02)
        assert abs(head["roll_deg"] - 4) > 10, "subtracting angles would have leaked"


def test_it_centres_on_the_followed_head_and_not_a_nearer_passer_by():
    user, passer_by = head_at((0, 0, 900), id=1), head_at((0, 0, 500), id=2)
    with staged_service() as service, service.connect() as client:
        first_head(service, client, [user])
        first_head(service, client, [passer_by, user])
        service.http.post("/recentre")
        heads = receive_until(client, lambda m: "recentred" in m["heads"][0])["heads"]
        assert [head["recentred"]["position_mm"][2] for head in heads] == [-400, 0]


def test_the_command_recentres_clears_and_explains_failures(cli):
    with staged_service(token="sesame") as service, service.connect("/ws/pose?token=sesame") as ws:
        command = ("recentre", "--port", service.port)
        receive(ws)
        refused = cli(*command)
        assert refused.returncode == 1 and "HEADPOSE_TOKEN" in refused.stderr
        assert cli(*command, "--token", "sesame").stdout == "recentred\n"
        receive_until(ws, lambda m: "recentred" in m["heads"][0])
        assert cli(*command, "--token", "sesame", "--clear").returncode == 0
        receive_until(ws, lambda m: "recentred" not in m["heads"][0])
        service.estimator.heads = []
        receive_until(ws, lambda m: not m["heads"])
        assert "no head is in view" in cli(*command, "--token", "sesame").stderr


def test_the_command_says_when_nothing_is_running(cli):
    with socket.socket() as not_listening:
        not_listening.bind(("127.0.0.1", 0))
        result = cli("recentre", "--port", not_listening.getsockname()[1])
    assert result.returncode == 1
    assert result.stderr.count("\n") == 1 and "is headpose serve running" in result.stderr


def test_recentre_at_start_gives_opentrack_a_centred_first_pose():
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as game:
        game.bind(("127.0.0.1", 0))
        game.settimeout(30)
        with staged_service(opentrack=str(game.getsockname()[1]), recentre_at_start=True):
            assert struct.unpack("<6d", game.recv(100)) == pytest.approx([0] * 6, abs=1e-3)


def test_a_mounting_adds_the_pose_relative_to_the_screen(tmp_path):
    Mounting((0.0, 0.0, 200.0), (0.0, 0.0, 0.0, 1.0)).save(tmp_path / "desk.json")
    with staged_service(mounting=tmp_path / "desk.json") as service, service.connect() as client:
        head = receive(client)["heads"][0]
    assert (head["position_mm"][2], head["screen"]["position_mm"][2]) == (800, 600)
