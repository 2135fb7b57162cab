"""`threadlog worker`: the one place that wires a worker process together."""

import signal
import socket
import threading
from contextlib import aclosing
from typing import Annotated

import typer
import uvloop

from infra.database.signals import URGENT
from infra.jobs.choice import job_queue
from infra.jobs.leases import Leases
from infra.log.log import following
from infra.runtime.concurrency import BoundedExecutor, alongside
from infra.runtime.processes import exit_soon, stop_with_parent
from infra.settings import Settings, load_settings
from infra.store.opening import open_store
from infra.store.store import Store
from projections.registry import all_projections
from workers.audit.leftover_secrets import keep_erasing_secrets
from workers.audit.sealer import Sealer
from workers.jobs.dispatcher import dispatch
from workers.jobs.missing_handles import keep_giving_handles
from workers.jobs.sandbox_cleanup import keep_sweeping_sandboxes
from workers.jobs.snapshots import keep_taking_snapshots
from workers.jobs.upload_cleanup import keep_expiring
from workers.jobs.vault_cleanup import keep_sweeping
from workers.projections.projector import Projector


def worker(peer: Annotated[int | None, typer.Option(hidden=True)] = None) -> None:
    """Keep the read models current, and run jobs. Any number may run."""
    stopping = threading.Event()

    def stop(*_: object) -> None:
        stopping.set()
        exit_soon()

    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, stop)
    if peer is not None:
        stop_with_parent()
    settings = load_settings()
    server = None if peer is None else socket.socket(fileno=peer)
    # A server's own worker may be restarted after the store has gone, and must not make another.
    with open_store(settings, server, create=peer is None) as store:
        uvloop.run(run_worker(settings, store, stopping))


async def run_worker(settings: Settings, store: Store, stopping: threading.Event) -> None:
    """Wire a worker to a store, and run it until `stopping` is set. Tests call this too."""
    # Imported here, so that other commands never pay for the agent's tools.
    from workers.agent.executor import RunExecutor
    from workers.jobs.handlers import all_jobs
    from workers.webhooks.senders import Senders

    queue = job_queue(settings, store.keys)
    async with following(store.recorder, store.signals, woken_by=URGENT) as log:
        executor = RunExecutor(settings, store, log)
        handlers = all_jobs(settings, store, log, executor)
        loops = (
            dispatch(store, log, queue, handlers, executor.id, executor.is_executing),
            queue.work(handlers),
            BoundedExecutor("sealer", 1).run(Sealer(store).run, stopping),
            keep_sweeping(store.vault, log),
            keep_erasing_secrets(store, log),
            keep_giving_handles(store, log),
            keep_expiring(store.blobs, log, settings.upload_ttl),
            keep_sweeping_sandboxes(store, settings.data_dir),
            keep_taking_snapshots(log),
            Senders(store, log, executor.id).run(),
        )
        with Leases(store.database).holding(executor.id, settings.run_lease, store.signals):
            async with aclosing(executor), alongside(*loops):
                try:
                    await BoundedExecutor("projector", 1).run(
                        Projector(store, all_projections(store), executor.id).run, stopping
                    )
                finally:
                    stopping.set()
