"""Listening sockets, and the bounds on a connection that uvicorn does not set."""

import asyncio
import socket
import sys

from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

BACKLOG = 2048
HEAD_BYTES = 64 << 10


def listen(host: str, port: int, servers: int) -> list[socket.socket]:
    """A socket for each server.

    Linux deals connections out evenly among sockets that share a port. From one shared socket, the first
    server to wake would take a whole burst of them.
    """
    family, _, _, _, address = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)[0]
    alone = socket.create_server(address, family=family, backlog=BACKLOG)  # fails if the port is taken
    if sys.platform != "linux" or servers == 1:
        return [alone] * servers
    with alone:
        address = alone.getsockname()
    return [
        socket.create_server(address, family=family, backlog=BACKLOG, reuse_port=True) for _ in range(servers)
    ]


class BoundedProtocol(HttpToolsProtocol):
    """Drops a connection whose headers never end, or that lingers with no request being answered."""

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._head_bytes = 0
        self._idle_since: object = None
        self._watch()

    def connection_lost(self, exc: Exception | None) -> None:
        self._timer.cancel()
        super().connection_lost(exc)

    def data_received(self, data: bytes) -> None:
        super().data_received(data)
        head_is_complete = self.cycle is not None and self.cycle.scope is self.scope
        self._head_bytes = 0 if head_is_complete else self._head_bytes + len(data)
        if self._head_bytes > HEAD_BYTES:
            self.transport.abort()

    def _watch(self) -> None:
        self._timer = self.loop.call_later(self.timeout_keep_alive, self._watch)
        answering = (
            self.cycle is not None and not self.cycle.response_complete and not self.transport.is_closing()
        )
        progress = None if answering else (self.cycle, self.transport.get_write_buffer_size())
        if progress is not None and progress == self._idle_since:
            self.transport.abort()
        self._idle_since = progress
