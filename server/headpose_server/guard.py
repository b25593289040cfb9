"""Who may talk to the service: checks of Host, Origin and token."""

import logging
import secrets
import socket
from collections.abc import Collection

from aiohttp import web

from headpose_server.addresses import as_ip, normal_host
from headpose_server.metrics import Metrics
from headpose_server.quiet_log import QuietLog
from headpose_server.replies import Handler, RefusalError, json_reply
from headpose_server.settings import Settings

_HEADERS = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": "default-src 'self'; base-uri 'none'; frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "Server": "headpose",
    "X-Content-Type-Options": "nosniff",
}
_PREFLIGHT = {
    "Access-Control-Allow-Headers": "Authorization, Content-Type",
    "Access-Control-Allow-Methods": "GET, POST, PUT, DELETE",
    "Access-Control-Max-Age": "600",
}
_LOGGED_LETTERS = 200


class Guard:
    """Stands before `handler`. `token` is None only on loopback; `public_paths` need none."""

    def __init__(
        self,
        handler: Handler,
        settings: Settings,
        token: str | None,
        public_paths: Collection[str],
        metrics: Metrics,
    ) -> None:
        self._handler = handler
        self._token = token
        self._public_paths = public_paths
        self._origins = settings.allow_origin
        self._hosts = {"localhost", settings.host.lower(), *settings.allow_host}
        if token:
            machine = socket.gethostname().lower()
            self._hosts |= {machine, f"{machine}.local"}
        self._metrics = metrics
        self._log = QuietLog(logging.getLogger(__name__))

    async def __call__(self, request: web.BaseRequest) -> web.StreamResponse:
        try:
            response = await self._admit(request)
        except RefusalError as refusal:
            response = json_reply({"detail": str(refusal)}, refusal.status, refusal.headers)
        if not response.prepared:
            response.headers.update(_HEADERS)
            if (origin := request.headers.get("Origin")) in self._origins:
                response.headers["Access-Control-Allow-Origin"] = origin
        return response

    async def _admit(self, request: web.BaseRequest) -> web.StreamResponse:
        self._check_host(request)
        self._check_origin(request)
        if request.method == "OPTIONS":
            return web.Response(status=204, headers=_PREFLIGHT)
        self._check_token(request)
        return await self._handler(request)

    def _check_host(self, request: web.BaseRequest) -> None:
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

    def _check_origin(self, request: web.BaseRequest) -> None:
        origin = request.headers.get("Origin")
        if origin is None or origin in self._origins:
            return
        host = request.headers.get("Host", "").lower()
        if origin not in (f"http://{host}", f"https://{host}"):
            shown = ascii(origin[:_LOGGED_LETTERS])
            raise self._refusal(
                403, f"Refused a page from {shown}. If it is yours, add --allow-origin {shown}"
            )

    def _check_token(self, request: web.BaseRequest) -> None:
        if self._token is None or request.path in self._public_paths:
            return
        scheme, _, offered = request.headers.get("Authorization", "").partition(" ")
        if scheme.lower() != "bearer":
            offered = request.query.get("token", "")
        offered_bytes = offered.strip().encode(errors="backslashreplace")
        if not secrets.compare_digest(offered_bytes, self._token.encode()):
            raise self._refusal(
                401,
                f"Refused {request.remote}: the token is missing or wrong. "
                "Send it as 'Authorization: Bearer TOKEN' or ?token=TOKEN",
            )

    def _refusal(self, status: int, reason: str) -> RefusalError:
        self._metrics.refused.inc()
        self._log.warn(reason)
        return RefusalError(
            status, reason, {"WWW-Authenticate": "Bearer"} if status == 401 else None
        )
