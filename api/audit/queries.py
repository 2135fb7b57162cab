"""What the revision log's routes share: their query parameters, and the latest checkpoint."""

from collections.abc import Callable, Collection
from functools import cache
from typing import Annotated, Any

from pydantic import AfterValidator, Field

from api.http.call import Call
from api.http.inputs import Id, Input, Keyword, Strict, unknown
from api.http.times import Period
from commands.audit.reads import audited_organization
from infra.database.signals import SEAL
from infra.errors import Conflict, Unavailable
from infra.log.model import EVENTS
from infra.log.tail import FRESH_SECONDS
from infra.proofs.notes import BadNote, Checkpoint
from infra.proofs.tree import Tree, sealed_upto
from infra.runtime.waiting import wait_until
from infra.text import MAX_NAME
from projections.audit.entries import Outcome
from projections.audit.index import AuditFilter
from projections.audit.names import Names

AUDIT_LOG = "/api/audit-log"


class AuditScope(Input, Strict):
    organization_id: Keyword[str] | None = Field(
        None, description="A super admin may give `instance`, to read the events of accounts."
    )

    def organization(self, call: Call[Any]) -> str:
        return audited_organization(call.caller, self.organization_id)

    def names(self, call: Call[Any], cleared: Collection[str] = ()) -> Names:
        return Names(call.node.log.aggregates, self.organization(call), call.caller, cleared)

    def tree(self, call: Call[Any]) -> Tree:
        return Tree(call.node.store.database, call.keys, self.organization(call))


def _one_of(known: Callable[[], Collection[str]]) -> AfterValidator:
    """Refuse an unknown name, which would match nothing and so suggest that nothing happened."""

    def check(name: str) -> str:
        if name not in known():
            raise ValueError(f"{name[:MAX_NAME]} {unknown(name, known())}")
        return name

    return AfterValidator(check)


@cache
def _prefixes() -> set[str]:
    return {f"{name.partition('.')[0]}.*" for name in EVENTS}


def _action_or_prefix(action: str) -> str:
    if action in EVENTS or action in (prefixes := _prefixes()):
        return action
    known = prefixes if "*" in action or "." not in action else EVENTS.keys()
    raise ValueError(f"{action[:MAX_NAME]} {unknown(action, known)}")


def _resource_types() -> set[str]:
    aggregates = {event.AGGREGATE for event in EVENTS.values()}
    return {name for aggregate in aggregates for name in (aggregate.KIND, *aggregate.PARTS)}


class Filters(Period, AuditScope):
    action: Annotated[Keyword[str], AfterValidator(_action_or_prefix)] | None = Field(
        None, description="An event's name, or a prefix such as `message.*`."
    )
    actor_id: Id | None = None
    user_id: Id | None = Field(None, description="Matches what was done by this person or to them.")
    resource_type: Annotated[Keyword[str], _one_of(_resource_types)] | None = None
    resource_id: Id | None = None
    channel_id: Id | None = None
    outcome: Keyword[Outcome] | None = None

    def given(self, by_alias: bool = True) -> dict[str, Any]:
        """Return the filters as they are applied. The times are in UTC, so they need no zone."""
        return self.model_dump(
            include=set(AuditFilter._fields), exclude_none=True, by_alias=by_alias
        )

    def wanted(self) -> AuditFilter:
        return AuditFilter(**self.given(by_alias=False))


async def sealing_done(call: Call[Any]) -> None:
    """Wait until all that came before the request has been sealed."""
    store, reads = call.node.store, call.node.reads

    async def is_sealed() -> bool:
        if await reads.run(sealed_upto, store.database) >= call.head:
            return True
        await reads.run(store.signals.send, SEAL, call.head)
        return False

    try:
        await wait_until(is_sealed, FRESH_SECONDS)
    except TimeoutError:
        raise Unavailable(
            "The sealer is behind the log. If it stays so, see /api/audit-log/verify.",
            code="SEALER_BEHIND",
        ) from None


async def fresh_checkpoint(call: Call[Any], tree: Tree) -> tuple[str, Checkpoint]:
    await sealing_done(call)
    note = await call.node.reads.run(tree.latest_note) or ""
    try:
        return note, tree.signer.verifier.checkpoint(note)
    except BadNote:
        raise Conflict(
            "The stored checkpoint is not this store's own.", code="LOG_TAMPERED"
        ) from None
