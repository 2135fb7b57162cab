"""`threadlog worker`"""

import signal
import socket
import threading
from typing import Annotated

import typer

from infra.processes import stop_with_parent, tune_for_serving
from infra.settings import load_settings
from infra.store.store import open_store
from projections.registry import PROJECTIONS
from workers.projector import Projector


def worker(peer: Annotated[int | None, typer.Option(hidden=True)] = None) -> None:
    """Keep the read models current. `serve` runs one of these by itself."""
    stopping = threading.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: stopping.set())
    if peer is not None:
        stop_with_parent()
    server = None if peer is None else socket.socket(fileno=peer)
    with open_store(load_settings(), server, create=True) as store:
        tune_for_serving()
        Projector(store, PROJECTIONS).run(stopping)
