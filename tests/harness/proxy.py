"""A TCP proxy on loopback that can lose a reply, hold one up, or cut every connection."""

import socket
import threading
from contextlib import contextmanager, suppress
from types import SimpleNamespace
from typing import NamedTuple


class _Hold(NamedTuple):
    marker: bytes
    reply: bool
    met: threading.Event
    over: threading.Event

    def wait(self):
        self.met.set()
        self.over.wait()


class Proxy:
    def __init__(self, target_port):
        self.target_port = target_port
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.port = self._listener.getsockname()[1]
        self.cuts = 0
        self._marker, self._clients, self._hold = None, set(), None
        threading.Thread(target=self._accept, daemon=True).start()

    def lose_reply_to(self, marker):
        """The next request that holds these bytes arrives. Its reply cuts the connection."""
        self._marker = marker

    @contextmanager
    def holding(self, marker, *, reply):
        """Holds up the next request with these bytes, or its reply. Yields whether it has yet."""
        self._hold = hold = _Hold(marker, reply, threading.Event(), threading.Event())
        try:
            yield hold.met.is_set
        finally:
            hold.over.set()

    def cut_all(self):
        for client in list(self._clients):
            with suppress(OSError):
                client.shutdown(socket.SHUT_RDWR)

    def _accept(self):
        with suppress(OSError):
            while True:
                client, _ = self._listener.accept()
                try:
                    server = socket.create_connection(("127.0.0.1", self.target_port))
                except OSError:
                    client.close()
                    continue
                self._clients.add(client)
                fate = SimpleNamespace(doomed=False, hold=None)
                for end in (client, server):
                    end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                for relay in (self._requests, self._replies):
                    threading.Thread(target=relay, args=(client, server, fate), daemon=True).start()

    def _requests(self, client, server, fate):
        with suppress(OSError):
            while chunk := client.recv(65536):
                if (marker := self._marker) and marker in chunk:
                    self._marker = None
                    fate.doomed = True
                if (hold := self._hold) and hold.marker in chunk:
                    self._hold = None
                    if hold.reply:
                        fate.hold = hold
                    else:
                        hold.wait()
                server.sendall(chunk)
        with suppress(OSError):
            server.shutdown(socket.SHUT_RDWR)

    def _replies(self, client, server, fate):
        with client, server, suppress(OSError):
            with suppress(OSError):
                while (chunk := server.recv(65536)) and not fate.doomed:
                    if fate.hold:
                        fate.hold.wait()
                    client.sendall(chunk)
            self._clients.discard(client)
            self.cuts += fate.doomed
            client.shutdown(socket.SHUT_RDWR)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        with suppress(OSError):
            self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()
