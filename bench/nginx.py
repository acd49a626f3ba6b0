"""nginx, as the origin that demands the credential and as the peer that adds it."""

import contextlib
import socket
import subprocess
from collections.abc import Iterator
from pathlib import Path

from lab.support import SYSTEM_PATH, stop, wait_until

# The same for every hop of every proxy, since the group and the cipher set much of the cost.
TLS_GROUP, TLS_CIPHER = "X25519", "TLS_AES_128_GCM_SHA256"

CONFIG = """
daemon off;
master_process off;
pid {folder}/pid;
error_log {folder}/errors;
events {{ worker_connections 4096; }}
http {{
    client_body_temp_path {folder}; proxy_temp_path {folder}; fastcgi_temp_path {folder};
    scgi_temp_path {folder}; uwsgi_temp_path {folder};
    access_log off;
    keepalive_requests 100000000;
    ssl_certificate {certificate};
    ssl_certificate_key {certificate};
    ssl_protocols TLSv1.3;
    ssl_ecdh_curve {group};
    ssl_conf_command Ciphersuites {cipher};
    {site}
}}
"""

ORIGIN = """
server {{
    listen {address}:443 ssl;
    if ($http_authorization != "Bearer {secret}") {{ return 401; }}
    location / {{ return 200 "{body}"; }}
}}
"""

REVERSE_PROXY = """
upstream origin {{ server {origin}:443; keepalive 64; keepalive_requests 100000000; }}
server {{
    listen {address}:443 ssl;
    location / {{
        proxy_pass https://origin;
        proxy_http_version 1.1;
        proxy_set_header Connection "";
        proxy_set_header Host {host};
        proxy_set_header Authorization "Bearer {secret}";
        proxy_ssl_protocols TLSv1.3;
        proxy_ssl_verify on;
        proxy_ssl_name {host};
        proxy_ssl_trusted_certificate {roots};
    }}
}}
"""


def _listens(address: str) -> bool:
    with contextlib.suppress(ConnectionError), socket.create_connection((address, 443)):
        return True
    return False


@contextlib.contextmanager
def serve(folder: Path, certificate: Path, address: str, site: str) -> Iterator[int]:
    """Run `site` on port 443 of `address`, in one process, whose id this yields."""
    folder.mkdir()
    config = folder / "nginx.conf"
    config.write_text(
        CONFIG.format(
            folder=folder, certificate=certificate, group=TLS_GROUP, cipher=TLS_CIPHER, site=site
        )
    )
    command = ["nginx", "-e", str(folder / "errors"), "-c", str(config)]
    with subprocess.Popen(command, env={"PATH": SYSTEM_PATH}) as process:
        try:
            wait_until(lambda: process.poll() is not None or _listens(address), "nginx")
            assert process.poll() is None, (folder / "errors").read_text()
            yield process.pid
        finally:
            stop(process.pid)
