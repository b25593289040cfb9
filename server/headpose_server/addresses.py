"""Host names, origins and the listening socket."""

import errno
import os
import socket
from ipaddress import IPv4Address, IPv6Address, ip_address
from urllib.parse import urlsplit

from headpose.errors import HeadposeError

_DEFAULT_PORTS = {"http": ":80", "https": ":443"}


def as_ip(host: str) -> IPv4Address | IPv6Address | None:
    try:
        return ip_address(host)
    except ValueError:
        return None


def normal_host(text: str) -> str:
    """The name in NAME or NAME:PORT, in lower case."""
    parts = urlsplit(f"//{text}")
    if not parts.hostname or parts.netloc != text or "@" in text or "*" in text:
        raise ValueError(f"expected a host name such as desk.local, got {text!r}")
    return parts.hostname.rstrip(".")


def normal_origin(text: str) -> str:
    """The origin as a browser would send it."""
    if text == "null":
        return text
    parts = urlsplit(text.lower())
    if not parts.scheme or not parts.hostname or parts.path not in ("", "/") or "*" in text:
        raise ValueError(f"expected an origin such as http://localhost:5173, got {text!r}")
    return f"{parts.scheme}://{parts.netloc.removesuffix(_DEFAULT_PORTS.get(parts.scheme, ''))}"


def http_url(host: str, port: int) -> str:
    """Where a client on this machine reaches a service that is bound to `host`."""
    if (ip := as_ip(host)) and ip.is_unspecified:
        host = "127.0.0.1" if ip.version == 4 else "::1"
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


def listen(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        return socket.create_server((host, port), family=family)
    except (OSError, TypeError) as error:
        number = getattr(error, "errno", None) or 0
        if number == errno.EADDRINUSE:
            reason = "the port is in use; stop the program that has it, or choose another --port"
        else:
            reason = os.strerror(number) if number > 0 else "not an address of this machine"
        raise HeadposeError(f"cannot listen on {host} port {port}: {reason}") from error
