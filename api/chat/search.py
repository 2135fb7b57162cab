"""The route that searches messages."""

from typing import Any

from pydantic import Field, field_validator

from api.http.call import Call
from api.http.inputs import Id, PageQuery
from api.http.replies import Paged, Reply, paged
from api.http.route import Routes
from api.http.times import Period
from commands.access.decision import visible
from commands.access.resources import Resource
from commands.access.rules import Action
from commands.chat.channel import Channel
from infra.readmodels.fulltext import MAX_QUERY_WORDS, SearchTerms
from projections.chat import messages
from projections.chat import search as read_model
from projections.chat.views import MessageView, message_views
from projections.identity.names import channel_label

routes = Routes("Messages")


class TextQuery(PageQuery):
    q: str = Field(
        max_length=200,
        description="Each word must be a word or the start of one. There are no operators.",
    )

    @field_validator("q")
    @classmethod
    def _few_words(cls, q: str) -> str:
        if len(SearchTerms(q).phrases) > MAX_QUERY_WORDS:
            raise ValueError(f"must have at most {MAX_QUERY_WORDS} words")
        return q


class MessageSearch(TextQuery, Period):
    channel_id: Id | None = None
    sender_id: Id | None = None


class FoundMessage(MessageView):
    snippet: str
    channelLabel: str


@routes("GET /api/messages/search", Action.READ)
async def search_messages(call: Call[Resource], query: MessageSearch) -> Reply[Paged[FoundMessage]]:
    """Search the messages in the channels that you can read. Case and accents do not matter."""
    wanted, aggregates = SearchTerms(query.q), call.node.log.aggregates
    matches = read_model.find_messages(
        call.pager(query),
        visible(call.caller),
        wanted,
        channel_id=query.channel_id,
        sender_id=query.sender_id,
        since=query.since,
        until=query.until,
    )
    page, position = await call.read(read_model.search, matches)
    found: list[Any] = []
    if ids := [row.id for row in page.rows]:
        found, _ = await call.read(messages.messages, messages.undeleted(ids))
    labels = {}
    for id in {message.channel_id for message in found}:
        channel = await aggregates.find(Channel, id)
        assert channel
        labels[id] = await channel_label(aggregates, channel, call.caller.id)
    hits: list[FoundMessage] = [
        {
            **view,
            "snippet": wanted.snippet(view["content"]),
            "channelLabel": labels[view["channelId"]],
        }
        for view in await message_views(aggregates, call.caller.organization, found)
    ]
    return paged(hits, page, position)
