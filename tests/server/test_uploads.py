import io
import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from urllib.parse import urlencode

import numpy as np
import pytest
from headpose_server import limits
from PIL import Image
from support.server import receive, wait_until
from support.staged_service import INTRINSICS, Estimator, staged_service
from websockets.exceptions import ConnectionClosed

CAMERA = {**vars(INTRINSICS), "depth_unit_mm": 0.5}
PIXELS = np.arange(2000, 2000 + 2 * 48 * 64, 2, dtype="<u2").reshape(48, 64)


def png(pixels=PIXELS):
    data = io.BytesIO()
    Image.fromarray(pixels).save(data, "PNG")
    return data.getvalue()


def is_upload(frame):
    return frame.depth_mm[0, 0] != 800


def track_path(**changes):
    return "/ws/track?" + urlencode(CAMERA | changes)


def post(service, content=None, **changes):
    content = png() if content is None else content
    return service.http.post("/estimate", params=CAMERA | changes, content=content)


@pytest.fixture
def service():
    uploaded = []
    estimator = Estimator(lambda frame: is_upload(frame) and uploaded.append(frame))
    with staged_service(estimator=estimator) as running:
        running.uploaded = uploaded
        yield running


def test_a_png_reaches_the_estimator_in_millimetres(service):
    assert post(service).json()["heads"][0]["id"] == 1
    (frame,) = service.uploaded
    np.testing.assert_array_equal(frame.depth_mm, PIXELS // 2)
    assert frame.intrinsics == INTRINSICS


@pytest.mark.parametrize(("form", "data"), [("png", png()), ("raw", PIXELS.tobytes())], ids=[0, 1])
def test_a_stream_numbers_and_times_its_frames(service, form, data):
    with service.connect(track_path(format=form, fps=10)) as client:
        for sent in (data, data, '{"timestamp": 50}', data, data):
            client.send(sent)
        answers = [receive(client) for _ in range(4)]
    assert [(m["frame"], m["timestamp"]) for m in answers] == [(0, 0), (1, 0.1), (2, 50), (3, 50.1)]
    np.testing.assert_array_equal(service.uploaded[-1].depth_mm, PIXELS // 2)


@pytest.mark.parametrize(
    ("content", "changes", "status", "cause"),
    [
        (b"", {}, 422, "empty"),
        (b"GIF89a" * 10, {}, 422, "not a PNG"),
        (png()[:-30], {}, 422, "cut short"),
        (png(PIXELS.astype(np.uint8)), {}, 422, "8-bit"),
        (png(PIXELS[:40]), {}, 422, "64x40"),
        (None, {"depth_unit_mm": 0.001}, 422, "metres"),
        (None, {"depth_unit_mm": "inf"}, 422, "depth_unit_mm"),
        (None, {"fx": 0}, 422, "fx"),
        (None, {"width": -(10**400)}, 422, "large"),
        (None, {"distortion": 0.1}, 422, "distortion"),
        (None, {"width": 4000, "height": 4000}, 413, "pixels"),
        (bytes(limits.UPLOAD_BYTES + 1), {}, 413, "bytes"),
        (iter([bytes(1 << 20)] * 9), {}, 413, "bytes"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_upload_is_refused_with_its_cause(service, content, changes, status, cause):
    reply = post(service, content, **changes)
    assert (reply.status_code, cause in reply.json()["detail"]) == (status, True), reply.text
    assert not service.uploaded


def test_the_depth_unit_is_never_guessed(service):
    reply = service.http.post("/estimate", params=vars(INTRINSICS), content=png())
    assert reply.json() == {"detail": "depth_unit_mm: Field required"}


@pytest.mark.parametrize(
    ("sent", "cause"),
    [
        ([b"short"], "6144 bytes"),
        (["é" * 400], "JSON"),
        (["[" * 2000], "limited"),
        (['{"timestamp": NaN}'], "timestamp"),
        (['{"timestamp": 1}'] * 2, "binary"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_stream_message_closes_with_its_cause(service, sent, cause):
    with service.connect(track_path(format="raw")) as client:
        for message in sent:
            client.send(message)
        with pytest.raises(ConnectionClosed, match=f"1007.*{cause}"):
            receive(client)


def test_an_oversized_stream_message_is_refused(service):
    with service.connect(track_path()) as client, pytest.raises(ConnectionClosed, match="1009"):
        client.send(bytes(limits.UPLOAD_BYTES + 1))
        receive(client)


def test_connections_are_limited(service):
    with ExitStack() as streams:
        for _ in range(limits.UPLOAD_CONNECTIONS):
            streams.enter_context(service.connect(track_path()))
        assert post(service).status_code == 429
    wait_until(lambda: post(service).is_success)


def test_idle_senders_lose_their_place(monkeypatch, service):
    monkeypatch.setattr(limits, "IDLE_SECONDS", 0.1)
    monkeypatch.setattr(limits, "UPLOAD_SECONDS", 0.1)
    with service.connect(track_path()) as client, pytest.raises(ConnectionClosed, match="1008"):
        receive(client)
    with socket.create_connection(("127.0.0.1", service.port), timeout=30) as link:
        head = f"POST /estimate?{urlencode(CAMERA)} HTTP/1.1\r\nHost: localhost\r\n"
        link.sendall(f"{head}Content-Length: 100\r\n\r\n".encode())
        assert link.recv(100).startswith(b"HTTP/1.1 408")


def test_the_rate_is_limited(monkeypatch):
    monkeypatch.setattr(limits, "UPLOADS_PER_SECOND", 2)
    with staged_service() as service:
        replies = [post(service) for _ in range(10)]
        assert replies[0].is_success
        assert {r.headers["Retry-After"] for r in replies if r.status_code == 429} == {"1"}
        with service.connect(track_path()) as client:
            client.send(png())
            assert receive(client)["frame"] == 0, "a stream waits its turn"


def test_the_camera_goes_on_while_an_upload_is_being_worked_on():
    working, release = threading.Event(), threading.Event()

    def hold_uploads(frame):
        if is_upload(frame):
            working.set()
            release.wait(30)

    with staged_service(estimator=Estimator(hold_uploads)) as service, ThreadPoolExecutor() as pool:
        upload = pool.submit(post, service)
        assert working.wait(30)
        with service.connect() as client:
            assert {receive(client)["state"] for _ in range(10)} == {"tracking"}
        assert not upload.done()
        release.set()
        assert upload.result().is_success
