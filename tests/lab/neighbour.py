"""Another machine: a second network namespace, which routes through the lab's."""

import contextlib
import ctypes
import os
from collections.abc import Iterator

from lab.network import CLONE_NEWNET
from lab.support import tool

ADDRESS, LAB_ADDRESS = "203.0.113.2", "203.0.113.1"
OWN_NAMESPACE = "/proc/thread-self/ns/net"
libc = ctypes.CDLL(None)


class Neighbour:
    address = ADDRESS

    def __init__(self) -> None:
        self._lab = os.open(OWN_NAMESPACE, os.O_RDONLY)
        assert libc.unshare(CLONE_NEWNET) == 0
        self._own = os.open(OWN_NAMESPACE, os.O_RDONLY)
        with self.inside():
            lab = f"/proc/{os.getpid()}/fd/{self._lab}"
            tool("ip", "link", "add", "eth0", "type", "veth", "peer", "neighbour", "netns", lab)
            tool("ip", "address", "add", f"{ADDRESS}/30", "dev", "eth0")
            tool("ip", "link", "set", "lo", "up")
            tool("ip", "link", "set", "eth0", "up")
            tool("ip", "route", "add", "default", "via", LAB_ADDRESS)
        tool("ip", "address", "add", f"{LAB_ADDRESS}/30", "dev", "neighbour")
        tool("ip", "link", "set", "neighbour", "up")

    @contextlib.contextmanager
    def inside(self) -> Iterator[None]:
        """Sockets and processes that this thread makes meanwhile belong to that machine."""
        assert libc.setns(self._own, CLONE_NEWNET) == 0
        try:
            yield
        finally:
            assert libc.setns(self._lab, CLONE_NEWNET) == 0

    def close(self) -> None:
        tool("ip", "link", "delete", "neighbour")
        os.close(self._own)
        os.close(self._lab)
