"""The search read model: a full-text index of messages and knowledge pages.

A search returns only ids. The results are then rendered from their aggregates.
"""

from collections.abc import Iterator
from typing import Any

from sqlalchemy import Boolean, Column, ColumnElement, Table, select

from commands.access.decision import Visible
from commands.chat.channel import ChannelCreated
from commands.chat.message import MessageDeleted, MessageEdited, MessagePosted
from commands.knowledge import page
from infra.readmodels.fulltext import SearchTerms, terms_column, terms_of
from infra.readmodels.listing import Listing
from infra.readmodels.pager import Page, Pager
from infra.readmodels.projection import NUMBER, TEXT, Change, Delete, Insert, Projection, Update
from infra.readmodels.query import NOTHING, Query
from projections.chat.channels import within

search = Projection("search", version=2, personal=True)

TEXTS = Table(
    "texts",
    search.tables,
    Column("position", NUMBER, primary_key=True, autoincrement=False),
    Column("id", TEXT, nullable=False),
    Column("channel_id", TEXT, nullable=False),
    Column("author_id", TEXT, nullable=False),
    terms_column(),
)
CHANNELS = Table(
    "channels",
    search.tables,
    Column("id", TEXT, primary_key=True),
    Column("organization", TEXT, nullable=False),
    Column("visibility", TEXT, nullable=False),
)
PAGES = Table(
    "pages",
    search.tables,
    Column("position", NUMBER, primary_key=True, autoincrement=False),
    Column("id", TEXT, nullable=False),
    Column("organization", TEXT, nullable=False),
    Column("published", Boolean, nullable=False),
    terms_column(),
)


@search.on(ChannelCreated)
def _channel_created(event: ChannelCreated) -> Iterator[Change]:
    row = {"id": event.id, "organization": event.organization, "visibility": event.visibility}
    yield Insert(CHANNELS, row)


@search.on(MessagePosted)
def _posted(event: MessagePosted) -> Iterator[Change]:
    row = {
        "position": event.position,
        "id": event.id,
        "channel_id": event.channel_id,
        "author_id": event.user_id,
        "terms": terms_of(event.content),
    }
    yield Insert(TEXTS, row)


search.on(MessageEdited)(
    lambda e: [Update(TEXTS, e.posted_position, {"terms": terms_of(e.content)})]
)
search.on(MessageDeleted)(lambda e: [Delete(TEXTS, e.posted_position)])
search.on(page.VersionErased)(lambda e: [Delete(PAGES, e.saved_at_position)])
search.on(page.PageDeleted)(
    lambda e: [Delete(PAGES, e.published_position)] if e.published_position else []
)


@search.on(page.VersionSaved)
def _version_saved(event: page.VersionSaved) -> Iterator[Change]:
    row = {"position": event.position, "id": event.id, "organization": event.organization}
    yield Insert(
        PAGES,
        row | {"published": False, "terms": terms_of(f"{event.title or ''} {event.body or ''}")},
    )


@search.on(page.PagePublished)
def _published(event: page.PagePublished) -> Iterator[Change]:
    yield Update(PAGES, event.version_position, {"published": True})
    if event.replaced_position:
        yield Update(PAGES, event.replaced_position, {"published": False})


def find_messages(
    pager: Pager,
    scope: Visible,
    wanted: SearchTerms,
    channel_id: str | None,
    sender_id: str | None,
) -> Query[Page]:
    channels = select(CHANNELS.c.id).where(within(CHANNELS))
    conditions: list[ColumnElement[bool]] = [TEXTS.c.channel_id.in_(channels)]
    if channel_id:
        conditions.append(TEXTS.c.channel_id == channel_id)
    if sender_id:
        conditions.append(TEXTS.c.author_id == sender_id)
    return _ranked(pager, TEXTS, wanted, *conditions, **scope._asdict())


def find_pages(pager: Pager, organization: str, wanted: SearchTerms) -> Query[Page]:
    """Search an organization's published pages. Each row has the id of a page's version."""
    return _ranked(pager, PAGES, wanted, PAGES.c.organization == organization, PAGES.c.published)


def _ranked(
    pager: Pager,
    table: Table,
    wanted: SearchTerms,
    *conditions: ColumnElement[bool],
    **values: Any,
) -> Query[Page]:
    """Page through the matching rows, by descending score and then newest first."""
    if not wanted.phrases:
        return NOTHING.then(lambda _: Page([], False, None, None, None))
    found = select(table.c.id, table.c.position, wanted.score(table).label("score"))
    ranked = found.where(*wanted.matches(table), *conditions).subquery("ranked")
    listing = Listing(select(ranked), [ranked.c.score, ranked.c.position], is_costly=True)
    return pager.page(listing, descending=True, **values)
