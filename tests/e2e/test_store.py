"""What is on the disk: its secrecy, its durability, and files that are not what they should be."""

import base64
import hashlib
import sqlite3
import time

import pytest

from control import Conversation, add_token, database, proxied, sql, stored_bytes
from lab import wait_until
from lab.server import OWNER_PASSWORD

CANARY = "canary-5f1d0c9b7e3a"


def test_no_secret_is_in_any_file(new_server, upstreams):
    server, mock = new_server("--log-level", "debug"), upstreams.https("a.test")
    server.broker("a.test", KEY=CANARY + "-old")
    server.user.run("vault", "credential", "set", "KEY", input=CANARY)
    server.api.call("POST", "/v1/credentials", {"credentials": {CANARY: CANARY}})
    server.api.call("POST", "/v1/credentials", b'{"credentials": ' + CANARY.encode())
    token = server.mint()
    assert proxied(server, token, "a.test", "/visible") == 200
    assert mock.requests[0].headers["Authorization"] == f"Bearer {CANARY}"
    wait_until(lambda: sql(server.user, "SELECT 1 FROM request_logs"), "the row")

    running = stored_bytes(server.user)
    server.stop()
    for stored in (running, stored_bytes(server.user)):
        assert b"/visible" in stored
        assert hashlib.sha256(token.encode()).digest() in stored
        for secret in (CANARY, token, OWNER_PASSWORD, "PRIVATE KEY"):
            assert secret.encode() not in stored
            assert base64.b64encode(secret.encode())[:-4] not in stored


@pytest.mark.sqlite
def test_the_database_file_alone_opens_nothing(server):
    server.stop()
    in_database = (server.user.state / "agent-vault.db").read_bytes()
    assert (server.user.state / "data.key").read_bytes() not in in_database
    assert server.api.token.encode() not in in_database


def test_files_are_private_whatever_the_umask(user):
    user.run("vault", "list", umask=0)
    user.run("vault", "use", "default", umask=0)
    modes = {file.name: file.stat().st_mode & 0o777 for file in user.state.iterdir()}
    assert {"agent-vault.db-wal", "data.key", "session.json", "server.log"} <= modes.keys()
    assert set(modes.values()) == {0o600}
    assert user.state.stat().st_mode & 0o777 == 0o700


@pytest.mark.sqlite
def test_a_deleted_credential_leaves_no_ciphertext(server):
    server.set_credentials(GONE="x" * 9000, KEPT="y")
    sealed = dict(sql(server.user, "SELECT name, sealed_value FROM credentials"))
    server.api.ok("DELETE", "/v1/credentials", {"keys": ["GONE"]})
    server.stop()
    assert sealed["KEPT"] in stored_bytes(server.user)
    for start in range(0, 9000, 500):
        assert sealed["GONE"][start : start + 32] not in stored_bytes(server.user)


@pytest.mark.parametrize(
    ("method", "route", "body"),
    [
        ("DELETE", "/v1/credentials", {"vault": "other", "keys": ["KEY"]}),
        ("POST", "/v1/credentials", {"vault": "other", "credentials": {"KEY": "new"}}),
        ("DELETE", "/v1/vaults/other", None),
    ],
)
@pytest.mark.sqlite
def test_an_old_value_leaves_the_disk_while_the_server_runs(server, method, route, body):
    server.api.ok("POST", "/v1/vaults", {"name": "other"})
    server.set_credentials("other", KEY=CANARY)
    ((sealed,),) = sql(server.user, "SELECT sealed_value FROM credentials")
    assert sealed in stored_bytes(server.user)
    server.api.ok(method, route, body)
    assert sealed not in stored_bytes(server.user)


def test_what_was_acknowledged_survives_sigkill(server, upstreams):
    mock, ca = upstreams.https("a.test"), server.ca_pem()
    kept, revoked = server.mint(), server.api.ok("POST", "/v1/sessions", {"vault": "default"})
    server.broker("a.test", KEY="secret")
    server.api.ok("DELETE", f"/v1/sessions/{revoked['id']}?vault=default")
    server.process.kill(), server.process.wait()

    server.start()
    assert server.ca_pem() == ca
    assert proxied(server, revoked["token"], "a.test") == 407
    assert proxied(server, kept, "a.test") == 200
    assert mock.requests[0].headers["Authorization"] == "Bearer secret"


