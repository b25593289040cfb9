"""What the service adds to uvicorn. These fail if an upgrade changes the internals it uses."""

import socket
import time
from contextlib import ExitStack, contextmanager
from urllib.parse import urlencode

import pytest
from headpose_server import limits
from support.server import receive, wait_until
from support.staged_service import INTRINSICS, Estimator, staged_service
from websockets.client import ClientProtocol
from websockets.frames import Frame, Opcode
from websockets.uri import parse_uri

CAMERA = urlencode({**vars(INTRINSICS), "depth_unit_mm": 1})


@pytest.fixture(autouse=True)
def nothing_is_logged(caplog):
    yield
    assert not [line for line in caplog.get_records("call") if line.levelname == "ERROR"]


def frame(opcode, data=b""):
    return Frame(opcode, data).serialize(mask=True)


def tcp(service):
    return socket.create_connection(("127.0.0.1", service.port), timeout=30)


def read_to_the_end(link):
    return b"".join(iter(lambda: link.recv(1 << 16), b""))


@contextmanager
def bare_websocket(service, path="/ws/viewer"):
    """Yields the socket, and a parser for what it receives."""
    parser = ClientProtocol(parse_uri(f"ws://127.0.0.1:{service.port}{path}"))
    with tcp(service) as link:
        link.sendall(parser.connect().serialize())
        while not parser.events_received():
            parser.receive_data(link.recv(1))
        yield link, parser


def test_messages_are_not_compressed():
    with staged_service() as service, service.connect(compression="deflate") as client:
        assert "Sec-WebSocket-Extensions" not in client.response.headers


def test_a_flood_of_pings_is_answered_slowly_while_poses_keep_coming():
    count = 3 * limits.SMALL_FRAMES_PER_SECOND
    with staged_service() as service, bare_websocket(service, "/ws/pose") as (link, parser):
        start, opcodes = time.monotonic(), []
        link.sendall(frame(Opcode.PING) * count)
        while opcodes.count(Opcode.PONG) < count:
            parser.receive_data(link.recv(1 << 16))
            opcodes += [event.opcode for event in parser.events_received()]
        assert time.monotonic() - start > 1
    assert Opcode.TEXT in opcodes[opcodes.index(Opcode.PONG) :]


def test_pongs_do_not_pile_up_for_a_client_that_never_reads(monkeypatch):
    monkeypatch.setattr(limits, "SMALL_FRAMES_PER_SECOND", 10**9)
    pings = frame(Opcode.PING, bytes(125)) * 1000
    with staged_service() as service, bare_websocket(service, "/ws/pose") as (link, _):
        link.settimeout(2)
        with pytest.raises(TimeoutError):
            for _ in range(300):
                link.sendall(pings)
        with service.connect() as other:
            assert receive(other)["state"] == "tracking"


@pytest.mark.parametrize(
    ("sent", "code"),
    [
        (frame(Opcode.TEXT, b"\xff"), 1007),
        (frame(Opcode.TEXT, b"\xff") + frame(Opcode.CLOSE, b"\x03\xe8"), 1000),
        (frame(Opcode.TEXT, b"1") + frame(Opcode.CLOSE, b"\x03\xe8"), 1000),
        (frame(Opcode.CONT), 1002),
        (b"\xff" * 5000, 1002),
    ],
    ids=["not UTF-8", "not UTF-8, then closed", "asked, then closed", "stray fragment", "noise"],
)
def test_a_malformed_frame_gets_a_close_code(sent, code):
    with staged_service() as service, bare_websocket(service) as (link, parser):
        link.sendall(sent)
        while parser.close_rcvd is None:
            data = link.recv(1 << 16)
            assert data
            parser.receive_data(data)
    assert parser.close_rcvd.code == code


def test_a_message_may_come_in_fragments():
    with staged_service() as service, service.connect("/ws/viewer") as client:
        client.send(["3", "", "20"])
        assert b'"width": 64' in client.recv(30)


def test_a_badly_framed_body_after_the_reply_only_ends_the_connection():
    with staged_service() as service, tcp(service) as link:
        link.sendall(
            b"GET /healthz HTTP/1.1\r\nHost: localhost\r\nTransfer-Encoding: chunked\r\n\r\n"
        )
        assert link.recv(12) == b"HTTP/1.1 200"
        link.sendall(b"zz\r\n")
        assert b"HTTP/1.1" not in read_to_the_end(link)


@pytest.mark.parametrize("sent", [b"", b"GET /po", b"GET / HTTP/1.1\r\nHost: localhost\r\n\r\n"])
def test_an_idle_connection_is_closed_but_a_listening_client_is_not(monkeypatch, sent):
    monkeypatch.setattr(limits, "IDLE_SECONDS", 0.5)
    with staged_service() as service, service.connect(max_queue=None) as client:
        with tcp(service) as link:
            link.sendall(sent)
            read_to_the_end(link)
        assert client.ping().wait(30)


def test_stopping_ends_requests_that_are_still_waiting():
    estimator = Estimator()
    estimator.warm_up = lambda: time.sleep(60)
    with ExitStack() as links:
        with staged_service(estimator=estimator) as service:
            upload = links.enter_context(tcp(service))
            head = f"POST /estimate?{CAMERA} HTTP/1.1\r\nHost: localhost\r\n\r\n"
            upload.sendall(head.encode())
            stream, parser = links.enter_context(bare_websocket(service, f"/ws/track?{CAMERA}"))
            wait_until(lambda: service.http.get("/healthz").is_success)
        assert read_to_the_end(upload) == b""
        parser.receive_data(read_to_the_end(stream))
    assert parser.close_rcvd.code == 1001
