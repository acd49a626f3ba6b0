"""HTTP/2 frame by frame, on the h2 library: a client, and an origin that records requests."""

import collections
import contextlib
import http.client
import socket
import ssl
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

from h2 import events
from h2.config import H2Configuration
from h2.connection import H2Connection

from lab.certs import Authority
from lab.mocks import Handler, Mock, Request, Response, Upstreams

Fields = list[tuple[str, str]]


@dataclass
class Message:
    """What one stream has brought so far."""

    interim: list[Fields] = field(default_factory=list)
    head: Fields = field(default_factory=list)
    body: bytearray = field(default_factory=bytearray)
    trailers: Fields = field(default_factory=list)
    ended: bool = False
    reset: int | None = None

    @property
    def status(self) -> int:
        return int(dict(self.head)[":status"])


def _text(fields: Iterable[tuple[bytes, bytes]]) -> Fields:
    return [(name.decode("latin-1"), value.decode("latin-1")) for name, value in fields]


class Peer:
    """Either end of a connection. It sends whatever it is told to, valid or not."""

    def __init__(self, sock: socket.socket, client: bool = True) -> None:
        lax = {"validate_outbound_headers": False, "normalize_outbound_headers": False}
        config = H2Configuration(client, header_encoding=None, **lax)  # type: ignore[arg-type]
        self.socket, self.h2 = sock, H2Connection(config)
        self.messages: dict[int, Message] = collections.defaultdict(Message)
        self.stalled: set[int] = set()  # streams whose window is not opened again
        self.goaway: events.ConnectionTerminated | None = None
        self.h2.initiate_connection()
        self.flush()

    def flush(self) -> None:
        self.socket.sendall(self.h2.data_to_send())

    def until(self, condition: Callable[[], object]) -> None:
        self.flush()
        while not condition():
            data = self.socket.recv(1 << 16)
            if not data:
                raise ConnectionResetError("the peer closed the connection")
            for event in self.h2.receive_data(data):
                self._note(event)
            with contextlib.suppress(OSError):  # what has arrived still counts
                self.flush()

    def start(self, host: str, path: str = "/", method: str = "GET", *more: tuple[str, str]) -> int:
        """Send a request's head. Only GET and HEAD end there."""
        stream = self.h2.get_next_available_stream_id()
        head = [(":method", method), (":scheme", "https"), (":authority", host), (":path", path)]
        self.h2.send_headers(stream, [*head, *more], end_stream=method in ("GET", "HEAD"))
        self.flush()
        return stream

    def send(self, stream: int, data: bytes, end: bool = False) -> None:
        view = memoryview(data)
        while view:
            # A window is negative for a while if the peer starts it below the default.
            self.until(lambda: self.h2.local_flow_control_window(stream) > 0)
            size = min(self.h2.local_flow_control_window(stream), 1 << 14)
            self.h2.send_data(stream, bytes(view[:size]))
            view = view[size:]
        if end:
            self.h2.end_stream(stream)
        self.flush()

    def finish(self, stream: int) -> Message:
        message = self.messages[stream]
        self.until(lambda: message.ended or message.reset is not None)
        return message

    def _note(self, event: events.Event) -> None:
        if isinstance(event, events.ConnectionTerminated):
            self.goaway = event
        elif isinstance(event, events.InformationalResponseReceived):
            self.messages[event.stream_id].interim.append(_text(event.headers))
        elif isinstance(event, events.RequestReceived | events.ResponseReceived):
            self.messages[event.stream_id].head = _text(event.headers)
        elif isinstance(event, events.TrailersReceived):
            self.messages[event.stream_id].trailers = _text(event.headers)
        elif isinstance(event, events.StreamEnded):
            self.messages[event.stream_id].ended = True
        elif isinstance(event, events.StreamReset):
            self.messages[event.stream_id].reset = event.error_code
        elif isinstance(event, events.DataReceived):
            self.messages[event.stream_id].body += event.data
            if event.stream_id not in self.stalled:
                self.h2.acknowledge_received_data(event.flow_controlled_length, event.stream_id)


def server_context(ca: Authority, host: str) -> ssl.SSLContext:
    context = ca.server_context(host)
    context.set_alpn_protocols(["h2"])
    return context


def raw_origin(
    upstreams: Upstreams, ca: Authority, host: str, handler: Callable[[Peer], object]
) -> Mock:
    def serve(sock: socket.socket) -> None:
        peer = Peer(sock, client=False)
        handler(peer)
        peer.until(lambda: False)

    return upstreams.raw(host, serve, 443, tls=server_context(ca, host))


def respond(peer: Peer, stream: int, response: Response) -> None:
    headers = response.headers
    fields = headers.items() if isinstance(headers, dict) else headers
    peer.h2.send_headers(
        stream, [(":status", str(response.status)), *((k.lower(), v) for k, v in fields)]
    )
    for piece in [response.body] if isinstance(response.body, bytes) else response.body:
        peer.send(stream, piece)
    peer.send(stream, b"", end=True)


def origin(upstreams: Upstreams, ca: Authority, host: str, handler: Handler | None = None) -> Mock:
    """Like Upstreams.https, but it speaks only HTTP/2, and answers in the order of asking."""

    def serve(peer: Peer) -> None:
        for stream in range(1, 1 << 20, 2):
            message = peer.finish(stream)
            if not message.ended:
                continue
            pseudo, headers = dict(message.head), http.client.HTTPMessage()
            headers["Host"] = pseudo[":authority"]
            for name, value in message.head:
                if not name.startswith(":"):
                    headers[name] = value
            request = Request(pseudo[":method"], pseudo[":path"], headers, bytes(message.body))
            mock.requests.append(request)
            respond(peer, stream, handler(request) if handler else Response())

    mock = raw_origin(upstreams, ca, host, serve)
    return mock