def test_a_write_that_fails_reaches_neither_store_nor_proxy(server, upstreams, store):
    mock, token = upstreams.https("a.test"), server.mint()
    server.broker("a.test", KEY="old")
    with database(server.user) as db:  # breaks a constraint that is checked only at the commit
        db.execute("CREATE TABLE trap (id TEXT REFERENCES vaults DEFERRABLE INITIALLY DEFERRED)")
        action = "BEGIN INSERT INTO trap VALUES ('none'); END"
        if store == "postgres":
            body = action.replace("END", "RETURN NULL; END")
            db.execute(f"CREATE FUNCTION f() RETURNS trigger LANGUAGE plpgsql AS $${body}$$")
            action = "EXECUTE FUNCTION f()"
        db.execute(f"CREATE TRIGGER spring AFTER UPDATE ON credentials {action}")

    reply = server.api.call("POST", "/v1/credentials", {"credentials": {"KEY": "new"}})
    assert (reply.status, list(reply.json())) == (500, ["error"])
    assert server.user.run("vault", "credential", "get", "KEY").stdout == "old"
    assert proxied(server, token, "a.test") == 200
    assert mock.requests[0].headers["Authorization"] == "Bearer old"


def test_a_sealed_value_opens_only_in_its_own_row(server, upstreams):
    mocks = [upstreams.https(host) for host in ("a.test", "b.test")]
    server.broker("a.test", A="for a"), server.broker("b.test", B="for b")
    server.stop()
    copy = "(SELECT sealed_value FROM credentials WHERE name = 'A')"
    sql(server.user, f"UPDATE credentials SET sealed_value = {copy} WHERE name = 'B'")
    server.start()

    assert [proxied(server, server.mint(), host) for host in ("a.test", "b.test")] == [200, 502]
    assert [len(mock.requests) for mock in mocks] == [1, 0]
    assert "set it again" in server.user.run("vault", "credential", "get", "B", status=1).stderr


def test_damaged_services_refuse_everything_until_replaced(server, upstreams):
    upstreams.https("a.test")
    server.stop()
    sql(server.user, "UPDATE vaults SET services = '[{'")
    server.start()
    assert proxied(server, server.mint(), "a.test") == 500
    server.user.run("vault", "service", "clear", "--yes")
    assert proxied(server, server.mint(), "a.test") == 200


@pytest.mark.parametrize("kind", ["sqlite", "text"])
def test_a_foreign_file_is_left_untouched(user, kind):
    user.state.mkdir()
    path = user.state / "agent-vault.db"
    if kind == "text":
        path.write_text("notes")
    else:
        sqlite3.connect(path).execute("CREATE TABLE theirs (x)").connection.close()
    before = path.read_bytes(), path.stat().st_mode

    for command in (["server"], ["vault", "list"]):
        assert "not a database of this program" in user.run(*command, status=1).stderr
    assert (path.read_bytes(), path.stat().st_mode) == before
    assert not (user.state / "data.key").exists()


def test_only_a_store_needs_sqlite_and_its_lack_is_named(user):
    (user.root / "libsqlite3.so.0").touch()
    broken = {"LD_LIBRARY_PATH": str(user.root)}
    assert "agent-vault" in user.run("version", env=broken).stdout
    refusal = user.run("server", env=broken, status=1).stderr
    assert "install SQLite's library (libsqlite3-0" in refusal
    assert "file too short" in refusal
    assert not (user.state / "agent-vault.db").exists()


@pytest.mark.sqlite
def test_a_newer_schema_is_left_untouched(server):
    server.stop()
    sql(server.user, "INSERT INTO migrations VALUES (999)")
    before = (server.user.state / "agent-vault.db").read_bytes()
    assert "upgrade agent-vault" in server.user.run("server", status=1).stderr
    assert (server.user.state / "agent-vault.db").read_bytes() == before


@pytest.mark.sqlite
def test_a_missing_or_wrong_data_key_stops_the_server_and_loses_nothing(server):
    server.set_credentials(KEY="secret")
    server.stop()
    path = server.user.state / "data.key"
    key = path.read_bytes()

    path.unlink()
    assert "data.key" in server.user.run("server", status=1).stderr
    assert not path.exists()
    for wrong in (bytes(32), key[:31], key + b"\n"):
        path.write_bytes(wrong)
        assert "data.key" in server.user.run("server", status=1).stderr
    path.write_bytes(key)
    server.start()
    assert server.user.run("vault", "credential", "get", "KEY").stdout == "secret"


