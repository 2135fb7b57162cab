"""Creating, arranging and deleting sessions."""

from commands.sessions.cleanup import request_cleanup
from commands.sessions.delegation.delegates import family_of
from commands.sessions.display_order import SESSIONS, Slot, add_item, place_item, remove_item
from commands.sessions.model.session import Session
from commands.sessions.model.session_events import (
    SessionCreated,
    SessionDeleted,
    SessionMoved,
    SessionTitled,
    location_fields,
)
from commands.sessions.model_configs import ModelConfig, config_named
from commands.sessions.runs.endings import CANCELLED, close_run, stop_delegate
from commands.sessions.runs.runs import require_primary
from commands.sessions.session_models import SessionModel
from commands.sessions.versions import check_version
from commands.sessions.workdirs import Workdir, WorkdirSessionsChanged
from infra.errors import Conflict, Invalid
from infra.ids import new_id
from infra.log.model import Aggregate, Event
from infra.log.unit import UnitOfWork
from infra.shells.location import WorkLocation
from infra.shells.sandbox import session_id_of
from infra.shells.ssh import Ssh


class Tombstone(Aggregate, kind="session_tombstone"):
    """Marks a top-level session as deleted, and has its id.

    A stream is checked again whenever an aggregate that its check read changes. A session changes
    with every step, so its streams read this instead.
    """


class TombstoneCreated(Event[Tombstone], name="session_tombstone.created"):
    pass


async def config_for_new_session(
    unit: UnitOfWork, config_id: str | None, workdir: Workdir | None
) -> ModelConfig | None:
    """Return the configuration that was asked for, or else the project's default, or else None."""
    config_id = config_id or (workdir.model_config_id if workdir else None)
    return await config_named(unit, config_id) if config_id else None


def require_sandbox_possible(ssh: Ssh | None) -> None:
    if ssh:
        raise Invalid.at("body", "sandbox", "cannot be used over SSH")


async def create_session(
    unit: UnitOfWork,
    organization: str,
    *,
    behavior: str,
    where: WorkLocation,
    workdir: Workdir | None,
    model: SessionModel,
) -> Session:
    created = SessionCreated(
        **location_fields(where),
        **model._asdict(),
        behavior=behavior,
        project_id=workdir.id if workdir else None,
        lineage=None,
        description=None,
    )
    # A sandbox's own folder is made first, and is named after the id that its session must take.
    id = session_id_of(where.scratch) if where.scratch else new_id()
    session = unit.record(Session(id, organization), created)
    await add_item(unit, SESSIONS, session.id)
    if workdir:
        unit.record(workdir, WorkdirSessionsChanged(session_id=session.id, attached=True))
    return session


def attach(unit: UnitOfWork, session: Session, workdir: Workdir) -> None:
    require_primary(session)
    if session.workdir_id:
        raise Conflict("This session already has a project.")
    if (session.place.cwd, session.place.ssh) != (workdir.place.cwd, workdir.place.ssh):
        raise Conflict("This session's directory or SSH fields are not the project's.")
    unit.record(session, SessionMoved(project_id=workdir.id))
    unit.record(workdir, WorkdirSessionsChanged(session_id=session.id, attached=True))


def release(unit: UnitOfWork, session: Session) -> None:
    unit.record(session, SessionMoved(project_id=None))


async def present(
    unit: UnitOfWork, session: Session, slot: Slot, title: str | None, pinned: bool, expected: int
) -> Slot:
    require_primary(session)
    check_version(expected, slot.presentation_version)
    if title != session.title:
        unit.record(session, SessionTitled(title=title))
    return await place_item(unit, SESSIONS, session.id, slot, pinned)


async def delete_session(unit: UnitOfWork, session: Session) -> None:
    require_primary(session)
    if session.run:
        session = await close_run(unit, session, CANCELLED)
    for delegate in unit.latest(session).delegates.values():
        if delegate.is_running:
            await stop_delegate(unit, session, delegate, CANCELLED)
    for descendant in (await family_of(unit, session))[1:]:
        unit.record(descendant, SessionDeleted())
    if session.workdir_id:
        detached = WorkdirSessionsChanged(session_id=session.id, attached=False)
        unit.record(await unit.get(Workdir, session.workdir_id), detached)
    await remove_item(unit, SESSIONS, session.id)
    unit.record(Tombstone(session.id, session.organization), TombstoneCreated())
    request_cleanup(unit, session)
    unit.record(session, SessionDeleted())
