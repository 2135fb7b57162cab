"""Wake-up signals between processes. A signal may be lost, so every listener also polls."""

import socket
import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from infra.database.base import StoreUnavailable

APPENDED = "appended"
"""The log has grown to this position."""
CATCH_UP = "wanted"
"""A request or a job is waiting for the build with this number to catch up."""
URGENT = "urgent"
"""Workers should read the log up to this position now."""
RENEW_LEASES = "roll-call"
"""Workers should renew their leases now, to show that they are awake."""
HAND_OVER = "hand-over"
"""The build with this number is another worker's share, and that worker is ready to lead it."""
SEAL = "seal"
"""A request is waiting for the log to be sealed up to this position."""
TEXT = "text"
"""A piece of a model's streamed text, sent from an embedded worker to its server."""

Listener = Callable[[str, str], None]


class Signals(ABC):
    """A best-effort channel between processes. Each signal is a topic and a value."""

    def __init__(self) -> None:
        self._listeners: list[Listener] = []
        self._receiver: threading.Thread | None = None
        self._lock = threading.Lock()

    def send(self, topic: str, value: int | str) -> None:
        with suppress(OSError, StoreUnavailable):
            self._send(f"{topic} {value}")

    @contextmanager
    def listening(self, listener: Listener) -> Iterator[None]:
        """Call the listener for each signal while the block runs.

        It is called on another thread, and must not block.
        """
        with self._lock:
            self._listeners.append(listener)
            if self._receiver is None:
                self._receiver = threading.Thread(target=self._relay, name="signals", daemon=True)
                self._receiver.start()
        try:
            yield
        finally:
            with self._lock:
                self._listeners.remove(listener)

    def _relay(self) -> None:
        for message in self._receive():
            topic, _, value = message.partition(" ")
            if topic == TEXT or value.isdecimal():
                self._tell_listeners(topic, value)

    def _tell_listeners(self, topic: str, value: str) -> None:
        with self._lock:
            for listener in self._listeners:
                listener(topic, value)

    @abstractmethod
    def _send(self, message: str) -> None: ...

    @abstractmethod
    def _receive(self) -> Iterator[str]: ...


class SocketSignals(Signals):
    """Signals over a socket pair, between an embedded server and its worker.

    Any other process has no peer, so it sends and receives nothing, and relies on polling.
    """

    def __init__(self, peer: socket.socket | None = None) -> None:
        super().__init__()
        self._peer = peer

    def send(self, topic: str, value: int | str) -> None:
        super().send(topic, value)
        # A worker's own jobs wait for its builds too, and a socket pair does not echo.
        if topic == CATCH_UP:
            self._tell_listeners(topic, str(value))

    def _send(self, message: str) -> None:
        if self._peer:
            self._peer.send(message.encode(), socket.MSG_DONTWAIT)

    def _receive(self) -> Iterator[str]:
        while self._peer:
            yield self._peer.recv(2048).decode()