def set_master_password(user, password):
    talk = Conversation(user, "master-password", "set")
    return talk.answer("New master", password).answer("again", password).end()


def read_with(user, password):
    user.run("server", "-d", "--password-stdin", input=password + "\n")
    value = user.run("vault", "credential", "get", "KEY").stdout
    user.run("server", "stop")
    return value


def test_master_password_set_change_and_remove(user):
    assert "no database yet" in user.run("master-password", "set", status=1).stderr
    user.run("vault", "credential", "set", "KEY=secret")
    assert "already running" in user.run("master-password", "set", status=1).stderr
    user.run("server", "stop")
    assert "no master password" in user.run("master-password", "change", status=1).stderr
    key = (user.state / "data.key").read_bytes()

    assert "first" not in set_master_password(user, "first")
    assert key not in stored_bytes(user)
    assert "AGENT_VAULT_MASTER_PASSWORD" in user.run("vault", "list", status=1).stderr
    assert read_with(user, "first") == "secret"
    ((wrapped,),) = sql(user, "SELECT wrapped_data_key FROM keyring")

    def change(current):
        return Conversation(user, "master-password", "change").answer("Current", current)

    assert "wrong master password" in change("wrong").end(1)
    assert "differ" in change("first").answer("New", "a").answer("again", "b").end(1)
    assert "empty" in change("first").answer("New", "").end(1)
    change("first").answer("New", "second").answer("again", "second").end()
    assert wrapped not in stored_bytes(user)
    user.run("server", "-d", "--password-stdin", input="first\n", status=1)
    assert read_with(user, "second") == "secret"

    Conversation(user, "master-password", "remove").answer("Current", "second").end()
    assert (user.state / "data.key").read_bytes() == key
    assert user.run("vault", "credential", "get", "KEY").stdout == "secret"


def test_a_key_file_left_by_a_crash_goes_at_the_next_unlock(user):
    user.run("vault", "credential", "set", "KEY=secret"), user.run("server", "stop")
    path = user.state / "data.key"
    key = path.read_bytes()
    set_master_password(user, "password")

    path.write_bytes(key)
    user.run("server", "-d", status=1)
    assert read_with(user, "password") == "secret"
    assert not path.exists()

    path.write_bytes(bytes(32))  # the key of some other database
    assert read_with(user, "password") == "secret"
    Conversation(user, "master-password", "remove").answer("Current", "password").end(1)
    assert path.read_bytes() == bytes(32)


def test_10000_tokens_load_and_expired_ones_are_purged(server, upstreams):
    upstreams.https("a.test")
    server.stop()
    with database(server.user) as db:
        ((owner,),) = db.execute("SELECT id FROM actors")
        expired = add_token(db, "scoped", owner, "default")
        db.execute("UPDATE tokens SET expires_at = 1 WHERE kind = 'scoped'")
        live = [add_token(db, "scoped", owner, "default") for _ in range(10000)]
    server.start()

    tried = (expired, live[0], live[-1], server.mint())
    assert [proxied(server, token, "a.test") for token in tried] == [407, 200, 200, 200]
    wait_until(lambda: not sql(server.user, "SELECT 1 FROM tokens WHERE expires_at = 1"), "a purge")
    assert len(server.api.ok("GET", "/v1/sessions?vault=default")["sessions"]) == 10001


@pytest.mark.parametrize(
    ("hours", "rows", "kept"), [("1.5", "0", 6000), ("0", "7", 7), ("0.001", "0", 0)]
)
def test_retention_keeps_the_newest_rows(new_server, hours, rows, kept):
    limits = {"AGENT_VAULT_LOGS_MAX_AGE_HOURS": hours, "AGENT_VAULT_LOGS_MAX_ROWS_PER_VAULT": rows}
    server = new_server(env=limits)
    server.stop()
    with database(server.user) as db:
        db.executemany(
            "INSERT INTO request_logs (vault_id, created_at, actor_type, actor_id, method, host,"
            " path, matched_service, credential_keys, status, latency_ms, error_code, auth_scheme,"
            " auth_header, reason) SELECT id, ?, '', '', '', '', '', '', '', 200, 0, '', '', '', ''"
            " FROM vaults",
            [(int(time.time()) - age,) for age in [7200] * 11000 + [3600] * 6000],
        )
    server.start()
    server.stop()  # waits for the first sweep
    ids = [row_id for (row_id,) in sql(server.user, "SELECT id FROM request_logs ORDER BY id")]
    assert ids == list(range(17001 - kept, 17001))
