"""The lab's name server: it records each question and knows no names."""

import socket
import socketserver
import threading

from lab.network import RESOLVER_ADDRESS

HEADER_BYTES = 12
NO_SUCH_NAME = b"\x81\x83\x00\x01" + bytes(6)  # the flags, one question, no records


class _TcpServer(socketserver.ThreadingTCPServer):
    allow_reuse_address = daemon_threads = True


class Resolver:
    """Answers over UDP and TCP until closed. `names` holds what was asked."""

    def __init__(self) -> None:
        self.names: list[str] = []
        answer = self._answer

        class Datagram(socketserver.BaseRequestHandler):
            def handle(self) -> None:
                query, sender = self.request
                sender.sendto(answer(query), self.client_address)

        class Stream(socketserver.BaseRequestHandler):
            def handle(self) -> None:
                while length := self.request.recv(2, socket.MSG_WAITALL):
                    size = int.from_bytes(length, "big")
                    reply = answer(self.request.recv(size, socket.MSG_WAITALL))
                    self.request.sendall(len(reply).to_bytes(2, "big") + reply)

        self._servers = [
            socketserver.UDPServer((RESOLVER_ADDRESS, 53), Datagram),
            _TcpServer((RESOLVER_ADDRESS, 53), Stream),
        ]
        for server in self._servers:
            threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()

    def close(self) -> None:
        for server in self._servers:
            server.shutdown()
            server.server_close()

    def _answer(self, query: bytes) -> bytes:
        labels, at = [], HEADER_BYTES
        while length := query[at]:
            labels.append(query[at + 1 : at + 1 + length].decode("latin-1"))
            at += 1 + length
        self.names.append(".".join(labels))
        return query[:2] + NO_SUCH_NAME + query[HEADER_BYTES : at + 5]
