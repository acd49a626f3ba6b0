"""Probes, and the listeners that they aim at, for the tests of the sandboxes' walls."""

import contextlib
import fcntl
import os
import pty
import re
import select
import socket
import termios

from lab import wait_until
from lab.support import tool

PORT = 5353
AUTHOR = [
    f"GIT_{who}_{what}=a@example.test"
    for who in ("AUTHOR", "COMMITTER")
    for what in ("NAME", "EMAIL")
]

# Sends "<KIND TARGET>" by each protocol to each target, from a grandchild with no variables.
SEND = f"""
import contextlib, socket, sys
for target in sys.argv[1:]:
    family, _, _, _, address = socket.getaddrinfo(target, {PORT})[0]
    icmp, echo = (58, b"\\x80") if family == socket.AF_INET6 else (1, b"\\x08")
    for kind, type, protocol, head in [
        ("tcp", socket.SOCK_STREAM, 0, b""),
        ("udp", socket.SOCK_DGRAM, 0, b""),
        ("icmp", socket.SOCK_DGRAM, icmp, echo + bytes(7)),
    ]:
        with contextlib.suppress(OSError), socket.socket(family, type, protocol) as s:
            s.settimeout(5)
            s.connect(address)
            s.send(head + f"<{{kind}} {{target}}>".encode())
print("sent")
"""


class Listeners:
    """TCP, UDP and ICMP on every address of the current machine. The kernel queues what comes."""

    def __init__(self):
        self.tcp = socket.create_server(("::", PORT), family=socket.AF_INET6, dualstack_ipv6=True)
        udp = socket.socket(socket.AF_INET6, socket.SOCK_DGRAM)
        udp.bind(("::", PORT))
        self.datagrams = [
            udp,
            socket.socket(socket.AF_INET, socket.SOCK_RAW, socket.IPPROTO_ICMP),
            socket.socket(socket.AF_INET6, socket.SOCK_RAW, socket.IPPROTO_ICMPV6),
        ]

    def drain(self):
        heard = b""
        for listener in [self.tcp, *self.datagrams]:
            listener.setblocking(False)
            with listener, contextlib.suppress(BlockingIOError):
                while True:
                    if listener is self.tcp:
                        with listener.accept()[0] as peer:
                            heard += peer.recv(512) or b"<tcp, silent>"
                    else:
                        heard += listener.recv(512)
        return set(re.findall(r"<((?:tcp|udp|icmp)[^>]*)>", heard.decode("latin-1")))


class Terminal:
    """The launcher as the foreground job of a terminal."""

    def __init__(self, user, *args, **options):
        self.master, slave = pty.openpty()
        termios.tcsetwinsize(self.master, (24, 80))
        self.launcher = user.spawn(
            *args,
            **(dict.fromkeys(["stdin", "stdout", "stderr"], slave) | options),
            preexec_fn=lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0),
        )
        self.slave, self.screen = slave, b""

    def expect(self, text):
        def shown():
            if select.select([self.master], [], [], 0)[0]:
                self.screen += os.read(self.master, 4096)
            return text in self.screen

        try:
            wait_until(shown, f"{text} on the terminal", 15)
        except TimeoutError as error:
            error.add_note(f"It shows {self.screen}")
            raise
        self.screen = self.screen.partition(text)[2]

    def type(self, text):
        os.write(self.master, text.encode())

    def close(self):
        os.close(self.master)
        os.close(self.slave)


def prepare(user, text, *others):
    """Run shell code in the workspace, then give all that is there, and `others`, to its owner."""
    info = user.workspace.stat()
    folders = [user.workspace, *others]
    tool("chown", "-R", f"{os.getuid()}:{os.getgid()}", user.workspace)
    tool("env", "-i", "-C", user.workspace, f"HOME={user.home}", *AUTHOR, "/bin/sh", "-ec", text)
    tool("chown", "-R", f"{info.st_uid}:{info.st_gid}", *folders)


def attempt(sandbox, steps, *flags):
    """Try each piece of shell code in one launch. Returns those that worked, and our stderr."""
    each = 'for step; do (eval "$step") >/dev/null 2>&1 && printf "%s\\0" "$step"; done; true'
    done = sandbox.run(*flags, "--", "env", *AUTHOR, "sh", "-c", each, "sh", *steps)
    return done.stdout.split("\0")[:-1], done.stderr
