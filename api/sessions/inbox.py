"""A session's inbox, which holds prompts until a run can take them."""

from dataclasses import replace

from api.http.call import PublicCall
from api.http.inputs import Keyword, SnakeCaseInput
from api.http.replies import Reply
from api.http.route import Routes
from api.sessions.common import SESSION, number_in_path, session_of
from api.sessions.idempotency import REPEATABLE, unless_repeated
from api.sessions.inputs import NumberedListing, Text, Versioned
from api.sessions.paging import next_link
from commands.access.rules import Action
from commands.sessions import inbox
from commands.sessions.model import session as model
from commands.sessions.model.session import Delivery, Session
from commands.sessions.runs import runs
from projections.sessions import sessions as read_model
from projections.sessions.views import InboxItem, inbox_item_view

routes = Routes("Inbox")

INBOX = f"{SESSION}/inbox"


class NewItem(SnakeCaseInput):
    delivery: Keyword[Delivery]
    prompt: Text


class ItemChange(Versioned):
    delivery: Keyword[Delivery]


@routes(f"GET {INBOX}", Action.USE_AGENTS)
async def list_inbox(call: PublicCall, query: NumberedListing) -> Reply[list[InboxItem]]:
    """List a session's inbox items by id, including those that are no longer pending."""
    runs.require_inbox(session := await session_of(call))
    items = await call.read_upto(
        read_model.sessions,
        read_model.list_inbox(session.id, query.after, query.limit),
    )
    has_more = items and query.limit and items[-1].id < session.inbox_size
    link = next_link(call, str(items[-1].id)) if has_more else []
    return Reply([inbox_item_view(session, item) for item in items], headers=link)


@routes(f"POST {INBOX}", Action.USE_AGENTS, status=202, headers=REPEATABLE)
async def add_to_inbox(call: PublicCall, body: NewItem) -> Reply[InboxItem]:
    """Steer the current run, or queue a prompt.

    The answer shows the item as it was when it was accepted. It may have been delivered since.
    """
    session = await session_of(call)

    def add() -> InboxItem:
        item = inbox.add(call.unit, session, body.delivery, body.prompt)
        return inbox_item_view(session, replace(item, prompt=""))

    view = await unless_repeated(call, session, body, add)
    view["prompt"] = body.prompt
    return Reply(view, 202)


@routes(f"PATCH {INBOX}/{{item}}", Action.USE_AGENTS)
async def change_inbox_item(call: PublicCall, body: ItemChange) -> Reply[InboxItem]:
    """Change how a pending item is delivered."""
    session, item = await _pending(call, body)
    return Reply(inbox_item_view(session, inbox.redirect(call.unit, session, item, body.delivery)))


@routes(f"DELETE {INBOX}/{{item}}", Action.USE_AGENTS)
async def cancel_inbox_item(call: PublicCall, body: Versioned) -> Reply[InboxItem]:
    """Cancel a pending item."""
    session, item = await _pending(call, body)
    return Reply(inbox_item_view(session, inbox.withdraw(call.unit, session, item)))


async def _pending(call: PublicCall, body: Versioned) -> tuple[Session, model.InboxItem]:
    session, number = await session_of(call), number_in_path(call, "item")
    return session, inbox.pending_item(session, number, body.expected_version)
