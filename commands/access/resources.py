"""What an action is done to, found by the ids that a request names."""

from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass
from typing import TypeVar

from commands.chat.channel import Channel
from commands.chat.message import Message
from commands.chat.thread import Thread
from infra.log.unit import Unit

R = TypeVar("R", covariant=True)
Ids = Mapping[str, str]
Locator = Callable[[Unit, Ids], Awaitable[R | None]]


@dataclass(slots=True)
class Resource:
    """By itself: the caller's own organization."""


@dataclass(slots=True)
class InChannel(Resource):
    channel: Channel


@dataclass(slots=True)
class ChannelSeat(InChannel):
    user_id: str


@dataclass(slots=True)
class InThread(InChannel):
    thread: Thread


@dataclass(slots=True)
class AtMessage(InThread):
    message: Message


async def own_organization(unit: Unit, ids: Ids) -> Resource:
    return Resource()


async def channel(unit: Unit, ids: Ids) -> InChannel | None:
    found = await unit.find(Channel, ids["channelId"])
    return InChannel(found) if found else None


async def channel_seat(unit: Unit, ids: Ids) -> ChannelSeat | None:
    found = await channel(unit, ids)
    return ChannelSeat(found.channel, ids["userId"]) if found else None


async def thread(unit: Unit, ids: Ids) -> InThread | None:
    found = await unit.find(Thread, ids["threadId"])
    return InThread(await unit.get(Channel, found.channel_id), found) if found else None


async def message(unit: Unit, ids: Ids) -> AtMessage | None:
    place, found = await thread(unit, ids), await unit.find(Message, ids["messageId"])
    if place and found and found.thread_id == place.thread.id:
        return AtMessage(place.channel, place.thread, found)
    return None
