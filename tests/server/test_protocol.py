import re
import socket
import time
from pathlib import Path

import jsonschema
import pytest
from headpose_server import hub, limits
from prometheus_client.parser import text_string_to_metric_families
from support.server import receive, receive_until, wait_until
from support.staged_service import Camera, staged_service
from websockets.client import ClientProtocol
from websockets.exceptions import ConnectionClosed, InvalidStatus
from websockets.uri import parse_uri

PROTOCOL_PAGE = Path(__file__).parents[2] / "docs" / "protocol.md"


@pytest.fixture(scope="module")
def service():
    with staged_service() as running:
        wait_until(lambda: running.http.get("/readyz").is_success)
        yield running


def test_messages_follow_the_published_schema(service):
    schema = service.http.get("/schema.json").json()
    service.http.post("/recentre")
    with service.connect() as client:
        message = receive_until(client, lambda m: "recentred" in m["heads"][0])
    jsonschema.validate(message, schema)
    jsonschema.validate(service.http.get("/pose").json(), schema)
    assert set(message) == set(schema["properties"])
    assert {*message["heads"][0], "screen"} == set(schema["$defs"]["Head"]["properties"])
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate({**message, "state": "dozing"}, schema)


def test_openapi_describes_the_replies_and_agrees_with_the_docs(service):
    document = service.http.get("/openapi.json").json()
    for path in ("/pose", "/status", "/healthz", "/readyz"):
        content = document["paths"][path]["get"]["responses"]["200"]["content"]
        schema = {**content["application/json"]["schema"], "components": document["components"]}
        jsonschema.validate(service.http.get(path).json(), schema)
    described = {
        (verb.upper(), path) for path, verbs in document["paths"].items() for verb in verbs
    }
    rows = re.findall(r"^\| `([A-Z]+) (/[\w/.]+)`", PROTOCOL_PAGE.read_text(), re.MULTILINE)
    described.add(("GET", "/openapi.json"))
    assert described == {(verb.replace("WS", "GET"), path) for verb, path in rows}


def test_metrics_are_prometheus_text_and_count_clients(service):
    with service.connect():
        wait_until(lambda: service.metric("clients") == 1)
    wait_until(lambda: service.metric("clients") == 0)
    families = {
        f.name: f for f in text_string_to_metric_families(service.http.get("/metrics").text)
    }
    assert families["headpose_frames"].samples[0].value > 0
    assert families["headpose_ready"].samples[0].value == 1
    assert families["headpose_delivery_seconds"].type == "histogram"


def test_a_rate_limit_thins_one_client_only(service):
    start = time.monotonic()
    with service.connect("/ws/pose?rate=5") as slow, service.connect(max_queue=None) as fast:
        last = [receive(slow) for _ in range(5)][-1]
        assert time.monotonic() - start > 0.75
        count = sum(1 for _ in iter(lambda: receive(fast)["frame"] < last["frame"], False))
    assert count > 15


def test_smoothing_reaches_the_pipeline(service):
    assert service.http.put("/smoothing", json={"smoothing": 2.5}).json() == {"smoothing": 2.5}
    wait_until(lambda: service.estimator.smoothing == 2.5)
    assert service.http.get("/status").json()["smoothing"] == 2.5


def test_smoothing_needs_no_content_type(service):
    for headers in ({}, {"Content-Type": "application/x-www-form-urlencoded"}):
        reply = service.http.put("/smoothing", content='{"smoothing": 2}', headers=headers)
        assert reply.json() == {"smoothing": 2}


def test_a_client_that_stops_reading_misses_messages_and_delays_nobody():
    with staged_service(Camera(fps=500)) as service, service.connect() as stalled:
        for _ in range(2 * hub.PING_EVERY):
            receive(stalled)
        with service.connect() as other:
            present = [receive(other) for _ in range(600)][-1]["frame"]
        stale = sum(1 for _ in iter(lambda: receive(stalled)["frame"] < present, False))
        assert stale < 3 * hub.MAX_UNREAD
        assert service.metric("messages_skipped_total") > 0


def test_a_client_that_never_reads_is_held_to_its_socket_buffers():
    with staged_service(Camera(fps=1000)) as service, socket.socket() as bare:
        bare.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
        bare.connect(("127.0.0.1", service.port))
        uri = parse_uri(f"ws://127.0.0.1:{service.port}/ws/pose")
        bare.sendall(ClientProtocol(uri).connect().serialize())
        wait_until(lambda: service.metric("messages_skipped_total") > 0)
        assert service.metric("delivery_seconds_count") < 1000
        with service.connect() as other:
            assert receive(other)["state"] == "tracking"


