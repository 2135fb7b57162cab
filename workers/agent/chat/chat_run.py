"""A run in chat: answering a message or a trigger, with the agent's models and tools."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from datetime import datetime
from functools import partial

import orjson
from pydantic import BaseModel

from commands.access.decision import agent_may
from commands.agents import approvals
from commands.agents.agent import Agent
from commands.agents.agent_tools import AgentServer, tools_of
from commands.agents.coding import project_of
from commands.agents.replies import is_reply_wanted
from commands.agents.servers import address_of
from commands.agents.triggers.trigger import Trigger
from commands.chat.channel import Channel
from commands.chat.message import Message as ChatMessage
from commands.chat.messages import MAX_PROGRAM_CHARACTERS
from commands.governance.policy import policy_of
from commands.sessions.model.session import Session, ToolResult
from commands.sessions.runs import runs
from commands.sessions.runs.endings import Outcome
from infra.crypto.credential_scanner import credential_in
from infra.errors import Forbidden
from infra.live.broadcast import broadcasting
from infra.log.unit import Aggregates, UnitOfWork
from infra.mcp.types import GuardedAddress
from infra.models.calls import Message, ModelFailure
from infra.runtime.zones import zone_named
from projections.chat import messages as read_model
from projections.frames.topics import ReplyAddress
from workers.agent.chat import reading, tools
from workers.agent.chat.attachments import AttachmentReader
from workers.agent.chat.choices import choices_of
from workers.agent.chat.reading import Found
from workers.agent.context import Context, shortened
from workers.agent.mcp import Offered, by_qualified_name
from workers.agent.model import Audience, Choice, Models
from workers.agent.strategy import RunServices, RunStrategy, Step
from workers.agent.tools.kinds import Effect
from workers.agent.tools.toolbox import McpCall, Toolbox, by_name

OPENING_MESSAGES = 30
MAX_TURNS = 20
UNSETTLED_CHARACTERS = 200

_OWN_TOOLS = by_name(*tools.ALL)
_WITH_CODING = _OWN_TOOLS | by_name(tools.StartCodingSession)
_LOOKUPS = {tool.NAME for tool in tools.ALL if issubclass(tool, tools.Lookup)}
_ROLE = "You are {}, an assistant in a team's chat. {} What you write last is posted as your reply."
_FOR_MESSAGE = "You are given the conversation as JSON lines, and you answer its last message."
_FOR_TRIGGER = (
    "You are given a task that an admin has set up to be done automatically, in the channel {}."
    " You have read none of its messages yet. It is {}, and the task was last started {}."
)


class ChatRun(RunStrategy):
    _address: GuardedAddress
    """Where the outside tool that was last permitted is called."""

    def __init__(self, services: RunServices, session: Session) -> None:
        self._services, self._aggregates = services, services.log.aggregates
        self._session, self._chat = session, session.in_chat
        self._context = Context(services.log.recorder, session)
        self._files = AttachmentReader(self._aggregates, services.store.blobs)
        self.actor = self._chat.agent_id

    async def choices(self) -> list[Choice]:
        return await choices_of(self._services, self._session)

    async def instructions(self, room: int) -> str:
        agent = await self._agent()
        id = self._chat.trigger_id
        role = _ROLE.format(agent.name, await self._about_trigger(id) if id else _FOR_MESSAGE)
        return f"{role}\n\n{agent.system_prompt or ''}".strip()

    async def transcript(self, session: Session, room: int, step: Step) -> list[Message]:
        question = self._chat.trigger_message_id
        opening = question and (session.in_chat.opening_ids or await self._open(question, step))
        await self._require_still_wanted(session, step)
        await asyncio.to_thread(self._context.catch_up, session)
        prompt, *turns = self._context.messages
        if sum(turn["role"] == "assistant" for turn in turns) >= MAX_TURNS:
            raise ModelFailure("rejected", f"I had not finished after {MAX_TURNS} steps.")
        names = {c["id"]: c["function"]["name"] for t in turns for c in t.get("tool_calls", ())}
        share = room // 2 // (len(names) + 1)
        if question and opening:
            shown = [await self._conversation(opening, question, share // 2, room // 8)]
        else:
            shown = [prompt | {"content": shortened(prompt["content"], room // 4)}]
        for turn in turns:
            if names.get(turn.get("tool_call_id")) in _LOOKUPS and not turn["is_error"]:
                turn = turn | await self._as_result(orjson.loads(turn["content"]), share)
            elif turn["role"] == "tool":
                turn = turn | {"content": shortened(turn["content"], share)}
            shown.append(turn)
        return shown

    async def toolbox(self, aggregates: Aggregates, session: Session) -> Toolbox:
        agent = (session.organization, self._chat.agent_id)
        servers = (await tools_of(aggregates, *agent)).servers.values()
        outside = by_qualified_name(Offered(one, tool) for one in servers for tool in one.tools)
        return Toolbox(
            _WITH_CODING if await project_of(aggregates, *agent) else _OWN_TOOLS, outside
        )

    async def permits(self, unit: UnitOfWork, session: Session, tool: BaseModel) -> bool:
        if not await is_reply_wanted(unit, session):
            await runs.cancel(unit, session)
            return False
        channel = await unit.get(Channel, self._chat.channel_id)
        if isinstance(tool, McpCall) and runs.refuse_to_repeat(unit, session):
            return False
        policy = await policy_of(unit, session.organization)
        verdict = agent_may(policy, self._chat.agent_id, session.running.calls[0].name, channel)
        if not verdict.allowed:
            raise Forbidden("A policy rule forbids this tool here.")
        if isinstance(tool, McpCall):
            # The commit that starts the call then depends on its secrets, on every node.
            self._address = await self._address_of(unit, tool, channel)
        elif isinstance(tool, tools.StartCodingSession):
            tool.within(self._services.settings.data_dir)
        arguments = tool.arguments if isinstance(tool, McpCall) else tool.model_dump(mode="json")
        # An answer that has been given stands, even if the rule that asked for it has gone.
        asks = verdict.requires_approval or session.running.verdict
        return not asks or approvals.is_approved(
            unit, session, orjson.dumps(arguments).decode(), self._services.settings.approval_ttl
        )

    async def run(self, effect: Effect, step: Step) -> ToolResult:
        if isinstance(effect, McpCall):
            asked = (self._session.id, effect.offered, effect.arguments)
            return ToolResult(await self._services.mcp.call_at(self._address, *asked))
        assert isinstance(effect, tools.Lookup)
        found = await effect.find(
            tools.Library(self._services.read_models, self._aggregates, self._session)
        )
        await step(partial(reading.note_reading, found))
        return ToolResult(orjson.dumps(found).decode())

    async def concluded(self, session: Session, outcome: Outcome, models: Models) -> Outcome:
        self._services.mcp.drop(session.id)
        return outcome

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

    async def _about_trigger(self, id: str) -> str:
        """A scheduled prompt often speaks of "yesterday", or of "since the last time"."""
        find, last_id = self._aggregates.find, self._chat.after_run_id
        trigger, channel = await find(Trigger, id), await find(Channel, self._chat.channel_id)
        assert trigger and channel
        zone, last = (
            zone_named(trigger.schedule.timezone or "UTC"),
            last_id and await find(Session, last_id),
        )

        def start_of(run: Session) -> str:
            time = datetime.fromisoformat(run.created_at).astimezone(zone)
            return f"{time:%A} {time.isoformat(timespec='minutes')}"

        before = start_of(last) if last else "never"
        return _FOR_TRIGGER.format(channel.label, start_of(self._session), before)

    async def _address_of(
        self, unit: UnitOfWork, call: McpCall, channel: Channel
    ) -> GuardedAddress:
        server, keys = call.offered.server, self._services.store.keys
        assert isinstance(server, AgentServer)
        return await address_of(unit, keys, channel.organization, server, channel)

    async def _conversation(
        self, opening: tuple[str, ...], question: str, earlier_room: int, room: int
    ) -> Message:
        earlier = {"messages": [id for id in opening if id != question]}
        lines = [
            await reading.as_text(self._aggregates, earlier, earlier_room),
            await reading.as_text(self._aggregates, {"messages": [question]}, room),
        ]
        turn = {"role": "user", "content": "\n".join(filter(None, lines))}
        await self._files.add_files(turn, self._session, question, room)
        return turn

    async def _as_result(self, found: Found, room: int) -> Message:
        if "file" in found:
            id, offset = found["file"]
            line, pictures = await self._files.show(id, int(offset), room)
            return {"content": line, "pictures": pictures}
        text = await reading.as_text(self._aggregates, found, room)
        return {"content": text or "Nothing was found."}

    async def _message(self, id: str) -> ChatMessage:
        message = await self._aggregates.find(ChatMessage, id)
        assert message
        return message

    async def _open(self, question_id: str, step: Step) -> tuple[str, ...]:
        """Record and return the ids of the messages before the question, and then its own."""
        chat, question = self._chat, await self._message(question_id)
        parent, upto = chat.root_message_id or chat.thread_id, question.posted_position - 1
        earlier = await self._services.read_models.read(
            read_model.messages, read_model.latest_ids(parent, upto, OPENING_MESSAGES)
        )
        ids = [*filter(None, [chat.root_message_id]), *earlier, question.id]
        await step(partial(reading.note_reading, {"messages": ids}))
        return tuple(ids)

    async def _require_still_wanted(self, session: Session, step: Step) -> None:
        if not await is_reply_wanted(self._aggregates, session):
            await step(runs.cancel)
            raise runs.Superseded
        if session.message_count > 1:
            await reading.require_nothing_erased(self._aggregates, session)
