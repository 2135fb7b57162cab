"""The agent loop. Every step is a command, which fails unless this worker still holds the run."""

import asyncio
import re
import secrets
import time
from contextlib import AbstractAsyncContextManager
from functools import partial

import orjson

from commands.governance.ledger import ledger_of, note_overrun
from commands.sessions.delegation import workstreams
from commands.sessions.model.run_events import TranscriptSummarized
from commands.sessions.model.session import (
    COMPACTION,
    Failure,
    ModelCall,
    Session,
    ToolCall,
    ToolResult,
)
from commands.sessions.runs import pausing, retries, runs, steps, usage
from commands.sessions.runs.endings import Outcome, end_run
from infra import clock
from infra.errors import Refusal, Unavailable
from infra.log.unit import UnitOfWork
from infra.models.calls import (
    CHARACTERS_A_TOKEN,
    Answer,
    Message,
    ModelFailure,
    Tool,
    size_of,
    size_of_preamble,
    tokens_in,
)
from infra.runtime.diagnostics import logger
from infra.runtime.outages import when_available
from projections.governance import ledger as spending
from workers.agent.context import SUMMARIZER, Excerpt, shortened
from workers.agent.model import Audience, Models
from workers.agent.recording import StepRecorder
from workers.agent.strategy import RunServices, RunStrategy
from workers.agent.tools.kinds import Decision, Effect, NoResult
from workers.agent.tools.threads import Thread

MAX_RESULT_CHARACTERS = 50_000
MAX_SUMMARIES = 3
SMALLEST_ROOM = 1000
"""With fewer characters than this left for the transcript, no summary can help."""
_NOT_CHOSEN = Models([], 0)


