"""The agent loop. Every step is a command, and none is taken unless the claim still holds."""

import asyncio
import random
import re
import secrets
from collections.abc import Awaitable, Callable
from typing import TypeVar

import orjson

from commands.sessions import permissions, runs, steps, workstreams
from commands.sessions.endings import Outcome, end_run
from commands.sessions.mcp_library import library_of
from commands.sessions.run_events import ToolStarted, TranscriptSummarized
from commands.sessions.session import Failure, Kind, Run, Session, ToolCall
from infra.errors import Refusal, Unavailable
from infra.ids import new_id
from infra.log.codec import Stamp
from infra.log.log import Log
from infra.log.unit import RefusedOnRecord, Unit
from infra.logs import logger
from infra.models.calls import Answer, ModelFailure, Usage, size_of
from infra.workspace.git import change_summary
from workers.agent.context import SUMMARIZER, Context, shortened
from workers.agent.model import SessionModel
from workers.agent.tools.kinds import Bench, Decision, Effect
from workers.agent.tools.threads import Thread
from workers.agent.tools.toolbox import Toolbox

T = TypeVar("T")

MAX_RESULT_CHARACTERS = 50_000
MAX_RETRIES = 3
MAX_SUMMARIES = 3
LONGEST_WAIT = 600


class AgentLoop:
    def __init__(self, log: Log, session: Session, model: SessionModel, bench: Bench) -> None:
        """`session` is as this worker's claim left it."""
        self._log, self._session, self._model, self._bench = log, session, model, bench
        self._run = session.running
        self._context = Context(log.recorder, session)
        self._instructions: str | None = None

    async def carry(self) -> None:
        """Until the run ends or waits, or is no longer ours."""
        try:
            try:
                while True:
                    await (self._use_tool() if self._held().calls else self._consult_model())
            except ModelFailure as failure:
                message = shortened(self._model.cleaned(failure.message, any_key=True), 1000)
                await self._fail(Failure(failure.kind), message)
            except runs.Superseded:
                raise
            except Exception:
                logger.exception("a run failed", session=self._session.id)
                await self._fail(Failure.INTERNAL, "Something went wrong. See the worker's log.")
        except runs.Superseded:
            return

    def _held(self) -> Run:
        run = self._session.run
        if run is None or (run.id, run.worker) != (self._run.id, self._run.worker):
            raise runs.Superseded
        return run

    async def _step(self, decide: Callable[[Unit, Session], Awaitable[T]]) -> T:
        """Commit one step, exactly once, however long the store is away."""
        stamp = Stamp(new_id(), actor_type="agent")

        async def claimed(unit: Unit) -> tuple[T, Session]:
            session = await runs.carried(
                unit, self._session.id, self._run.id, self._run.worker or ""
            )
            if session.version < self._session.version:
                lost = Outcome.failed(Failure.INTERRUPTED, "A failover lost this run's last steps.")
                await end_run(unit, session, lost)
                raise RefusedOnRecord(runs.Superseded())
            return await decide(unit, session), unit.latest(session)

        while True:
            try:
                (result, self._session), _ = await self._log.execute(claimed, stamp)
                return result
            except Unavailable as unavailable:
                await asyncio.sleep(0.25)
                if unavailable.code == "OUTCOME_UNKNOWN":
                    # Taking the step again might record it twice.
                    await self._fail(Failure.INTERRUPTED, "The store went away during a step.")
                    raise runs.Superseded from None

    async def _fail(self, failure: Failure, message: str) -> None:
        await self._step(
            lambda unit, session: end_run(unit, session, Outcome.failed(failure, message))
        )

    async def _use_tool(self) -> None:
        effect = await self._step(self._begin_call)
        if effect is None:
            return
        try:
            result, failed = await effect.run(self._bench), False
        except Exception as error:
            # Whatever a model's arguments provoke is the model's to hear of.
            result, failed = str(error).strip() or type(error).__name__, True
        content = shortened(self._model.cleaned(result), MAX_RESULT_CHARACTERS)

        async def finish(unit: Unit, session: Session) -> None:
            steps.finish_call(unit, session, content, is_error=failed)

        await self._step(finish)

    async def _begin_call(self, unit: Unit, session: Session) -> Effect | None:
        """Gives what is to be run, now that it is on record. Anything else is settled here."""
        call, toolbox = session.running.calls[0], Toolbox(session, await library_of(unit))
        started = ToolStarted(run_id=self._run.id, tool_call_id=call.id, name=call.name)
        try:
            tool = toolbox.parse(call)
            if isinstance(tool, Thread):
                await workstreams.plan(unit, session, toolbox.dispatches(session.running.calls))
                return None
            asked = tool.to_permit(session) if isinstance(tool, Effect) else None
            if asked and not await permissions.may_run(unit, session, asked):
                return None
            session = unit.record(session, started)
            if isinstance(tool, Effect):
                return tool
            assert isinstance(tool, Decision)
            result = orjson.dumps(await tool.decide(unit, session)).decode()
            if not unit.latest(session).running.waiting:
                steps.finish_call(unit, session, shortened(result, MAX_RESULT_CHARACTERS))
        except Unavailable:
            raise
        except Refusal as refusal:
            if call.id not in unit.latest(session).running.begun:
                unit.record(session, started)
            steps.finish_call(unit, session, refusal.message, is_error=True)
        return None

    async def _consult_model(self) -> None:
        """One reply, through passing faults and a full window. The budget guards every call."""
        retries, summaries, overflowed = 0, 0, False
        self._instructions = self._instructions or await self._model.instructions(self._bench.files)
        while await self._step(runs.prepare_model_call):
            await asyncio.to_thread(self._context.catch_up, self._session)
            messages = self._context.messages
            full = overflowed or sum(map(size_of, messages)) > self._model.room * 0.7
            if full and (summaries := summaries + 1) > MAX_SUMMARIES:
                raise ModelFailure(
                    "context",
                    "The transcript does not fit the model, even summarized. Check context_window.",
                )
            try:
                if not full:
                    library = await library_of(self._log.aggregates)
                    offered = Toolbox(self._session, library).described()
                    await self._record(
                        await self._model.ask(self._instructions, messages, offered, aloud=True)
                    )
                    return
                await self._summarize()
                overflowed = False
            except ModelFailure as failure:
                if failure.usage:
                    await self._count(failure.usage)
                if failure.kind == "context":
                    # The window is smaller than we were told.
                    self._model.room = min(self._model.room, sum(map(size_of, messages))) // 2
                    overflowed = True
                    continue
                wait = failure.retry_after or random.uniform(0.25, 0.5) * 2**retries
                if not failure.retry or (retries := retries + 1) > MAX_RETRIES:
                    raise
                if wait > LONGEST_WAIT:
                    # As a quota, so that a goal stops rather than asks again at once.
                    raise ModelFailure("quota", f"Wait {wait:g} s. {failure.message}") from None
                summaries -= full
                await asyncio.sleep(wait)

    async def _count(self, usage: Usage) -> None:
        await self._step(lambda unit, session: runs.count_usage(unit, session, *usage))

    async def _summarize(self) -> None:
        text, upto = self._context.oldest_part(self._model.room)
        answer = await self._model.ask(
            SUMMARIZER, [{"role": "user", "content": text}], [], aloud=False
        )
        summary = shortened(self._model.cleaned(answer.text), self._model.room // 4)

        async def record(unit: Unit, session: Session) -> None:
            await runs.count_usage(unit, session, *answer.usage)
            unit.record(
                session,
                TranscriptSummarized(run_id=self._run.id, summary=summary, covers_upto=upto),
            )

        await self._step(record)

    async def _record(self, answer: Answer) -> None:
        cleaned = self._model.cleaned
        # Our own ids, since a model's may repeat. A name must be one that providers take back.
        calls = [
            ToolCall(
                f"call_{secrets.token_hex(12)}",
                re.sub(r"[^a-zA-Z0-9_-]", "_", cleaned(name))[:64] or "_",
                cleaned(arguments),
            )
            for name, arguments in answer.calls
        ]
        outcome = Outcome("completed", cleaned(answer.text))
        if self._session.kind is Kind.CHILD and not calls:
            changes = await change_summary(self._bench.files.shell)
            outcome = outcome._replace(
                change_summary=changes and cleaned(changes),
                verification_summary=self._context.commands_since(self._run.first_sequence_id),
            )

        async def record(unit: Unit, session: Session) -> None:
            await runs.count_usage(unit, session, *answer.usage)
            await runs.reply(unit, session, calls, outcome)

        await self._step(record)
