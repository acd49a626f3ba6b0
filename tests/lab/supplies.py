"""What the lab takes from package registries. Fetch it before entering: there is no way back."""

import fcntl
import os
import platform
import shutil
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

from lab.support import tool

CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "agent-vault-lab")
CLAUDE_CODE = "@anthropic-ai/claude-code@2.1"


def cached(name: str, make: Callable[[Path], None]) -> Path:
    """A folder in the cache, which `make` fills the first time."""
    folder = CACHE / name
    CACHE.mkdir(parents=True, exist_ok=True)
    with (CACHE / f"{name}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not folder.exists():
            print(f"lab: preparing {folder}", file=sys.stderr)
            with tempfile.TemporaryDirectory(dir=CACHE) as scratch:
                draft = Path(scratch, name)
                draft.mkdir()
                make(draft)
                draft.rename(folder)
    return folder


def claude_code() -> Path:
    def install(folder: Path) -> None:
        tool("npm", "install", "--global", "--prefix", folder, CLAUDE_CODE)

    return cached("claude-code", install) / "bin/claude"


def base_image_stand_in() -> Path:
    """A root file system like that of node:22-bookworm-slim, for where it cannot be pulled."""

    def build(folder: Path) -> None:
        root = folder / "root"
        tool("unshare", "--mount", "debootstrap", "--variant=minbase", "bookworm", root)
        tool("chroot", root, "useradd", "--uid", "1000", "--create-home", "node")
        tool("chroot", root, "apt-get", "clean")
        _install_node(root)
        _copy_registry_settings(root)
        tool("tar", "--create", "--file", folder / "root.tar", "--directory", root, ".")
        shutil.rmtree(root)

    return cached("base-image", build) / "root.tar"


def _install_node(root: Path) -> None:
    prefix = root / "opt/node"
    if shutil.which("micromamba"):
        tool(
            *("micromamba", "create", "--yes", "--prefix", prefix, "--relocate-prefix=/opt/node"),
            *("--always-copy", "--override-channels", "--channel=conda-forge", "nodejs=22"),
        )
    else:
        node = f"node-linux-{'arm64' if platform.machine() == 'aarch64' else 'x64'}@22"
        tool("npm", "install", "--global", "--prefix", prefix, node, "npm@10")
    for name in ("node", "npm", "npx"):
        (root / "usr/local/bin" / name).symlink_to(f"/opt/node/bin/{name}")


def _copy_registry_settings(root: Path) -> None:
    """A machine that cannot pull images usually reaches packages through a mirror of its own."""
    settings = tool("apt-config", "dump", "Acquire").splitlines(keepends=True)
    wanted = ("Acquire::http", "Acquire::Check")
    (root / "etc/apt/apt.conf.d/90lab").write_text(
        "".join(line for line in settings if line.startswith(wanted))
    )
    shutil.copy("/etc/ssl/certs/ca-certificates.crt", root / "opt/node/roots.pem")
    registry = tool("npm", "config", "get", "registry").strip()
    (root / "root/.npmrc").write_text(
        f"prefix=/usr/local\ncafile=/opt/node/roots.pem\nregistry={registry}\n"
    )
