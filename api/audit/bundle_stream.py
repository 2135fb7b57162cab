"""Streaming a bundle, in memory that does not grow with it.

The log is scanned once for the messages. Their CSV is sent during that scan, while spools gather
what the export and the transcript need in other orders.
"""

import codecs
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import AsyncGenerator, AsyncIterator, Collection, Iterable, Iterator
from contextlib import ExitStack, aclosing
from datetime import datetime
from itertools import groupby, islice
from typing import Any, Literal

import orjson

from api.audit import bundle_tables
from api.audit.export import PAGE_ROWS, ExportWriter, caller_now
from api.audit.proofs import consistency_proof
from api.audit.queries import fresh_checkpoint
from api.chat.files import in_chunks
from api.http.call import Call
from api.http.download import Download
from commands.access.caller import Caller
from commands.agents.agent import Agent
from commands.audit import retention
from commands.audit.hold import Scope
from commands.chat.attachment import Attachment, file_key
from commands.chat.channel import Channel
from commands.chat.message import Message, MessageDeleted
from commands.identity.organization import Organization
from infra import clock
from infra.log.codec import shown_values
from infra.log.row import Row
from infra.log.unit import UnitOfWork
from infra.proofs.archives import CHUNK_BYTES
from infra.proofs.bundles import CHECKPOINT, EXPORT, PUBLIC_KEY, BundleWriter
from infra.proofs.tree import Tree
from infra.runtime.spool import Spool, sortable
from projections.audit import transcript
from projections.audit.scoped_messages import MessageRecord, held_message_views, messages_in
from projections.audit.transcript import Page, TranscriptMessage
from projections.chat import messages as read_model
from projections.chat.views import AttachmentView
from projections.frames.notices import channel_of
from projections.identity.names import display_name, sender_of

ZIP = "application/zip"
README, MESSAGES, EVENTS = "README.txt", "messages.csv", "events.csv"
_README = """\
This bundle was made by Threadlog. Unpack it, and open index.html in a browser to read it.

  index.html, transcript/  The messages by channel, with earlier versions and deletions.
  files/                   Their attachments. One that might run when opened, such as a web
                           page, has been given the extension .txt. Its bytes are unchanged.
  messages.csv             One line for each version of each message.
  events.csv               In a person's own data only: one line for each event.
  export.jsonl             The events as they are stored, each with proof that it is in the log.
  checkpoint.txt           The signed state of the log, which those proofs lead to.
  public-key.txt           The key that checks the signatures.
  manifest.jsonl           Each file's SHA-256, and the name of any file that had to be left out.
  manifest.sig             The manifest's signature.

To check that nothing has been altered, added or removed, install Threadlog and run the command
below on the zip or on its folder. It needs no server.

  threadlog audit verify BUNDLE --key FINGERPRINT

Anyone can sign a bundle with a key of their own. So obtain the key's fingerprint another way,
such as from the organization's auditor, and never from the bundle itself.
"""


