"""Keeps every build of this process's projections current, each on a thread of its own."""

import math
import threading
import time
from collections import defaultdict, deque
from collections.abc import Container, Mapping
from contextlib import closing, suppress

from infra.database.base import StoreUnavailable
from infra.database.signals import APPENDED, CATCH_UP, HAND_OVER
from infra.jobs.leases import Leases
from infra.readmodels.build import Entry, State
from infra.readmodels.projection import Projection
from infra.runtime.diagnostics import logger
from infra.runtime.outages import Backoff
from infra.store.store import Store
from workers.projections.runner import Runner
from workers.projections.superseded import Superseded
from workers.shares import share_of

POLL_SECONDS = 0.5
IDLE_SECONDS = 2
"""A leader with nothing to do shows this often that it is awake."""
STANDBY_SECONDS = 0.02
HANDING_OVER_SECONDS = 0.5
"""A leader that has handed a build over leaves it this long, and then takes it if no one has."""
ASKING_SECONDS = 5
"""A worker asks for its share this often. If it keeps failing to lead, builds pause no oftener."""
GATHER_SECONDS = 0.25
"""While no request is waiting, events gather this long to make a larger batch."""
MAX_BUILDS_AN_HOUR = 5
"""The limit on automatic rebuilds of a read model. If each is damaged too, more will not help."""
MAX_REBUILDS = 5
"""The most builds that are filled beside live ones at once. Each holds a connection, and a process
may hold only 32 connections to SQLite. There, each installed read model takes one of these
places."""


class Projector:
    def __init__(self, store: Store, projections: Mapping[str, Projection], worker: str) -> None:
        self._store = store
        self._worker = worker
        self._projections = projections
        self._superseded = Superseded(store.catalog, projections)
        self._threads: dict[int, _BuildThread] = {}
        installed = sum(bool(projection.declaration) for projection in projections.values())
        self._max_rebuilds = MAX_REBUILDS - (installed if store.catalog.max_installed else 0)
        self._halted: set[int] = set()
        self._rescan = threading.Event()
        self._head = 0
        self._begun_at: dict[str, deque[float]] = defaultdict(
            lambda: deque(maxlen=MAX_BUILDS_AN_HOUR)
        )

    def run(self, stopping: threading.Event) -> None:
        with self._store.signals.listening(self._on_signal):
            while not stopping.is_set():
                self._rescan.clear()
                with suppress(StoreUnavailable):
                    self._follow_catalog()
                    self._watch_head()
                    self._follow_shares()
                self._rescan.wait(POLL_SECONDS)
        for thread in self._threads.values():
            thread.stop()
        for thread in self._threads.values():
            thread.join(timeout=1)

    def _follow_catalog(self) -> None:
        catalog = self._store.catalog
        entries = catalog.entries()
        for projection in self._projections.values():
            if not any(_is_of(entry, projection) for entry in entries):
                self._build_missing(projection)
        self._halted -= self._threads.keys()
        self._halted |= {number for number, thread in self._threads.items() if thread.is_halted}
        to_run = builds_to_run(entries, self._projections, self._max_rebuilds, self._halted)
        wanted = {entry.number: entry for entry in to_run}
        for number, thread in list(self._threads.items()):
            # A restored catalog may have given the number to another build.
            if number not in wanted or wanted[number].label != thread.name:
                thread.stop()
                self._threads.pop(number).join(timeout=1)
        for number in wanted.keys() - self._threads.keys():
            entry = wanted[number]
            thread = _BuildThread(self._store, self._projections[entry.name], entry)
            self._threads[number] = thread
            thread.start()
        self._superseded.retire_unused(entries)
        for entry in entries:
            if entry.state is State.RETIRED:
                # A build that is still being read must not delay the others.
                with suppress(StoreUnavailable):
                    catalog.drop(entry)

    def _build_missing(self, projection: Projection) -> None:
        if not self._may_build(projection):
            return
        self._store.catalog.begin_if_missing(projection)
        self._rescan.set()
        self._begun_at[projection.name].append(time.monotonic())
        if not self._may_build(projection):
            logger.error("a read model keeps being damaged", projection=projection.name)

    def _may_build(self, projection: Projection) -> bool:
        begun_at = self._begun_at[projection.name]
        return len(begun_at) < MAX_BUILDS_AN_HOUR or time.monotonic() - begun_at[0] > 3600

    def _follow_shares(self) -> None:
        workers = Leases(self._store.database).holders()
        share = share_of(self._worker, workers, self._projections.values())
        for thread in self._threads.values():
            thread.is_ours = thread.read_model in share

    def _watch_head(self) -> None:
        """One query makes up for any wake-up that the threads have missed."""
        if self._head != (head := self._store.recorder.head()):
            self._on_signal(APPENDED, str(head))

    def _on_signal(self, topic: str, value: str) -> None:
        if topic == APPENDED:
            self._head = int(value)
            for thread in list(self._threads.values()):
                thread.appended.set()
        elif topic == CATCH_UP:
            if waited_for := self._threads.get(int(value)):
                waited_for.hurry()
            else:
                self._rescan.set()
        elif topic == HAND_OVER and (asked_for := self._threads.get(int(value))):
            asked_for.hand_over()


