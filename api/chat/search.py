"""The route that searches messages."""

from pydantic import Field, field_validator

from api.http.call import Call
from api.http.inputs import Id, PageQuery
from api.http.replies import Paged, Reply, paged
from api.http.route import Routes
from commands.access.decision import visible
from commands.access.resources import Resource
from commands.access.rules import Action
from commands.chat.message import Message
from infra.readmodels.fulltext import MAX_QUERY_WORDS, SearchTerms
from projections.chat import search as read_model
from projections.chat.views import MessageView, message_views

routes = Routes("Messages")


class TextQuery(PageQuery):
    q: str = Field(max_length=200, description="Each word must occur. There are no operators.")

    @field_validator("q")
    @classmethod
    def _few_words(cls, q: str) -> str:
        if len(SearchTerms(q).phrases) > MAX_QUERY_WORDS:
            raise ValueError(f"must have at most {MAX_QUERY_WORDS} words")
        return q


class MessageSearch(TextQuery):
    channel_id: Id | None = None
    sender_id: Id | None = None


class FoundMessage(MessageView):
    snippet: str


@routes("GET /api/messages/search", Action.READ)
async def search_messages(call: Call[Resource], query: MessageSearch) -> Reply[Paged[FoundMessage]]:
    """Search the messages in the channels that you can read. Case and accents do not matter."""
    wanted, aggregates = SearchTerms(query.q), call.node.log.aggregates
    page, position = await call.read(
        read_model.search,
        read_model.find_messages(
            call.pager(query), visible(call.caller), wanted, query.channel_id, query.sender_id
        ),
    )
    found = [await aggregates.find(Message, row.id) for row in page.rows]
    undeleted = [message for message in found if message and not message.deleted_at]
    views = await message_views(aggregates, call.caller.organization, undeleted)
    hits: list[FoundMessage] = [
        {**view, "snippet": wanted.snippet(view["content"])} for view in views
    ]
    return paged(hits, page, position)
