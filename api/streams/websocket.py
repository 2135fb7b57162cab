"""Sending a stream over a WebSocket, whose client can change what it follows."""

import asyncio
from contextlib import aclosing, suppress
from typing import Annotated, Any, Literal

import orjson
from pydantic import Field
from starlette.types import Message, Receive, Scope, Send

from api.http.call import Call
from api.http.inputs import Id, Input, Keyword, parse_body
from api.http.server import transport_of
from api.http.sockets import DRAIN
from api.http.stalls import with_stall_timeout
from api.streams.access import StreamAccess
from api.streams.sink import HEARTBEAT, FrameSink, at_position, send_now
from api.streams.stream import Stream
from commands.access import resources
from commands.access.caller import authenticate
from commands.access.decision import readable
from commands.access.rules import Action
from infra.errors import Invalid, Refusal
from infra.log.history import history_of
from infra.log.row import MAX_POSITION
from infra.log.unit import UnitOfWork
from infra.runtime.diagnostics import logger
from projections.frames.feeds.feed import Feed, Interest
from projections.frames.render import Frame

MAX_SCOPES = 500
_CONTROL_FRAMES = ("ready", "reset")


class RequestedScope(Input):
    kind: Keyword[Literal["organization", "channel", "agent"]]
    channel_id: Id | None = None
    agent_id: Id | None = None


class ClientMessage(Input):
    type: Keyword[Literal["subscribe", "unsubscribe", "ping"]]
    scopes: Annotated[list[RequestedScope], Field(max_length=MAX_SCOPES)] | None = None
    after: Annotated[int, Field(ge=0, le=MAX_POSITION)] | Literal[""] | None = None


class _Sink(FrameSink):
    """Writes each frame as a separate WebSocket message.

    A batch may therefore stop midway. `last` is the last position sent, so no frame is sent twice.
    """

    def __init__(self, send: Send, waiting_send: Send) -> None:
        self._send, self._waiting_send = send, waiting_send
        self.last = 0

    @staticmethod
    def pack(frames: list[Frame]) -> list[tuple[int, Message]]:
        return [
            (0 if frame.event in _CONTROL_FRAMES else frame.position, _text(_event(frame)))
            for frame in frames
            if frame is not HEARTBEAT  # WebSocket has its own pings.
        ]

    def try_send(self, packed: list[tuple[int, Message]]) -> bool:
        for position, message in packed:
            if not 0 < position <= self.last:
                if not send_now(self._send, message):
                    return False
                self.last = position or self.last
        return True

    async def put(self, frames: list[Frame]) -> None:
        for position, message in self.pack(frames):
            if not 0 < position <= self.last:
                await self._waiting_send(message)
                self.last = position or self.last
        if not frames:
            await self._waiting_send(DRAIN)


