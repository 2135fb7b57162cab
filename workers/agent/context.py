"""What the model is shown of a transcript: the latest summary, and the messages after it."""

from itertools import takewhile
from typing import NamedTuple

import orjson

from commands.sessions.model.run_events import SkillLoaded, TranscriptSummarized
from commands.sessions.model.session import Session
from commands.sessions.model.transcript_events import message_of, surviving
from infra.log.recorder import Recorder
from infra.models.calls import Message, size_of
from projections.sessions.history import events_of
from projections.sessions.transcript_views import turn_view

SUMMARIZER = (
    "Summarize this transcript of an agent's work, so that the agent can go on from the summary"
    " alone. Keep the task, decisions, file paths, results, and what remains to be done."
)


class Excerpt(NamedTuple):
    """The part of a transcript that a summary is to replace."""

    text: str
    upto: int
    """The sequence id of the part's last message."""
    prompt: str | None
    """The newest prompt, if it is in this part."""


class Entry(NamedTuple):
    sequence_id: int
    message_index: int
    message: Message


class Context:
    """A transcript that is read incrementally, so a step costs the same in a long session."""

    def __init__(self, recorder: Recorder, session: Session) -> None:
        self._recorder = recorder
        self._read_upto = session.context_after
        self._summary: list[Message] = []
        self._summarized_prompt: str | None = None
        self._recent: list[Entry] = []

    @property
    def messages(self) -> list[Message]:
        return [*self._summary, *(entry.message for entry in self._recent)]

    def catch_up(self, session: Session) -> None:
        """Read the session's new events. This blocks, so call it on a thread."""
        # No revert happens during a run, so only the first read can meet one.
        for event in surviving(events_of(self._recorder, session, after=self._read_upto)):
            if isinstance(event, TranscriptSummarized):
                content = f"A summary of the conversation so far:\n\n{event.summary or ''}"
                if event.prompt:
                    content += f"\n\nThe newest prompt, as it was given:\n\n{event.prompt}"
                self._summary = [{"role": "user", "content": content}]
                self._summarized_prompt = event.prompt
                self._recent = [e for e in self._recent if e.sequence_id > event.covers_upto]
            elif isinstance(event, SkillLoaded):
                for entry in self._recent:
                    if entry.message_index == event.prompt_index:
                        entry.message["content"] += f"\n\n{event.text or ''}"
            elif stored := message_of(event):
                message = Message(turn_view(stored))
                if stored.original:
                    message["original"] = orjson.loads(stored.original)
                self._recent.append(Entry(event.originator_version, stored.message_index, message))
        self._read_upto = session.version

    def unanswered_prompts(self, since: int) -> list[Entry]:
        """Return the prompts at the transcript's end, from the sequence id `since` on."""
        last = takewhile(lambda entry: entry.message["role"] == "user", reversed(self._recent))
        return [entry for entry in last if entry.sequence_id >= since][::-1]

    def whole(self, room: int) -> Excerpt:
        return Excerpt(_excerpted(self.messages, room), self._read_upto, None)

    def oldest_part(self, room: int) -> Excerpt:
        """Choose the part to summarize, so that the rest and the prompt fill half of `room`."""
        recent = [entry.message for entry in self._recent]
        cut, kept = len(recent), 0
        for index in range(len(recent) - 1, 0, -1):
            role, is_last = recent[index]["role"], index == len(recent) - 1
            kept += size_of(recent[index])
            if kept > (room // 2 if is_last and role == "user" else room // 4):
                break
            if role != "tool":  # A cut must not part a call from its result.
                cut = index
        prompt = self._summarized_prompt
        for index, message in enumerate(recent):
            if message["role"] == "user":
                prompt = message["content"] if index < cut else None
        return Excerpt(
            _excerpted([*self._summary, *recent[:cut]], room),
            self._recent[cut - 1].sequence_id if cut else self._read_upto,
            prompt and shortened(prompt, room // 4),
        )

    def commands_since(self, sequence_id: int) -> str | None:
        """List the latest commands that were run, and whether each passed."""
        commands, lines = {}, []
        for version, _, message in self._recent:
            for call in message.get("tool_calls", ()) if version > sequence_id else ():
                if call["function"]["name"] == "exec_command":
                    commands[call["id"]] = shortened(call["function"]["arguments"], 200)
            if command := commands.get(message.get("tool_call_id")):
                lines.append(f"{'failed' if message['is_error'] else 'passed'}: {command}")
        return "\n".join(lines[-10:]) or None


def shortened(text: str, size: int) -> str:
    if len(text) <= size:
        return text
    return f"{text[: size // 2]}\n[{len(text) - size:,} characters left out]\n{text[-size // 2 :]}"


def _excerpted(messages: list[Message], room: int) -> str:
    each = max(room // 2 // len(messages), room // 16)
    text = "\n\n".join(f"{m['role']}: {shortened(_text_of(m), each)}" for m in messages)
    return shortened(text, room // 2)


def _text_of(message: Message) -> str:
    calls = (call["function"] for call in message.get("tool_calls", ()))
    return " ".join([message["content"], *(f"{c['name']}({c['arguments']})" for c in calls)])
