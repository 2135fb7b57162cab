"""A chat run stores the ids of what it reads. They become text anew for each model call."""

from typing import Any

import orjson

from commands.chat.message import Message
from commands.identity.membership import Membership, membership_id
from commands.knowledge.page import PageVersion, Space
from commands.sessions.model.chat_events import MessagesRead
from commands.sessions.model.session import Session
from infra.log.unit import Aggregates, UnitOfWork
from infra.models.calls import ModelFailure
from projections.chat.views import message_views

Found = dict[str, list[str]]
"""Lists of ids under `messages`, `pages` or `spaces`. A page is named by its version's id.

A file is its message, and under `file` its own id and the offset to read from.
"""


async def sources_of(aggregates: Aggregates, written: Message | PageVersion) -> frozenset[str]:
    """Return the people whose words may be in it. An agent may repeat whatever it has read."""
    if isinstance(written, PageVersion):
        return written.sources
    run = written.run_id and await aggregates.find(Session, written.run_id)
    return run.in_chat.sources if run else frozenset([written.user_id])


async def any_erased(aggregates: Aggregates, organization: str, user_ids: frozenset[str]) -> bool:
    people = [await aggregates.find(Membership, membership_id(id, organization)) for id in user_ids]
    return any(person and person.erased for person in people)


async def require_nothing_erased(aggregates: Aggregates, run: Session) -> None:
    """The agent's earlier turns may repeat what it read, so an erasure ends the run."""
    messages = [await aggregates.find(Message, id) for id in run.in_chat.read_ids]
    is_erased = any(message and message.erased for message in messages)
    if is_erased or await any_erased(aggregates, run.organization, run.in_chat.sources):
        raise ModelFailure("rejected", "Something that I had read has since been erased.")


async def note_reading(found: Found, unit: UnitOfWork, run: Session) -> None:
    read = await still_readable(unit, found)
    sources = [await sources_of(unit, it) for it in read]
    noted = MessagesRead(
        message_ids=[it.id for it in read if isinstance(it, Message)],
        sources=sorted(frozenset().union(*sources)),
    )
    unit.record(run, noted)


async def still_readable(aggregates: Aggregates, found: Found) -> list[Message | PageVersion]:
    """Load the items, except deleted ones and any that may hold an erased person's words."""
    messages = [await aggregates.find(Message, id) for id in found.get("messages", ())]
    pages = [await aggregates.find(PageVersion, id) for id in found.get("pages", ())]
    left: list[Message | PageVersion] = [m for m in messages if m and not m.deleted_at]
    left += [page for page in pages if page and not page.erased]
    return [
        it
        for it in left
        if not await any_erased(aggregates, it.organization, await sources_of(aggregates, it))
    ]


async def as_text(aggregates: Aggregates, found: Found, room: int) -> str:
    """Render the latest items that fit as JSON lines, so that no text can pass for another's."""
    spaces = [await aggregates.find(Space, id) for id in found.get("spaces", ())]
    lines = [
        orjson.dumps({"space_id": space.id, "name": space.name}).decode()
        for space in spaces
        if space
    ]
    items = await still_readable(aggregates, found)
    each = max(room // max(len(items), 1), min(room // 2, 4000))
    for it in reversed(items):
        line = orjson.dumps(await _described(aggregates, it, each)).decode()
        if lines and (room < len(line)):
            break
        lines.insert(0, line)
        room -= len(line)
    return "\n".join(lines)


async def _described(
    aggregates: Aggregates, it: Message | PageVersion, size: int
) -> dict[str, Any]:
    def cut(text: str) -> str:
        return text if len(text) <= size else f"{text[:size]} [cut]"

    if isinstance(it, PageVersion):
        return {
            "page_id": it.page_id,
            "revision": it.revision,
            "title": it.title,
            "body": cut(it.body or ""),
        }
    (view,) = await message_views(aggregates, it.organization, [it])
    where = {"id": it.id, "thread_id": it.thread_id, "at": it.created_at}
    files = [{"attachment_id": one["id"], "name": one["filename"]} for one in view["attachments"]]
    where |= {"posted_by": "a hook, not a person"} if view["hookId"] else {}
    said = {"author": view["author"]["displayName"], "text": cut(view["content"])}
    return where | said | ({"files": files} if files else {})
