"""The server that the first command starts."""

import json
import os
import signal
import socket
from pathlib import Path

import pytest

from control import Conversation, sql
from lab import Api, Response, wait_until

DEFAULT = "http://127.0.0.1:14321"
ACCOUNT = {"email": "me@example.test", "password": "long enough"}


def default_port_is_free():
    try:
        socket.create_server(("127.0.0.1", 14321)).close()
    except OSError:
        return False
    return True


def test_the_first_command_needs_no_setup(user):
    first = user.run("vault", "credential", "set", "KEY", input="secret\n")
    assert first.stderr.count("\n") == 1
    assert DEFAULT in first.stderr
    second = user.run("vault", "credential", "get", "KEY")
    assert (second.stdout, second.stderr) == ("secret", "")


def test_nobody_else_gets_in(user):
    user.run("vault", "list")
    stranger = Api(DEFAULT)
    assert stranger.call("POST", "/v1/auth/register", ACCOUNT).status == 403
    owner = ACCOUNT | {"email": user.api().ok("GET", "/v1/auth/me")["email"]}
    assert stranger.call("POST", "/v1/auth/login", owner).status == 401
    for body in ({}, {"key": ""}, {"key": "av_local_" + "0" * 64}):
        assert stranger.call("POST", "/v1/auth/local", body).status == 401


def test_simultaneous_first_commands_start_one_server(user):
    commands = [user.spawn("vault", "credential", "set", f"K{n}=v") for n in range(8)]
    notes = [command.communicate(timeout=60)[1] for command in commands]
    assert [command.returncode for command in commands] == [0] * 8, notes
    assert "".join(notes).count("Started") == 1
    assert len(user.api().ok("GET", "/v1/credentials")["keys"]) == 8


@pytest.mark.parametrize("end", [signal.SIGTERM, signal.SIGKILL])
def test_it_restarts_and_a_stranger_on_its_port_gets_nothing(user, upstreams, end):
    user.run("vault", "credential", "set", "KEY=secret")
    os.kill(user.server_pid(), end)
    wait_until(default_port_is_free, "the server to end")
    mimic = Response(body=b'{"initialized":true,"needs_first_user":false,"local":true}')
    stranger = upstreams.http("127.0.0.1", lambda _: mimic, port=14321)

    assert user.run("vault", "credential", "get", "KEY").stdout == "secret"
    assert user.api().address != DEFAULT
    assert "not logged in" in user.run("vault", "token", "--address", DEFAULT, status=1).stderr
    assert user.run("vault", "token", "--address", user.api().address).stdout
    assert stranger.connections == 0
    assert Api(DEFAULT).ok("GET", "/v1/status")["local"]  # it would have answered


def test_two_users_each_get_their_own(user, new_user):
    other = new_user()
    user.run("vault", "credential", "set", "MINE=1")
    other.run("vault", "credential", "set", "THEIRS=1")
    assert other.api().ok("GET", "/v1/credentials")["keys"] == ["THEIRS"]
    proxies = {u.api().call("GET", "/v1/mitm/ca.pem").headers["X-MITM-Port"] for u in (user, other)}
    assert len(proxies) == 2


def test_another_program_on_the_default_port_is_stepped_round(user, upstreams):
    program = upstreams.http("127.0.0.1", port=14321)
    user.run("vault", "credential", "set", "KEY=secret")
    assert [(r.target, r.headers["Authorization"]) for r in program.requests] == [
        ("/v1/status", None)
    ]


def test_an_expired_or_ended_login_is_replaced_in_silence(user):
    user.run("vault", "credential", "set", "KEY=secret")
    for end in (
        lambda: sql(user, "UPDATE tokens SET expires_at = 1"),
        lambda: user.run("auth", "logout"),
    ):
        old = user.api()
        end()
        assert old.call("GET", "/v1/auth/me").status == 401
        again = user.run("vault", "credential", "get", "KEY")
        assert (again.stdout, again.stderr) == ("secret", "")
        assert user.api().call("GET", "/v1/auth/me").status == 200


def test_the_daemon_takes_nothing_of_the_callers(user):
    reader, writer = os.pipe()
    shell = {"PORT": "3000", "DATABASE_URL": "postgres://db.test/app", "APP_KEY": "shell-secret"}
    user.run("vault", "list", env=shell, pass_fds=[writer])
    os.close(writer)
    os.set_blocking(reader, False)
    assert os.read(reader, 1) == b""  # raises while anyone holds the other end
    os.close(reader)

    pid = user.server_pid()
    assert user.api().address == DEFAULT
    assert os.getsid(pid) == pid
    if os.access(f"/proc/{pid}/environ", os.R_OK):  # only root can look inside it
        assert os.readlink(f"/proc/{pid}/cwd") == "/"
        environment = Path(f"/proc/{pid}/environ").read_bytes()
        assert b"HOME=" in environment
        assert b"shell-secret" not in environment


def test_a_server_started_by_hand_is_not_taken_over(user, new_user):
    user.run("server", "-d")
    for someone in (user, new_user()):
        assert "auth register" in someone.run("vault", "list", status=1).stderr
        assert "BEGIN CERTIFICATE" in someone.run("ca", "fetch").stdout
    assert Api(DEFAULT).ok("GET", "/v1/status")["needs_first_user"]

    talk = Conversation(user, "vault", "list").answer("Choice", "register")
    talk.answer("Email", ACCOUNT["email"]).answer("Password", ACCOUNT["password"])
    assert "default" in talk.answer("again", ACCOUNT["password"]).end()

    user.run("server", "stop")
    assert "agent-vault server" in user.run("vault", "list", status=1).stderr
    (user.state / "session.json").unlink()
    assert "set up by hand" in user.run("vault", "list", status=1).stderr
    assert user.server_pid() is None


def test_a_local_vault_can_be_served_by_hand(user):
    user.run("vault", "credential", "set", "KEY=secret"), user.run("server", "stop")
    user.run("server", "-d", "--port", "14400")
    assert user.run("vault", "credential", "get", "KEY").stdout == "secret"
    assert json.loads((user.state / "session.json").read_text())["address"].endswith(":14400")


def test_a_protected_one_asks_for_its_password(user):
    user.run("vault", "credential", "set", "KEY=secret", env={"AGENT_VAULT_MASTER_PASSWORD": "pw"})
    user.run("server", "stop")
    talk = Conversation(user, "vault", "credential", "get", "KEY")
    assert talk.answer("Master password", "pw").end().endswith("secret")


@pytest.mark.parametrize("name", ["AGENT_VAULT_ADDR", "AGENT_VAULT_TOKEN"])
def test_it_does_not_start_when_another_server_is_meant(user, name):
    assert "auth login" in user.run("vault", "list", env={name: DEFAULT}, status=1).stderr
    assert not user.state.exists()
