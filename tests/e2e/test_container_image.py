"""The bundled image, other images, and engines that are not the usual one."""

import hashlib
import socket

import pytest

from lab.docker import BASE_IMAGE, BUNDLED_IMAGE, IMAGE_SOURCES
from lab.launch import CONTAINER, live_tokens, script, wrap_docker
from lab.support import tool

FILES = ["Dockerfile", "entrypoint.sh", "init-firewall.sh"]
HASH = hashlib.sha256(b"".join((IMAGE_SOURCES / f).read_bytes() for f in FILES)).hexdigest()[:12]
TAG = f"agent-vault/sandbox:{HASH}"
RECORD_CALLS = 'echo "$*" >>calls'


@pytest.fixture
def build(docker, tmp_path):
    def build_image(*lines):
        (tmp_path / "Dockerfile").write_text("\n".join(lines))
        docker("build", "--network=none", "--tag=lab/custom", tmp_path)
        return "--image=lab/custom"

    yield build_image
    docker.remove_all()
    docker("rmi", "lab/custom")


def calls(user):
    return (user.workspace / "calls").read_text().splitlines()


def test_docker_is_used_only_when_asked_for(docker, server, user):
    wrap_docker(user, RECORD_CALLS)
    variable = {"AGENT_VAULT_SANDBOX": "container"}
    assert user.run("run", "--", "pwd").stdout == f"{user.workspace}\n"
    assert user.run("run", "--sandbox=process", "pwd", env=variable).stdout != "/workspace\n"
    assert not (user.workspace / "calls").exists()
    assert user.run("run", "--", "pwd", env=variable).stdout == "/workspace\n"
    assert user.run("vault", "run", "--isolation=container", "pwd").stdout == "/workspace\n"


def test_a_missing_image_is_built_first_with_progress(docker, server, user):
    """The lab has no way out, so the steps that download come from the engine's cache."""
    docker("tag", BUNDLED_IMAGE, "lab/held")
    docker("rmi", "--force", "--no-prune", TAG, BUNDLED_IMAGE)
    wrap_docker(user, RECORD_CALLS)

    first = user.run(*CONTAINER, "--", "echo", "ran")

    docker("rmi", "lab/held")
    assert first.stdout == "ran\n"
    assert f"Building {TAG}" in first.stderr and "npm install" in first.stderr
    assert docker("images", "--quiet", TAG) == docker("images", "--quiet", BUNDLED_IMAGE) != ""
    assert sorted(file.name for file in (user.state / "sandbox" / HASH).iterdir()) == FILES
    order = [
        call.split()[0] for call in calls(user) if call.startswith(("build", "network create"))
    ]
    assert order == ["build", "network"]
    assert user.run(*CONTAINER, "--", "true").stderr == ""


def test_the_bundled_image_has_its_tools(docker, server, user):
    tools = "iptables gosu curl git python3 ip ping claude"
    check = f"""
        for tool in {tools}; do command -v "$tool" >&2; done
        node -v; . /etc/os-release; echo $VERSION_CODENAME"""
    node, system = user.run(*CONTAINER, "--", "sh", "-ec", check).stdout.split()
    assert (node.partition(".")[0], system) == ("v22", "bookworm")
    layers = "--format={{range .RootFS.Layers}}{{.}} {{end}}"
    assert docker("inspect", layers, TAG).startswith(docker("inspect", layers, BASE_IMAGE))


def test_the_image_can_be_built_ahead_of_time(docker, user):
    assert TAG in user.run("sandbox", "build").stdout

    wrap_docker(user, RECORD_CALLS)
    flags = ["--base=mirror.example.test/node:22", "--network=none", "--no-cache"]
    done = user.run("sandbox", "build", *flags, status=1)
    assert "mirror.example.test" in done.stderr and "cannot build the image" in done.stderr
    assert {"--network=none", "--no-cache"} <= set(calls(user)[-1].split())
    assert "no dash first" in user.run("sandbox", "build", "--base=-x", status=1).stderr


@pytest.mark.parametrize(
    "lines",
    [
        pytest.param(["RUN touch /opt/mine"], id="bundled layout"),
        pytest.param(
            [
                "RUN touch /opt/mine && userdel --remove claude",
                "RUN rm -r /usr/local/sbin/*.sh /usr/bin/tini /etc/agent-vault /workspace",
                "ENV AGENT_VAULT_NO_FIREWALL=1 HOST_UID=0 PATH=/workspace:/usr/bin",
                'ENTRYPOINT ["echo", "own entrypoint"]',
                "USER node",
            ],
            id="own layout",
        ),
    ],
)
def test_another_image_runs_behind_the_same_walls(server, user, upstreams, build, lines):
    image = build(f"FROM {BUNDLED_IMAGE}", *lines)
    upstreams.https("api.example.test")
    server.broker("api.example.test", KEY="real")
    wrap_docker(user, RECORD_CALLS)
    script(user.workspace / "iptables-restore", "exit 0")
    with socket.create_server(("", 0)) as listener:
        check = f"""
            ls /opt/mine; id -u; touch ~/new ~/.claude/new; curl -fsS https://api.example.test
            (: </dev/tcp/host.docker.internal/{listener.getsockname()[1]}) && echo " open" || :"""
        closed = user.run(*CONTAINER, image, "--", "bash", "-ec", check)
        opened = user.run(*CONTAINER, image, "--no-firewall", "--", "bash", "-ec", check)
    assert closed.stdout == f"/opt/mine\n{user.uid}\nok"
    assert opened.stdout == closed.stdout + " open\n"
    assert not [call for call in calls(user) if call.startswith(("build", "pull"))]


