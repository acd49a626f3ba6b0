"""Real programs under `agent-vault run`, with no proxy or certificate flags of their own.

Every origin refuses a request without the key, so a client that went round the proxy would fail.
git is in test_run_clients.py.
"""

import concurrent.futures
import gzip
import hashlib
import io
import json
import tarfile
import threading
import zipfile

import grpc
import pytest
import websockets.sync.server

from lab import Response, http2
from lab.services import anthropic

HOST, KEY = "api.example.test", "sk-real-0123456789abcdef"
URL, BEARER = f"https://{HOST}/", f"Bearer {KEY}"


def guarded(handler):
    return lambda r: (
        handler(r) if r.headers["Authorization"] == BEARER else Response(401, b"no key")
    )


@guarded
def hello(request):
    """Compressed if the client takes it, as most real servers answer."""
    if "gzip" in request.headers.get("Accept-Encoding", ""):
        return Response(200, gzip.compress(b"hello"), {"Content-Encoding": "gzip"})
    return Response(200, b"hello")


@pytest.fixture
def run(server):
    server.broker(HOST, KEY=KEY)
    return lambda *command, **options: server.user.run("run", "--", *command, **options).stdout


@pytest.fixture(params=["origin-1.1", "origin-2"])
def origin(request, upstreams, ca):
    if request.param == "origin-2":
        return http2.origin(upstreams, ca, HOST, hello)
    return upstreams.https(HOST, hello)


def test_curl(run, origin):
    report = ("-sS", "--compressed", "--write-out", " %{http_version}", URL)
    assert run("curl", *report) == "hello 2"
    assert run("curl", "--http1.1", *report) == "hello 1.1"
    assert run("curl", "--proxy-anyauth", *report) == "hello 2"


def test_wget(run, origin):
    assert run("wget", "--quiet", "--output-document=-", URL) == "hello"


def test_go(run, origin, go_client):
    assert run(go_client, URL) == "HTTP/2.0 hello\n"


def test_node_fetch(run, server, origin, upstreams, node22):
    upstreams.http("plain.example.test")
    code = "for (const url of process.argv.slice(1)) console.log(await (await fetch(url)).text())"
    output = run(node22, "--input-type=module", "-e", code, URL, "http://plain.example.test/")
    assert output == "hello\nok\n"
    server.api.ok("PATCH", "/v1/vaults/default/settings", {"unmatched_host_policy": "deny"})
    assert "forbidden" in run(
        node22, "--input-type=module", "-e", code, "http://plain.example.test"
    )


PYTHON_CLIENTS = f"""
import httpx, requests, urllib.request
print(urllib.request.urlopen("{URL}").read().decode())
print(requests.get("{URL}").text)
for http2 in (False, True):
    reply = httpx.Client(http2=http2).get("{URL}")
    print(reply.http_version, reply.text)
"""
PYTHON_OUTPUT = "hello\nhello\nHTTP/1.1 hello\nHTTP/2 hello\n"


def test_python(run, origin, python):
    assert run(python, "-c", PYTHON_CLIENTS) == PYTHON_OUTPUT


def test_python_3_13_with_its_strict_certificate_checks(run, origin, python313):
    strict = "import ssl; assert ssl.create_default_context().verify_flags & ssl.VERIFY_X509_STRICT"
    assert run(python313, "-c", strict + PYTHON_CLIENTS) == PYTHON_OUTPUT


def test_the_anthropic_sdk_streams(run, server, upstreams, python):
    upstreams.https("api.anthropic.com", anthropic(KEY, ["one ", "two"]))
    server.set_credentials(ANTHROPIC_API_KEY=KEY)
    auth = {"type": "api-key", "key": "ANTHROPIC_API_KEY", "header": "x-api-key"}
    server.add_service("api.anthropic.com", auth)
    code = """if True:
        import anthropic
        turn = {"model": "m", "max_tokens": 9, "messages": [{"role": "user", "content": "hi"}]}
        with anthropic.Anthropic().messages.stream(**turn) as stream:
            print(list(stream.text_stream))"""
    assert run(python, "-c", code) == "['one ', 'two']\n"


def test_the_openai_sdk_streams(server, upstreams, python):
    first_was_printed = threading.Event()

    def events():
        for word in ("one", "two"):
            event = {"id": "c", "choices": [{"index": 0, "delta": {"content": word}}]}
            yield f"data: {json.dumps(event)}\n\n".encode()
            assert first_was_printed.wait(60)
        yield b"data: [DONE]\n\n"

    stream = guarded(lambda _: Response(200, events(), {"Content-Type": "text/event-stream"}))
    upstreams.https("api.openai.com", stream)
    server.broker("api.openai.com", OPENAI_API_KEY=KEY)
    code = """if True:
        import openai
        for part in openai.OpenAI().chat.completions.create(model="m", messages=[], stream=True):
            print(part.choices[0].delta.content, flush=True)"""
    child = server.user.spawn("run", "--", python, "-c", code)
    assert child.stdout.readline() == "one\n", child.communicate()
    first_was_printed.set()
    assert (child.communicate(timeout=60)[0], child.returncode) == ("two\n", 0)