def test_clients_past_the_limit_are_refused_until_one_leaves(monkeypatch):
    monkeypatch.setattr(limits, "POSE_CLIENTS", 2)
    with staged_service() as service, service.connect():
        with service.connect(), pytest.raises(InvalidStatus, match="429"), service.connect():
            pass
        wait_until(lambda: service.metric("clients") == 1)
        with service.connect() as client:
            receive(client)


@pytest.mark.parametrize("kind", ["application/json", "text/plain"])
@pytest.mark.parametrize(
    "body",
    ["", "{", "[]", *(f'{{"smoothing": {x}}}' for x in ("-1", "NaN", "true")), '{"\\ud800": 1}'],
)
def test_a_bad_smoothing_is_refused(service, body, kind):
    reply = service.http.put("/smoothing", content=body, headers={"Content-Type": kind})
    assert reply.status_code == 422 and isinstance(reply.json()["detail"], str)


@pytest.mark.parametrize("query", ["rate=0", "rate=-1", "rate=nan", "rate=x", "hz=5", "%ff=%ff"])
def test_a_bad_rate_is_refused(service, query):
    with pytest.raises(InvalidStatus, match="422"), service.connect(f"/ws/pose?{query}"):
        pass


@pytest.mark.parametrize(
    ("path", "sent", "code"),
    [
        ("/ws/pose", "hello", 1003),
        ("/ws/pose", bytes(5000), 1009),
        ("/ws/viewer", "0", 1007),
        ("/ws/viewer", b"\xff", 1007),
    ],
    ids=["text", "too long", "no size", "binary"],
)
def test_a_bad_message_gets_a_close_code(service, path, sent, code):
    with service.connect(path) as client, pytest.raises(ConnectionClosed) as closed:
        client.send(sent)
        receive_until(client, lambda _: False, 30)
    assert closed.value.rcvd.code == code


HOST = b" HTTP/1.1\r\nHost: localhost\r\n"
UPGRADE = HOST + b"Connection: Upgrade\r\nUpgrade: websocket\r\nSec-WebSocket-Version: 13\r\n"
KEY = b"Sec-WebSocket-Key: " + b"A" * 22 + b"==\r\n"


@pytest.mark.parametrize(
    "sent",
    [
        b"\x16\x03\x01 not http\r\n",
        b"GET /pose?token=sesame HTTP/9\r\n",
        b"GET /nowhere" + HOST,
        b"GET /viewer/../service.py" + HOST,
        b"GET /viewer/%00%ff" + HOST,
        b"GET /" + b"a" * 20_000 + HOST,
        b"GET /recentre" + HOST,
        b"GET /ws/pose" + HOST,
        b"GET /ws/pose" + UPGRADE + b"Sec-WebSocket-Key: \xff\xfe\r\n",
        b"GET /ws/pose" + UPGRADE.replace(b"websocket", b"\xff"),
        b"GET /ws/pose" + UPGRADE.replace(b"13", b"\xff"),
        b"GET /pose HTTP/1.1\r\nHost: [::1\r\n",
        b"GET /pose HTTP/1.1\r\nHost: \xff\xfe\r\n",
        b"GET /pose" + HOST + b"Origin: \xff\xfe\r\n",
        b"GET /nowhere" + HOST + b"Expect: \xff\r\n",
        b"PUT /smoothing" + HOST + b"Content-Length: -1\r\n",
        b"PUT /smoothing" + HOST + b"Content-Length: 99999999999\r\n",
        b"PUT /smoothing" + HOST + b"Transfer-Encoding: chunked\r\n\r\nzz\r\n",
        b"GET /pose" + HOST + b"Transfer-Encoding: chunked\r\n\r\nzz\r\n",
        b"GET /nowhere" + UPGRADE + KEY,
        b"GET /ws/pose" + UPGRADE + KEY + b"Origin: \xff\xfe\r\n",
        b"GET /ws/pose" + UPGRADE + KEY + b"Content-Length: 2\r\n\r\n",
        b"PUT /smoothing" + HOST + b"Content-Encoding: gzip\r\nContent-Length: 2\r\n\r\n",
    ],
    ids=lambda sent: ascii(sent[:14] + sent[-20:]),
)
def test_a_malformed_request_gets_a_4xx_and_no_traceback(service, sent, caplog):
    with socket.create_connection(("127.0.0.1", service.port), timeout=30) as link:
        link.sendall(sent + b"\r\n")
        assert re.match(rb"HTTP/1\.[01] 4\d\d ", link.recv(100))
    assert service.http.get("/healthz").is_success
    assert "Traceback" not in caplog.text and "sesame" not in caplog.text
