"""HTTP/1 byte by byte, for what no well-behaved client or server would send."""

import base64
import contextlib
import http.client
import json
import socket
import ssl
from dataclasses import dataclass
from typing import Any

from lab.server import Server

TIMEOUT = 20


@dataclass
class Answer:
    status: int
    reason: str
    headers: http.client.HTTPMessage
    body: bytes

    def json(self) -> Any:
        return json.loads(self.body)


def read_until(peer: socket.socket, end: bytes = b"\r\n\r\n") -> bytes:
    """Take nothing past `end`. Less comes back only if the peer closes."""
    seen = bytearray()
    while not seen.endswith(end) and (byte := peer.recv(1)):
        seen += byte
    return bytes(seen)


def read_exactly(peer: socket.socket, count: int) -> bytes:
    seen = bytearray()
    while len(seen) < count and (more := peer.recv(count - len(seen))):
        seen += more
    return bytes(seen)


def read_to_end(peer: socket.socket) -> bytes:
    """All that comes until the peer closes or resets."""
    seen = bytearray()
    with contextlib.suppress(ConnectionError, ssl.SSLError):
        while more := peer.recv(1 << 16):
            seen += more
    return bytes(seen)


def read_answer(peer: socket.socket, method: str = "GET") -> Answer:
    with contextlib.closing(http.client.HTTPResponse(peer, method=method)) as response:
        response.begin()
        return Answer(response.status, response.reason, response.headers, response.read())


def send_request(
    peer: socket.socket,
    method: str,
    target: str,
    headers: dict[str, str] | None = None,
    body: bytes | None = None,
) -> None:
    fields = (headers or {}) | ({} if body is None else {"Content-Length": str(len(body))})
    lines = [f"{method} {target} HTTP/1.1", *(f"{k}: {v}" for k, v in fields.items()), "", ""]
    peer.sendall("\r\n".join(lines).encode("latin-1") + (body or b""))


def ask(
    peer: socket.socket,
    method: str = "GET",
    target: str = "/",
    headers: dict[str, str] | None = None,
    body: bytes | None = None,
) -> Answer:
    send_request(peer, method, target, headers, body)
    return read_answer(peer, method)


class ProxyClient:
    """Talks to a server's proxy with one token. Closes its sockets when closed."""

    def __init__(self, server: Server, token: str | None = None) -> None:
        self.server = server
        self.token = token or server.mint()
        basic = base64.b64encode(f"{self.token}:".encode()).decode()
        self.authorization = {"Proxy-Authorization": f"Basic {basic}"}
        self.tls = ssl.create_default_context(cadata=server.ca_pem())
        self.tls.verify_flags |= ssl.VERIFY_X509_STRICT
        self._sockets = contextlib.ExitStack()

    def dial(self) -> socket.socket:
        address = ("127.0.0.1", self.server.proxy_port)
        return self._sockets.enter_context(socket.create_connection(address, TIMEOUT))

    def connect(self, authority: str) -> socket.socket:
        """A tunnel, before any TLS."""
        peer = self.dial()
        send_request(peer, "CONNECT", authority, self.authorization)
        assert read_until(peer) == b"HTTP/1.1 200 Connection Established\r\n\r\n"
        return peer

    def tunnel(self, host: str, port: int = 443) -> ssl.SSLSocket:
        peer = self.connect(f"{host}:{port}")
        name = host.strip("[]").rstrip(".")
        return self._sockets.enter_context(self.tls.wrap_socket(peer, server_hostname=name))

    def https(
        self,
        host: str,
        target: str = "/",
        method: str = "GET",
        headers: dict[str, str] | None = None,
        body: bytes | None = None,
        port: int = 443,
    ) -> Answer:
        with self.tunnel(host, port) as peer:
            return ask(peer, method, target, {"Host": host} | (headers or {}), body)

    def http(self, url: str, headers: dict[str, str] | None = None) -> Answer:
        with self.dial() as peer:
            return ask(peer, "GET", url, self.authorization | (headers or {}))

    def close(self) -> None:
        self._sockets.close()
