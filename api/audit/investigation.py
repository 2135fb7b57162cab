"""The routes with which a hold's investigators read what it covers. Each read is recorded."""

from contextlib import aclosing
from typing import Any, Literal

from pydantic import Field
from starlette.responses import StreamingResponse

from api.audit.holds import HOLD
from api.chat.files import file_response
from api.http.call import Call
from api.http.inputs import Id, PageQuery, Strict
from api.http.replies import Paged, Reply, paged
from api.http.route import Routes
from api.http.times import Period
from commands.access import resources
from commands.access.resources import AtHold
from commands.access.rules import Action
from commands.audit.held import with_direct_channels
from commands.audit.holds import is_author, read_held_file, record_hold_read, require_channel
from commands.chat.uploads import BINARY
from infra.errors import Invalid
from infra.log.unit import Aggregates, UnitOfWork
from infra.readmodels.fulltext import SearchTerms
from projections.audit.scoped_messages import (
    HeldMessage,
    MessageRecord,
    files_of,
    held_message_views,
    messages_in,
)

routes = Routes("Legal holds")


class HeldQuery(PageQuery, Period, Strict):
    q: str | None = Field(
        None,
        max_length=200,
        description="Each word must begin a word of one version, or of the name of one file.",
    )
    channel_id: Id | None = None
    sender_id: Id | None = None
    direction: Literal["forward"] = "forward"


@routes(f"GET {HOLD}/messages", Action.INVESTIGATE, resources.hold)
async def list_held_messages(call: Call[AtHold], query: HeldQuery) -> Reply[Paged[HeldMessage]]:
    """List or search the messages that a hold covers, oldest first, with each one's versions.

    Direct and deleted messages are included. The log records the read.
    """
    hold, aggregates = call.resource.hold, call.node.log.aggregates
    record_hold_read(call.unit, hold, "messages", query.q)
    terms = SearchTerms(query.q) if query.q else None
    if terms and not terms.phrases:
        raise Invalid.at("query", "q", "has no word to search for")
    # The people held may be busy, so the commit must not depend on their memberships.
    apart = UnitOfWork(aggregates, call.unit.metadata)
    # A wrong id would match nothing, and so suggest that nothing was said.
    if query.channel_id:
        await require_channel(apart, hold.organization, "query", "channelId", query.channel_id)
    if query.sender_id and not await is_author(apart, hold.organization, query.sender_id):
        raise Invalid.at("query", "senderId", "is no person, agent or hook of this organization")
    scope = await with_direct_channels(apart, hold.organization, hold.scope)

    async def find(after: list[Any] | None, count: int) -> list[MessageRecord]:
        executor, found = call.share_of(call.node.reports), []
        span = (after[0] if after else 0, call.head)
        pages = messages_in(call.node.log.recorder, executor, hold.organization, scope, *span)
        async with aclosing(pages):
            async for records in pages:
                found += [one for one in records if await _matches(aggregates, query, terms, one)]
                if len(found) >= count:
                    break
        return found

    page = await call.pager(query).page_of_scan(find, lambda one: [one.message.posted_position])
    views = await held_message_views(aggregates, hold.organization, list(page.rows))
    return paged(views, page, call.head)


@routes(
    f"GET {HOLD}/attachments/{{attachmentId}}",
    Action.INVESTIGATE,
    resources.hold,
    media_type=BINARY,
    or_status=206,
)
async def download_held_file(call: Call[AtHold]) -> StreamingResponse:
    """Download the file of a message that a hold covers. The log records the read."""
    file = await read_held_file(call.unit, call.resource.hold, call.ids["attachmentId"])
    return await file_response(call.request, file, checked=True)


async def _matches(
    aggregates: Aggregates, query: HeldQuery, terms: SearchTerms | None, record: MessageRecord
) -> bool:
    message = record.message
    if (
        query.channel_id not in (None, message.channel_id)
        or query.sender_id not in (None, message.user_id)
        or not (query.since or "") <= message.created_at <= (query.until or message.created_at)
    ):
        return False
    if terms is None or any(terms.are_in(version["content"]) for version in record.versions):
        return True
    return any(terms.are_in(file.filename) for file in await files_of(aggregates, message))
