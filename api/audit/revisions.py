"""The routes that show what each event changed in a resource, and its state at a past time."""

import re
from collections import deque
from collections.abc import Callable, Iterator
from itertools import takewhile
from typing import Annotated, Any, Literal, NamedTuple, NotRequired

import orjson
from pydantic import AfterValidator, Field, ValidationInfo
from starlette.responses import StreamingResponse
from typing_extensions import TypedDict

from api.audit.queries import AUDIT_LOG, AuditScope
from api.chat.files import file_response
from api.http.call import Call
from api.http.inputs import Order, PageQuery
from api.http.replies import Data, Paged, Reply, ok, paged
from api.http.route import Routes
from api.http.times import Zoned, end_of, start_of, zone_of
from commands.access.resources import Resource
from commands.access.rules import Action
from commands.audit.reads import Clearance, clearance, read_attached_file, record_text_read
from commands.chat.channel import Channel, Visibility
from commands.chat.uploads import BINARY
from commands.identity.membership import Membership, membership_id
from infra.errors import Invalid, NotFound
from infra.log.row import Row
from infra.readmodels.pager import Page, Pager
from projections.audit import index as audit
from projections.audit import revisions
from projections.audit.entries import AuditEntry, entry_view, to_camel
from projections.audit.members import list_members_at
from projections.audit.revisions import FieldChange, Step

routes = Routes("Revision log")
RESOURCE = "{resourceType}/{resourceId}"
SHORT_EVENTS, SHORT_CHARACTERS = 64, 128 * 1024
"""A history within both bounds is replayed on the event loop, and any other on a thread."""
PAGE_MEMBERS = 5000


class RevisionQuery(PageQuery, AuditScope):
    order: Order = "asc"


class Moment(NamedTuple):
    end: int | str
    """A position or a time."""
    start: str | None = None
    """This is earlier than the end only for a bare date."""


def _moment(text: str, info: ValidationInfo) -> Moment:
    if re.fullmatch(r"[0-9]{1,18}", text):
        return Moment(int(text))
    start, end = start_of(text, zone_of(info)), end_of(text, zone_of(info))
    return Moment(end, start if start < end else None)


class StateQuery(Zoned, AuditScope):
    at: Annotated[str, AfterValidator(_moment)] | None = Field(
        None,
        description="A position or a time. A date means the end of that day. The default is now.",
    )
    cursor: str | None = Field(
        None, max_length=4096, description="For a channel, the last answer's `access.nextCursor`."
    )


class Revision(AuditEntry):
    changes: list[FieldChange]
    text: dict[str, str]
    withheld: list[str]
    erased: list[str]


class PastMember(TypedDict):
    userId: str
    displayName: str | None
    active: bool
    leftAt: str | None
    """For a bare date, those who left during that day are listed too."""


class PastAccess(TypedDict):
    """Who could read a channel: all active people of the organization, or its active members."""

    readableBy: Literal["organization", "members"]
    members: list[PastMember]
    memberCount: int
    nextCursor: str | None


class State(TypedDict):
    resourceType: str
    resourceId: str
    version: int
    position: int
    changedAt: str
    state: dict[str, Any] | None
    withheld: bool
    access: NotRequired[PastAccess]


@routes(f"GET {AUDIT_LOG}/revisions/{RESOURCE}", Action.READ_AUDIT_LOG)
async def list_revisions(call: Call[Resource], query: RevisionQuery) -> Reply[Paged[Revision]]:
    """List a resource's versions, oldest first, each with who changed what and when."""
    newest_first = query.order == "desc"
    page, position = await _page(call, query, call.pager(query), newest_first)
    positions = {row.position for row in page.rows}
    if not positions:
        return paged([], page, position)

    def views(steps: Iterator[Step]) -> list[Revision]:
        resource = _resource_of(call)
        found = [_revision(step, *resource) for step in steps if step.row.position in positions]
        return found[::-1] if newest_first else found

    last = max(positions)
    found = await _replayed(call, query, last, lambda row: row.position <= last, views)
    return paged(await query.names(call).added_to(found), page, position)


