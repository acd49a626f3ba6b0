"""A container run from start to end: streams, signals, cleaning up and pruning."""

import json
import os
import re
import signal
import subprocess
import termios
import time
from contextlib import closing

import pytest

from escapes import Terminal
from lab import Api, wait_until
from lab.docker import BUNDLED_IMAGE
from lab.launch import CONTAINER, Held, live_tokens, wrap_docker
from lab.support import tool

LABEL = "--label=agent-vault-sandbox=1"
TRAPS = 'for s in INT TERM HUP; do trap "echo got $s; exit 7" $s; done'
IDLE = "for _ in $(seq 600); do sleep 0.1; done"


def assert_nothing_remains(docker, server):
    assert docker.leftovers() == []
    assert live_tokens(server) == []
    assert [f.name for f in (server.user.state / "sandbox").iterdir() if f.is_file()] == []


def test_streams_arguments_and_status_are_the_commands(docker, server, user):
    text = 'cat; printf "%s|" "$@"; echo err >&2; [ -t 0 ] || [ -t 1 ] || exit 42'
    done = user.run(*CONTAINER, "sh", "-c", text, "sh", "", "a b", "-$x", input="in|", status=42)
    assert (done.stdout, done.stderr) == ("in||a b|-$x|", "err\n")
    user.run(*CONTAINER, "sh", "-c", "kill -KILL $$", status=137)
    assert "command not found: nope" in user.run(*CONTAINER, "nope", status=127).stderr
    assert_nothing_remains(docker, server)


@pytest.mark.parametrize(
    ("name", "flags"),
    [("INT", []), ("TERM", []), ("HUP", []), ("TERM", [f"--image={BUNDLED_IMAGE}"])],
)
def test_a_signal_is_passed_on(docker, server, user, name, flags):
    text = f"{TRAPS}; echo ready; {IDLE}"
    launcher = user.spawn(*CONTAINER, *flags, "--", "sh", "-c", text)
    assert launcher.stdout.readline() == "ready\n"
    launcher.send_signal(signal.Signals[f"SIG{name}"])
    assert launcher.communicate(timeout=30) == (f"got {name}\n", "")
    assert launcher.returncode == 7
    assert_nothing_remains(docker, server)


@pytest.mark.parametrize("step", ["network create", "run --interactive"])
def test_a_signal_during_set_up_undoes_it(docker, server, user, step):
    wrap_docker(user, f'[ "$1 $2" != "{step}" ] || kill -TERM $PPID')
    user.run(*CONTAINER, "--", "sleep", "50", status=128 + signal.SIGTERM, timeout=40)
    assert_nothing_remains(docker, server)


def test_the_terminal_works_as_without_the_sandbox(docker, server, user):
    watch = "for _ in $(seq 600); do stty size; sleep 0.1; done"
    text = f"{TRAPS}; stty -icanon; echo ready; head -c 1 | od -An -tx1; {watch}"
    with closing(Terminal(user, *CONTAINER, "sh", "-c", text)) as terminal:
        terminal.expect(b"ready")
        os.write(terminal.master, b"\x10")  # Ctrl-P, which Docker would hold back
        terminal.expect(b" 10")
        terminal.expect(b"24 80")
        termios.tcsetwinsize(terminal.master, (50, 132))
        terminal.expect(b"50 132")
        os.write(terminal.master, b"\x03")
        terminal.expect(b"got INT")
        assert terminal.launcher.wait(30) == 7
    assert_nothing_remains(docker, server)


def test_a_job_without_a_terminal_can_be_stopped_and_resumed(docker, server, user):
    text = "sleep 50 & echo ready; read -r line; echo $line"
    job = {"start_new_session": False, "process_group": 0, "stdin": subprocess.PIPE}
    launcher = user.spawn(*CONTAINER, "--", "sh", "-c", text, **job)
    assert launcher.stdout.readline() == "ready\n"
    name = docker("ps", "--format={{.Names}}")

    def stopped():
        rows = [row.split() for row in docker("top", name, "-o", "pid,state,comm").splitlines()]
        return [program for _, state, program in rows if state == "T"]

    os.killpg(launcher.pid, signal.SIGTSTP)
    wait_until(lambda: stopped() == ["sh"], "the command to stop")
    assert tool("ps", "-o", "state=", str(launcher.pid)).strip() == "T"
    os.killpg(launcher.pid, signal.SIGCONT)
    assert launcher.communicate("on\n", 15)[0] == "on\n"


def test_ctrl_c_arrives_once_when_the_output_is_piped(docker, server, user):
    text = "trap 'echo got; n=1' INT; echo ready; until [ \"$n\" ]; do sleep 0.1; done; sleep 1"
    with closing(Terminal(user, *CONTAINER, "sh", "-c", text, stdout=subprocess.PIPE)) as terminal:
        assert terminal.launcher.stdout.readline() == "ready\n"
        os.write(terminal.master, b"\x03")
        assert terminal.launcher.communicate(timeout=30)[0] == "got\n"
    assert_nothing_remains(docker, server)


