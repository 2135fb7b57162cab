"""Claiming runs for this worker and starting them, and taking over those of a dead worker."""

import asyncio
from contextlib import suppress

import orjson

from commands.sessions.loading import session_named
from commands.sessions.mcp_library import McpServerRemoved, McpServerSaved
from commands.sessions.model.chat_events import CodingStarted
from commands.sessions.model.run_events import (
    ENDINGS,
    RunCancelled,
    RunFailed,
    RunResumed,
    RunSuspended,
)
from commands.sessions.model.session import Session
from commands.sessions.model.session_events import SessionDeleted
from commands.sessions.model.transcript_events import RUN_BEGINNINGS
from commands.sessions.runs import runs
from infra.errors import NotFound
from infra.ids import new_id
from infra.jobs.leases import Leases
from infra.jobs.long_job import LongJob
from infra.live.pubsub import open_pubsub
from infra.log.codec import EventMetadata
from infra.log.log import Log
from infra.log.row import Row
from infra.log.unit import UnitOfWork
from infra.settings import Settings
from infra.store.store import Store
from projections.ops.pending_jobs import RUN
from workers.agent.chat.chat_run import ChatRun
from workers.agent.chat.coding import CodingFromChat
from workers.agent.coding_run import CodingRun
from workers.agent.loop import AgentLoop
from workers.agent.mcp import McpConnections
from workers.agent.read_models import ReadModels
from workers.agent.reverting import RevertRun
from workers.agent.strategy import RunServices

MAX_RUNS = 1000
_WAKING = {event.TOPIC for event in (*RUN_BEGINNINGS, RunResumed)}
_YIELDING = {event.TOPIC for event in (*ENDINGS, RunSuspended, CodingStarted)}


class RunExecutor:
    def __init__(self, settings: Settings, store: Store, log: Log) -> None:
        self.id = new_id()
        self._log, self._mcp = log, McpConnections(store)
        self.read_models = ReadModels(store, log)
        self._services = RunServices(
            settings, store, log, open_pubsub(settings, store), self.read_models, self._mcp
        )
        self._leases = Leases(store.database)
        self._runs: dict[asyncio.Task[None], tuple[str, str]] = {}
        self._claiming: set[str] = set()
        self._next_after: dict[str, str] = {}
        self._waking = LongJob(RUN, self.wake)
        self._closing = False
        log.tail.listen(self._watch)

    def is_executing(self, session_id: str) -> bool:
        return any(session_id == executing for executing, _ in self._runs.values())

    async def wake(self, session_id: str) -> None:
        """Handle a run's job: claim the run with an event, start it as a task, and return."""
        if self._closing or session_id in self._claiming or len(self._runs) >= MAX_RUNS:
            return
        self._claiming.add(session_id)
        try:
            with suppress(NotFound):
                claimed, _ = await self._log.execute(
                    lambda unit: self._claim(unit, session_id), EventMetadata(new_id())
                )
                if claimed:
                    self._start(claimed)
        finally:
            self._claiming.remove(session_id)

    async def aclose(self) -> None:
        """Cancel every run and its commands. Another worker then records how the runs ended."""
        self._closing = True
        for task in self._runs:
            task.cancel()
        await asyncio.gather(*self._waking.cancel(), *self._runs, return_exceptions=True)
        await self._mcp.aclose()
        self.read_models.close()

    async def _claim(self, unit: UnitOfWork, session_id: str) -> Session | None:
        # This comes first, since loading the session may already end a run from before a restore.
        if (found := await unit.find(Session, session_id)) and found.run:
            unit.metadata.cause = found.run.started_at_position
        session = await session_named(unit, session_id)
        run = session.run
        if run is None or run.waiting:
            return None
        if run.worker is None:
            return None if await self._awaits_turn(session) else runs.claim(unit, session, self.id)
        if run.worker == self.id:
            alive = self.is_executing(session_id)
        else:
            alive = run.worker in await asyncio.to_thread(self._leases.holders)
        return None if alive else await runs.take_over(unit, session, self.id)

    async def _awaits_turn(self, session: Session) -> bool:
        """A trigger's runs take turns, so that each one's cost is known before the next begins."""
        id = session.chat.after_run_id if session.chat and session.message_count == 1 else None
        earlier = await self._log.aggregates.find(Session, id) if id else None
        if earlier and earlier.is_at_work:
            self._next_after[earlier.key] = session.id
        return bool(earlier and earlier.is_at_work)

    def _start(self, session: Session) -> None:
        run: RevertRun | AgentLoop
        if session.running.revert:
            run = RevertRun(self._services, session)
        else:
            coding = CodingFromChat if session.for_agent_id else CodingRun
            strategy = (ChatRun if session.chat else coding)(self._services, session)
            run = AgentLoop(self._services, session, strategy)
        task = asyncio.create_task(run.execute())
        self._runs[task] = (session.id, session.running.id)
        task.add_done_callback(self._runs.pop)

    def _watch(self, rows: list[Row]) -> None:
        """React to new events at once. The dispatcher makes up for any that are missed here."""
        for row in rows:
            if row.name in _YIELDING and (waiting := self._next_after.pop(row.aggregate, None)):
                self._waking.start(waiting)
            if row.name in _WAKING:
                self._waking.start(row.aggregate.partition(":")[2])
            elif row.name in (McpServerSaved.TOPIC, McpServerRemoved.TOPIC, SessionDeleted.TOPIC):
                self._mcp.drop(row.thread or orjson.loads(row.body)["fields"]["name"])
            elif row.name in (RunCancelled.TOPIC, RunFailed.TOPIC):
                ended = orjson.loads(row.body)["fields"].get("run_id")
                for task, (_, run_id) in self._runs.items():
                    if run_id == ended:
                        task.cancel()
