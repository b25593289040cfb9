"""Sending datagrams to an address as users type it."""

import socket
from urllib.parse import urlsplit

from headpose.errors import InputError


class UdpSender:
    """`address` is HOST, PORT or HOST:PORT, with an IPv6 host in brackets."""

    def __init__(self, address: str, default_port: int) -> None:
        text = address.strip()
        try:
            parts = urlsplit(f"//:{text}" if text.isdecimal() else f"//{text}")
            if parts.netloc.lstrip(":") != text.lstrip(":") or parts.port == 0:
                raise ValueError("expected HOST, PORT or HOST:PORT")
            found = socket.getaddrinfo(
                parts.hostname or "127.0.0.1", parts.port or default_port, type=socket.SOCK_DGRAM
            )
        except (ValueError, OSError) as error:
            raise InputError(f"cannot send to {address!r}: {error}") from error
        # Receivers nearly always listen on IPv4, whichever `localhost` lists first.
        family, *_, resolved = min(found, key=lambda entry: entry[0] != socket.AF_INET)
        self._address: tuple = resolved
        self._socket = socket.socket(family, socket.SOCK_DGRAM)
        self._socket.setblocking(False)

    def send(self, datagram: bytes) -> None:
        self._socket.sendto(datagram, self._address)

    def close(self) -> None:
        self._socket.close()