def builds_to_run(
    entries: list[Entry],
    projections: Mapping[str, Projection],
    max_rebuilds: int = MAX_REBUILDS,
    halted: Container[int] = (),
) -> list[Entry]:
    """Return these projections' builds, except the rebuilds that must wait for others.

    The oldest rebuilds run first, but an installed read model's waits for ours, and a halted one
    for all the rest.
    """
    ours = [e for e in entries if e.name in projections and _is_of(e, projections[e.name])]
    live = {entry.name for entry in ours if entry.state is State.LIVE}
    rebuilds = sorted(
        (e for e in ours if e.state is State.BUILDING and e.name in live),
        key=lambda e: (e.number in halted, bool(projections[e.name].declaration), e.number),
    )
    return [entry for entry in ours if entry not in rebuilds[max_rebuilds:]]


def _is_of(entry: Entry, projection: Projection) -> bool:
    same = (entry.name, entry.version) == (projection.name, projection.version)
    return same and entry.state is not State.RETIRED


class _BuildThread(threading.Thread):
    """Leads one build when it can, and stands by while another process does."""

    def __init__(self, store: Store, projection: Projection, entry: Entry) -> None:
        super().__init__(name=entry.label, daemon=True)
        self.appended = threading.Event()
        self.read_model = projection.name
        self.is_halted = False
        self.is_ours = False
        self._store = store
        self._projection = projection
        self._entry = entry
        self._hurried = threading.Event()
        self._stopping = self._is_handing_over = False
        self._asked_at = -math.inf

    def hand_over(self) -> None:
        if not self.is_ours:
            self._is_handing_over = True
            self.hurry()

    def hurry(self) -> None:
        self._hurried.set()
        self.appended.set()

    def stop(self) -> None:
        self._stopping = True
        self.hurry()

    def run(self) -> None:
        backoff = Backoff()
        while not self._stopping:
            try:
                if not self._lead():
                    self._ask_for_our_share()
                backoff.reset()
            except StoreUnavailable as error:
                if not self._stopping:
                    if not self._was_replaced():
                        backoff.warn("projection paused", error, build=self.name)
                    time.sleep(backoff.next_pause())
                continue
            except Exception:
                logger.exception("projection failed to start", build=self.name)
            # Every waiting request wakes the standbys, so this pause bounds their queries.
            time.sleep(STANDBY_SECONDS)
            if time.monotonic() - self._asked_at > POLL_SECONDS:
                self._hurried.wait(POLL_SECONDS)
            self._hurried.clear()

    def _ask_for_our_share(self) -> None:
        """A build that is being filled stays where it is, since a command may be filling it."""
        if not self.is_ours or time.monotonic() - self._asked_at < ASKING_SECONDS:
            return
        live = self._store.catalog.find(self._projection, State.LIVE)
        if live and live.number == self._entry.number:
            self._asked_at = time.monotonic()
            self._store.signals.send(HAND_OVER, live.number)

    def _was_replaced(self) -> bool:
        """Return whether a rebuild has retired this build, whose files are then meant to go."""
        with suppress(StoreUnavailable):
            wanted = [e for e in self._store.catalog.entries() if e.state is not State.RETIRED]
            return self.name not in [entry.label for entry in wanted]
        return False

    def _lead(self) -> bool:
        """Lead the build until told to stop or to hand it over. Return False if it has a leader."""
        catalog, self._is_handing_over = self._store.catalog, False
        with closing(catalog.open(self._entry)) as build, catalog.leading(build) as connection:
            if connection is None:
                return False
            runner = Runner(self._store, self._projection, build, connection, self._report_halt)
            logger.info("leading", build=self.name, state=build.entry.state)
            self._keep_current(runner)
        if not self._stopping:
            logger.info("handed over", build=self.name)
            time.sleep(HANDING_OVER_SECONDS)
        return True

    def _keep_current(self, runner: Runner) -> None:
        while not (self._stopping or self._is_handing_over):
            self.appended.clear()
            self._hurried.clear()
            began = time.monotonic()
            has_more = runner.step()
            self.is_halted = bool(runner.checkpoint.error)
            if has_more:
                continue
            # Events have been gathering while the batch was folded, so that time counts.
            took = time.monotonic() - began
            if self.appended.wait(POLL_SECONDS if runner.checkpoint.error else IDLE_SECONDS):
                self._hurried.wait(GATHER_SECONDS - took)

    def _report_halt(self, position: int | None, error: Exception) -> None:
        logger.error("projection halted", build=self.name, position=position, exc_info=error)