def test_npm_install(run, server, upstreams):
    manifest = {"name": "@scope/pkg", "version": "1.0.0"}
    archive, content = io.BytesIO(), json.dumps(manifest).encode()
    with tarfile.open(fileobj=archive, mode="w:gz") as tar:
        entry = tarfile.TarInfo("package/package.json")
        entry.size = len(content)
        tar.addfile(entry, io.BytesIO(content))
    dist = {"tarball": f"{URL}pkg.tgz", "shasum": hashlib.sha1(archive.getvalue()).hexdigest()}
    index = {"dist-tags": {"latest": "1.0.0"}, "versions": {"1.0.0": manifest | {"dist": dist}}}
    files = {"/@scope%2fpkg": json.dumps(index).encode(), "/pkg.tgz": archive.getvalue()}
    upstreams.https(HOST, guarded(lambda r: Response(200, files.get(r.path, b"{}"))))
    run("npm", "install", "--registry", URL, "@scope/pkg")
    assert (server.user.workspace / "node_modules/@scope/pkg/package.json").read_bytes() == content


def test_pip_install(run, server, upstreams, python):
    wheel, name = io.BytesIO(), "pkg-1.0-py3-none-any.whl"
    with zipfile.ZipFile(wheel, "w") as archive:
        archive.writestr("pkg.py", "installed = True\n")
        archive.writestr(
            "pkg-1.0.dist-info/METADATA", "Metadata-Version: 2.1\nName: pkg\nVersion: 1.0"
        )
        archive.writestr("pkg-1.0.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true")
        archive.writestr("pkg-1.0.dist-info/RECORD", "")
    files = {"/pkg/": f'<a href="/{name}">{name}</a>'.encode(), f"/{name}": wheel.getvalue()}
    html = {"Content-Type": "text/html"}
    upstreams.https(HOST, guarded(lambda r: Response(200, files.get(r.path, b""), html)))
    run(python, "-m", "pip", "install", "--index-url", URL, "--target", "site", "pkg")
    assert (server.user.workspace / "site/pkg.py").read_text() == "installed = True\n"


def test_grpc_streams_both_ways_with_trailers(run, network, ca, tmp_path, python):
    def chat(messages, call):
        if dict(call.invocation_metadata()).get("authorization") != BEARER:
            call.abort(grpc.StatusCode.UNAUTHENTICATED, "no key")
        call.set_trailing_metadata([("x-count", "3")])
        yield from messages

    methods = {"Chat": grpc.stream_stream_rpc_method_handler(chat)}
    handlers = [grpc.method_handlers_generic_handler("test.Echo", methods)]
    ca.write_certificate(tmp_path / "pem", HOST)
    pem = (tmp_path / "pem").read_bytes()
    with concurrent.futures.ThreadPoolExecutor(2) as pool:
        origin = grpc.server(pool, handlers)
        address = f"{network.add_host(HOST)}:443"
        origin.add_secure_port(address, grpc.ssl_server_credentials([(pem, pem)]))
        origin.start()
        # Each message waits for the echo of the last, and "sk-" is how the key begins.
        code = f"""if True:
            import grpc, queue
            channel = grpc.secure_channel("{HOST}", grpc.ssl_channel_credentials())
            outbox = queue.Queue()
            call = channel.stream_stream("/test.Echo/Chat")(iter(outbox.get, None), timeout=30)
            for message in (b"one", b"sk-", bytes(3_000_000)):
                outbox.put(message)
                print(next(call) == message)
            outbox.put(None)
            print(list(call), call.code().name, dict(call.trailing_metadata()))
            print(channel.unary_unary("/test.Echo/Missing").future(b"").code().name)"""
        try:
            output = run(python, "-c", code)
        finally:
            origin.stop(0).wait()
    assert output == "True\nTrue\nTrue\n[] OK {'x-count': '3'}\nUNIMPLEMENTED\n"


def test_websockets(run, network, ca, python):
    def echo(socket):
        socket.send(socket.request.headers["Authorization"])
        for message in socket:
            socket.send(message)

    code = f"""if True:
        import websockets.sync.client
        with websockets.sync.client.connect("wss://{HOST}/") as socket:
            print(socket.recv())
            for message in ("text", bytes(300_000), ["in ", "parts"]):
                socket.send(message)
                print(len(socket.recv()))
        print(socket.close_code)"""
    address, tls = network.add_host(HOST), ca.server_context(HOST)
    with websockets.sync.server.serve(echo, address, 443, ssl=tls) as origin:
        threading.Thread(target=origin.serve_forever, daemon=True).start()
        output = run(python, "-c", code)
    assert output == f"Bearer {'*' * len(KEY)}\n4\n300000\n8\n1000\n"
