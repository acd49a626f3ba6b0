"""The proxy's own CPU time for a small request on a kept connection, beside nginx's."""

import contextlib
import os
import socket
import ssl
import time
from pathlib import Path

import nginx
from lab import Authority, Network, Server, User
from lab.wire import ProxyClient
from report import Comparison

HOST, SECRET, BODY = "api.example.test", "bench-secret-0123456789abcdef", "x" * 1024
REQUEST = (
    f"GET /v1/items HTTP/1.1\r\nHost: {HOST}\r\nAuthorization: Bearer __key__\r\n\r\n".encode()
)
CONNECTIONS, REQUESTS, ROUNDS = 8, 40_000, 5

# The limiter still runs, but above the rate that this client can reach.
LIMITS = {
    "AGENT_VAULT_RATELIMIT_PROXY_RATE": "100000",
    "AGENT_VAULT_RATELIMIT_PROXY_BURST": "100000",
}


def cpu_seconds(pid: int) -> float:
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def drive(peers: list[ssl.SSLSocket], count: int) -> None:
    """One request in flight on each connection. Every answer is checked."""
    body = BODY.encode()
    for _ in range(count // len(peers)):
        for peer in peers:
            peer.sendall(REQUEST)
        for peer in peers:
            answer = peer.recv(4096)
            assert answer.startswith(b"HTTP/1.1 200"), answer
            while not answer.endswith(body):
                more = peer.recv(4096)
                assert more, answer
                answer += more


def microseconds_per_request(pid: int, peers: list[ssl.SSLSocket]) -> float:
    before = cpu_seconds(pid)
    drive(peers, REQUESTS)
    time.sleep(0.5)  # the request log is written in the background, and counts
    return (cpu_seconds(pid) - before) / REQUESTS * 1e6


def measure(network: Network, ca: Authority, user: User) -> Comparison:
    origin, front = network.add_host(HOST), network.add_host("front.example.test")
    certificate = user.root / "origin.pem"
    ca.write_certificate(certificate, HOST)
    origin_site = nginx.ORIGIN.format(address=origin, secret=SECRET, body=BODY)
    front_site = nginx.REVERSE_PROXY.format(
        address=front, origin=origin, host=HOST, secret=SECRET, roots=ca.path
    )
    server = Server(user, env=LIMITS)
    server.broker(HOST, KEY=SECRET)
    direct = ssl.create_default_context(cafile=ca.path)

    with contextlib.ExitStack() as stack:
        stack.enter_context(nginx.serve(user.root / "origin", certificate, origin, origin_site))
        nginx_pid = stack.enter_context(
            nginx.serve(user.root / "front", certificate, front, front_site)
        )
        client = stack.enter_context(contextlib.closing(ProxyClient(server)))
        for context in (client.tls, direct):
            context.set_ecdh_curve(nginx.TLS_GROUP)
        ours = [client.tunnel(HOST) for _ in range(CONNECTIONS)]
        theirs = [
            stack.enter_context(
                direct.wrap_socket(socket.create_connection((front, 443)), server_hostname=HOST)
            )
            for _ in range(CONNECTIONS)
        ]
        ciphers = {(peer.cipher() or ("",))[0] for peer in ours + theirs}
        assert ciphers == {nginx.TLS_CIPHER}, ciphers
        drive(ours, 2000)
        drive(theirs, 2000)

        what = f"CPU per 1 KiB keep-alive request ({nginx.TLS_GROUP}, {nginx.TLS_CIPHER})"
        result = Comparison(what, "us", "nginx", 2, [], [])
        for _ in range(ROUNDS):
            result.ours.append(microseconds_per_request(server.process.pid, ours))
            result.theirs.append(microseconds_per_request(nginx_pid, theirs))
    assert "dropped" not in server.log.read_text(), "log rows were dropped, so not all paid for"
    return result