@routes(f"GET {AUDIT_LOG}/state/{RESOURCE}", Action.READ_AUDIT_LOG)
async def get_state(call: Call[Resource], query: StateQuery) -> Reply[Data[State]]:
    """Read a resource as it was at a position in the log, or at a time.

    A channel also has `access`, which says who could read it then.
    """
    moment: Any = query.at or Moment(call.head)
    at = moment.end
    if isinstance(at, int) and at > call.head:
        raise Invalid.at(
            "query", "at", "is a position past the log's head; write a date as 2026-09-16"
        )
    organization, (kind, id) = query.organization(call), _resource_of(call)
    page, _ = await _page(call, query, Pager(call.keys.cursors, 1), newest_first=False)

    def had_happened(row: Row) -> bool:
        return bool((row.position if isinstance(at, int) else orjson.loads(row.body)["at"]) <= at)

    def view(steps: Iterator[Step]) -> State:
        # A login can move to another organization. It is then shown as it was when it left.
        for step in deque((step for step in steps if step.row.organization == organization), 1):
            if step.row.position >= page.rows[0].position:
                return State(
                    resourceType=kind,
                    resourceId=id,
                    version=step.row.version,
                    position=step.row.position,
                    changedAt=orjson.loads(step.row.body)["at"],
                    state=revisions.state_of(step.after, kind, id),
                    withheld=step.is_partial,
                )
        raise NotFound(
            "It was not in the log yet. What was imported has no state before its import."
        )

    found: State = await _replayed(call, query, page.rows[0].position, had_happened, view)
    if kind == Channel.KIND and found["state"]:
        found["access"] = await _access(call, query, id, found["state"]["visibility"], moment)
    return ok(found)


@routes(
    f"GET {AUDIT_LOG}/attachments/{{attachmentId}}",
    Action.READ_AUDIT_LOG,
    media_type=BINARY,
    or_status=206,
)
async def download_audited_file(call: Call[Resource]) -> StreamingResponse:
    """Download a message's file, even if the message is deleted. The log records the read."""
    file = await read_attached_file(call.unit, call.caller, call.ids["attachmentId"])
    return await file_response(call.request, file, checked=True)


async def _access(
    call: Call[Resource], query: StateQuery, channel_id: str, visibility: str, moment: Moment
) -> PastAccess:
    pager = Pager(
        call.keys.cursors, PAGE_MEMBERS, query.cursor, list_name=f"{channel_id} at {query.at}"
    )
    listing = list_members_at(pager, query.organization(call), channel_id, *moment)
    (page, _), names = await call.read(audit.audit, listing), query.names(call)
    members = (membership_id(row[0], query.organization(call)) for row in page.rows)
    await call.node.log.aggregates.preload(Membership, members)
    return PastAccess(
        readableBy="organization" if visibility == Visibility.PUBLIC else "members",
        members=[
            PastMember(
                userId=id,
                displayName=await names.of_actor(id),
                active=not is_inactive,
                leftAt=left_at,
            )
            for id, left_at, is_inactive in page.rows
        ],
        memberCount=page.total or 0,
        nextCursor=page.next_cursor,
    )


def _resource_of(call: Call[Resource]) -> tuple[str, str]:
    return call.ids["resourceType"].strip().lower(), call.ids["resourceId"]


async def _page(
    call: Call[Resource], scope: AuditScope, pager: Pager, newest_first: bool
) -> tuple[Page, int]:
    organization, (kind, id) = scope.organization(call), _resource_of(call)
    page, position = await call.read(
        audit.audit, audit.list_revisions(pager, organization, kind, id, newest_first)
    )
    if not (page.rows or pager.cursor):
        raise NotFound(
            "The log has nothing on this resource. An entry's resourceType says what to ask for."
        )
    return page, position


async def _replayed(
    call: Call[Resource],
    scope: AuditScope,
    at: int,
    wanted: Callable[[Row], bool],
    view: Callable[[Iterator[Step]], Any],
) -> Any:
    """Replay the aggregate whose event is at position `at`, and give its steps to `view`.

    The replay stops at the first row that is not `wanted`.
    """
    recorder, executor = call.node.log.recorder, call.share_of(call.node.reports)
    first = await recorder.first_of_aggregate_at(at, SHORT_EVENTS + 1, call.node.reads)
    size = sum(len(row.body) + len(row.private) for row in first)
    is_short = len(first) <= SHORT_EVENTS and size <= SHORT_CHARACTERS
    if is_short:
        history, audiences = iter(first), [row.audience for row in first]
    else:
        history = revisions.rows_of(recorder, first[0].aggregate)
        audiences = await executor.run(recorder.audiences_of, first[0].aggregate)
    cleared = {
        audience: await clearance(call.unit, call.caller, audience) for audience in set(audiences)
    }
    withheld, shown = [a for a, given in cleared.items() if given is Clearance.WITHHELD], set()

    def steps() -> Iterator[Step]:
        rows = takewhile(lambda row: row.audience in cleared and wanted(row), history)
        for step in revisions.replay(rows, withheld):
            if step.text:
                shown.add(cleared[step.row.audience])
            yield step

    result = view(steps()) if is_short else await executor.run(view, steps())
    record_text_read(call.unit, scope.organization(call), *_resource_of(call), shown)
    return result


def _revision(step: Step, resource_type: str, id: str) -> Revision:
    return {
        **entry_view(step.row),
        "changes": revisions.changes(step, resource_type, id),
        "text": {to_camel(name): value for name, value in step.text.items()},
        "withheld": list(map(to_camel, step.withheld)),
        "erased": list(map(to_camel, step.erased)),
    }
