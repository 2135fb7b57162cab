"""The events of a run. One that has a `message_index` is also a message of the transcript."""

from dataclasses import replace
from typing import Any

import orjson

from commands.sessions.model.chat_events import change_chat
from commands.sessions.model.session import (
    COMPACTION,
    CommandStatus,
    Failure,
    GoalStatus,
    ModelCall,
    Planned,
    Run,
    RunFailure,
    Session,
    Tokens,
    ToolCall,
)
from infra import clock
from infra.log.model import Event, private
from infra.text import preview


def begin(session: Session, event: Event[Session], run_id: str, origin: str, **more: Any) -> None:
    session.run = Run(run_id, origin, event.at, event.position, event.originator_version, **more)


def _change_run(session: Session, **changes: Any) -> None:
    if session.run:
        session.run = replace(session.run, **changes)


class RunStarted(Event[Session], name="run.started"):
    WAKES_WORKERS = True
    run_id: str
    origin: str
    prompt: str | None = private()
    message_index: int

    def apply(self, session: Session) -> None:
        begin(session, self, self.run_id, self.origin, prompt_preview=preview(self.prompt))
        session.last_failure = None
        session.message_count += 1
        status = session.goal.status if session.goal else GoalStatus.COMPLETE
        # No person asked for a run that a child's report starts, so the run counts against the
        # goal even if the goal has stopped.
        unasked = self.origin == "child" and status is not GoalStatus.COMPLETE
        if session.goal and (status is GoalStatus.ACTIVE or unasked):
            session.goal = replace(
                session.goal, accounting_run_id=self.run_id, counted_until=self.at
            )


class RunSteered(Event[Session], name="run.steered"):
    run_id: str
    prompt: str | None = private()
    message_index: int

    def apply(self, session: Session) -> None:
        session.message_count += 1


class SkillLoaded(Event[Session], name="run.skill_loaded"):
    """A prompt named a skill, whose text the model is shown after that prompt."""

    run_id: str
    prompt_index: int
    name: str | None = private(personal=False)
    text: str | None = private(personal=False)


class RunClaimed(Event[Session], name="run.claimed"):
    run_id: str
    worker: str

    def apply(self, session: Session) -> None:
        if run := session.run:
            _change_run(session, worker=self.worker, takeovers=run.takeovers + bool(run.worker))


class RunSuspended(Event[Session], name="run.suspended"):
    """The run waits for a permission or a delegate, and no worker holds it meanwhile."""

    run_id: str
    reviewed: str | None = private()

    def apply(self, session: Session) -> None:
        _change_run(session, worker=None, waiting=True, reviewed=self.reviewed)


class RunResumed(Event[Session], name="run.resumed"):
    WAKES_WORKERS = True
    run_id: str
    verdict: str | None

    def apply(self, session: Session) -> None:
        _change_run(session, waiting=False, verdict=self.verdict)


class AssistantReplied(Event[Session], name="run.assistant_replied"):
    run_id: str
    content: str | None = private()
    tool_calls: str | None = private()
    """This is a JSON list, with an `[id, name, arguments]` for each call."""
    original: str | None = private()
    """This JSON holds the reply's reasoning, ids and signatures, to send back to the same model."""
    message_index: int

    @property
    def calls(self) -> tuple[ToolCall, ...]:
        return tuple(ToolCall(*call) for call in orjson.loads(self.tool_calls or "[]"))

    def apply(self, session: Session) -> None:
        session.message_count += 1
        if calls := self.calls:
            _change_run(session, calls=calls, called_a_tool=True)


class ToolStarted(Event[Session], name="run.tool_started"):
    run_id: str
    tool_call_id: str
    name: str | None = private()
    args_preview: str | None = private()

    def apply(self, session: Session) -> None:
        if session.run:
            _change_run(session, begun=session.run.begun | {self.tool_call_id})


class ToolFinished(Event[Session], name="run.tool_finished"):
    run_id: str
    tool_call_id: str
    name: str | None = private()
    content: str | None = private()
    diff: str | None = private()
    is_error: bool
    exit_code: int | None = None
    command_status: CommandStatus | None = None
    message_index: int

    def apply(self, session: Session) -> None:
        session.message_count += 1
        if run := session.run:
            done = self.tool_call_id
            session.run = replace(
                run,
                calls=tuple(call for call in run.calls if call.id != done),
                plan={id: step for id, step in run.plan.items() if id != done},
                begun=run.begun - {done},
                verdict=None,
            )


class ThreadsPlanned(Event[Session], name="run.threads_planned"):
    run_id: str
    plan: str | None = private()
    """This JSON object maps each call's id to a `[name, action, threads, after]`."""

    @classmethod
    def of(cls, run_id: str, plan: dict[str, Any]) -> "ThreadsPlanned":
        return cls(run_id=run_id, plan=orjson.dumps(plan).decode())

    def apply(self, session: Session) -> None:
        plan = orjson.loads(self.plan or "{}")
        _change_run(session, plan={id: Planned(*step) for id, step in plan.items()})


