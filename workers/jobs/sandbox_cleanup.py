"""Removes the folder of a sandbox whose session was never created.

The folder is made before the session is committed. If the request then crashes or is refused, no
event names the folder, and so no pending job can remove it.
"""

import asyncio
import time
from contextlib import suppress
from functools import partial
from pathlib import Path

from commands.sessions.model.session import Session
from infra.runtime.periodic import every
from infra.shells.sandbox import scratch_folders
from infra.store.store import Store

SWEEP_SECONDS = 3600
SETTLING_SECONDS = 3600
"""A newer folder is left alone, since the request that made it may still be under way."""


def sweep_sandboxes(store: Store, data_dir: Path) -> None:
    made_before = time.time() - SETTLING_SECONDS
    for session_id, folder in scratch_folders(data_dir).items():
        # Another worker may remove the folder first. `rmdir` also refuses one that holds files,
        # which belong to a session that a restore has forgotten.
        with suppress(OSError):
            if folder.stat().st_mtime < made_before and not _was_created(store, session_id):
                folder.rmdir()


def _was_created(store: Store, session_id: str) -> bool:
    """Look for one row, since loading a session would read all of its events."""
    return bool(store.recorder.select_events(f"{Session.KIND}:{session_id}", limit=1))


async def keep_sweeping_sandboxes(store: Store, data_dir: Path) -> None:
    sweep = partial(asyncio.to_thread, sweep_sandboxes, store, data_dir)
    await every(SWEEP_SECONDS, sweep, "the clean-up of sandboxes")
