"""The commands that manage a vault, and the conventions that all commands share."""

import json
import re

import pytest

from control import Conversation, new_actor, sql
from lab import Api, Response
from lab.server import OWNER_EMAIL, OWNER_PASSWORD

SERVICES = "/v1/vaults/default/services"
DOCUMENT = """\
vault: default
services:
    - name: github
      host: api.github.com:8443/repos/*
      enabled: false
      auth:
          type: custom
          headers:
              Authorization: "Token {{ KEY }}"
      substitutions:
          - key: KEY
            placeholder: __key__
            in:
                - query
    - name: "123"
      host: "*.example.test"
      auth:
          type: api-key
          key: "NO"
          header: X-Key
          prefix: "Bot "
"""


def cells(table):
    return [re.split(r" *│ *", line)[1:-1] for line in table.splitlines() if "│" in line]


def stored_services(user):
    return user.api().ok("GET", SERVICES)["services"]


def test_every_command_has_help_and_help_starts_nothing(user):
    pending, seen = [[]], 0
    while pending:
        words = pending.pop()
        page = user.run(*words, "--help").stdout
        assert " ".join(["agent-vault", *words]) in page
        assert user.run("help", *words).stdout == page
        listed = re.search(r"Commands:\n((?:  .*\n)+)", page)
        pending += [
            [*words, name] for name in re.findall(r"(?m)^  (\S+)", listed[1] if listed else "")
        ]
        seen += 1
    assert seen > 40
    assert "Commands:" in user.run("vault").stdout
    assert not user.state.exists()


def test_version(user):
    version = user.run("-v").stdout.removeprefix("agent-vault version ")
    assert user.run("version", "--telemetry=false").stdout.startswith(
        f"agent-vault {version}  commit"
    )


@pytest.mark.parametrize(
    ("line", "complaint"),
    [
        ("valut", 'unknown command "valut"'),
        ("vault list --token=s3cret", "unknown flag --token;"),
        ("vault list s3cret", "too many arguments"),
        ("vault create", "expected <name>"),
        ("vault create ../x", "not a vault's name"),
        ("vault token --ttl", "--ttl needs a value"),
        ("vault token --ttl 299", "300 to 604800"),
        ("vault creds list --reveal=maybe", "true or false"),
        ("vault creds list --vault a/b", "not a vault's name"),
        ("vault creds set s3cret", "argument 1: a credential key"),
        ("vault creds set A=1 A=s3cret", "A is given twice"),
        ("vault creds set A B", "one key only"),
        ("vault service add --host a.test", "--auth-type"),
        ("vault service add --host a.test --auth-type bearer", "needs --token-key"),
        ("vault service add --host a.test --auth-type passthrough --token-key K", "goes with"),
        ("vault service set", "-f"),
        ("auth login --password-stdin", "--email"),
        ("ca fetch --address localhost", "--address must be a URL"),
    ],
)
def test_a_usage_error_is_explained_and_starts_nothing(user, line, complaint):
    failed = user.run(*line.split(), status=1)
    assert complaint in failed.stderr
    assert "s3cret" not in failed.stderr
    assert failed.stdout == ""
    assert not user.state.exists()


def test_a_result_that_cannot_be_written_is_a_failure(user):
    with open("/dev/full", "w") as full:
        assert "standard output" in user.run("version", stdout=full, status=1).stderr


def test_credentials(user):
    def creds(*args, **options):
        return user.run("vault", "creds", *args, **options)

    assert creds("list").stdout == "No credentials.\n"
    assert creds("set", "A=x=y", "B=", "C=\x1b[2Jé").stdout.count("✓") == 3
    assert [creds("get", key).stdout for key in "AB"] == ["x=y", ""]
    assert cells(creds("list").stdout)[:2] == [["KEY", "TYPE"], ["A", "static"]]
    assert cells(creds("list", "--reveal").stdout)[3] == ["C", "static", r"\x1b[2Jé"]

    for piped, value in (("v\n", "v"), ("v\r\n", "v"), ("v", "v"), ("1\n2\n\n", "1\n2\n")):
        creds("set", "A", input=piped)
        assert creds("get", "A").stdout == value
    for piped, complaint in (("", "no value"), ("\udcff", "UTF-8"), ("x" * 65537, "65536")):
        assert complaint in creds("set", "A", input=piped, status=1).stderr
    assert creds("get", "A").stdout == "1\n2\n"

    assert creds("delete", "A", "B").stdout.count("✓") == 2
    assert "no credential A" in creds("get", "A", status=1).stderr


