"""Showing a model the files that are attached to messages: text, and pictures."""

import asyncio
from typing import Any, NamedTuple

import orjson

from commands.access.decision import agent_may
from commands.chat.attachment import Attachment, file_key
from commands.chat.channel import Channel
from commands.chat.message import Message as ChatMessage
from commands.governance.policy import policy_of
from commands.sessions.model.session import Session
from infra.crypto.blanking import blanked, is_dotenv
from infra.log.unit import Aggregates
from infra.models.calls import Message
from infra.runtime.imports import imported
from infra.store.blobs import Blobs
from infra.text import storable
from workers.agent.chat import reading
from workers.agent.chat.tools import ReadAttachment

PAGE_CHARACTERS = 20_000
MAX_TEXT_BYTES = 2 * 2**20
MAX_PICTURES = 8
"""One run is shown at most this many."""
SHOWN_FILES = 4
"""The model is shown this many of a question's files without asking."""
SNIFFED_BYTES = 8000


class Shown(NamedTuple):
    line: str
    pictures: list[bytes]


class AttachmentReader:
    """One run's reader. It decodes a file once, but checks for each call that it still stands."""

    def __init__(self, aggregates: Aggregates, blobs: Blobs) -> None:
        self._aggregates, self._blobs = aggregates, blobs
        self._contents: dict[str, str | bytes | None] = {}

    async def add_files(self, turn: Message, run: Session, message_id: str, room: int) -> None:
        """Add a message's first files to a turn, unless a rule restricts reading them."""
        find, chat = self._aggregates.find, run.in_chat
        message, channel = await find(ChatMessage, message_id), await find(Channel, chat.channel_id)
        assert message and channel
        policy = await policy_of(self._aggregates, run.organization)
        verdict = agent_may(policy, chat.agent_id, ReadAttachment.NAME, channel)
        is_free = verdict.allowed and not verdict.requires_approval
        ids = message.attachment_ids.split()[:SHOWN_FILES] if is_free else []
        files = [await self.show(id, 0, room // len(ids)) for id in ids]
        turn["content"] = "\n".join([turn["content"], *(file.line for file in files)])
        turn["pictures"] = [picture for file in files for picture in file.pictures]

    async def show(self, id: str, offset: int, room: int) -> Shown:
        file = await self._aggregates.find(Attachment, id)
        its_message = {"messages": [file.message_id]} if file and file.message_id else {}
        if not (file and await reading.still_readable(self._aggregates, its_message)) or file.gone:
            return Shown("That file has been deleted.", [])
        if id not in self._contents:
            self._contents[id] = await self._load(file)
        content, pictures = self._contents[id], []
        about: dict[str, Any] = {"attachment_id": id, "name": file.filename}
        if isinstance(content, str):
            end = offset + min(PAGE_CHARACTERS, max(room, 1))
            about["text"] = content[offset:end]
            about |= {"next_offset": end, "length": len(content)} if end < len(content) else {}
            if "\N{REPLACEMENT CHARACTER}" in about["text"]:
                about["warning"] = "It is not saved as UTF-8, so some of its letters are lost."
            if file.size > MAX_TEXT_BYTES:
                about["cut"] = f"Only its first {MAX_TEXT_BYTES:,} bytes can be read."
        elif content is None:
            about["error"] = (
                "It cannot be read. Only text in UTF-8, and a run's first"
                f" {MAX_PICTURES} pictures in JPEG, PNG, GIF or WebP can."
            )
        else:
            about["picture"], pictures = "It is shown with this line.", [content]
        return Shown(orjson.dumps(about).decode(), pictures)

    async def _load(self, file: Attachment) -> str | bytes | None:
        try:
            content = await asyncio.to_thread(self._blobs.get, file_key(file.id))
        except FileNotFoundError:
            return None
        if b"\0" not in content[:SNIFFED_BYTES] and not content.startswith(b"%PDF-"):
            text = storable(content[:MAX_TEXT_BYTES].decode("utf-8-sig", "replace"))
            return await asyncio.to_thread(blanked, text, dotenv=is_dotenv(file.filename))
        if sum(isinstance(one, bytes) for one in self._contents.values()) >= MAX_PICTURES:
            return None
        fitting = await imported("infra.pictures.fitting")
        picture: bytes | None = await asyncio.to_thread(fitting.as_jpeg, content)
        return picture