def test_each_run_has_its_own_network_and_token(docker, server, user):
    run = Held(user).started()
    (name,) = json.loads(docker("inspect", run.container))[0]["NetworkSettings"]["Networks"]
    (network,) = json.loads(docker("network", "inspect", name))
    run_id = re.fullmatch("agent-vault-([0-9a-f]{16})", name)[1]
    assert network["Driver"] == "bridge"
    assert network["Labels"] == {"agent-vault-sandbox": "1", "agent-vault-session": run_id}
    assert run_id not in run.token
    assert run.token not in tool("ps", "-eww", "-o", "args")

    agent = Api(server.address, run.token)
    assert agent.call("GET", "/discover").status == 200
    run.release()
    assert agent.call("GET", "/discover").status == 401


def test_agent_mode_gets_a_fresh_token_too(docker, server, user):
    env = {"AGENT_VAULT_TOKEN": server.api.token, "AGENT_VAULT_ADDR": server.address}
    done = user.run(*CONTAINER, "--vault=default", "--ttl=300", "--", "env", env=env)
    assert "AGENT_VAULT_TOKEN=av_sess_" in done.stdout
    assert server.api.token not in done.stdout
    assert_nothing_remains(docker, server)


def test_five_runs_at_once_leave_nothing_behind(docker, server, user, upstreams):
    mock = upstreams.https("api.example.test")
    server.broker("api.example.test", KEY="real")
    last = 'curl -fsS "https://api.example.test/$(ls ~/.claude)"'
    runs = [Held(user, first=f"touch ~/.claude/{n}", last=last) for n in range(5)]
    assert len({run.started().token for run in runs}) == len(live_tokens(server)) == 5
    assert [run.release() for run in runs] == ["ok"] * 5
    assert [request.path for request in mock.requests] == [f"/{n}" for n in range(5)]
    assert_nothing_remains(docker, server)


def test_a_kept_container_can_be_inspected(docker, server, user):
    done = user.run(*CONTAINER, "--keep", "--", "sh", "-c", "echo said; exit 3", status=3)
    name = docker("ps", "--all", "--format={{.Names}}")
    assert name in done.stderr
    assert docker("logs", name) == "said"
    assert docker("inspect", "--format={{.State.ExitCode}}", name) == "3"
    assert live_tokens(server) == []


@pytest.mark.parametrize("cleaner", [(*CONTAINER, "true"), ("sandbox", "prune")])
def test_a_killed_launchers_run_is_cleaned_up_by_the_next(docker, server, user, cleaner):
    dead, kept, live = (Held(user, *flags) for flags in ([], ["--keep"], []))
    for run in (dead, kept, live):
        run.started()
    health = (
        "curl",
        "-so/dev/null",
        "-w%{http_code}",
        f"host.docker.internal:{dead.ports[0]}/health",
    )
    assert docker("exec", dead.container, *health) == "200"
    for run in (dead, kept):
        run.launcher.kill()
        run.launcher.wait()
    with pytest.raises(RuntimeError, match="exited with 7"):
        docker("exec", dead.container, *health)

    user.run(*cleaner)

    assert set(docker("ps", "--all", "--quiet").split()) == {kept.container, live.container}
    assert len(docker.leftovers()) == 2 * 3
    assert len(live_tokens(server)) == 1
    assert list(user.workspace.iterdir()) == []
    live.release()


def test_what_is_old_and_unused_is_pruned_and_the_rest_survives(docker, server, user):
    user.run(*CONTAINER, "--home-volume-shared", "true")
    stale = {f"agent-vault-old-{n}" for n in range(11)}
    for network in (*stale, "agent-vault-busy", "labelled"):
        docker("network", "create", LABEL, network)
    docker("network", "create", "agent-vault-unlabelled")
    for volume in ("agent-vault-claude-home-old", "agent-vault-claude-home-busy"):
        docker("volume", "create", LABEL, volume)
    docker(
        *("run", "--detach", "--name=busy", "--network=agent-vault-busy", "--entrypoint=sleep"),
        *("--volume=agent-vault-claude-home-busy:/v", BUNDLED_IMAGE, "200"),
    )
    made = time.monotonic()
    old, new = (user.state / "sandbox" / name for name in ("ca-old.pem", "ca-new.pem"))
    for file, hours in [(old, 25), (new, 23)]:
        file.touch()
        os.utime(file, (time.time() - hours * 3600,) * 2)
    time.sleep(30)
    docker("network", "create", LABEL, "agent-vault-young")
    docker("volume", "create", LABEL, "agent-vault-claude-home-young")
    with pytest.raises(RuntimeError, match="address pool"):  # so the run depends on pruning
        docker("network", "create", "one-too-many")
    before = set(docker.leftovers())
    time.sleep(made + 62 - time.monotonic())

    user.run(*CONTAINER, "true")

    assert before - set(docker.leftovers()) == {*stale, "agent-vault-claude-home-old"}
    assert (old.exists(), new.exists()) == (False, True)