class ModelCalled(Event[Session], name="run.model_called"):
    run_id: str
    provider: str
    model: str
    input_estimate: int

    def apply(self, session: Session) -> None:
        call = ModelCall(self.provider, self.model, self.input_estimate)
        _change_run(session, model_call=call, retry_at=None)


class ModelCallFailed(Event[Session], name="run.model_call_failed"):
    run_id: str
    message: str | None = private()
    retry_at: str | None = None
    """This is when the run will call the model again, or None if it does not wait to retry."""

    def apply(self, session: Session) -> None:
        _change_run(session, model_call=None, retry_at=self.retry_at)
        if self.retry_at and session.goal and session.goal.accounting_run_id == self.run_id:
            session.goal = replace(session.goal, last_failure=self.message)


class UsageCounted(Event[Session], name="run.usage_counted"):
    run_id: str
    provider: str
    model: str
    agent_id: str | None
    user_id: str | None
    input_tokens: int
    output_tokens: int
    cache_read_tokens: int = 0
    cache_write_tokens: int = 0
    """Cache reads and cache writes are both included in `input_tokens`."""
    estimated: bool
    cost: int | None
    """The cost is in billionths of the currency's unit. It is None if the model had no price."""

    @property
    def tokens(self) -> Tokens:
        cached = (self.cache_read_tokens, self.cache_write_tokens)
        return Tokens(self.input_tokens, self.output_tokens, *cached)

    def apply(self, session: Session) -> None:
        session.last_tokens = self.tokens
        session.total_tokens = self.tokens.plus(session.total_tokens or Tokens())
        tokens = self.input_tokens + self.output_tokens
        if run := session.run:
            _change_run(session, tokens=run.tokens + tokens, model_call=None)
        _charge_goal(session, self.run_id, self.at, tokens)


class TranscriptSummarized(Event[Session], name="run.summarized"):
    run_id: str
    summary: str | None = private(personal=False)
    prompt: str | None = private(personal=False)
    """This is the newest prompt, if the summary covers it. The model still sees it in full."""
    covers_upto: int

    def apply(self, session: Session) -> None:
        session.context_after, session.summarized_at = self.covers_upto, self.originator_version
        if session.run and session.run.origin == COMPACTION:
            session.compacted_count = session.message_count


class RunCompleted(Event[Session], name="run.completed"):
    run_id: str
    response: str | None = private()

    def apply(self, session: Session) -> None:
        _end(session, self, None)


class RunFailed(Event[Session], name="run.failed"):
    WAKES_WORKERS = True
    run_id: str
    failure: str
    message: str | None = private()

    def apply(self, session: Session) -> None:
        _end(session, self, self)


class RunCancelled(Event[Session], name="run.cancelled"):
    WAKES_WORKERS = True
    run_id: str

    def apply(self, session: Session) -> None:
        _end(session, self, None)


ENDINGS = (RunCompleted, RunFailed, RunCancelled)
TRANSIENT_FAILURES = (Failure.TRANSIENT, Failure.INTERRUPTED)


def _charge_goal(session: Session, run_id: str, at: str, tokens: int) -> bool:
    """Add tokens and time to the goal that this run counts against. Return False if there is none.

    The goal's version stays the same, so counting does not make a client's version stale.
    """
    goal = session.goal
    if not (goal and goal.accounting_run_id == run_id):
        return False
    seconds = max(clock.to_seconds(at) - clock.to_seconds(goal.counted_until or at), 0)
    session.goal = replace(
        goal,
        tokens_used=goal.tokens_used + tokens,
        time_used_ms=goal.time_used_ms + round(seconds * 1000),
        counted_until=at,
    )
    return True


def _end(
    session: Session, ending: RunCompleted | RunFailed | RunCancelled, failed: RunFailed | None
) -> None:
    run, session.run = session.run, None
    change_chat(session, status=ending.TOPIC.removeprefix("run."), ended_at=ending.at)
    if failed:
        change_chat(session, failure=failed.failure, error=failed.message)
    if run and run.has_prompt and failed:
        session.last_failure = RunFailure(run.id, failed.failure, failed.message or "")
    if run and run.has_prompt and isinstance(ending, RunCompleted):
        began, ended = map(clock.to_milliseconds, (run.started_at, ending.at))
        session.last_response_ms = max(ended - began, 0)
    if run and _charge_goal(session, ending.run_id, ending.at, 0) and (goal := session.goal):
        idle = run.origin == "goal" and not (run.called_a_tool or failed)
        transient = failed is not None and failed.failure in TRANSIENT_FAILURES
        session.goal = replace(
            goal,
            accounting_run_id=None,
            last_failure=failed.message if failed else goal.last_failure,
            transient_failures=goal.transient_failures + 1 if transient else 0,
            idle_continuations=goal.idle_continuations + 1 if idle else 0,
        )
