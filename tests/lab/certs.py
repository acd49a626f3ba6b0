"""A certificate authority for mocks."""

import ssl
from pathlib import Path

import trustme


class Authority:
    def __init__(self, path: Path) -> None:
        """Make a new root, and write its certificate to `path`."""
        self.path = path
        self._ca = trustme.CA()
        self._ca.cert_pem.write_to_path(path)

    def server_context(self, *names: str) -> ssl.SSLContext:
        """For a server that answers to these host names or addresses."""
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        self._ca.issue_cert(*names).configure_cert(context)
        return context

    def write_certificate(self, path: Path, *names: str) -> None:
        """The key and the certificate in one file, for a server that is another program."""
        self._ca.issue_cert(*names).private_key_and_cert_chain_pem.write_to_path(path)