class AgentLoop:
    def __init__(self, services: RunServices, session: Session, strategy: RunStrategy) -> None:
        """`session` is the state just after this worker claimed the run."""
        self._services, self._log = services, services.log
        self._run, self._strategy = session.running, strategy
        self._recorder = StepRecorder(self._log, session, strategy.actor)
        self._step = self._recorder.step
        self._models = _NOT_CHOSEN
        self._instructions: str | None = None

    @property
    def _session(self) -> Session:
        return self._recorder.session

    async def execute(self) -> None:
        """Take turns until the run ends, is suspended, or passes to another worker."""
        try:
            try:
                while True:
                    await when_available(self._take_turn)
            except ModelFailure as failure:
                await self._fail(Failure(failure.kind), self._explained(failure))
            except runs.Superseded:
                raise
            except Exception:
                logger.exception("a run failed", session=self._session.id)
                await self._fail(Failure.INTERNAL, "Something went wrong. See the worker's log.")
        except runs.Superseded:
            return

    async def _take_turn(self) -> None:
        """Use one tool, or get one reply from the model.

        An outage starts the turn again from what is on record. Once an effect has begun or the
        model has answered, that would repeat it, so from there on each part waits by itself.
        """
        if self._models is _NOT_CHOSEN:
            timeout = self._services.settings.model_timeout
            self._models = Models(await self._strategy.choices(), timeout)
        await (self._use_tool() if self._recorder.held_run().calls else self._consult_model())

    def _explained(self, failure: ModelFailure) -> str:
        return shortened(self._models.cleaned_error(self._strategy.explain(failure)), 1000)

    async def _fail(self, failure: Failure, message: str) -> None:
        outcome = await self._concluded(Outcome.failed(failure, message))
        await self._step(lambda unit, session: end_run(unit, session, outcome))

    async def _concluded(self, outcome: Outcome) -> Outcome:
        conclude = partial(self._strategy.concluded, self._session, outcome, self._models)
        return await when_available(conclude)

    async def _use_tool(self) -> None:
        effect = await self._step(self._begin_call)
        if effect is None:
            return
        try:
            result = await when_available(partial(self._strategy.run, effect, self._step))
        except NoResult:
            return
        except runs.Superseded:
            raise
        except Exception as error:
            # Any error that the model's arguments cause goes back to it as the call's result.
            result = ToolResult(str(error).strip() or type(error).__name__, is_error=True)
        result = result._replace(
            content=shortened(self._models.cleaned(result.content), MAX_RESULT_CHARACTERS),
            diff=result.diff and self._models.cleaned(result.diff),
        )

        async def finish(unit: UnitOfWork, session: Session) -> None:
            steps.finish_call(unit, session, result)

        await self._step(finish)

    async def _begin_call(self, unit: UnitOfWork, session: Session) -> Effect | None:
        """Record the start of the next tool call, and return it if it is an effect to run.

        A decision, a refusal and a request for permission are all dealt with in this commit.
        """
        if await pausing.stop_if_paused(unit, session):
            return None
        call, toolbox = session.running.calls[0], await self._strategy.toolbox(unit, session)
        begin = partial(steps.begin_call, unit, session, call.id)
        try:
            tool = toolbox.parse(call)
            if isinstance(tool, Thread):
                await workstreams.plan(unit, session, toolbox.dispatches(session.running.calls))
            elif await self._strategy.permits(unit, session, tool):
                if isinstance(tool, Effect):
                    begin()
                    return tool
                assert isinstance(tool, Decision)
                result = orjson.dumps(await tool.decide(unit, begin())).decode()
                if not unit.latest(session).running.waiting:
                    shown = shortened(result, MAX_RESULT_CHARACTERS)
                    steps.finish_call(unit, session, ToolResult(shown))
        except Unavailable:
            raise
        except Refusal as refusal:
            steps.finish_call(unit, begin(), ToolResult(refusal.message, is_error=True))
        return None

    async def _consult_model(self) -> None:
        """Get one reply, retrying or summarizing as needed. Budgets are checked for each call."""
        tried, summaries, overflowed, models = retries.Retries(), 0, False, self._models
        instructions = self._instructions = self._instructions or models.cleaned(
            await self._strategy.instructions(models.room)
        )
        while await self._step(runs.prepare_model_call):
            toolbox = await self._strategy.toolbox(self._log.aggregates, self._session)
            offered = toolbox.described()
            preamble = size_of_preamble(instructions, offered)
            if (room := models.room - preamble) < SMALLEST_ROOM:
                raise ModelFailure(
                    "context",
                    "The model's window is too small: the instructions and tools alone take about"
                    f" {preamble // CHARACTERS_A_TOKEN:,} tokens. Give it a larger window and set"
                    " context_window to match, or offer it fewer tools.",
                )
            messages = await self._strategy.transcript(self._session, room, self._step)
            size = sum(map(size_of, messages))
            full = overflowed or size > room * 0.7 or self._run.origin == COMPACTION
            if full and (summaries := summaries + 1) > MAX_SUMMARIES:
                raise ModelFailure(
                    "context",
                    "The transcript does not fit the model, even summarized. Check context_window.",
                )
            await self._check_budget()
            try:
                overflowed = False
                if full and (oldest := self._strategy.to_summarize(room)):
                    await self._summarize(oldest, room)
                    continue
                audience = self._strategy.audience()
                await self._record(await self._ask(instructions, messages, offered, audience))
                return
            except ModelFailure as failure:
                # The provider's own words are left out, since they may quote the transcript.
                endpoint = models.current.endpoint
                called = {"url": endpoint.url, "model": endpoint.model, "session": self._session.id}
                logger.warning("a model call failed", kind=failure.kind, **called)
                if failure.kind == "context":
                    # The window is smaller than we were told.
                    await self._note_failure(failure, None)
                    known = failure.window and failure.window * CHARACTERS_A_TOKEN
                    models.narrow(known or preamble + min(room, size) // 2)
                    overflowed = True
                else:
                    summaries, overflowed = summaries - full, full
                    await self._recover(failure, tried)

    async def _recover(self, failure: ModelFailure, tried: retries.Retries) -> None:
        """Turn to the next model, or wait to try again, or raise."""
        if self._models.fall_back():
            await self._note_failure(failure, None)
            return
        _, goal = await usage.paying(self._log.aggregates, self._session)
        wait = tried.next_wait(failure, for_goal=goal is not None)
        await self._note_failure(failure, wait)
        if wait is None:
            raise retries.final_form(failure)
        await asyncio.sleep(wait)

    async def _note_failure(self, failure: ModelFailure, wait: float | None) -> None:
        message = self._explained(failure)
        retry_at = None if wait is None else clock.from_seconds(time.time() + wait)
        await self._step(
            lambda unit, session: usage.fail_call(unit, session, failure.usage, message, retry_at)
        )

    async def _check_budget(self) -> None:
        organization = self._session.organization
        ledger, choice = await ledger_of(self._log.aggregates, organization), self._models.current
        if not ledger.can_enforce_budget(choice.provider, choice.endpoint.model):
            raise ModelFailure(
                "configuration",
                f"The budget limits cost, and the model {choice.endpoint.model} has no price."
                " An admin can set one, which may be 0.",
            )
        if budget := ledger.budget:
            since = budget.start(clock.now())
            spent = await self._services.read_models.read(
                spending.ledger, spending.spent_since(organization, since)
            )
            if budget.is_spent(*spent):

                async def warn(unit: UnitOfWork, _: Session) -> None:
                    note_overrun(unit, await ledger_of(unit, organization), since)

                await self._step(warn)
                if budget.mode == "stop":
                    raise ModelFailure("quota", "The organization's budget for models is spent.")

    async def _ask(
        self,
        instructions: str,
        messages: list[Message],
        tools: list[Tool],
        audience: AbstractAsyncContextManager[Audience] | None = None,
    ) -> Answer:
        """Record the start of a model call, and make it. The caller records how it ended."""
        choice, estimate = self._models.current, tokens_in(instructions, messages, tools)
        call = ModelCall(choice.provider, choice.endpoint.model, estimate)

        async def begin(unit: UnitOfWork, session: Session) -> None:
            usage.begin_call(unit, session, call)

        await self._step(begin)
        return await self._models.ask(instructions, messages, tools, audience)

    async def _summarize(self, oldest: Excerpt, room: int) -> None:
        answer = await self._ask(SUMMARIZER, [{"role": "user", "content": oldest.text}], [])
        if not (summary := shortened(self._models.cleaned(answer.text).strip(), room // 6)):
            empty = "The model was asked to summarize the transcript, and wrote nothing."
            raise ModelFailure("transient", empty, retry=True, usage=answer.usage)

        async def record(unit: UnitOfWork, session: Session) -> None:
            await usage.end_call(unit, session, answer.usage)
            summarized = TranscriptSummarized(
                run_id=self._run.id, summary=summary, prompt=oldest.prompt, covers_upto=oldest.upto
            )
            unit.record(session, summarized)
            if self._run.origin == COMPACTION:
                await end_run(unit, session, Outcome("completed"))

        await self._step(record)

    async def _record(self, answer: Answer) -> None:
        cleaned = self._models.cleaned
        original = answer.original and self._models.cleaned_original(answer.original)
        # The log has our own ids, since a model's may repeat. Its own go back to it in `original`.
        # A name must be one that providers take back.
        calls = [
            ToolCall(
                f"call_{secrets.token_hex(12)}",
                re.sub(r"[^a-zA-Z0-9_-]", "_", cleaned(name))[:64] or "_",
                cleaned(arguments),
            )
            for name, arguments in answer.calls
        ]
        outcome = Outcome("completed", cleaned(answer.text))
        if not calls:
            outcome = await self._concluded(outcome)

        async def record(unit: UnitOfWork, session: Session) -> None:
            await usage.end_call(unit, session, answer.usage)
            await runs.reply(unit, session, calls, original, outcome)

        await self._step(record)
