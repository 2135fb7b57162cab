"""What subscriptions yield. Once a frame's `event` is checked, its `data` has that event's type."""

from dataclasses import dataclass
from typing import Any, Generic, Literal, NotRequired, TypeAlias, TypedDict, TypeVar

from . import schemas

Event = TypeVar("Event", bound=str, covariant=True)
Data = TypeVar("Data", covariant=True)


@dataclass(frozen=True, slots=True)
class Frame(Generic[Event, Data]):
    event: Event
    data: Data


class Reaction(TypedDict):
    messageId: str
    threadId: str
    userId: str
    emoji: str
    added: bool


class AlertsRead(TypedDict):
    ids: list[str]
    all: bool
    readAt: str


class InChannel(TypedDict):
    channelId: str


class ChannelCreated(InChannel):
    label: NotRequired[str | None]
    type: str
    userIds: NotRequired[list[str]]
    agentIds: NotRequired[list[str]]
    projectId: str
    teamId: str
    visibility: str
    defaultThreadId: str


class ThreadTitle(TypedDict):
    id: str
    title: str | None


class ChannelUpdated(InChannel, total=False):
    label: str
    topic: str | None
    description: str | None
    muted: bool
    archivedAt: str | None
    leftUserId: str
    thread: ThreadTitle


class ChannelJoined(InChannel):
    userId: str


class UserName(TypedDict):
    userId: str
    displayName: str
    handle: str | None


class InRun(TypedDict):
    runId: str


class RunUpdated(InRun):
    agentId: str
    channelId: str
    threadId: str
    triggerMessageId: str | None
    status: str
    replyMessageId: str | None


class Approval(schemas.ApprovalView):
    approvalId: str


class ReplyStarted(InRun):
    threadId: str
    agentId: str


class ReplyDelta(InRun):
    offset: int
    text: str


class Delta(TypedDict):
    text: str


class ReplayBoundary(TypedDict):
    epoch_id: str
    replay_boundary_sequence_id: int


class Position(TypedDict):
    position: int
    restoredAtPosition: NotRequired[int]
    """Only a `reset` after a restore has this."""


class Interruption(TypedDict):
    code: str
    message: str


Reconnecting: TypeAlias = Frame[Literal["reconnecting"], Interruption]
"""The client makes this frame itself, each time that a connection ends or cannot be made."""

ControlFrame: TypeAlias = Frame[Literal["ready", "progress", "reset"], Position] | Reconnecting

WorkspaceFrame: TypeAlias = (
    Frame[Literal["message.new", "message.updated", "message.deleted"], schemas.MessageView]
    | Frame[Literal["message.reaction"], Reaction]
    | Frame[Literal["thread.read"], schemas.MarkerView]
    | Frame[Literal["thread.followed"], schemas.FollowView]
    | Frame[Literal["alert.created"], schemas.AlertView]
    | Frame[Literal["alert.read"], AlertsRead]
    | Frame[Literal["channel.created"], ChannelCreated]
    | Frame[Literal["channel.updated"], ChannelUpdated]
    | Frame[Literal["channel.joined"], ChannelJoined]
    | Frame[Literal["channel.removed"], InChannel]
    | Frame[Literal["user.updated", "user.erased"], UserName]
    | Frame[Literal["run.updated"], RunUpdated]
    | Frame[Literal["approval.needed", "approval.resolved", "approval.erased"], Approval]
    | Frame[Literal["stream.start"], ReplyStarted]
    | Frame[Literal["stream.delta"], ReplyDelta]
    | Frame[Literal["stream.done"], InRun]
    | ControlFrame
)

AuditFrame: TypeAlias = Frame[Literal["audit.entry"], schemas.AuditEntry] | ControlFrame

SessionFrame: TypeAlias = (
    Frame[Literal["session_event"], schemas.Envelope]
    | Frame[Literal["assistant_delta", "reasoning_delta"], Delta]
    | Frame[Literal["replay_boundary"], ReplayBoundary]
    | Reconnecting
)

AnyFrame: TypeAlias = Frame[str, Any]

SnapshotFrame: TypeAlias = Frame[Literal["snapshot"], Data]
"""The state that the frames after it change. It replaces all that the program holds."""
