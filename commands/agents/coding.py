"""Coding sessions that an agent starts from chat, and that people steer with replies.

Such a session is a child of the run in chat, so cancelling, restoring or erasing the run reaches
it as it would any delegate.
"""

from pathlib import Path

from commands.agents.agent import Agent
from commands.agents.agent_tools import ProjectLinked, tools_of
from commands.agents.replies import post_as_agent, status_text
from commands.chat.message import Message
from commands.sessions.delegation.spawning import begin_generation
from commands.sessions.lifecycle import config_for_new_session
from commands.sessions.model.chat_events import CodingStarted
from commands.sessions.model.session import Behavior, Kind, Session
from commands.sessions.model.session_events import SessionCreated, location_fields
from commands.sessions.runs import runs
from commands.sessions.session_models import model_from
from commands.sessions.workdirs import Workdir
from infra.errors import NotFound
from infra.ids import new_id
from infra.log.model import Aggregate, Event, EventScope
from infra.log.unit import Aggregates, UnitOfWork
from infra.shells.location import WorkLocation
from infra.shells.sandbox import scratch_path

DESCRIPTION = "A coding session from chat"
REPLY = "The reply in chat "
"""A steer is this and a message's id, so that erasing the message leaves no copy of its text."""


class Steering(Aggregate, kind="steering"):
    """Its id is that of a conversation's root, whose replies steer these sessions as they run."""

    channel_id: str
    session_ids: tuple[str, ...] = ()

    def event_scope(self) -> EventScope:
        return EventScope(f"channel:{self.channel_id}")


class SteeringOpened(Event[Steering], name="steering.opened"):
    channel_id: str
    session_ids: list[str]

    def apply(self, steering: Steering) -> None:
        steering.channel_id, steering.session_ids = self.channel_id, tuple(self.session_ids)


async def link_project(unit: UnitOfWork, agent: Agent, project_id: str | None) -> None:
    given = await tools_of(unit, agent.organization, agent.id)
    if given.project_id != project_id:
        unit.record(given, ProjectLinked(project_id=project_id))


async def project_of(aggregates: Aggregates, organization: str, agent_id: str) -> Workdir | None:
    id = (await tools_of(aggregates, organization, agent_id)).project_id
    project = await aggregates.find(Workdir, id) if id else None
    return project if project and not project.deleted else None


async def start_coding(unit: UnitOfWork, run: Session, task: str, data_dir: Path) -> Session:
    """Start a session for the run's current tool call, and suspend the run until it ends."""
    chat, id = run.in_chat, new_id()
    if (project := await project_of(unit, run.organization, chat.agent_id)) is None:
        raise NotFound("You are no longer linked to a project.")
    place = WorkLocation(project.place.cwd, sandboxed=True, scratch=str(scratch_path(data_dir, id)))
    created = SessionCreated(
        **location_fields(place),
        **model_from(await config_for_new_session(unit, None, project))._asdict(),
        behavior=Behavior.DIRECT,
        project_id=None,
        lineage={"kind": Kind.CHILD, "parent_session_id": run.id, "root_session_id": run.id},
        description=DESCRIPTION,
        for_agent_id=chat.agent_id,
    )
    session = unit.record(Session(id, run.organization), created)
    begin_generation(unit, run, session, task, background=False, call_id=run.running.calls[0].id)
    status = post_as_agent(unit, run, status_text("running"))
    started = CodingStarted(session_id=id, project_id=project.id, status_message_id=status.id)
    unit.record(run, started)
    roots = [chat.root_message_id] if chat.root_message_id else [status.id, chat.trigger_message_id]
    for root_id in filter(None, roots):
        steering = await unit.find(Steering, root_id) or Steering(root_id, run.organization)
        others = [one.id for one in await _running(unit, steering)]
        unit.record(steering, SteeringOpened(channel_id=chat.channel_id, session_ids=[*others, id]))
    return session


async def steered_by(unit: UnitOfWork, message: Message) -> list[Session]:
    steering = message.root_message_id and await unit.find(Steering, message.root_message_id)
    return await _running(unit, steering) if steering else []


def steer_with(unit: UnitOfWork, session: Session, reply: Message) -> None:
    runs.steer(unit, session, REPLY + reply.id)


async def _running(unit: UnitOfWork, steering: Steering) -> list[Session]:
    sessions = [await unit.get(Session, id) for id in steering.session_ids]
    return [session for session in sessions if session.run]
