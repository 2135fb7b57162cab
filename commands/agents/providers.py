"""Saving and deleting the providers through which agents reach their models."""

from typing import TypedDict, Unpack

from commands.access.caller import Caller
from commands.access.decision import may
from commands.access.rules import Action
from commands.agents.inference import (
    ProviderSaved,
    delete_unused,
    inference_of,
    item_of,
    require_room,
    required,
)
from infra.crypto.encryption import encrypt
from infra.errors import Conflict
from infra.ids import new_id
from infra.log.unit import UnitOfWork
from infra.net.addresses import refuse_private_address
from infra.net.headers import encrypt_headers
from infra.secrets.keys import KeyRing


class ProviderChanges(TypedDict, total=False):
    """A field that is left out keeps its value, and None clears it."""

    provider_key: str | None
    backend: str | None
    base_url: str | None
    api_key: str | None
    extra_headers: dict[str, str] | None


async def save_provider(
    unit: UnitOfWork,
    keys: KeyRing,
    caller: Caller,
    id: str | None,
    **changes: Unpack[ProviderChanges],
) -> str:
    """Change the provider with this id, or create one if the id is None. Returns its id."""
    catalog = await inference_of(unit, caller.organization)
    old = item_of(catalog.providers, id) if id else None
    key = required("providerKey", changes.get("provider_key", old.key if old else None))
    backend = required("backend", changes.get("backend", old.backend if old else None))
    base_url = changes.get("base_url", old.base_url if old else None)

    if old and (old.base_url, old.backend) == (base_url, backend):
        may_be_private = old.may_be_private
        sealed_key, sealed_headers = old.sealed_key, old.sealed_headers
    else:
        # The old credentials are dropped, or an admin could have them sent to a host of their own.
        sealed_key = sealed_headers = None
        may_be_private = may(caller, Action.OPERATE)
        if base_url and not may_be_private:
            await refuse_private_address(base_url)
    if "api_key" in changes:
        sealed_key = encrypt(keys.model_keys, changes["api_key"]) if changes["api_key"] else None
    if "extra_headers" in changes:
        sealed_headers = encrypt_headers(keys.model_keys, changes["extra_headers"])

    if any(other.key == key for other_id, other in catalog.providers.items() if other_id != id):
        raise Conflict("Another provider has this key.", code="PROVIDER_KEY_CONFLICT")
    if old is None:
        require_room(catalog.providers)
    saved = ProviderSaved(
        item_id=id or new_id(),
        is_new=old is None,
        key=key,
        backend=backend,
        base_url=base_url,
        may_be_private=may_be_private,
        sealed_key=sealed_key,
        sealed_headers=sealed_headers,
    )
    unit.record(catalog, saved)
    return saved.item_id


async def delete_provider(unit: UnitOfWork, caller: Caller, id: str) -> None:
    catalog = await inference_of(unit, caller.organization)
    item_of(catalog.providers, id)
    delete_unused(unit, catalog, id)
