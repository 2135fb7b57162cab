"""The state of a session: its run, goal, inbox and delegates.

The transcript's text is not part of it, and is read from the log. The aggregate's version is what
clients see as `sequence_id`.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from operator import add
from typing import Any, Literal, NamedTuple

from infra.log.model import Aggregate, EventScope
from infra.shells.location import WorkLocation

Delivery = Literal["steer", "queue"]
ApprovalMode = Literal["manual", "review_edits", "auto_approve"]
CommandStatus = Literal["completed", "timed_out", "cancelled", "spawn_error"]

COMPACTION, REVERT = "compaction", "revert"
"""These are the origins of the runs that work on the transcript itself, and have no prompt."""


class Behavior(StrEnum):
    ORCHESTRATOR = "orchestrator"
    DIRECT = "direct"
    WITH_ORCHESTRATOR = "direct-with-orchestrator"


class Kind(StrEnum):
    """The kinds of delegate. A delegate is a session that works for a parent session."""

    CHILD = "child"
    ORCHESTRATOR = "orchestrator"
    WORKER = "worker"


class Failure(StrEnum):
    CONFIGURATION = "configuration"
    AUTHENTICATION = "authentication"
    REJECTED = "rejected"
    CONTEXT = "context"
    INTERNAL = "internal"
    QUOTA = "quota"
    BUDGET = "budget"
    TRANSIENT = "transient"
    INTERRUPTED = "interrupted"


class GoalStatus(StrEnum):
    ACTIVE = "active"
    PAUSED = "paused"
    BLOCKED = "blocked"
    USAGE_LIMITED = "usage_limited"
    BUDGET_LIMITED = "budget_limited"
    COMPLETE = "complete"


class ToolCall(NamedTuple):
    id: str
    name: str
    arguments: str


class ToolResult(NamedTuple):
    content: str
    """This is all that the model is shown."""
    is_error: bool = False
    diff: str | None = None
    exit_code: int | None = None
    command_status: CommandStatus | None = None


class Planned(NamedTuple):
    """A planned `thread` call. `after` has the ids of the calls that must finish first."""

    name: str
    action: str
    threads: list[str]
    after: list[str]


class ModelCall(NamedTuple):
    provider: str
    model: str
    input_estimate: int


class Tokens(NamedTuple):
    input: int = 0
    """This includes the tokens that were read from the cache or written to it."""
    output: int = 0
    cache_read: int = 0
    cache_write: int = 0

    def plus(self, other: "Tokens") -> "Tokens":
        return Tokens(*map(add, self, other))


class Revert(NamedTuple):
    from_sequence_id: int
    """This is the event of the first message to take back."""
    regenerate: bool
    saved_sha: str | None = None
    """This checkpoint has the files as they were before. Once it is taken, files may change."""


@dataclass(frozen=True, slots=True)
class Run:
    id: str
    origin: str
    started_at: str
    started_at_position: int
    first_sequence_id: int
    worker: str | None = None
    waiting: bool = False
    calls: tuple[ToolCall, ...] = ()
    """These are the tool calls that have no result yet."""
    begun: frozenset[str] = frozenset()
    """These are the ids of the calls that have started. Only an orchestrator has more than one."""
    plan: Mapping[str, Planned] = field(default_factory=dict)
    verdict: str | None = None
    """This is a person's reply to the permission request of the first of `calls`."""
    called_a_tool: bool = False
    tokens: int = 0
    model_call: ModelCall | None = None
    """This is the model call that has started and whose usage is not yet counted, if any."""
    retry_at: str | None = None
    """This is when a failed model call will be tried again."""
    takeovers: int = 0
    prompt_preview: str = ""
    reviewed: str | None = None
    """This is a digest of the change to a file that a person was last asked to approve."""
    revert: Revert | None = None

    def call(self, id: str) -> ToolCall:
        return next(call for call in self.calls if call.id == id)

    @property
    def has_prompt(self) -> bool:
        return self.origin not in (COMPACTION, REVERT)

    @property
    def is_restoring_files(self) -> bool:
        return bool(self.revert and self.revert.saved_sha)


@dataclass(frozen=True, slots=True)
class Goal:
    id: str
    objective: str
    token_budget: int | None
    created_at: str
    updated_at: str
    status: GoalStatus = GoalStatus.ACTIVE
    version: int = 0
    tokens_used: int = 0
    time_used_ms: int = 0
    counted_until: str | None = None
    accounting_run_id: str | None = None
    last_failure: str | None = None
    transient_failures: int = 0
    idle_continuations: int = 0

    @property
    def is_spent(self) -> bool:
        return self.token_budget is not None and self.tokens_used >= self.token_budget


@dataclass(frozen=True, slots=True)
class InboxItem:
    id: int
    delivery: Delivery
    prompt: str
    origin: str
    target_run_id: str | None
    created_at: str
    updated_at: str
    status: str = "pending"
    delivered_run_id: str | None = None
    version: int = 0


