"""Upstream servers that record what reaches them. Each connection has a thread."""

import contextlib
import http.client
import io
import ipaddress
import json
import socket
import ssl
import threading
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any

from lab.certs import Authority
from lab.network import Network


@dataclass
class Request:
    method: str
    target: str
    headers: http.client.HTTPMessage  # any case; get_all() for repeats, items() for wire order
    body: bytes

    @property
    def path(self) -> str:
        return self.target.partition("?")[0]

    def json(self) -> Any:
        return json.loads(self.body)


@dataclass
class Response:
    """A body of bytes is sent with its length; any other iterable, chunk by chunk."""

    status: int = 200
    body: bytes | Iterable[bytes] = b"ok"
    headers: dict[str, str] | list[tuple[str, str]] = field(default_factory=dict)


Handler = Callable[[Request], Response]
RawHandler = Callable[[socket.socket], None]


def _read_body(stream: io.BufferedReader, headers: http.client.HTTPMessage) -> bytes:
    if headers["Transfer-Encoding"] != "chunked":
        return stream.read(int(headers["Content-Length"] or 0))
    chunks = []
    while size := int(stream.readline().partition(b";")[0] or b"0", 16):
        chunks.append(stream.read(size))
        stream.readline()
    http.client.parse_headers(stream)
    return b"".join(chunks)


def _send(peer: socket.socket, response: Response, head_only: bool) -> None:
    headers, body = response.headers, response.body
    fields = list(headers.items() if isinstance(headers, dict) else headers)
    if isinstance(body, bytes):
        fields.append(("Content-Length", str(len(body))))
    else:
        fields.append(("Transfer-Encoding", "chunked"))
    lines = [f"HTTP/1.1 {response.status} {http.client.responses.get(response.status, 'Other')}"]
    lines += [f"{name}: {value}" for name, value in fields]
    head = "\r\n".join([*lines, "", ""]).encode("latin-1")
    if head_only:
        peer.sendall(head)
    elif isinstance(body, bytes):
        peer.sendall(head + body)
    else:
        peer.sendall(head)
        for chunk in filter(None, body):
            peer.sendall(b"%x\r\n%s\r\n" % (len(chunk), chunk))
        peer.sendall(b"0\r\n\r\n")


class Mock:
    """Listens until closed. `requests` stays empty under a raw handler."""

    def __init__(self, address: str, port: int, tls: ssl.SSLContext | None) -> None:
        family = socket.AF_INET6 if ":" in address else socket.AF_INET
        self._listener = socket.create_server((address, port), family=family, backlog=1024)
        self._tls = tls
        self._open: set[socket.socket] = set()
        self.address = address
        self.port: int = self._listener.getsockname()[1]
        self.connections = 0
        self.requests: list[Request] = []

    def serve_raw(self, handler: RawHandler) -> "Mock":
        self._acceptor = threading.Thread(target=self._accept, args=(handler,), daemon=True)
        self._acceptor.start()
        return self

    def serve_http(self, handler: Handler | None) -> "Mock":
        return self.serve_raw(lambda peer: self._speak_http(peer, handler))

    def close(self) -> None:
        """Stop listening and cut every connection."""
        with contextlib.suppress(OSError):
            self._listener.shutdown(socket.SHUT_RDWR)
        self._acceptor.join()
        self._listener.close()
        for peer in list(self._open):
            with contextlib.suppress(OSError):
                socket.socket.shutdown(peer, socket.SHUT_RDWR)

    def _accept(self, handler: RawHandler) -> None:
        with contextlib.suppress(OSError):
            while True:
                peer, _ = self._listener.accept()
                self.connections += 1
                threading.Thread(target=self._serve, args=(peer, handler), daemon=True).start()

    def _serve(self, peer: socket.socket, handler: RawHandler) -> None:
        # A peer that hangs up or refuses our certificate is no fault of the mock's.
        with contextlib.suppress(OSError):
            try:
                peer.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                if self._tls:
                    peer = self._tls.wrap_socket(peer, server_side=True)
                self._open.add(peer)
                handler(peer)
            finally:
                self._open.discard(peer)
                peer.close()

    def _speak_http(self, peer: socket.socket, handler: Handler | None) -> None:
        with peer.makefile("rb") as stream:
            while line := stream.readline():
                method, target, _ = line.decode("latin-1").split(" ")
                headers = http.client.parse_headers(stream)
                if headers["Expect"] == "100-continue":
                    peer.sendall(b"HTTP/1.1 100 Continue\r\n\r\n")
                request = Request(method, target, headers, _read_body(stream, headers))
                self.requests.append(request)
                _send(peer, handler(request) if handler else Response(), method == "HEAD")
                if headers["Connection"] == "close":
                    return


class Upstreams:
    """Starts mocks. `host` is a name, which gets an address, or a local address. Port 0 is any."""

    def __init__(self, network: Network, ca: Authority) -> None:
        self._network, self._ca = network, ca
        self._mocks: list[Mock] = []

    def http(self, host: str, handler: Handler | None = None, port: int = 80) -> Mock:
        """Without a handler, every request gets 200 and "ok"."""
        return self._listen(host, port, False).serve_http(handler)

    def https(
        self,
        host: str,
        handler: Handler | None = None,
        port: int = 443,
        tls: ssl.SSLContext | None = None,
    ) -> Mock:
        """`tls` replaces the certificate from the lab's CA."""
        return self._listen(host, port, tls or True).serve_http(handler)

    def raw(
        self, host: str, handler: RawHandler, port: int, tls: ssl.SSLContext | bool = False
    ) -> Mock:
        """`handler` gets each connection, after the handshake if any; it closes on return."""
        return self._listen(host, port, tls).serve_raw(handler)

    def close(self) -> None:
        for mock in self._mocks:
            mock.close()
        self._network.forget_hosts()

    def _listen(self, host: str, port: int, tls: ssl.SSLContext | bool) -> Mock:
        try:
            address = str(ipaddress.ip_address(host))
        except ValueError:
            address = self._network.add_host(host)
        context = self._ca.server_context(host) if tls is True else tls or None
        self._mocks.append(Mock(address, port, context))
        return self._mocks[-1]
