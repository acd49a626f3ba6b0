"""The lab keeps its own promises; every other test rests on them."""

import socket
from pathlib import Path

import pytest

from lab import Response, User
from lab.support import tool


def test_there_is_no_route_out():
    assert tool("ip", "-4", "route", "show", "default") == ""
    assert tool("ip", "-6", "route", "show", "default") == ""


def test_a_mock_answers_to_its_name_under_the_test_ca(upstreams, ca):
    mock = upstreams.https("api.example.test", lambda request: Response(201, [b"a", request.body]))
    assert tool("curl", "--cacert", ca.path, "-d", "b", "https://api.example.test/x?y") == "ab"
    assert [(r.method, r.target) for r in mock.requests] == [("POST", "/x?y")]


def test_other_names_go_to_the_labs_resolver(resolver):
    with pytest.raises(socket.gaierror):
        socket.getaddrinfo("unknown.example.test", 80)
    assert "unknown.example.test" in resolver.names


def test_a_sanitizer_report_fails_the_test(ca):
    user = User(Path("/bin/true"), ca.path)
    (user.logs / "asan.1").write_text("==1==ERROR: AddressSanitizer: heap-use-after-free")
    with pytest.raises(AssertionError, match="heap-use-after-free"):
        user.close()
