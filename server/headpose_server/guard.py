"""Who may talk to the service: checks of Host, Origin and token."""

import logging
import secrets
import socket
from collections.abc import Callable, Collection

from starlette.requests import HTTPConnection
from starlette.types import ASGIApp, Receive, Scope, Send

from headpose_server.addresses import as_ip, normal_host
from headpose_server.metrics import Metrics
from headpose_server.quiet_log import QuietLog
from headpose_server.refusals import RefusalError
from headpose_server.settings import Settings

_LOGGED_LETTERS = 200


class Guard:
    """Middleware that puts every request and websocket to `check`, which raises to refuse it."""

    def __init__(
        self, app: ASGIApp, check: Callable[[HTTPConnection], None], exempt: Collection[str] = ()
    ) -> None:
        self._app = app
        self._check = check
        self._exempt = exempt

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        answer = self._app
        if scope["type"] != "lifespan" and scope["path"] not in self._exempt:
            try:
                self._check(HTTPConnection(scope))
            except RefusalError as refusal:
                answer = refusal.response()
        await answer(scope, receive, send)


class Rules:
    """`token` is None only on loopback."""

    def __init__(self, settings: Settings, token: str | None, metrics: Metrics) -> None:
        self.origins = settings.allow_origin
        self._token = token
        self._hosts = {"localhost", settings.host.lower(), *settings.allow_host}
        if token:
            machine = socket.gethostname().lower()
            self._hosts |= {machine, f"{machine}.local"}
        self._metrics = metrics
        self._log = QuietLog(logging.getLogger(__name__))

    def check_site(self, request: HTTPConnection) -> None:
        self._check_host(request)
        self._check_origin(request)

    def take_token(self, request: HTTPConnection) -> None:
        """Checks the token, and takes it out of the query, where routes refuse unknown keys."""
        scheme, _, offered = request.headers.get("Authorization", "").partition(" ")
        if scheme.lower() != "bearer":
            offered = request.query_params.get("token", "")
        offered_bytes = offered.strip().encode(errors="backslashreplace")
        if self._token and not secrets.compare_digest(offered_bytes, self._token.encode()):
            sender = request.client.host if request.client else "a client"
            raise self._refusal(
                401,
                f"Refused {sender}: the token is missing or wrong. "
                "Send it as 'Authorization: Bearer TOKEN' or ?token=TOKEN",
            )
        pairs = request.scope["query_string"].split(b"&")
        request.scope["query_string"] = b"&".join(p for p in pairs if not p.startswith(b"token="))

    def _check_host(self, request: HTTPConnection) -> None:
        """A page whose own name has been pointed at this machine passes the Origin check."""
        header = request.headers.get("Host", "localhost")
        try:
            name = normal_host(header)
        except ValueError:
            name = header
        ip = as_ip(name)
        if name not in self._hosts and not (ip and (ip.is_loopback or self._token)):
            shown = ascii(name[:_LOGGED_LETTERS])
            raise self._refusal(
                403, f"Refused the unknown Host {shown}. If it is yours, add --allow-host {shown}"
            )

    def _check_origin(self, request: HTTPConnection) -> None:
        origin = request.headers.get("Origin")
        if origin is None or origin in self.origins:
            return
        host = request.headers.get("Host", "").lower()
        if origin not in (f"http://{host}", f"https://{host}"):
            shown = ascii(origin[:_LOGGED_LETTERS])
            raise self._refusal(
                403, f"Refused a page from {shown}. If it is yours, add --allow-origin {shown}"
            )

    def _refusal(self, status: int, reason: str) -> RefusalError:
        self._metrics.refused.inc()
        self._log.warn(reason)
        return RefusalError(status, reason)
