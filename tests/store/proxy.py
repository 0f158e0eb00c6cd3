"""A loopback proxy in front of the tests' PostgreSQL, whose open connections can go bad."""

import socket
import threading
from contextlib import suppress
from dataclasses import dataclass
from typing import Self

import sqlalchemy as sa


@dataclass
class Link:
    client: socket.socket
    server: socket.socket
    mode: str = "pass"

    def close(self) -> None:
        for end in (self.client, self.server):
            with suppress(OSError):
                end.shutdown(socket.SHUT_RDWR)
            end.close()


class Proxy:
    """It runs on threads, so it keeps working while the test's event loop is blocked."""

    def __init__(self, url: str | sa.URL) -> None:
        self.point_at(url)
        self.new_links = "pass"
        self._links: list[Link] = []
        self._listener = socket.create_server(("127.0.0.1", 0))
        port = self._listener.getsockname()[1]
        self.url = sa.make_url(url).set(host="127.0.0.1", port=port, query={"sslmode": "disable"})

    def __enter__(self) -> Self:
        threading.Thread(target=self._accept, daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()
        self.close_links()

    def close_links(self) -> None:
        for link in self._links:
            link.close()

    def point_at(self, url: str | sa.URL) -> None:
        url = sa.make_url(url)
        self._upstream = url.host, url.port or 5432

    def break_open_links(self, mode: str) -> None:
        """`swallow` drops all bytes, `mute` drops replies, and `reset` closes at the next byte."""
        for link in self._links:
            link.mode = mode

    def _accept(self) -> None:
        with suppress(OSError):
            while True:
                client, _ = self._listener.accept()
                link = Link(client, socket.create_connection(self._upstream), self.new_links)
                self._links.append(link)
                for ends in ((link.client, link.server), (link.server, link.client)):
                    threading.Thread(target=self._pump, args=(link, *ends), daemon=True).start()

    def _pump(self, link: Link, source: socket.socket, target: socket.socket) -> None:
        with suppress(OSError):
            while (data := source.recv(65536)) and link.mode != "reset":
                if link.mode == "pass" or (link.mode == "mute" and source is link.client):
                    target.sendall(data)
        link.close()
