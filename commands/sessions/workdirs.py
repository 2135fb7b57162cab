"""A workdir is a directory that agents work in. The API calls it a project, under /projects."""

from typing import Any

from commands.sessions.display_order import WORKDIRS, Slot, add_item, place_item, remove_item
from commands.sessions.model_configs import ModelConfigUseChanged, config_named
from commands.unique_keys import release_unique_key, take_unique_key
from infra.errors import Conflict, NotFound
from infra.ids import derived_id, new_id
from infra.log.model import Aggregate, Event, EventScope, private
from infra.log.row import INSTANCE
from infra.log.unit import UnitOfWork
from infra.secrets.keys import KeyRing
from infra.shells.location import WorkLocation
from infra.shells.ssh import Ssh


class Workdir(Aggregate, kind="workdir"):
    place: WorkLocation
    name: str | None
    description: str | None
    model_config_id: str | None = None
    session_count = 0
    """The sessions' ids are not kept here, so that this aggregate does not grow with them."""
    created_at: str
    updated_at: str
    deleted = False

    def event_scope(self) -> EventScope:
        return EventScope(f"workdir:{self.id}")


class WorkdirCreated(Event[Workdir], name="workdir.created"):
    cwd: str | None = private(personal=False)
    ssh: dict[str, Any] | None

    def apply(self, workdir: Workdir) -> None:
        workdir.place = WorkLocation(self.cwd or "", Ssh(**self.ssh) if self.ssh else None)
        workdir.created_at = self.at


class WorkdirDescribed(Event[Workdir], name="workdir.described"):
    name: str | None = private(personal=False)
    description: str | None = private(personal=False)
    model_config_id: str | None

    def apply(self, workdir: Workdir) -> None:
        workdir.name, workdir.description = self.name, self.description
        workdir.model_config_id, workdir.updated_at = self.model_config_id, self.at


class WorkdirSessionsChanged(Event[Workdir], name="workdir.sessions_changed"):
    session_id: str
    attached: bool

    def apply(self, workdir: Workdir) -> None:
        workdir.session_count += 1 if self.attached else -1


class WorkdirDeleted(Event[Workdir], name="workdir.deleted"):
    def apply(self, workdir: Workdir) -> None:
        workdir.deleted = True


async def workdir_named(unit: UnitOfWork, id: str) -> Workdir:
    workdir = await unit.find(Workdir, id)
    if workdir is None or workdir.deleted:
        raise NotFound("There is no such project.")
    return workdir


async def create_workdir(
    unit: UnitOfWork,
    keys: KeyRing,
    organization: str,
    location: WorkLocation,
    *,
    name: str,
    description: str | None,
    config_id: str | None,
) -> tuple[Workdir, Slot]:
    workdir = Workdir(new_id(), organization)
    if not await take_unique_key(unit, _key_of(keys, location), INSTANCE, workdir.id):
        raise Conflict("Another project has this directory.", code="LOCATION_TAKEN")
    slot = await add_item(unit, WORKDIRS, workdir.id)
    ssh = location.ssh._asdict() if location.ssh else None
    workdir = unit.record(workdir, WorkdirCreated(cwd=location.cwd, ssh=ssh))
    return await describe(unit, workdir, name, description, config_id), slot


async def describe(
    unit: UnitOfWork,
    workdir: Workdir,
    name: str | None,
    description: str | None,
    config_id: str | None,
) -> Workdir:
    await _use_config(unit, workdir, config_id)
    described = WorkdirDescribed(name=name, description=description, model_config_id=config_id)
    return unit.record(workdir, described)


async def set_pinned(unit: UnitOfWork, workdir: Workdir, slot: Slot, pinned: bool) -> Slot:
    if pinned == slot.pinned:
        return slot
    return await place_item(unit, WORKDIRS, workdir.id, slot, pinned)


async def remove_workdir(unit: UnitOfWork, keys: KeyRing, workdir: Workdir) -> None:
    """Delete the project itself. `delete_workdir` also sees to its sessions."""
    await _use_config(unit, workdir, None)
    await release_unique_key(unit, _key_of(keys, workdir.place))
    await remove_item(unit, WORKDIRS, workdir.id)
    unit.record(workdir, WorkdirDeleted())


async def _use_config(unit: UnitOfWork, workdir: Workdir, config_id: str | None) -> None:
    if config_id != workdir.model_config_id:
        for id, used in ((workdir.model_config_id, False), (config_id, True)):
            if id:
                change = ModelConfigUseChanged(workdir_id=workdir.id, used=used)
                unit.record(await config_named(unit, id), change)


def _key_of(keys: KeyRing, location: WorkLocation) -> str:
    host = (location.ssh.host.lower(), str(location.ssh.port or 22)) if location.ssh else ()
    return derived_id(keys.ids, "workdir", location.cwd, *host)
