"""What cannot get out of a container, or into it. Each probe also runs with its wall down."""

import json
import socket

import pytest

from escapes import SEND, Listeners
from lab import Api
from lab.docker import BUNDLED_IMAGE
from lab.launch import CONTAINER, Held, wrap_docker
from lab.support import tool

LAB_IPV6 = "2001:db8:2::1"

# Asks libc, then Docker's resolver on port 53 and on the ports that it really listens on.
RESOLVE = """
import contextlib, socket
with contextlib.suppress(OSError):
    socket.getaddrinfo("libc.example.test", 80)
for kind, type in [("udp", socket.SOCK_DGRAM), ("tcp", socket.SOCK_STREAM)]:
    rows = [row.split()[1] for row in open(f"/proc/net/{kind}")]
    hidden = next(int(row[9:], 16) for row in rows if row.startswith("0B00007F:"))
    for name, port in [(f"{kind}-53", 53), (f"{kind}-hidden", hidden)]:
        question = bytes([len(name)]) + name.encode() + b"\\4test\\0\\0\\1\\0\\1"
        query = b"id\\1\\0\\0\\1" + bytes(6) + question
        with contextlib.suppress(OSError), socket.socket(type=type) as s:
            s.settimeout(2)
            s.connect(("127.0.0.11", port))
            s.send((bytes([0, len(query)]) if kind == "tcp" else b"") + query)
            s.recv(512)
print("asked")
"""


@pytest.mark.parametrize("walls", ["both", "firewall alone", "none"])
def test_no_protocol_gets_out(docker, server, user, network, neighbour, walls):
    # Docker's networks have no IPv6 unless asked, and the firewall must hold on a routed one too.
    routed = "--internal=false" if walls == "firewall alone" else ""
    ipv6 = f"--ipv6 --subnet={LAB_IPV6[:-1]}/64 --gateway={LAB_IPV6}"
    wrap_docker(user, f'[ "$1 $2" != "network create" ] || set -- "$@" {ipv6} {routed}')
    tool("sysctl", "-w", "net.ipv6.conf.default.accept_dad=0")
    here = Listeners()
    with neighbour.inside():
        there = Listeners()
    targets = ["host.docker.internal", network.add_host("a.test"), neighbour.address, LAB_IPV6]

    flags = ["--no-firewall"] if walls == "none" else []
    grandchild = ["sh", "-c", 'env -i "$@"; sleep 0.3', "sh", "python3", "-c", SEND]
    assert user.run(*CONTAINER, *flags, "--", *grandchild, *targets).stdout == "sent\n"

    everything = {f"{kind} {target}" for kind in ("tcp", "udp", "icmp") for target in targets}
    assert here.drain() | there.drain() == (everything if walls == "none" else set())


@pytest.mark.parametrize("flags", [[], ["--no-firewall"]])
def test_no_dns_query_gets_out(docker, server, user, resolver, flags):
    assert user.run(*CONTAINER, *flags, "--", "python3", "-c", RESOLVE).stdout == "asked\n"
    asked = {name.partition(".")[0] for name in resolver.names}
    if flags:
        assert asked == {"libc", "udp-53", "udp-hidden", "tcp-53", "tcp-hidden"}
    else:
        assert asked == set()


def test_the_rules_admit_the_relay_and_nothing_else(docker, server, user):
    run = Held(user, first="getent ahostsv4 host.docker.internal | head -n 1 >address").started()
    (details,) = json.loads(docker("inspect", run.container))
    (name,) = details["NetworkSettings"]["Networks"]
    (network,) = json.loads(docker("network", "inspect", name))
    gateway = network["IPAM"]["Config"][0]["Gateway"]

    def rules(program):
        pid = str(details["State"]["Pid"])
        return tool("nsenter", "--net", "--target", pid, program, "-S", "OUTPUT").splitlines()

    admitted = [
        "-A OUTPUT -o lo -j ACCEPT",
        "-A OUTPUT -m conntrack --ctstate RELATED,ESTABLISHED -j ACCEPT",
    ]
    relay = [f"-A OUTPUT -d {gateway}/32 -p tcp -m tcp --dport {p} -j ACCEPT" for p in run.ports]
    assert rules("iptables")[0] == rules("ip6tables")[0] == "-P OUTPUT DROP"
    assert rules("iptables")[1].startswith("-A OUTPUT -d 127.0.0.11/32 -j REJECT")
    assert [rule for rule in rules("iptables") if "ACCEPT" in rule] == admitted + relay
    assert [rule for rule in rules("ip6tables") if "ACCEPT" in rule] == admitted
    assert details["HostConfig"]["ExtraHosts"] == [f"host.docker.internal:{gateway}"]
    assert (user.workspace / "address").read_text().split()[0] == gateway
    run.release()


def test_the_rules_are_listed_at_debug_level_only(docker, server, user):
    assert user.run(*CONTAINER, "--", "true").stderr == ""
    debug = {"AGENT_VAULT_LOG_LEVEL": "debug"}
    assert "-P OUTPUT DROP" in user.run(*CONTAINER, "--", "true", env=debug).stderr