class Bundle(ABC):
    """One download of a bundle. A subclass says what is in it, and who may have it."""

    events_about: str | None = None
    """A person whose other events are included, besides those of the messages."""

    def __init__(self, call: Call[Any], filename: str, title: str, filters: dict[str, str]) -> None:
        self.call, self._filename, self._title, self.filters = call, filename, title, filters
        self._recorder, self._aggregates = call.node.log.recorder, call.node.log.aggregates
        self._executor, self._made_at = call.share_of(call.node.reports), clock.now()
        self._tree = Tree(call.node.store.database, call.keys, call.organization)
        self._message_count = 0

    @abstractmethod
    async def require_access(self, unit: UnitOfWork, caller: Caller) -> None: ...

    @abstractmethod
    async def scope(self, unit: UnitOfWork) -> Scope: ...

    @abstractmethod
    async def facts(self, unit: UnitOfWork) -> dict[str, str]:
        """Describe what the bundle covers, for its first page."""

    async def may_name(self, channel: Channel) -> bool:
        return True

    def includes(self, row: Row) -> bool:
        return True

    def shown(self, row: Row) -> Collection[str]:
        return shown_values(row)

    async def check_access(self) -> tuple[UnitOfWork, Caller]:
        unit, caller = await caller_now(self.call)
        await self.require_access(unit, caller)
        return unit, caller

    async def download(self, consistent_with: int | None = None) -> Download:
        """Run the checks that may refuse, while an error can still be the answer."""
        note, checkpoint = await fresh_checkpoint(self.call, self._tree)
        consistency = None
        if consistent_with is not None:
            proof = await consistency_proof(self.call, self._tree, consistent_with, checkpoint.size)
            consistency = {"from": consistent_with, "proof": proof}
        headers = {
            "content-type": ZIP,
            "content-disposition": f'attachment; filename="{self._filename}"',
            "cache-control": "no-store",
            "x-content-type-options": "nosniff",
        }
        return Download(self._checked(self._zip(note, checkpoint.size, consistency)), 200, headers)

    async def _checked(self, chunks: AsyncGenerator[bytes, None]) -> AsyncIterator[bytes]:
        async with aclosing(chunks):
            async for chunk in chunks:
                await self.check_access()
                if chunk:
                    yield chunk

    async def _zip(
        self, note: str, size: int, consistency: dict[str, Any] | None
    ) -> AsyncGenerator[bytes, None]:
        signer, call = self._tree.signer, self.call
        with ExitStack() as stack:
            positions, messages, contents, absences, listed, directory = (
                stack.enter_context(Spool()) for _ in range(6)
            )
            made_at = datetime.fromisoformat(self._made_at)
            self._writer = BundleWriter(signer, made_at, listed, directory)
            steps = [
                self._file(README, self._in_threads([_README.encode()])),
                self._file(PUBLIC_KEY, self._in_threads([f"{signer.verifier}\n".encode()])),
                self._file(CHECKPOINT, self._in_threads([note.encode()])),
                self._file(MESSAGES, self._scan(positions, messages)),
                *([self._file(EVENTS, self._events(positions))] if self.events_about else ()),
                # The export comes before the files, so that a file which is erased meanwhile is
                # never in a bundle whose export has lost its digest.
                self._file(
                    EXPORT, self._in_threads(self._export(positions, note, size, consistency))
                ),
                self._transcript(messages, contents, absences),
                self._file(transcript.INDEX, self._index(contents, absences)),
            ]
            about = {
                "createdAt": self._made_at,
                "organizationId": call.organization,
                "requestedBy": call.caller.id,
                "position": call.head,
                "filters": self.filters,
            }
            for step in [*steps, self._in_threads(self._writer.ending(about))]:
                async for chunk in step:
                    yield chunk

    async def _file(self, path: str, content: AsyncIterator[bytes]) -> AsyncIterator[bytes]:
        yield self._writer.begin(path)
        async for chunk in content:
            yield await self._executor.run(self._writer.write, chunk)
        yield await self._executor.run(self._writer.finish)

    async def _in_threads(self, pieces: Iterable[bytes]) -> AsyncIterator[bytes]:
        """Gather pieces that block as they are made into chunks, away from the event loop."""
        remaining = iter(pieces)

        def gather() -> bytes:
            chunk = bytearray()
            while len(chunk) < CHUNK_BYTES and (piece := next(remaining, None)) is not None:
                chunk += piece
            return bytes(chunk)

        while chunk := await self._executor.run(gather):
            yield chunk

    async def _scan(self, positions: Spool, messages: Spool) -> AsyncIterator[bytes]:
        """Yield the CSV of messages, and fill the two spools."""

        def keep(
            records: list[MessageRecord], placed: list[list[Any]], reactions: list[Any]
        ) -> bytes:
            views = [one[-1] for one in placed]
            ids = [id for record in records for id in record.message.attachment_ids.split()]
            rows = [*self._recorder.of_aggregates([f"{Attachment.KIND}:{id}" for id in ids])]
            rows += [row for record in records for row in record.rows]
            positions.extend(sortable(row.position) for row in rows if row.position <= head)
            positions.extend(sortable(one.position) for one in reactions)
            messages.extend(placed)
            return bundle_tables.message_lines(views)

        head, organization = self.call.head, self.call.organization
        scope = await self.scope((await self.check_access())[0])
        yield codecs.BOM_UTF8 + bundle_tables.MESSAGE_HEADER
        async for records in messages_in(
            self._recorder, self._executor, organization, scope, 0, head
        ):
            self._message_count += len(records)
            reactions = await self._reactions_to(records)
            placed = await self._placed(records, reactions)
            yield await self._executor.run(keep, records, placed, reactions)

    async def _reactions_to(self, records: list[MessageRecord]) -> list[Any]:
        """A person's own data has none that others gave."""
        head, reader = self.call.head, self.call.node.readers[read_model.messages]
        query = read_model.reactions_to([record.message.id for record in records])
        found, _ = await reader.read(query, head, self._executor)
        return [r for r in found if r.position <= head and self.events_about in (None, r.user_id)]

    async def _placed(self, records: list[MessageRecord], reactions: list[Any]) -> list[list[Any]]:
        """Return each message's view, after the strings that give its place in the transcript."""
        aggregates, placed = self._aggregates, []
        views = await held_message_views(aggregates, self.call.organization, records)
        channels = {id: await channel_of(aggregates, id) for id in {v["channelId"] for v in views}}
        unnamed = {id for id, channel in channels.items() if not await self.may_name(channel)}
        given = defaultdict(list)
        for one in reactions:
            given[one.message_id].append(f"{one.emoji} {await self._name_of(one.user_id)}")
        for (message, rows, _), held in zip(records, views, strict=True):
            channel = channels[message.channel_id]
            deleter = next((row.actor for row in rows if row.name == MessageDeleted.TOPIC), None)
            view = TranscriptMessage(
                **held,
                deletedBy=await self._name_of(deleter),
                isInMainThread=message.thread_id == channel.default_thread_id,
                isImported=rows[0].subject is not None,
                hasExpired=message.erased and _is_by_retention(rows[-1]),
                reactions=given[message.id],
            )
            if channel.id in unnamed:
                view["channelLabel"] = f"A private channel ({channel.id})"
            elif channel.between:
                view["channelLabel"] = f"Direct messages: {view['channelLabel']}"
            root_id = message.root_message_id
            root = (await aggregates.find(Message, root_id) if root_id else None) or message
            place = [channel.id, root.created_at, sortable(root.posted_position), bool(root_id)]
            placed.append([*place, message.created_at, sortable(message.posted_position), view])
        return placed

    async def _name_of(self, actor: str | None) -> str | None:
        if actor is None:
            return None
        is_agent = await self._aggregates.find(Agent, actor) is not None
        return (await sender_of(self._aggregates, self.call.organization, actor, is_agent)).name

    async def _events(self, positions: Spool) -> AsyncIterator[bytes]:
        """Add the person's other events to the spool, and yield the CSV of all that it has."""
        person = self.events_about or ""

        def add_page(column: Literal["actor", "subject"], after: int) -> list[int]:
            head = self.call.head
            found = self._recorder.positions_involving(column, person, after, head, PAGE_ROWS)
            positions.extend(map(sortable, found))
            return found

        yield codecs.BOM_UTF8 + bundle_tables.EVENT_HEADER
        for column in ("actor", "subject"):
            found = [0]
            while found := await self._executor.run(add_page, column, found[-1]):
                yield b""
        pages = self._rows(positions)
        while rows := await self._executor.run(lambda: next(pages, None)):
            names = {id: await self._name_of(id) for id in {row.actor for row in rows}}
            yield await self._executor.run(bundle_tables.event_lines, rows, names, self.shown)

    def _rows(self, positions: Spool) -> Iterator[list[Row]]:
        remaining = (int(position) for position, _ in groupby(positions))
        while page := list(islice(remaining, PAGE_ROWS)):
            if rows := sorted(filter(self.includes, self._recorder.at(page))):
                yield rows

    def _export(
        self, positions: Spool, note: str, size: int, consistency: dict[str, Any] | None
    ) -> Iterator[bytes]:
        writer = ExportWriter(self._recorder, self._tree)
        yield writer.header(note, self.filters, True, consistency)
        for rows in self._rows(positions):
            leaves = self._tree.leaves_at([row.position for row in rows])
            yield writer.entries(list(zip(leaves, rows, strict=True)), self.shown, size)
        yield writer.end()

    async def _transcript(
        self, messages: Spool, contents: Spool, absences: Spool
    ) -> AsyncIterator[bytes]:
        """Yield each page's files and then the page, which can so say which were left out."""

        def leave_out(file: AttachmentView, reason: str) -> None:
            self._writer.leave_out(transcript.attachment_path(file), reason)
            absences.add([file["filename"], file["id"], reason])

        def rendered(page: Page, absent: dict[str, str]) -> Iterator[bytes]:
            contents.add(transcript.contents_row(page))
            yield transcript.page_html(page, absent)

        pages = transcript.pages_of(one[-1] for one in messages)
        while page := await self._executor.run(lambda: next(pages, None)):
            absent = {}
            for file in (file for message in page.messages for file in message["attachments"]):
                content = await self._content(file["id"])
                if isinstance(content, str):
                    absent[file["id"]] = content
                    await self._executor.run(leave_out, file, content)
                    continue
                async for chunk in self._file(transcript.attachment_path(file), in_chunks(content)):
                    yield chunk
            path = transcript.page_path(page.number)
            async for chunk in self._file(path, self._in_threads(rendered(page, absent))):
                yield chunk

    async def _content(self, id: str) -> bytes | str:
        """Return an attachment's bytes, or the reason why they must be left out."""
        node = self.call.node

        def read(file: Attachment) -> bytes | str:
            try:
                content = node.store.blobs.get(file_key(id))
            except FileNotFoundError:
                return "missing"
            return content if file.matches(content) else "tampered"

        found = await self._aggregates.find(Attachment, id)
        content = await node.file_work.run(read, found) if found else "missing"
        if isinstance(content, str):
            # Another process may have erased the file, and this one not yet know.
            await node.log.barrier()
        now = await self._aggregates.find(Attachment, id)
        return "erased" if now and now.gone else content

    async def _index(self, contents: Spool, absences: Spool) -> AsyncIterator[bytes]:
        unit, caller = await self.check_access()
        organization = await unit.get(Organization, caller.organization)
        facts = {"Organization": organization.name} | await self.facts(unit)
        facts["Messages"] = f"{self._message_count:,}"
        facts["Made"] = f"{self._made_at}, for {display_name(caller.membership)}"
        others = {README: "says how to check this bundle.", MESSAGES: "has these messages."}
        if self.events_about:
            others[EVENTS] = "has each recorded event by or about this person."
        pieces = transcript.index_html(self._title, facts, others, contents, absences)
        async for chunk in self._in_threads(pieces):
            yield chunk


def _is_by_retention(row: Row) -> bool:
    return bool(orjson.loads(row.body)["actor_type"] == retention.ACTOR_TYPE)
