"""The time to run `true` in native mode, beside a bare bubblewrap and sandbox-runtime."""

import shutil
import subprocess
from pathlib import Path

from lab import Server, User
from launch import milliseconds
from report import Comparison

ROUNDS = 60
BARE = ("bwrap", "--unshare-all", "--ro-bind", "/", "/", "--proc", "/proc", "--dev", "/dev", "true")


def measure(user: User, srt: Path, is_root: bool) -> list[Comparison]:
    Server(user).broker("api.example.test", ANTHROPIC_API_KEY="bench-secret-0123456789abcdef")
    (user.home / ".gitconfig").write_text("[user]\nname = Ada\nemail = ada@example.test\n")
    node = Path(shutil.which("node") or "/usr/bin/node").resolve()
    ours = (user.binary, "run", "--sandbox=native", "--", "true")
    # The lab trusts one root. A user's launch copies the system's many into the sandbox.
    env = {name: value for name, value in user.env.items() if name != "SSL_CERT_FILE"}
    who = "root" if is_root else "an ordinary user"

    def time(command: tuple[str | Path, ...]) -> float:
        return milliseconds(
            lambda: subprocess.run(
                command, env=env, cwd=user.workspace, user=user.uid, group=user.uid, check=True
            )
        )

    def race(peer: str, command: tuple[str | Path, ...], target: float) -> Comparison:
        result = Comparison(f"Native launch as {who}", "ms", peer, target, [], [])
        time(ours)
        time(command)
        for _ in range(ROUNDS):
            result.ours.append(time(ours))
            result.theirs.append(time(command))
        return result

    results = [race("bwrap", BARE, 3)]
    if user.uid is None:  # another user may not be able to read the lab's cache
        results.append(race("srt", (node, srt, "true"), 1 / 20))
    return results
