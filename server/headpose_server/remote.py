"""Asking a running service to do something. Run as a module, it is a health check."""

import json
import os
from contextlib import closing
from http.client import HTTPConnection, HTTPException
from pathlib import Path

from headpose.errors import HeadposeError
from headpose_server.addresses import http_url
from headpose_server.settings import Settings, load_settings

_TIMEOUT_SECONDS = 5
_MAX_REPLY_BYTES = 4096


def ask(settings: Settings, method: str, path: str) -> str:
    """The `detail` of the reply from the service that `settings` describe."""
    url = http_url(settings.host, settings.port)
    headers = {"Authorization": f"Bearer {settings.token}"} if settings.token else {}
    try:
        # Unlike urllib, this follows no redirect and uses no proxy, so the token goes nowhere else.
        with closing(HTTPConnection(url.removeprefix("http://"), timeout=_TIMEOUT_SECONDS)) as link:
            link.request(method, path, headers=headers)
            reply = link.getresponse()
            detail = str(json.loads(reply.read(_MAX_REPLY_BYTES))["detail"])
    except OSError as error:
        raise HeadposeError(
            f"cannot reach {url} ({error.strerror or error}): is headpose serve running there?"
        ) from error
    except (HTTPException, ValueError, LookupError, TypeError) as error:
        raise HeadposeError(f"{url} does not answer as headpose serve does") from error
    if reply.status == 401:
        raise HeadposeError(f"{url} needs its token: give --token, or set HEADPOSE_TOKEN")
    if reply.status != 200:
        raise HeadposeError(f"{url}: {detail}")
    return detail


if __name__ == "__main__":
    config = os.environ.get("HEADPOSE_CONFIG")
    try:
        ask(load_settings({}, Path(config) if config else None), "GET", "/healthz")
    except HeadposeError as failure:
        raise SystemExit(str(failure)) from None