class Activity:
    """The ASGI app for one WebSocket. It restarts its stream when the subscriptions change."""

    def __init__(self, call: Call[Any]) -> None:
        self._node, self._claims, self._metadata = call.node, call.caller.claims, call.unit.metadata
        self._access, self._feed = StreamAccess(call, Action.READ), Feed(call.caller)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        self._send, self._waiting_send = send, with_stall_timeout(send, transport_of(scope))
        await receive()
        try:
            await send({"type": "websocket.accept"})
        except OSError:
            return  # The client disconnected while it waited for its turn.
        self._start(greet=False)
        try:
            while (message := await receive())["type"] == "websocket.receive":
                try:
                    await self._handle(
                        parse_body(
                            ClientMessage, message.get("bytes") or message.get("text", "").encode()
                        )
                    )
                except Refusal as refusal:
                    await self._send_json(type="error", code=refusal.code, message=refusal.message)
        except OSError:
            pass  # The socket closed while some of the client's messages were unanswered.
        finally:
            self._forwarding.cancel()

    async def _handle(self, message: ClientMessage) -> None:
        if message.type == "ping":
            return await self._send_json(type="pong")
        if message.scopes is None:
            raise Invalid.at("body", "scopes", "Field required")
        log, subscribing = self._node.log, message.type == "subscribe"
        await log.barrier()
        named = [
            await self._interest(requested, checked=subscribing) for requested in message.scopes
        ]
        kept = {(interest.kind, interest.id): interest for interest in self._feed.interests}
        head, after = log.tail.position, message.after if isinstance(message.after, int) else None
        lost = after is not None and (
            after > head or (await history_of(log.aggregates)).is_lost(after)
        )
        for interest in named:
            interest.opened = head
            interest.began = interest.reached = head if after is None or lost else after
            if subscribing:
                kept.setdefault((interest.kind, interest.id), interest)
            else:
                kept.pop((interest.kind, interest.id), None)
        if len(kept) > MAX_SCOPES:
            raise Invalid(f"A socket has at most {MAX_SCOPES} scopes.")
        ready_pending = await self._stop()
        self._feed.want(kept.values())
        await self._send_json(type="subscribed", scopes=[_scope_of(one) for one in kept.values()])
        if subscribing and lost:
            await self._waiting_send(_text(_event(at_position("reset", head))))
        return self._start(greet=subscribing or ready_pending)

    async def _interest(self, requested: RequestedScope, *, checked: bool) -> Interest:
        if requested.kind == "organization":
            return Interest(requested.kind, self._claims.organization)
        id = requested.channel_id if requested.kind == "channel" else requested.agent_id
        if id is None:
            raise Invalid.at("body", "scopes", f"a {requested.kind} scope needs {requested.kind}Id")
        if not checked:
            return Interest(requested.kind, id)
        unit = UnitOfWork(self._node.log.aggregates, self._metadata)
        caller = await authenticate(unit, self._claims)
        if requested.kind == "agent":
            await readable(unit, caller, resources.agent, agentId=id)
            return Interest(requested.kind, id)
        found = await readable(unit, caller, resources.channel, channelId=id)
        return Interest(requested.kind, id, found.channel.is_private)

    def _start(self, *, greet: bool) -> None:
        after = min((interest.reached for interest in self._feed.interests), default=None)
        self._sink = _Sink(self._send, self._waiting_send)
        self._stream = Stream(self._node, self._feed, self._access, after)
        self._stream.ready_pending = greet
        self._forwarding = asyncio.create_task(self._forward_frames())

    async def _stop(self) -> bool:
        """Stop the stream, and note how far each interest has been sent.

        Return True if the stream had not yet sent `ready`.
        """
        self._forwarding.cancel()
        await asyncio.wait([self._forwarding])
        subscriber = self._stream.subscriber
        for interest in self._feed.interests:
            interest.reached = max(
                interest.reached, self._sink.last, subscriber.position if subscriber else 0
            )
        return self._stream.ready_pending

    async def _forward_frames(self) -> None:
        code = 1013  # Try again later.
        try:
            with suppress(OSError):
                async with aclosing(self._stream.batches(self._sink)) as batches:
                    async for frames in batches:
                        await self._sink.put(frames)
                        code = 1000 if frames and frames[-1].event == "closed" else 1013
        except Exception:
            code = 1011
            logger.exception("a socket's stream failed")
        with suppress(OSError):
            await self._waiting_send({"type": "websocket.close", "code": code})

    async def _send_json(self, **fields: object) -> None:
        await self._waiting_send(_text(fields))


def _event(frame: Frame) -> dict[str, object]:
    id, data = frame.position or None, orjson.Fragment(frame.data)
    return {"type": "event", "id": id, "event": frame.event, "data": data}


def _text(value: object) -> Message:
    return {"type": "websocket.send", "text": orjson.dumps(value).decode()}


def _scope_of(interest: Interest) -> dict[str, str]:
    named = {} if interest.kind == "organization" else {f"{interest.kind}Id": interest.id}
    return {"kind": interest.kind} | named
