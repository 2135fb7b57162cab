"""The words of every standing message. The messages themselves come from their aggregates."""

from collections.abc import Iterator

from sqlalchemy import Column, Connection, Table, select

from commands.access.decision import Visible
from commands.chat.channel import ChannelCreated
from commands.chat.message import MessageDeleted, MessageEdited, MessagePosted
from infra.readmodels.fulltext import Wanted, terms_column, terms_of
from infra.readmodels.pager import Page, Pager
from infra.readmodels.projection import NUMBER, TEXT, Change, Delete, Insert, Projection, Update
from projections.channels import within

search = Projection("search", version=1, personal=True)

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


def find_messages(
    connection: Connection,
    pager: Pager,
    scope: Visible,
    wanted: Wanted,
    channel_id: str | None,
    sender_id: str | None,
) -> Page:
    """The best first, and the newest among equals."""
    if not wanted.phrases:
        return Page([], False, None, None, None)
    conditions = wanted.matches(connection, TEXTS)
    conditions.append(TEXTS.c.channel_id.in_(select(CHANNELS.c.id).where(within(CHANNELS, scope))))
    if channel_id:
        conditions.append(TEXTS.c.channel_id == channel_id)
    if sender_id:
        conditions.append(TEXTS.c.author_id == sender_id)
    found = select(TEXTS.c.id, TEXTS.c.position, wanted.score(TEXTS).label("score"))
    ranked = found.where(*conditions).subquery("ranked")
    return pager.page(
        connection, select(ranked), [ranked.c.score, ranked.c.position], descending=True
    )