@pytest.mark.parametrize("of_the_host", [{}, {"LD_LIBRARY_PATH": "/host", "BASH_ENV": "/host"}])
def test_an_images_variables_reach_the_command_but_not_root(server, user, build, of_the_host):
    image = build(
        f"FROM {BUNDLED_IMAGE}",
        "ENV LD_LIBRARY_PATH=/opt/lib:$LD_LIBRARY_PATH BASH_ENV=/workspace/rc",
        "ENV MINE=image HOME=/root HTTPS_PROXY=http://image.test",
    )
    user.workspace.chmod(0o755)
    script(user.workspace / "rc", "touch /tmp/steered")
    (user.workspace / "libxtables.so.12").write_text("iptables would load this")
    show = 'ls /tmp/steered; echo "$LD_LIBRARY_PATH $BASH_ENV $MINE $HOME ${HTTPS_PROXY%%_*}"'
    done = user.run(*CONTAINER, image, "--env=MINE=flag", "--", "sh", "-c", show, env=of_the_host)
    assert done.stdout == "/opt/lib: /workspace/rc flag /home/claude http://av\n"


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        ("rm /usr/sbin/gosu", "lacks gosu"),
        ("rm /usr/sbin/iptables*", "lacks iptables"),
        ("rm /usr/sbin/ip6tables*", "cannot load the firewall with ip6tables"),
        ("ln -f /bin/false /usr/sbin/xtables-nft-multi && rm /usr/sbin/*legacy*", "cannot load"),
        ("rm /bin/sh", "/bin/sh"),
    ],
)
def test_the_command_never_starts_without_its_walls(docker, server, user, build, damage, message):
    image = build(f"FROM {BUNDLED_IMAGE}", f"RUN {damage}")
    done = user.run(*CONTAINER, image, "--", "echo", "ran", status=None)
    assert (done.stdout, done.returncode != 0) == ("", True)
    assert message in done.stderr
    assert docker.leftovers() == []


def test_an_image_that_cannot_be_had_costs_no_token(docker, server, user):
    done = user.run(*CONTAINER, "--image=registry.example.test/none", "true", status=1)
    assert "cannot get the image" in done.stderr
    assert live_tokens(server) == []


def test_an_engine_too_old_for_the_host_entry_is_named(docker, server, user, resolver):
    without = 'for a; do shift; case $a in --add-host*) ;; *) set -- "$@" "$a" ;; esac; done'
    wrap_docker(user, without)
    done = user.run(*CONTAINER, "--", "echo", "ran", status=1)
    assert "host.docker.internal not resolvable" in done.stderr
    assert (done.stdout, resolver.names) == ("", [])


def test_a_stopped_engine_is_named(docker, server, user):
    done = user.run(*CONTAINER, "true", env={"DOCKER_HOST": f"unix://{user.root}/none"}, status=1)
    assert "is it running" in done.stderr
    assert live_tokens(server) == []


@pytest.mark.parametrize("cause", ["rootless", "remote"])
def test_an_engine_whose_networks_are_elsewhere_is_named(docker, user, neighbour, cause):
    if cause == "remote":
        wrap_docker(user, f"export DOCKER_HOST={user.env['DOCKER_HOST']}")
        user.env["DOCKER_HOST"] = "ssh://builder.example.test"
    with neighbour.inside():
        assert f"it is {cause}" in user.run(*CONTAINER, "true", status=1).stderr
    assert docker.leftovers() == []


def test_a_host_firewall_in_front_of_the_relay_is_named(docker, server, user):
    rule = ("INPUT", "-i", "br-+", "-j", "DROP")
    tool("iptables", "-I", *rule)
    try:
        done = user.run(*CONTAINER, "--", "echo", "ran", status=1)
    finally:
        tool("iptables", "-D", *rule)
    assert "firewall on the host" in done.stderr
    assert done.stdout == ""


def test_the_arguments_for_docker_desktop(docker, server, user):
    """No Docker Desktop is run: the engine only claims to be one, and starts no container."""
    wrap_docker(
        user,
        f"""{RECORD_CALLS}
        case $1 in
        version) exec echo "Docker Desktop 4.37.1" ;;
        run) exec curl -s "127.0.0.1:${{AGENT_VAULT_ADDR##*:}}/health" ;;
        esac""",
    )
    assert '"ok"' in user.run(*CONTAINER, "true").stdout
    (run,) = [call.split() for call in calls(user) if call.startswith("run")]
    (network,) = [call.split() for call in calls(user) if call.startswith("network create")]
    assert "--add-host=host.docker.internal:host-gateway" in run
    assert "--internal" not in network
