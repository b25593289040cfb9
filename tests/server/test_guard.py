import logging
import re

import pytest
from support.server import receive, wait_until
from support.staged_service import staged_service
from websockets.exceptions import InvalidStatus

OWN_APP = "http://localhost:5173"
PREFLIGHT = {
    "Origin": OWN_APP,
    "Access-Control-Request-Method": "POST",
    "Access-Control-Request-Headers": "authorization, content-type",
}
CAMERA = "width=64&height=48&fx=60&fy=60&cx=32&cy=24&depth_unit_mm=1"
SOCKETS = ["/ws/pose?", "/ws/viewer?", f"/ws/track?{CAMERA}&"]
PRIVATE = [
    ("GET", "/pose"),
    ("GET", "/status"),
    ("GET", "/metrics"),
    ("POST", "/recentre"),
    ("DELETE", "/recentre"),
    ("PUT", "/smoothing"),
    ("POST", "/estimate"),
]


@pytest.fixture
def service():
    with staged_service(allow_origin=[OWN_APP + "/"], allow_host=["Desk.test"]) as running:
        wait_until(lambda: running.http.get("/readyz").is_success)
        yield running


def refusal(service, path, **options):
    with pytest.raises(InvalidStatus) as caught, service.connect(path, **options):
        pass
    return caught.value.response.status_code


def test_other_sites_are_refused_and_named_in_the_log(service, caplog):
    for origin in ("https://other.test", "null", "http://127.0.0.1:1", OWN_APP + ".other.test"):
        assert {refusal(service, path, origin=origin) for path in SOCKETS} == {403}
        for method, path in [*PRIVATE, ("OPTIONS", "/recentre")]:
            reply = service.http.request(method, path, headers={"Origin": origin})
            assert reply.status_code == 403
            assert "Access-Control-Allow-Origin" not in reply.headers
        assert caplog.text.count(f"--allow-origin '{origin}'") == 1
    assert not service.http.get("/status").json()["recentred"]


def test_a_page_that_keeps_trying_cannot_flood_the_log(service, caplog):
    for number in range(40):
        service.http.get("/pose", headers={"Origin": f"http://{number}.test"})
    assert len(caplog.messages) == 10
    assert service.metric("requests_refused_total") == 40


def test_own_pages_allowed_origins_and_programs_are_let_in(service):
    for origin in (service.url, OWN_APP, None):
        with service.connect(origin=origin) as client:
            receive(client)
    for method in ("OPTIONS", "POST"):
        reply = service.http.request(method, "/recentre", headers=PREFLIGHT)
        assert reply.is_success and reply.headers["Access-Control-Allow-Origin"] == OWN_APP


def test_an_allowed_page_can_ask_to_send_the_token_and_read_why_it_must():
    with staged_service(token="sesame", allow_origin=[OWN_APP]) as service:
        for method, status in (("OPTIONS", 200), ("POST", 401)):
            reply = service.http.request(method, "/recentre", headers=PREFLIGHT)
            assert reply.status_code == status
            assert reply.headers["Access-Control-Allow-Origin"] == OWN_APP


def test_a_forwarded_address_is_not_believed(caplog):
    with staged_service(token="sesame") as service:
        service.http.get("/pose", headers={"X-Forwarded-For": "192.0.2.1"})
    assert "Refused 127.0.0.1:" in caplog.text


def test_unknown_host_names_are_refused(service):
    def status(host):
        headers = {"Host": host, "Origin": f"http://{host}"}
        return service.http.get("/pose", headers=headers).status_code

    assert set(map(status, ["localhost:8000", "[::1]:8000", "127.0.0.1", "desk.test:80"])) == {200}
    strangers = ["rebound.test", "localhost.rebound.test", "rebound.test@localhost", "192.0.2.1"]
    assert set(map(status, strangers)) == {403}


def test_the_viewer_cannot_be_framed_or_load_from_elsewhere(service):
    policy = service.http.get("/").headers["Content-Security-Policy"]
    assert "default-src 'self'" in policy and "frame-ancestors 'none'" in policy
    assert {service.http.get(path).status_code for path in ("/docs", "/redoc")} == {404}


def test_any_other_address_gets_a_token_that_is_printed_once(caplog):
    caplog.set_level(logging.DEBUG, "uvicorn")
    caplog.set_level(logging.INFO, "headpose_server")
    with staged_service(host="0.0.0.0") as service:
        token = wait_until(lambda: re.search(r"#token=(\S{32})", caplog.text))[1]
        for wrong in ("", token[:-1], token + "x", "é"):
            for method, path in PRIVATE:
                reply = service.http.request(method, path, params={"token": wrong})
                assert reply.status_code == 401
        assert {refusal(service, f"{path}token=wrong") for path in SOCKETS} == {401}
        for path in SOCKETS:
            with service.connect(f"{path}token={token}"):
                pass
        assert refusal(service, f"/ws/pose?token={token}", origin="https://other.test") == 403
        headers = {"Authorization": f"Bearer {token}", "Host": "192.0.2.1:8000"}
        assert service.http.get("/status", headers=headers).status_code == 200
        assert service.http.get("/healthz").status_code == 200
    assert caplog.text.count(token[:-1]) == 1


def test_a_given_token_is_needed_on_loopback_too_and_never_printed(caplog):
    caplog.set_level(logging.INFO, "headpose_server")
    with staged_service(token="sesame") as service:
        assert refusal(service, "/ws/pose") == 401
        with service.connect(additional_headers={"Authorization": "Bearer sesame"}) as client:
            receive(client)
    assert "Serving" in caplog.text and "sesame" not in caplog.text