@dataclass(frozen=True, slots=True)
class Delegate:
    kind: Kind
    id: str
    description: str
    generation: int
    run_id: str
    background: bool
    call_id: str | None
    """This is the parent's tool call that started the delegate and waits for it, if any."""
    goal_id: str | None
    """This is the parent's goal that the delegate's usage counts against, if any."""
    created_at: str
    updated_at: str
    version: int
    awaited_by: str | None = None
    """This later tool call waits for the delegate, which keeps running if the call is cancelled."""
    status: str = "running"
    report: str | None = None
    failure: str | None = None
    change_summary: str | None = None
    verification_summary: str | None = None
    completion_inbox_id: int | None = None

    @property
    def is_running(self) -> bool:
        return self.status == "running"


class Coding(NamedTuple):
    """The coding session that a run in chat has started, and the message that shows its status."""

    session_id: str
    project_id: str
    status_message_id: str


@dataclass(frozen=True, slots=True)
class Chat:
    """The state of a run in chat: where the agent was mentioned, and what it has done since."""

    agent_id: str
    channel_id: str
    is_private: bool
    thread_id: str
    root_message_id: str | None
    trigger_message_id: str | None
    asked_by: str
    trigger_id: str | None = None
    delivery_id: str | None = None
    after_run_id: str | None = None
    coding: Coding | None = None
    opening_ids: tuple[str, ...] = ()
    """These are the messages that the model is shown at the start of the run."""
    read_ids: tuple[str, ...] = ()
    sources: frozenset[str] = frozenset()
    """These are the people whose words the run has read."""
    approval_ids: tuple[str, ...] = ()
    drafted_version_ids: tuple[str, ...] = ()
    status: str | None = None
    """The status is None until the run ends."""
    failure: str | None = None
    error: str | None = None
    ended_at: str | None = None
    reply_id: str | None = None
    restarted_as: str | None = None


class PermissionRequest(NamedTuple):
    request_id: str
    session_id: str
    tool: str
    command: str
    """This is the command, the path or the arguments that the person is asked about."""
    created_at: str
    call_id: str
    diff: str | None


class Grant(NamedTuple):
    """A request that was answered with `always`. It has that request's id."""

    id: str
    action: str
    resource: str
    created_at: str


def action_of(tool: str) -> str:
    """Return what a grant for a tool covers. One grant lets a file be both written and edited."""
    return "edit" if tool == "write" else tool


class RunFailure(NamedTuple):
    run_id: str
    failure: str
    message: str


class Fork(NamedTuple):
    """One end of the link between a session and its fork."""

    session_id: str
    message_index: int


class OpenRevision(NamedTuple):
    """A run's first checkpoint, which waits for the one after the run."""

    run_id: str
    base_sha: str
    transcript_len: int | None = None
    """This and the position are set once the run has ended."""
    requested_at_position: int | None = None


class Session(Aggregate, kind="agent_session"):
    PARTS = ("goal",)

    place: WorkLocation
    behavior: Behavior
    model: dict[str, Any]
    sealed_key: str | None
    sealed_headers: str | None = None
    config_id: str | None = None
    """This is the saved configuration whose key the session follows, if any."""
    config_version = 0
    kind: Kind | None
    parent_id: str | None
    root_id: str
    description: str | None
    creator: str | None
    created_at: str
    workdir_id: str | None
    chat: Chat | None = None
    for_agent_id: str | None = None
    """Only a coding session that an agent started from chat has this. Its parent is that run."""
    title: str | None = None
    deleted = False
    erased = False

    run: Run | None = None
    goal: Goal | None = None
    pending: tuple[InboxItem, ...] = ()
    inbox_size = 0
    delegates: Mapping[str, Delegate] = {}

    approval_mode: ApprovalMode = "manual"
    requests: tuple[PermissionRequest, ...] = ()
    grants: tuple[Grant, ...] = ()

    message_count = 0
    context_after = 0
    """The model is shown the latest summary, and the messages after this sequence id."""
    summarized_at = 0
    """This is the sequence id of that summary."""
    compacted_count = 0
    """This is how many messages there were when a person last had them all summarized."""

    last_failure: RunFailure | None = None
    last_response_ms: int | None = None
    last_tokens: Tokens | None = None
    total_tokens: Tokens | None = None

    has_checkpoints = False
    open_revision: OpenRevision | None = None
    forked_from: Fork | None = None
    forks: tuple[Fork, ...] = ()

    def event_scope(self) -> EventScope:
        if self.chat:
            return EventScope(f"channel:{self.chat.channel_id}", thread=self.chat.thread_id)
        return EventScope(f"session:{self.id}", thread=self.id)

    @property
    def in_chat(self) -> Chat:
        assert self.chat
        return self.chat

    @property
    def is_at_work(self) -> bool:
        """True while its run is queued or running, and does not wait for a person or a delegate."""
        return self.run is not None and not self.run.waiting

    @property
    def has_inbox(self) -> bool:
        """True for a top-level direct session. Delegates and orchestrators queue no prompts."""
        return self.parent_id is None and self.behavior is not Behavior.ORCHESTRATOR

    def is_granted(self, tool: str, resource: str) -> bool:
        wanted = (action_of(tool), resource)
        return any((grant.action, grant.resource) == wanted for grant in self.grants)

    def delegates_of(self, kind: Kind) -> list[Delegate]:
        return [delegate for delegate in self.delegates.values() if delegate.kind is kind]

    @property
    def running(self) -> Run:
        assert self.run
        return self.run
