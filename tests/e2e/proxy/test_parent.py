"""Going out through a company's proxy."""

import base64
import contextlib
import socket
import threading

import pytest

from lab import Response
from lab.wire import read_exactly, read_until

HOST, DIRECT, SECRET = "api.example.test", "direct.corp.test", "real-secret-0123456789"
PARENT, PASSWORD, LOGIN = "parent.corp.test", b"p@ss:w/rd", "me:p%40ss%3Aw%2Frd"


class Parent:
    """Speaks HTTP and SOCKS5 on one port, wants a login, and alone knows where `routes` are."""

    def __init__(self, upstreams):
        self.routes, self.asked = {}, []
        upstreams.raw(PARENT, self.serve, 3128)

    def serve(self, peer):
        socks = peer.recv(1, socket.MSG_PEEK) == b"\x05"
        with contextlib.suppress(PermissionError):
            host, port, first = self.socks(peer) if socks else self.http(peer)
            with socket.create_connection((self.routes[host], port)) as origin:
                origin.sendall(first)
                threading.Thread(target=self.pump, args=(origin, peer), daemon=True).start()
                self.pump(peer, origin)

    def http(self, peer):
        head = read_until(peer)
        login = b"Proxy-Authorization: Basic " + base64.b64encode(b"me:" + PASSWORD) + b"\r\n"
        if login not in head:
            peer.sendall(b"HTTP/1.1 407 No\r\nContent-Length: 0\r\n\r\n")
            raise PermissionError
        method, target, _ = head.decode().split(" ", 2)
        self.asked.append(f"{method} {target}")
        if method != "CONNECT":
            return target.split("/")[2], 80, head.replace(login, b"")
        peer.sendall(b"HTTP/1.0 200 Fine\r\n\r\n")
        return target.split(":")[0], int(target.split(":")[1]), b""

    def socks(self, peer):
        def counted(skip=0):
            return read_exactly(peer, read_exactly(peer, skip + 1)[-1])

        assert 2 in counted(skip=1)
        peer.sendall(b"\x05\x02")
        if (counted(skip=1), counted()) != (b"me", PASSWORD):
            peer.sendall(b"\x01\x01")
            raise PermissionError
        peer.sendall(b"\x01\x00")
        host, port = counted(skip=4).decode(), int.from_bytes(read_exactly(peer, 2), "big")
        self.asked.append(f"SOCKS {host}:{port}")
        peer.sendall(b"\x05\x00\x00\x01" + bytes(6))
        return host, port, b""

    @staticmethod
    def pump(source, sink):
        with contextlib.suppress(OSError):
            while data := source.recv(1 << 16):
                sink.sendall(data)
            sink.shutdown(socket.SHUT_WR)


@pytest.fixture
def parent(upstreams, resolver):
    return Parent(upstreams)


def behind(url):
    return {"AGENT_VAULT_UPSTREAM_PROXY": url, "AGENT_VAULT_UPSTREAM_NO_PROXY": "x, .corp.test"}


@pytest.mark.parametrize(
    ("scheme", "asked"),
    [
        ("http", [f"CONNECT {HOST}:443", f"GET http://{HOST}/plain", f"CONNECT {HOST}:22"]),
        ("socks5", [f"SOCKS {HOST}:{port}" for port in (443, 80, 22)]),
    ],
)
def test_all_traffic_goes_through_it_but_what_is_exempt(
    new_server, new_client, upstreams, ca, parent, scheme, asked
):
    address = parent.routes[HOST] = "198.51.100.200"  # the name does not resolve for the server
    secure = upstreams.https(address, tls=ca.server_context(HOST))
    upstreams.http(address), upstreams.https(DIRECT)
    upstreams.raw(address, lambda peer: peer.sendall(b"SSH"), 22)
    server = new_server(env=behind(f"{scheme}://{LOGIN}@{PARENT}:3128"))
    server.broker(f"{HOST}:443", KEY=SECRET)
    server.add_service(f"{HOST}:22", {"type": "tunnel"})
    client = new_client(server)

    assert client.https(HOST).body == client.http(f"http://{HOST}/plain").body == b"ok"
    assert read_exactly(client.connect(f"{HOST}:22"), 3) == b"SSH"
    assert client.https(DIRECT).body == b"ok"
    assert parent.asked == asked
    assert secure.requests[0].headers.items()[1:] == [("Authorization", f"Bearer {SECRET}")]


@pytest.mark.parametrize("scheme", ["http", "socks5"])
def test_a_wrong_login_is_named_and_not_shown(new_server, new_client, parent, scheme):
    server = new_server(env=behind(f"{scheme}://me:hunter2@{PARENT}:3128"))
    client = new_client(server)
    for refusal in (client.https(HOST), client.http(f"http://{HOST}/")):
        assert refusal.status == 502
        assert "parent proxy" in refusal.json()["message"]
        assert "check the user and password" in refusal.json()["message"]
        assert b"hunter2" not in refusal.body
    assert "hunter2" not in server.log.read_text()


def test_a_parent_that_quotes_the_request_does_not_give_its_login_away(
    new_server, new_client, upstreams, resolver
):
    def quote(request):
        return Response(400, request.headers["Proxy-Authorization"].encode())

    upstreams.http(PARENT, quote, 3128)
    client = new_client(new_server(env=behind(f"http://{LOGIN}@{PARENT}:3128")))
    assert client.http(f"http://{HOST}/").body == b"Basic bWU6" + b"*" * 12


def test_the_guard_still_judges_what_resolves_here(new_server, new_client, network, parent):
    network.point(HOST, "127.0.0.2")
    client = new_client(new_server(env=behind(f"http://{LOGIN}@{PARENT}:3128")))
    assert "private network" in client.https(HOST).json()["message"]
    assert parent.asked == []


def test_a_bad_setting_stops_the_start_and_a_child_never_inherits_it(server, new_user):
    setting = behind("ftp://me:hunter2@parent.corp.test")
    done = new_user().run("server", "--password-stdin", input="\n", env=setting, status=1)
    assert "AGENT_VAULT_UPSTREAM_PROXY" in done.stderr
    assert "hunter2" not in done.stderr + server.user.run("run", "--", "env", env=setting).stdout


def test_a_server_is_never_its_own_parent(server, new_client, resolver):
    server.stop()
    server.env = behind(f"http://localhost:{server.proxy_port}")
    server.start()
    assert "own address" in new_client(server).https(HOST).json()["message"]


def test_a_server_started_inside_a_run_does_not_loop(server, new_client, upstreams):
    mock = upstreams.https(HOST)
    server.broker(HOST, KEY=SECRET)
    entries = server.user.run("run", "--", "env", "-0").stdout.split("\0")[:-1]
    server.stop()
    server.env = dict(entry.split("=", 1) for entry in entries)
    assert server.env["HTTPS_PROXY"].endswith(f":{server.proxy_port}")
    server.start()
    assert new_client(server).https(HOST).status == 200
    assert len(mock.requests) == 1
