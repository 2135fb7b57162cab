"""The events that compact a transcript, take part of it back, or copy it into a fork."""

from collections.abc import Iterable
from typing import Any, Literal, NamedTuple

from commands.sessions.model.run_events import (
    ENDINGS,
    AssistantReplied,
    RunStarted,
    RunSteered,
    ToolFinished,
    begin,
)
from commands.sessions.model.session import COMPACTION, REVERT, Fork, Revert, Session
from commands.sessions.model.workspace_events import WorkspaceCheckpointed
from infra.log.model import Event, EventScope, private

Role = Literal["user", "assistant", "tool"]


class StoredMessage(NamedTuple):
    """A message of a transcript, in one form for all the events that add one."""

    message_index: int
    created_at: str
    role: Role
    content: str | None
    tool_calls: str | None = None
    original: str | None = None
    tool_call_id: str | None = None
    is_error: bool = False
    diff: str | None = None


class CompactionRequested(Event[Session], name="transcript.compaction_requested"):
    WAKES_WORKERS = True
    run_id: str

    def apply(self, session: Session) -> None:
        begin(session, self, self.run_id, COMPACTION)


class RevertRequested(Event[Session], name="transcript.revert_requested"):
    WAKES_WORKERS = True
    run_id: str
    message_index: int
    from_sequence_id: int
    regenerate: bool

    def apply(self, session: Session) -> None:
        revert = Revert(self.from_sequence_id, self.regenerate)
        begin(session, self, self.run_id, REVERT, revert=revert)


class TranscriptReverted(Event[Session], name="transcript.reverted"):
    """The events from `from_sequence_id` on have left the transcript. They stay in the log.

    This ends the revert's run. A delegate's transcript is reverted with its root's, by that run.
    """

    run_id: str
    from_sequence_id: int
    transcript_len: int
    messages_removed: int
    tool_results_removed: int
    last_prompt: str | None = private()
    """This is the beginning of the newest prompt that is left."""
    workspace_restored: bool
    workspace_error: str | None = private()
    left_alone: str | None = private()
    """This JSON list has the paths that could not be restored with the rest."""

    def apply(self, session: Session) -> None:
        session.run = session.last_failure = None
        session.message_count = self.transcript_len
        if session.summarized_at >= self.from_sequence_id:
            session.context_after = session.summarized_at = session.compacted_count = 0


class SessionForked(Event[Session], name="agent_session.forked"):
    fork_session_id: str
    message_index: int

    def apply(self, source: Session) -> None:
        source.forks += (Fork(self.fork_session_id, self.message_index),)


class ForkStarted(Event[Session], name="agent_session.forked_from"):
    source_session_id: str
    message_index: int

    def apply(self, fork: Session) -> None:
        fork.forked_from = Fork(self.source_session_id, self.message_index)


class WordsCopied(Event[Session], name="transcript.words_copied"):
    """A fork may hold a person's words, so erasing that person must erase it.

    An erasure looks for events with a private value that concerns the person, as this one has.
    """

    user_id: str
    source_session_id: str | None = private()

    def event_scope(self, fork: Session) -> EventScope:
        return fork.event_scope()._replace(subject=self.user_id)


class MessageCopied(Event[Session], name="transcript.message_copied"):
    """A message of a fork's source. It has the fields of a `StoredMessage`.

    These are not the words of whoever forked. `WordsCopied` says whose they may be.
    """

    message_index: int
    created_at: str
    role: Role
    content: str | None = private(personal=False)
    tool_calls: str | None = private(personal=False)
    original: str | None = private(personal=False)
    tool_call_id: str | None = None
    is_error: bool = False
    diff: str | None = private(personal=False)
    checkpoint_sha: str | None = None

    def apply(self, fork: Session) -> None:
        fork.message_count += 1


MESSAGES = (RunStarted, RunSteered, AssistantReplied, ToolFinished, MessageCopied)
RUN_BEGINNINGS = (RunStarted, CompactionRequested, RevertRequested)
RUN_ENDINGS = (*ENDINGS, TranscriptReverted)


def message_of(event: Event[Any]) -> StoredMessage | None:
    """Return the message that an event adds to the transcript, or None if it adds none."""
    match event:
        case RunStarted() | RunSteered():
            return StoredMessage(event.message_index, event.at, "user", event.prompt)
        case AssistantReplied():
            reply = (event.content, event.tool_calls, event.original)
            return StoredMessage(event.message_index, event.at, "assistant", *reply)
        case ToolFinished():
            result = StoredMessage(event.message_index, event.at, "tool", event.content)
            return result._replace(
                tool_call_id=event.tool_call_id, is_error=event.is_error, diff=event.diff
            )
        case MessageCopied():
            return StoredMessage(*(getattr(event, name) for name in StoredMessage._fields))
    return None


def surviving(events: Iterable[Event[Any]]) -> list[Event[Any]]:
    """Return a session's events without those that a later one of them has reverted."""
    kept: list[Event[Any]] = []
    for event in events:
        if isinstance(event, TranscriptReverted):
            while kept and kept[-1].originator_version >= event.from_sequence_id:
                kept.pop()
        else:
            kept.append(event)
    return kept


def checkpoint_before(events: Iterable[Event[Any]]) -> tuple[str | None, str | None]:
    """Return the checkpoint from before a prompt, given the surviving events from that prompt on.

    A prompt that never reached the model shares the next one's. The second value is why a
    checkpoint failed, if it did.
    """
    for event in events:
        if isinstance(event, WorkspaceCheckpointed):
            return event.commit_sha, event.error
        if isinstance(event, MessageCopied):
            return event.checkpoint_sha, None
        if isinstance(event, AssistantReplied):
            break
    return None, None
