"""An open store: the same parts, whichever engine is behind them."""

import socket
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from infra.database.base import Database
from infra.keys import KeyRing
from infra.log.recorder import Recorder
from infra.readmodels.catalog import Catalog
from infra.settings import Settings
from infra.signals import Signals


@dataclass(frozen=True)
class Store:
    database: Database
    recorder: Recorder
    catalog: Catalog
    signals: Signals
    keys: KeyRing


@contextmanager
def open_store(
    settings: Settings, peer: socket.socket | None = None, *, create: bool = False
) -> Iterator[Store]:
    """Brings its schema up to date. `peer` joins an embedded server to its worker."""
    # Each deployment imports only its own driver.
    if settings.clustered:
        from infra.store.cluster import open_cluster

        opened = open_cluster(settings, create)
    else:
        from infra.store.embedded import open_embedded

        opened = open_embedded(settings, peer, create)
    with opened as store:
        yield store
