"""Reactions to messages.

One aggregate holds one person's reactions to one message. It is separate from the message, so that
people who react at the same time never conflict.
"""

from commands.chat.message import Message
from commands.chat.messages import require_changeable
from infra.errors import Conflict, Invalid
from infra.ids import derived_id
from infra.log.model import Aggregate, Event, EventScope
from infra.log.unit import UnitOfWork
from infra.secrets.keys import KeyRing

MAX_EACH = 20


class Reactions(Aggregate, kind="reaction"):
    emojis: frozenset[str] = frozenset()


class Reacted(Event[Reactions], name="message.reacted"):
    channel_id: str
    thread_id: str
    message_id: str
    user_id: str
    emoji: str
    added: bool

    def apply(self, own: Reactions) -> None:
        own.emojis = own.emojis | {self.emoji} if self.added else own.emojis - {self.emoji}

    def event_scope(self, _: Reactions) -> EventScope:
        return EventScope(f"channel:{self.channel_id}", thread=self.thread_id)


def canonical_emoji(text: str) -> str:
    """Return the standard form of an emoji, given any variant of it or a name like `:thumbsup:`."""
    import emoji  # This is imported here because it is slow to import.

    if emoji.is_emoji(text := text.strip()):
        return emoji.emojize(emoji.demojize(text))
    for name in (text.strip(":"), text.strip(":").lower()):
        if emoji.is_emoji(found := emoji.emojize(f":{name}:", language="alias")):
            return found
    raise Invalid.at("path", "emoji", "must be one emoji, or its name")


def reactions_id(keys: KeyRing, user_id: str, message_id: str) -> str:
    return derived_id(keys.ids, "reactions", user_id, message_id)


async def react(
    unit: UnitOfWork, keys: KeyRing, user_id: str, message: Message, emoji: str, added: bool
) -> None:
    """Add or remove one of a person's reactions. `emoji` is in its canonical form."""
    await require_changeable(unit, message)
    id = reactions_id(keys, user_id, message.id)
    own = await unit.find(Reactions, id) or Reactions(id, message.organization)
    if (emoji in own.emojis) == added:
        return
    if added and len(own.emojis) >= MAX_EACH:
        raise Conflict(f"One person gives a message at most {MAX_EACH} reactions.")
    where = {"channel_id": message.channel_id, "thread_id": message.thread_id}
    unit.record(
        own, Reacted(**where, message_id=message.id, user_id=user_id, emoji=emoji, added=added)
    )