def test_a_prompted_value_is_hidden_and_never_cut_short(user):
    def enter(text, end="\n"):
        return Conversation(user, "vault", "credential", "set", "KEY").answer("KEY", text, end)

    assert "hush" not in enter("hush").end()
    assert "pipe" in enter("line 1\nline 2").end(1)
    assert "pipe" in enter("line 1\nline 2", end="").end(1)
    long_paste = enter(("z" * 64 + "\n") * 150).end(1)
    assert "pipe" in long_paste
    assert "zz" not in long_paste
    assert "pipe" in enter("x" * 5000).end(1)
    assert user.run("vault", "credential", "get", "KEY").stdout == "hush"


def test_service_flags(user):
    def service(line, **options):
        return user.run("vault", "service", *line.split(), **options)

    service("add --name one --host a.test --auth-type bearer --token-key OLD")
    service("add --host a.test --auth-type basic --username-key U --password-key P")
    service("add --name two --host a.test/v2/* --auth-type passthrough --disabled")
    one, two = stored_services(user)
    assert one["auth"] == {"type": "basic", "username": "U", "password": "P"}
    assert (one["name"], two["enabled"]) == ("one", False)

    assert "two (a.test/v2/*)" in service("disable a.test", status=1).stderr
    service("enable two"), service("disable one")
    assert [entry["enabled"] for entry in stored_services(user)] == [False, True]

    assert service("remove one", input="n\n").stdout == "Aborted.\n"
    assert "--yes" in service("remove one", status=1).stderr
    service("remove ../../../default --yes", status=1)
    user.run("vault", "service", "remove", "", "--yes", status=1)
    assert len(stored_services(user)) == 2
    service("remove one", input="YES\n")
    assert [entry["name"] for entry in stored_services(user)] == ["two"]
    service("clear --yes")
    assert service("list").stdout == "vault: default\nservices: []\n"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_services_file_comes_back_as_it_went_in(user, encoding):
    path = user.workspace / "services"
    path.write_text(DOCUMENT, encoding, newline="\r\n")
    user.run("vault", "service", "set", "-f", path)
    assert user.run("vault", "service", "list").stdout == DOCUMENT

    path.write_text(json.dumps({"services": stored_services(user)}, indent="\t"), encoding)
    user.run("vault", "service", "clear", "--yes")
    user.run("vault", "service", "add", "--file", path)
    assert user.run("vault", "service", "list").stdout == DOCUMENT


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        (DOCUMENT.replace("enabled", "enable"), 'entry 1: unknown field "enable"'),
        (DOCUMENT.replace("X-Key", "X Key"), "service 2"),
        ("vault: default\n", "services:"),
        ("", "empty"),
    ],
    ids=["misspelt", "invalid", "no list", "empty"],
)
def test_a_bad_file_changes_nothing(user, text, complaint):
    user.run("vault", "service", "set", "-f", "-", input=DOCUMENT)
    assert complaint in user.run("vault", "service", "set", "-f-", input=text, status=1).stderr
    assert user.run("vault", "service", "list").stdout == DOCUMENT


def test_the_service_wizard(user):
    talk = Conversation(user, "vault", "service", "set").answer("Choice", "1")
    talk.answer("Name", "one").answer("Host", "a.test").answer("Choice", "bearer")
    talk.answer("token", "KEY").answer("Choice", "finish").answer("[y/N]", "y").end()
    assert stored_services(user) == [
        {"name": "one", "host": "a.test", "auth": {"type": "bearer", "token": "KEY"}}
    ]


def test_vaults(user):
    def listed():
        return [row[1:4] for row in cells(user.run("vault", "list").stdout)[1:]]

    user.run("vault", "create", "work"), user.run("vault", "use", "work")
    user.run("vault", "rename", "work", "play")
    assert user.run("vault", "current").stdout == "play\n"
    assert listed() == [["default", "admin", "builtin"], ["play", "admin", "builtin"]]
    assert user.run("vault", "delete", "play", input="y\n").stdout == "Aborted.\n"
    assert len(listed()) == 2
    user.run("vault", "delete", "play", input="play\n")
    assert len(listed()) == 1


def test_which_vault_is_meant(user):
    def current(*args, **options):
        return user.run("vault", *args, "current", **options).stdout.strip()

    project, variable = user.workspace / "agent-vault.json", {"AGENT_VAULT_VAULT": "variable"}
    assert current() == "default"
    user.run("vault", "use", "saved")
    assert current() == "saved"
    user.run("vault", "init", "--vault", "project")
    assert project.read_text() == '{\n  "vault": "project"\n}\n'
    user.run("vault", "init", input="n\n")
    assert current() == "project"
    assert current(env=variable) == "variable"
    assert current("--vault", "flag", env=variable) == "flag"
    for damaged in ("{", "[]", '{"vault": "../x"}'):
        project.write_text(damaged)
        assert "agent-vault.json" in user.run("vault", "current", status=1).stderr


