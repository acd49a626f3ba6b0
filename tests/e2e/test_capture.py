"""In a native sandbox, programs that know nothing of the proxy are brokered all the same."""

import shutil

from lab.supplies import CLIENTS

HOST, SECRET = "api.example.test", "real-secret-0123456789"
NATIVE = ("run", "--sandbox=native")


def inside(server, text, *flags, **options):
    """The output of a shell script that has no variables at all."""
    return server.user.run(*NATIVE, *flags, "--", "env", "-i", "sh", "-ec", text, **options).stdout


def test_stock_clients_get_the_credential(server, upstreams, go_client):
    mock = upstreams.https(HOST)
    server.broker(HOST, KEY=SECRET)
    shutil.copy(go_client, server.user.workspace)
    shutil.copy(CLIENTS / "Fetch.java", server.user.workspace)
    urlopen = "import sys, urllib.request as r; print(r.urlopen(sys.argv[1]).read().decode())"
    output = inside(
        server,
        f"""
        curl -sS https://{HOST}/curl; echo
        ./fetch https://{HOST}/go
        java Fetch.java https://{HOST}/java
        python3 -c '{urlopen}' https://{HOST}/python
        keytool -list -cacerts -storepass changeit >/dev/null
        """,
    )
    assert output.splitlines() == ["ok", "HTTP/2.0 ok", "ok", "ok"]
    assert [(r.target, r.headers["Authorization"]) for r in mock.requests] == [
        (f"/{client}", f"Bearer {SECRET}") for client in ("curl", "go", "java", "python")
    ]


def test_the_name_that_was_looked_up_decides(server, upstreams, resolver):
    brokered, refused = upstreams.https(HOST), upstreams.https("refused.example.test")
    plain = upstreams.http("plain.example.test", port=8080)
    upstreams.raw("db.example.test", lambda peer: peer.sendall(b"speaks first\n"), 5432)
    upstreams.https("pinned.example.test")
    server.broker(HOST, KEY=SECRET)
    server.add_service("db.example.test:5432", {"type": "tunnel"})
    server.add_service("pinned.example.test", {"type": "tunnel"})
    output = inside(
        server,
        f"""
        status() {{ curl -s -o /dev/null -w '%{{http_code}}\\n' "$@" || :; }}
        status http://plain.example.test:8080/
        status https://pinned.example.test/
        status https://refused.example.test/
        status https://unknown.example.test/
        status --connect-to ::refused.example.test: --insecure https://{HOST}/
        status --connect-to ::127.0.0.1: https://{HOST}/
        bash -c 'cat </dev/tcp/db.example.test/5432'
        """,
        "--allow=plain.example.test:8080",
    )
    assert output.splitlines() == ["200", "200", "403", "403", "421", "000", "speaks first"]
    assert (len(plain.requests), brokered.connections, refused.connections) == (1, 0, 0)
    assert not resolver.names

    # The control: once the name is allowed, the server does ask about it.
    inside(server, "curl -s https://unknown.example.test/", "--allow=unknown.example.test")
    assert resolver.names


def test_a_key_among_the_users_roots_stays_outside(server):
    roots = server.user.root / "with-key.pem"
    key = "-----BEGIN PRIVATE KEY-----\nY2FuYXJ5\n-----END PRIVATE KEY-----\n"
    lab_ca = (server.user.root / "lab-ca.pem").read_text()
    roots.write_text(key + lab_ca)
    bundle = inside(
        server, "cat /etc/ssl/certs/ca-certificates.crt", env={"CURL_CA_BUNDLE": str(roots)}
    )
    assert bundle == lab_ca + server.ca_pem()


def test_a_java_in_the_workspace_cannot_lay_its_store_over_another_file(server):
    store = server.user.workspace / "jdk/lib/security/cacerts"
    store.parent.mkdir(parents=True)
    store.symlink_to("/usr/bin/uname")
    assert inside(server, "uname", env={"JAVA_HOME": str(store.parents[2])}) == "Linux\n"