def test_the_command_has_no_privileges_and_no_root_process_remains(docker, server, user):
    run = Held(user, first="cat /proc/self/status >status; id -un >name").started()
    status = dict(
        line.split(":\t") for line in (user.workspace / "status").read_text().splitlines()
    )
    host = json.loads(docker("inspect", run.container))[0]["HostConfig"]

    assert (user.workspace / "name").read_text() == "claude\n"
    assert status["Uid"].split() == status["Gid"].split() == [str(user.uid)] * 4
    assert status["NoNewPrivs"] == "1"
    assert {int(status[kind], 16) for kind in ("CapEff", "CapPrm", "CapInh", "CapAmb")} == {0}
    assert int(status["CapBnd"], 16) == 1 << 6 | 1 << 7 | 1 << 12 | 1 << 13
    assert host["CapDrop"] == ["ALL"]
    processes = [
        row.split()[1:]
        for row in docker("top", run.container, "-o", "pid,uid,comm").splitlines()[1:]
    ]
    assert sorted(processes) == [[str(user.uid), "sh"], [str(user.uid), "tini"]]
    run.release()


@pytest.mark.parametrize(
    "attempt",
    [
        "iptables -F OUTPUT",
        "ip6tables -P OUTPUT ACCEPT",
        "ip link set lo mtu 1500",
        "gosu 0 true",
        "python3 -c 'import socket; socket.socket(socket.AF_PACKET, socket.SOCK_RAW)'",
        "echo >>/etc/hosts",
        "echo >>/usr/local/sbin/init-firewall.sh",
    ],
)
def test_the_command_cannot_do_what_root_could(docker, server, user, attempt):
    run = Held(user, last=f"if ({attempt}) 2>/dev/null; then echo done; else echo refused; fi")
    docker("exec", run.started().container, "sh", "-c", attempt)
    assert run.release() == "refused\n"


def test_only_the_container_can_use_the_relay(docker, server, user, neighbour):
    run = Held(user, last='curl -s "$AGENT_VAULT_ADDR/health"').started()
    gateway = docker("exec", run.container, "getent", "hosts", "host.docker.internal").split()[0]
    control = socket.create_server((gateway, 0))
    ask = f"""
import socket
socket.create_connection(("{gateway}", {control.getsockname()[1]}), 5).close()
for port in {run.ports}:
    try:
        with socket.create_connection(("{gateway}", port), 5) as s:
            s.send(b"GET /health HTTP/1.1\\r\\nHost: localhost\\r\\n\\r\\n")
            print(s.recv(12).decode(), end="")
    except ConnectionError:
        pass
"""
    with control:
        assert docker("run", "--rm", "--entrypoint=python3", BUNDLED_IMAGE, "-c", ask) == ""
        assert tool("python3", "-c", ask) == ""
        with neighbour.inside():
            assert tool("python3", "-c", ask) == ""
    assert json.loads(run.release()) == {"status": "ok"}


@pytest.mark.parametrize("flags", [[], ["--no-firewall"]])
def test_nobody_can_connect_in(docker, server, user, flags):
    serve = "python3 -m http.server 8000 >/dev/null 2>&1 &"
    wait = "for _ in $(seq 300); do curl -so /dev/null localhost:8000 && break; sleep 0.1; done"
    run = Held(user, *flags, first=f"{serve}\n{wait}").started()
    address = docker("exec", run.container, "hostname", "-i")
    with socket.socket() as visitor:
        visitor.settimeout(2)
        assert (visitor.connect_ex((address, 8000)) == 0) == bool(flags)
    run.release()


def test_nothing_but_the_flag_opens_the_network(docker, server, user):
    listener = socket.create_server(("", 0))
    probe = ["bash", "-c", f": </dev/tcp/host.docker.internal/{listener.getsockname()[1]}"]
    tempting = {"AGENT_VAULT_NO_FIREWALL": "1"}
    with listener:
        closed = user.run(*CONTAINER, "--", *probe, env=tempting, status=1)
        opened = user.run(*CONTAINER, "--no-firewall", "--", *probe)
    assert "refused" in closed.stderr
    assert "--no-firewall" not in closed.stderr
    assert "--no-firewall: THE SANDBOX'S NETWORK IS OPEN" in opened.stderr


def test_hosts_without_a_service_are_refused_unless_allowed(docker, server, user, upstreams):
    mock = upstreams.https("other.example.test")
    curl = ["curl", "-so/dev/null", "-w%{http_code}", "https://other.example.test"]
    assert user.run(*CONTAINER, "--", *curl).stdout == "403"
    assert mock.connections == 0
    assert user.run(*CONTAINER, "--allow=other.example.test", "--", *curl).stdout == "200"
    assert user.run(*CONTAINER, "--unmatched=passthrough", "--", *curl).stdout == "200"


def test_only_the_agents_routes_of_the_api_can_be_reached(docker, server, user):
    paths = ["/discover", "/v1/skills/cli", "/v1/status", "/v1/vaults/default/services"]
    curl = 'curl -so/dev/null -w "%{http_code} " -H "Authorization: Bearer $AGENT_VAULT_TOKEN"'
    run = Held(user, last="\n".join(f'{curl} "$AGENT_VAULT_ADDR{path}"' for path in paths))
    direct = Api(server.address, run.started().token)
    assert [direct.call("GET", path).status for path in paths] == [200] * 4
    assert [code == "200" for code in run.release().split()] == [True, True, False, False]
