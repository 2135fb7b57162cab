"""The events that only an agent's run in chat has. Each such run is a session with one run."""

from dataclasses import replace
from typing import Any

from commands.sessions.model.session import Behavior, Chat, Coding, Session
from infra.log.model import Event
from infra.shells.location import WorkLocation


def change_chat(session: Session, **changes: Any) -> None:
    if session.chat:
        session.chat = replace(session.chat, **changes)


class RunQueued(Event[Session], name="run.queued"):
    agent_id: str
    channel_id: str
    is_private: bool
    thread_id: str
    root_message_id: str | None
    trigger_message_id: str | None
    """The message to answer. If a trigger started the run there is none, and these name that."""
    trigger_id: str | None = None
    delivery_id: str | None = None
    after_run_id: str | None = None
    """The trigger's previous run. This one is not claimed while that one is at work."""
    asked_by: str

    def apply(self, session: Session) -> None:
        session.chat = Chat(
            agent_id=self.agent_id,
            channel_id=self.channel_id,
            is_private=self.is_private,
            thread_id=self.thread_id,
            root_message_id=self.root_message_id,
            trigger_message_id=self.trigger_message_id,
            asked_by=self.asked_by,
            trigger_id=self.trigger_id,
            delivery_id=self.delivery_id,
            after_run_id=self.after_run_id,
        )
        session.creator, session.created_at, session.root_id = self.asked_by, self.at, session.id
        session.place, session.behavior, session.model = WorkLocation(""), Behavior.DIRECT, {}
        session.kind = session.parent_id = session.workdir_id = None
        session.sealed_key = session.description = None


class MessagesRead(Event[Session], name="run.messages_read"):
    message_ids: list[str]
    sources: list[str]

    def apply(self, session: Session) -> None:
        if chat := session.chat:
            read = tuple(dict.fromkeys((*chat.read_ids, *self.message_ids)))
            change_chat(
                session,
                opening_ids=chat.opening_ids or read,
                read_ids=read,
                sources=chat.sources | set(self.sources),
            )


class ApprovalAwaited(Event[Session], name="run.approval_awaited"):
    approval_id: str

    def apply(self, session: Session) -> None:
        if chat := session.chat:
            change_chat(session, approval_ids=(*chat.approval_ids, self.approval_id))


class PageDrafted(Event[Session], name="run.page_drafted"):
    version_id: str

    def apply(self, session: Session) -> None:
        if chat := session.chat:
            change_chat(session, drafted_version_ids=(*chat.drafted_version_ids, self.version_id))


class CodingStarted(Event[Session], name="run.coding_started"):
    """The run waits for a coding session, and no worker holds it meanwhile."""

    session_id: str
    project_id: str
    status_message_id: str

    def apply(self, session: Session) -> None:
        change_chat(
            session, coding=Coding(self.session_id, self.project_id, self.status_message_id)
        )
        if session.run:
            session.run = replace(session.run, worker=None, waiting=True)
        # No one in chat can answer a delegate's request. In this mode it makes none, and is shown
        # files without their credentials.
        session.approval_mode = "auto_approve"


class RunAnswered(Event[Session], name="run.answered"):
    message_id: str

    def apply(self, session: Session) -> None:
        change_chat(session, reply_id=self.message_id)


class RunRestarted(Event[Session], name="run.restarted"):
    restarted_as: str

    def apply(self, session: Session) -> None:
        change_chat(session, restarted_as=self.restarted_as)
