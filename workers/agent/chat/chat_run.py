"""A run in chat: answering one message, with the models of the agent's routing profile."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import partial

import orjson
from pydantic import BaseModel

from commands.access.decision import agent_may
from commands.agents import approvals
from commands.agents.agent import Agent
from commands.agents.inference import inference_of
from commands.agents.replies import is_reply_wanted
from commands.chat.channel import Channel
from commands.chat.message import Message as ChatMessage
from commands.chat.messages import MAX_PROGRAM_CHARACTERS
from commands.governance.policy import policy_of
from commands.sessions.model.chat_events import MessagesRead
from commands.sessions.model.session import Session, ToolResult
from commands.sessions.runs import runs
from infra.crypto.credential_scanner import credential_in
from infra.crypto.encryption import decrypt
from infra.errors import Forbidden
from infra.live.broadcast import broadcasting
from infra.log.unit import Aggregates, UnitOfWork
from infra.models.calls import Endpoint, Message, ModelFailure
from infra.net.headers import decrypt_headers
from projections.chat import messages as read_model
from projections.frames.topics import ReplyAddress
from workers.agent.chat import reading, tools
from workers.agent.chat.reading import Found
from workers.agent.context import Context
from workers.agent.model import Audience, Choice
from workers.agent.strategy import RunServices, RunStrategy, Step
from workers.agent.tools.kinds import Effect
from workers.agent.tools.toolbox import Toolbox, by_name

OPENING_MESSAGES = 30
MAX_TURNS = 20
UNSETTLED_CHARACTERS = 200

_TOOLBOX = Toolbox(by_name(*tools.ALL))
_LOOKUPS = {tool.NAME for tool in tools.ALL if issubclass(tool, tools.Lookup)}
_ROLE = (
    "You are {}, an assistant in a team's chat. You are given the conversation as JSON lines, and"
    " you answer its last message. What you write last is posted as your reply."
)


class ChatRun(RunStrategy):
    def __init__(self, services: RunServices, session: Session) -> None:
        self._services, self._aggregates = services, services.log.aggregates
        self._session, self._chat = session, session.in_chat
        self._context = Context(services.log.recorder, session)
        self.actor = self._chat.agent_id

    async def choices(self) -> list[Choice]:
        catalog, keys = (
            await inference_of(self._aggregates, self._session.organization),
            self._services.store.keys,
        )
        choices = [
            Choice(
                provider.key,
                Endpoint(
                    provider.backend,
                    model.model,
                    provider.base_url,
                    provider.sealed_key and decrypt(keys.model_keys, provider.sealed_key),
                    public_only=not provider.may_be_private,
                    headers=tuple(
                        decrypt_headers(keys.model_keys, provider.sealed_headers).items()
                    ),
                    reasoning_effort=model.reasoning_effort,
                    max_tokens=model.max_tokens,
                ),
                model.context_window,
            )
            for provider, model in catalog.route((await self._agent()).routing_profile_id)
        ]
        if not choices:
            raise ModelFailure(
                "configuration",
                "No model is configured. An admin can set a default routing profile.",
            )
        return choices

    async def instructions(self, room: int) -> str:
        agent = await self._agent()
        return f"{_ROLE.format(agent.name)}\n\n{agent.system_prompt or ''}".strip()

    async def transcript(self, session: Session, room: int, step: Step) -> list[Message]:
        opening = session.in_chat.opening_ids or await self._open(step)
        await self._require_still_wanted(session, step)
        await asyncio.to_thread(self._context.catch_up, session)
        _, *turns = self._context.messages
        if sum(turn["role"] == "assistant" for turn in turns) >= MAX_TURNS:
            raise ModelFailure("rejected", f"I had not finished after {MAX_TURNS} steps.")
        lookups = {
            c["id"]
            for t in turns
            for c in t.get("tool_calls", ())
            if c["function"]["name"] in _LOOKUPS
        }
        share = room // 2 // (len(lookups) + 1)
        question = self._chat.trigger_message_id
        earlier = [id for id in opening if id != question]
        conversation = (
            [await reading.as_text(self._aggregates, {"messages": earlier}, share // 2)]
            if earlier
            else []
        )
        conversation += [
            await reading.as_text(self._aggregates, {"messages": [question]}, room // 8)
        ]
        shown = [{"role": "user", "content": "\n".join(filter(None, conversation))}]
        for turn in turns:
            if turn.get("tool_call_id") in lookups and not turn["is_error"]:
                text = await reading.as_text(self._aggregates, orjson.loads(turn["content"]), share)
                turn = turn | {"content": text or "Nothing was found."}
            shown.append(turn)
        return shown

    async def toolbox(self, aggregates: Aggregates, session: Session) -> Toolbox:
        return _TOOLBOX

    async def permits(self, unit: UnitOfWork, session: Session, tool: BaseModel) -> bool:
        if not await is_reply_wanted(unit, session):
            await runs.cancel(unit, session)
            return False
        policy, channel = (
            await policy_of(unit, session.organization),
            await unit.get(Channel, self._chat.channel_id),
        )
        verdict = agent_may(policy, self._chat.agent_id, session.running.calls[0].name, channel)
        if not verdict.allowed:
            raise Forbidden("A policy rule forbids this tool here.")
        # An answer that has been given stands, even if the rule that asked for it has gone.
        asks = verdict.requires_approval or session.running.verdict
        return not asks or approvals.is_approved(
            unit, session, tool.model_dump_json(), self._services.settings.approval_ttl
        )

    async def run(self, effect: Effect, step: Step) -> ToolResult:
        assert isinstance(effect, tools.Lookup)
        found = await effect.find(
            tools.Library(self._services.read_models, self._aggregates, self._session)
        )
        await step(partial(_note_reading, found))
        return ToolResult(orjson.dumps(found).decode())

    @asynccontextmanager
    async def audience(self) -> AsyncIterator[Audience]:
        """Stream the reply to the channel, and stop at a credential or at a reply's full length.

        A channel is not shown the reasoning, which may quote the system prompt.
        """
        written, stopped = "", False

        async def listen(text: str) -> None:
            nonlocal written, stopped
            written, lately = written + text, written[-UNSETTLED_CHARACTERS:] + text
            stopped = (
                stopped or len(written) > MAX_PROGRAM_CHARACTERS or bool(credential_in(lately))
            )
            if not stopped:
                await add(text)

        async with broadcasting(self._services.live, str(ReplyAddress.of(self._session))) as add:
            yield Audience(listen)

    def explain(self, failure: ModelFailure) -> str:
        """Leave out the provider's words, which may name hosts or accounts, from a channel."""
        return failure.summary

    async def _agent(self) -> Agent:
        agent = await self._aggregates.find(Agent, self._chat.agent_id)
        assert agent
        return agent

    async def _open(self, step: Step) -> tuple[str, ...]:
        """Record and return the ids of the messages before the question, and then its own."""
        chat = self._chat
        question = await self._aggregates.find(ChatMessage, chat.trigger_message_id)
        assert question
        parent, upto = chat.root_message_id or chat.thread_id, question.posted_position - 1
        earlier = await self._services.read_models.read(
            read_model.messages, read_model.latest_ids(parent, upto, OPENING_MESSAGES)
        )
        ids = [*filter(None, [chat.root_message_id]), *earlier, question.id]
        await step(partial(_note_reading, {"messages": ids}))
        return tuple(ids)

    async def _require_still_wanted(self, session: Session, step: Step) -> None:
        if not await is_reply_wanted(self._aggregates, session):
            await step(runs.cancel)
            raise runs.Superseded
        # The agent's earlier turns may repeat what it read, so an erasure ends the run.
        if session.message_count > 1 and await reading.has_read_what_is_erased(
            self._aggregates, session
        ):
            raise ModelFailure("rejected", "Something that I had read has since been erased.")


async def _note_reading(found: Found, unit: UnitOfWork, session: Session) -> None:
    read = await reading.still_readable(unit, found)
    sources = [await reading.sources_of(unit, it) for it in read]
    unit.record(
        session,
        MessagesRead(
            message_ids=[it.id for it in read if isinstance(it, ChatMessage)],
            sources=sorted(frozenset().union(*sources)),
        ),
    )
