import contextlib

import pytest

from lab import wait_until
from lab.wire import ProxyClient


@pytest.fixture
def new_client():
    with contextlib.ExitStack() as stack:
        yield lambda *args: stack.enter_context(contextlib.closing(ProxyClient(*args)))


@pytest.fixture
def client(server, new_client):
    return new_client(server)


@pytest.fixture
def log_rows():
    """The request log, oldest first, once it has `count` rows."""

    def wait(server, count=1):
        def rows():
            logs = server.api.ok("GET", "/v1/vaults/default/logs?limit=200")["logs"]
            return logs[::-1] if len(logs) >= count else None

        return wait_until(rows, f"{count} log rows")

    return wait
