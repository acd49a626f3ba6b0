"""The lab's namespaces, and the names and addresses inside them."""

import ctypes
import os
import re
import threading
from pathlib import Path

from lab.support import UnavailableError, tool

CLONE_NEWNS, CLONE_NEWUSER, CLONE_NEWNET = 0x20000, 0x10000000, 0x40000000

# Documentation ranges (RFC 5737, RFC 3849): the proxy's address guard takes them for public.
IPV4_PREFIX, IPV6_PREFIX = "198.51.100.", "2001:db8:1::"
RESOLVER_ADDRESS = "127.0.0.53"


def _unshare() -> None:
    assert threading.active_count() == 1, "other threads would stay outside the lab"
    uid, gid = os.geteuid(), os.getegid()
    flags = CLONE_NEWNS | CLONE_NEWNET | (CLONE_NEWUSER if uid != 0 else 0)
    try:
        if ctypes.CDLL(None, use_errno=True).unshare(flags) != 0:
            raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
        if uid != 0:
            Path("/proc/self/setgroups").write_text("deny")
            Path("/proc/self/uid_map").write_text(f"0 {uid} 1")
            Path("/proc/self/gid_map").write_text(f"0 {gid} 1")
    except OSError as error:
        raise UnavailableError(
            f"cannot make namespaces ({error}): allow user namespaces, or run as root"
        ) from error


class Network:
    """Every address of the IPv4 range is local, so a mock only has to bind its own."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._addresses: dict[tuple[str, bool], str] = {}

    @classmethod
    def enter(cls, folder: Path) -> "Network":
        """Move this process in, for good. `folder` holds the private files of /etc."""
        _unshare()
        tool("mount", "--make-rprivate", "/")
        tool("ip", "link", "set", "lo", "up")
        tool("ip", "address", "add", f"{IPV4_PREFIX}1/24", "dev", "lo")
        network = cls(folder)
        switch = Path("/etc/nsswitch.conf").read_text()
        network._cover("nsswitch.conf", re.sub(r"(?m)^hosts:.*$", "hosts: files dns", switch))
        network._cover("resolv.conf", f"nameserver {RESOLVER_ADDRESS}\n")
        network._cover("hosts", network._hosts())
        return network

    def add_host(self, name: str, ipv6: bool = False) -> str:
        """Give `name` an address of its own, or return the one that it has."""
        if (name, ipv6) not in self._addresses:
            number = len(self._addresses) + 2
            assert number < 255, "too many hosts"
            address = f"{IPV6_PREFIX if ipv6 else IPV4_PREFIX}{number}"
            if ipv6:
                tool("ip", "address", "replace", f"{address}/128", "dev", "lo", "nodad")
            self.point(name, address)
        return self._addresses[name, ipv6]

    def point(self, name: str, address: str) -> None:
        """Make `name` resolve to an address of your choice, such as 127.0.0.1."""
        self._addresses[name, ":" in address] = address
        (self._folder / "hosts").write_text(self._hosts())

    def forget_hosts(self) -> None:
        self._addresses.clear()
        (self._folder / "hosts").write_text(self._hosts())

    def _hosts(self) -> str:
        lines = (f"{address} {name}\n" for (name, _), address in self._addresses.items())
        return "127.0.0.1 localhost\n" + "".join(lines)

    def _cover(self, name: str, text: str) -> None:
        file = self._folder / name
        file.write_text(text)
        file.chmod(0o644)
        tool("mount", "--bind", file, f"/etc/{name}")
