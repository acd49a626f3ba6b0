"""Helpers for tests of the launcher."""

import shutil
import subprocess
from pathlib import Path
from typing import Any

from lab.server import Server
from lab.support import SYSTEM_PATH
from lab.user import User

PROXY_VARIABLES = ["HTTPS_PROXY", "https_proxy", "HTTP_PROXY", "http_proxy", "OPENCLAW_PROXY_URL"]
BUNDLE_VARIABLES = [
    *("SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "GIT_SSL_CAINFO", "AWS_CA_BUNDLE"),
    *("PIP_CERT", "CARGO_HTTP_CAINFO", "GRPC_DEFAULT_SSL_ROOTS_FILE_PATH"),
    *("NPM_CONFIG_CAFILE", "npm_config_cafile"),
]
CONTAINER = ("run", "--sandbox=container")


def environment(done: subprocess.CompletedProcess[str]) -> dict[str, str]:
    """What `env -0` printed, in which no name may come twice."""
    entries = [entry.split("=", 1) for entry in done.stdout.split("\0")[:-1]]
    assert len(entries) == len(dict(entries)), entries
    return dict(entries)


def live_tokens(server: Server) -> list[Any]:
    return list(server.api.ok("GET", "/v1/sessions?vault=default")["sessions"])


def script(path: Path, text: str) -> Path:
    path.write_text(f"#!/bin/sh\n{text}\n")
    path.chmod(0o755)
    return path


def wrap_docker(user: User, text: str) -> None:
    """Put shell code between the launcher and the real client, which it finds in $docker."""
    real = shutil.which("docker", path=SYSTEM_PATH)
    script(user.bin / "docker", f'docker={real}\n{text}\nexec "$docker" "$@"')


class Sandbox:
    """One enforced mode, as `user`. `launch` is the start of its command line."""

    def __init__(self, mode: str, user: User) -> None:
        self.mode, self.user = mode, user
        self.launch = ("run", f"--sandbox={mode}")

    def run(self, *args: str | Path, **options: Any) -> subprocess.CompletedProcess[str]:
        return self.user.run(*self.launch, *args, **options)


class Held:
    """A container whose shell runs `first`, waits for release(), and then runs `last`."""

    def __init__(self, user: User, *flags: str, first: str = ":", last: str = ":") -> None:
        text = f'{first}\necho "$(hostname) $AGENT_VAULT_TOKEN $AGENT_VAULT_ADDR $HTTPS_PROXY"'
        self.launcher = user.spawn(
            *(*CONTAINER, *flags, "--", "sh", "-ec", f"{text}\nread -r _\n{last}"),
            stdin=subprocess.PIPE,
        )

    def started(self) -> "Held":
        assert self.launcher.stdout
        line = self.launcher.stdout.readline()
        assert line, self.launcher.communicate()
        self.container, self.token, api, proxy = line.split()
        self.ports = [int(url.rpartition(":")[2]) for url in (api, proxy)]
        return self

    def release(self) -> str:
        """Let it end, which it must do well, and return the rest of its output."""
        stdout, stderr = self.launcher.communicate("\n", 60)
        assert self.launcher.returncode == 0, stderr
        return stdout
