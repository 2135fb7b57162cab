"""Choosing the organization that an import goes into."""

import asyncio

from commands.identity.founding import organization_key
from commands.identity.organization import Organization, OrganizationCreated
from commands.unique_keys import holder_of
from infra.errors import SetupError
from infra.log.recorder import Recorder
from infra.log.row import MAX_POSITION
from infra.log.unit import UnitOfWork
from infra.secrets.keys import KeyRing


async def organization_to_import_into(
    unit: UnitOfWork, keys: KeyRing, recorder: Recorder, slug: str | None
) -> Organization:
    """Return the one with this slug, or else the only one, since an import cannot be undone."""
    if slug and (id := await holder_of(unit, organization_key(keys, slug))):
        return await unit.get(Organization, id)
    rows = await asyncio.to_thread(recorder.between, 0, MAX_POSITION, [OrganizationCreated.TOPIC])
    found = [await unit.get(Organization, row.organization) for row in rows]
    if not found:
        raise SetupError("create the server's first owner before an import")
    if slug is None and len(found) == 1:
        return found[0]
    problem = "the server has several" if slug is None else f"none has the slug {slug!r}"
    slugs = ", ".join(one.slug for one in found)
    raise SetupError(f"name an organization, as {problem}; give --organization one of: {slugs}")
