"""--publish and --host-port, in both enforced modes."""

import hashlib
import os
import socket
import subprocess

import pytest

from lab.wire import read_to_end

# Serves one connection on each address, with the hash of all that it read, and tries two ports.
INSIDE = """
import hashlib, socket, sys
listeners = [
    socket.create_server((host, 3000 + i), family=socket.getaddrinfo(host, 0)[0][0])
    for i, host in enumerate(sys.argv[3:])
]
def ask(port):
    try:
        with socket.create_connection(("127.0.0.1", port), 10) as peer:
            return peer.makefile().read()
    except ConnectionRefusedError:
        return "refused"
print(ask(int(sys.argv[1])), ask(int(sys.argv[2])), flush=True)
for listener in listeners:
    with listener.accept()[0] as peer:
        peer.sendall(hashlib.sha256(peer.makefile("rb").read()).digest())
"""


def greeter(upstreams, greeting):
    return upstreams.raw("127.0.0.1", lambda peer: peer.sendall(greeting), 0)


def check_both_ways(server, upstreams, mode, addresses):
    named, other = greeter(upstreams, b"named"), greeter(upstreams, b"other")
    flags = [f"--publish={4000 + i}:{3000 + i}" for i in range(len(addresses))]
    launcher = server.user.spawn(
        *("run", f"--sandbox={mode}", *flags, "--publish=4100", f"--host-port={named.port}"),
        *("--", "python3", "-c", INSIDE, str(named.port), str(other.port), *addresses),
        stdin=subprocess.PIPE,
    )
    assert launcher.stdout.readline() == "named refused\n", launcher.communicate(timeout=30)
    assert (named.connections, other.connections) == (1, 0)

    # Nothing listens behind 4100; 3000 is not the host's port; and only 127.0.0.1 is bound.
    with pytest.raises(ConnectionResetError), socket.create_connection(("127.0.0.1", 4100)) as peer:
        peer.recv(1)
    for address in [("127.0.0.1", 3000), ("127.0.0.2", 4000)]:
        with pytest.raises(ConnectionRefusedError):
            socket.create_connection(address)

    for i in range(len(addresses)):
        upload = os.urandom(4 << 20)
        with socket.create_connection(("127.0.0.1", 4000 + i), 20) as peer:
            peer.sendall(upload)
            peer.shutdown(socket.SHUT_WR)
            assert read_to_end(peer) == hashlib.sha256(upload).digest()
    assert launcher.wait(30) == 0
    with pytest.raises(ConnectionRefusedError):
        socket.create_connection(("127.0.0.1", 4000))


def test_a_container_opens_the_named_ports_alone(docker, server, upstreams):
    check_both_ways(server, upstreams, "container", ["127.0.0.1", "0.0.0.0"])


def test_a_native_sandbox_opens_the_named_ports_alone(server, upstreams):
    check_both_ways(server, upstreams, "native", ["127.0.0.1", "0.0.0.0", "::1"])


def test_a_port_that_cannot_be_opened_stops_the_launch(server, upstreams):
    taken = greeter(upstreams, b"").port
    api = server.address.rpartition(":")[2]
    for flags, complaint in [
        ([f"--publish={taken}:3000"], "choose one with HOSTPORT:3000"),
        ([f"--host-port={api}"], "the agent-vault server's port"),
        (["--publish=0"], "from 1 to 65535"),
        (["--publish=1:2:3"], "PORT or HOSTPORT:PORT"),
        (["--host-port=65536"], "from 1 to 65535"),
        (["--publish=4000:1", "--publish=4000:2"], "given twice"),
        (["--publish=4000:3000", "--host-port=4000"], "give it once"),
        (["--publish=4000:3000", "--host-port=3000"], "give it once"),
        ([f"--host-port={5000 + i}" for i in range(33)], "32 times at most"),
        (["--sandbox=process", "--publish=3000"], "need --sandbox"),
        (["--sandbox=container", "--no-firewall", "--publish=3000"], "drop --no-firewall"),
    ]:
        done = server.user.run(
            "run", *flags, "--", "echo", "ran", env={"AGENT_VAULT_SANDBOX": "native"}, status=1
        )
        assert (complaint in done.stderr, done.stdout) == (True, ""), done.stderr