def test_a_token_is_for_the_only_vault_or_the_picked_one(user):
    def vault_of(token):
        return Api(user.api().address, token).ok("GET", "/discover")["vault"]

    assert vault_of(user.run("vault", "token", "--ttl=300").stdout) == "default"
    user.run("vault", "create", "work")
    assert "--vault" in user.run("vault", "token", status=1).stderr
    screen = Conversation(user, "vault", "token").answer("Choice", "2").end()
    assert vault_of(screen.split()[-1]) == "work"


def test_discover_from_a_login_leaves_no_token(server):
    server.broker("a.test", KEY="secret")
    shown = cells(server.user.run("vault", "discover").stdout)
    assert shown == [["NAME", "HOST"], ["a-test", "a.test"], ["CREDENTIAL"], ["KEY"]]
    assert server.api.ok("GET", "/v1/sessions?vault=default") == {"sessions": []}


def test_agent_mode(server, new_user):
    server.set_credentials(KEY="secret")
    agent, token = new_user(), new_actor(server, "agent", default="proxy").token
    env = {"AGENT_VAULT_TOKEN": token, "AGENT_VAULT_VAULT": "default"}
    assert "AGENT_VAULT_ADDR" in agent.run("vault", "discover", env=env, status=1).stderr
    env["AGENT_VAULT_ADDR"] = server.address + "/"

    found = json.loads(agent.run("vault", "discover", "--json", env=env).stdout)
    assert found["available_credentials"] == ["KEY"]
    assert cells(agent.run("vault", "creds", "list", env=env).stdout) == [["KEY"], ["KEY"]]
    assert "member" in agent.run("vault", "creds", "get", "KEY", env=env, status=1).stderr
    unnamed = env | {"AGENT_VAULT_VAULT": ""}
    assert "--vault" in agent.run("vault", "discover", env=unnamed, status=1).stderr
    assert not agent.state.exists()


def test_login_whoami_and_logout(server, new_user):
    user = new_user()
    login = (
        "auth",
        "login",
        "--address",
        server.address,
        "--email",
        OWNER_EMAIL,
        "--password-stdin",
    )
    assert "wrong email or password" in user.run(*login, input="not this one\n", status=1).stderr
    user.run(*login, input=OWNER_PASSWORD + "\n")
    assert user.run("account", "whoami").stdout.splitlines()[:4] == [
        f"Email:      {OWNER_EMAIL}",
        "Role:       owner",
        "Vaults:     default",
        f"Server:     {server.address}",
    ]

    sql(server.user, "UPDATE tokens SET expires_at = 1")
    assert "auth login" in user.run("vault", "token", status=1).stderr
    assert (
        "av_sess_" in Conversation(user, "vault", "token").answer("Password", OWNER_PASSWORD).end()
    )

    api = user.api()
    assert api.call("GET", "/v1/auth/me").status == 200
    user.run("auth", "logout")
    assert api.call("GET", "/v1/auth/me").status == 401
    assert not (user.state / "session.json").exists()
    (user.state / "session.json").write_text('{"token": 5}')
    assert "session.json" in user.run("vault", "list", status=1).stderr


def test_ca_fetch(server):
    assert server.user.run("ca", "fetch").stdout == server.ca_pem()
    server.user.run("ca", "fetch", "-o", "ca.pem")
    saved = server.user.workspace / "ca.pem"
    assert (saved.read_text(), saved.stat().st_mode & 0o777) == (server.ca_pem(), 0o600)

    link = server.user.workspace / "stdout"
    link.symlink_to("/proc/self/fd/1")
    assert "regular file" in server.user.run("ca", "fetch", "-o", link, status=1).stderr
    assert link.is_symlink()


def test_a_servers_text_cannot_drive_the_terminal(user, upstreams):
    replies = [Response(500, b'{"error":"\\u001b[2J"}'), Response(502, b"\x1b[2J")]
    upstreams.http("vault.test", lambda _: replies.pop())
    for _ in range(2):
        shown = user.run("ca", "fetch", "--address", "http://vault.test", status=1).stderr
        assert r"\x1b[2J" in shown
        assert "\x1b" not in shown


def test_a_newcomers_slips_are_explained(user):
    assert "hush" not in user.run("vault", "credential", "KEY=hush", status=1).stderr
    assert "vault list" in user.run("vault", "creds", "list", "--vault", "typo", status=1).stderr
    login = ("auth", "login", "--email", OWNER_EMAIL, "--password-stdin")
    assert "local server" in user.run(*login, input=OWNER_PASSWORD, status=1).stderr


def test_a_service_that_names_a_missing_credential_draws_a_warning(user):
    user.run("vault", "credential", "set", "USER=me")
    add = ("vault", "service", "add", "--name=one", "--host=a.test", "--auth-type=basic")
    assert user.run(*add, "--username-key=USER").stderr == ""
    warning = user.run(*add, "--username-key=USER", "--password-key=TYPO").stderr
    assert "no credential TYPO" in warning
    assert "USER" not in warning
