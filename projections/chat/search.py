"""The search read model: a full-text index of messages and knowledge pages.

A search returns only ids. Messages are then rendered from the messages read model, and pages from
their aggregates.
"""

from collections.abc import Iterator
from typing import Any

from sqlalchemy import (
    Boolean,
    Column,
    ColumnElement,
    Index,
    Table,
    Text,
    case,
    func,
    select,
    true,
    union_all,
)

from commands.access.decision import Visible
from commands.chat.channel import ChannelCreated, Visibility
from commands.chat.message import MessageDeleted, MessageEdited, MessagePosted
from commands.knowledge import page
from infra.log.row import MAX_POSITION
from infra.readmodels.fulltext import SearchTerms, terms_of
from infra.readmodels.matches import Filter, Matches
from infra.readmodels.pager import Page, Pager
from infra.readmodels.projection import (
    NUMBER,
    TEXT,
    Change,
    Count,
    Delete,
    Insert,
    Projection,
    Update,
)
from infra.readmodels.query import Parameter, Query, among
from infra.readmodels.word_index import terms_column

ZONE_POSITIONS = 1024
SMALL_SHARE = 8
NARROWING_BUDGET = 300_000

search = Projection("search", version=2, personal=True)

TEXTS = Table(
    "texts",
    search.tables,
    Column("position", NUMBER, primary_key=True, autoincrement=False),
    Column("id", TEXT, nullable=False),
    Column("organization", TEXT, nullable=False),
    Column("channel_id", TEXT, nullable=False),
    Column("author_id", TEXT, nullable=False),
    Column("created_at", TEXT, nullable=False),
    terms_column(keys=["channel_id", "author_id"]),
)
CHANNELS = Table(
    "channels",
    search.tables,
    Column("id", TEXT, primary_key=True),
    Column("organization", TEXT, nullable=False),
    Column("visibility", TEXT, nullable=False),
    Index("channels_by_visibility", "organization", "visibility", "id"),
)
# How many messages were ever posted in each channel, and in each organization.
TOTALS = Table(
    "totals",
    search.tables,
    Column("id", TEXT, primary_key=True),
    Column("count", NUMBER, nullable=False),
)
# The earliest and latest time of the messages in each range of positions. Nodes' clocks differ,
# and history can be imported, so a later position need not have a later time.
ZONES = Table(
    "zones",
    search.tables,
    Column("organization", TEXT, primary_key=True),
    Column("zone", NUMBER, primary_key=True),
    Column("count", NUMBER, nullable=False),
    Column("least", TEXT, nullable=False),
    Column("greatest", TEXT, nullable=False),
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
    at = event.original_at or event.at
    row = {
        "position": event.position,
        "id": event.id,
        "organization": event.organization,
        "channel_id": event.channel_id,
        "author_id": event.user_id,
        "created_at": at,
        "terms": terms_of(event.content),
    }
    yield Insert(TEXTS, row)
    yield Count(TOTALS, event.channel_id)
    yield Count(TOTALS, event.organization)
    yield Count(ZONES, (event.organization, event.position // ZONE_POSITIONS), spanning=at)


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


_ORGANIZATION = Parameter("organization")


def _visible_to_reader() -> Filter:
    """Return the filter whose parameters are the fields of `Visible`."""
    public = select(CHANNELS.c.id).where(
        CHANNELS.c.organization == _ORGANIZATION, CHANNELS.c.visibility == Visibility.PUBLIC.value
    )
    private = select(CHANNELS.c.id).where(
        among(CHANNELS.c.id, "channels"), CHANNELS.c.visibility != Visibility.PUBLIC.value
    )
    visible = union_all(public, private).cte("visible")

    def total(id: ColumnElement[Any]) -> ColumnElement[int]:
        return select(TOTALS.c["count"]).where(TOTALS.c.id == id).scalar_subquery()

    # Most readers can see enough of the matches that skipping the rest is cheapest. For one who
    # sees a small share, the index is asked for their channels, unless looking up that many costs
    # more.
    seen = func.coalesce(func.sum(total(visible.c.id)), 0)
    is_few = (seen * SMALL_SHARE < total(_ORGANIZATION)) & (seen * func.count() < NARROWING_BUDGET)
    # The organization's id matches no row. It is a key so that a reader of no channel has one.
    used = select(visible.c.id).where(total(visible.c.id) > 0)
    keys = union_all(used, select(_ORGANIZATION.cast(Text))).subquery()
    # As a LIMIT, the choice is made before any key is read.
    how_many = select(case((is_few, MAX_POSITION), else_=0)).select_from(visible)
    few = select(keys).limit(how_many.scalar_subquery())
    # With IS TRUE, PostgreSQL looks each channel up in a hash table, and does not make it a join.
    is_visible = TEXTS.c.channel_id.in_(select(visible.c.id)).is_(true())
    return Filter(None, is_visible, keys=select(few.cte("few_channels")))


def _equal_to(column: Column[str], parameter: str) -> Filter:
    id = Parameter(parameter).cast(Text)
    return Filter(parameter, column == id, keys=select(id.label("id")))


def _zones(
    edge: ColumnElement[int], condition: ColumnElement[bool], name: str
) -> ColumnElement[int]:
    found = select(edge.label("edge")).where(ZONES.c.organization == _ORGANIZATION, condition)
    return select(found.cte(name).prefix_with("MATERIALIZED")).scalar_subquery()


_SINCE, _UNTIL = Parameter("since"), Parameter("until")
_FIRST = func.coalesce(func.min(ZONES.c.zone) * ZONE_POSITIONS, MAX_POSITION)
_LAST = func.coalesce((func.max(ZONES.c.zone) + 1) * ZONE_POSITIONS, 0)
_MESSAGES = Matches(
    TEXTS,
    [
        _visible_to_reader(),
        _equal_to(TEXTS.c.channel_id, "channel_id"),
        _equal_to(TEXTS.c.author_id, "sender_id"),
        Filter(
            "since",
            TEXTS.c.created_at >= _SINCE,
            at_least=_zones(_FIRST, ZONES.c.greatest >= _SINCE, "first_zone"),
        ),
        Filter(
            "until",
            TEXTS.c.created_at <= _UNTIL,
            at_most=_zones(_LAST, ZONES.c.least <= _UNTIL, "last_zone"),
        ),
    ],
)
_PAGES = Matches(PAGES, [Filter(None, PAGES.c.published)])


def find_messages(
    pager: Pager,
    scope: Visible,
    wanted: SearchTerms,
    *,
    channel_id: str | None = None,
    sender_id: str | None = None,
    since: str | None = None,
    until: str | None = None,
) -> Query[Page]:
    """Search the visible messages. `since` and `until` bound the time of posting, inclusively."""
    filters = {"channel_id": channel_id, "sender_id": sender_id, "since": since, "until": until}
    return pager.page_of_matches(_MESSAGES, wanted, **scope._asdict(), **filters)


def find_pages(pager: Pager, organization: str, wanted: SearchTerms) -> Query[Page]:
    """Search an organization's published pages. Each row has the id of a page's version."""
    return pager.page_of_matches(_PAGES, wanted, organization=organization)
