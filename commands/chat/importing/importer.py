"""The steps of an import. Each is a small commit that finds out what is done, so any can repeat."""

import asyncio
from collections.abc import Awaitable, Callable, Iterable, Iterator
from dataclasses import dataclass, field
from functools import partial
from typing import TypeVar

from commands.chat.channel import Channel
from commands.chat.importing.channels import (
    import_channel,
    import_direct_channel,
    import_members,
    remove_former_members,
)
from commands.chat.importing.messages import Batch, History, without_credentials
from commands.chat.importing.people import Member, import_person, may_sign_in
from commands.chat.message import Message
from commands.chat.uploads import Upload, checked_filename, store_file
from commands.identity.organization import Organization
from infra.errors import Conflict, Invalid
from infra.ids import new_id
from infra.log.codec import EventMetadata
from infra.log.log import Log
from infra.log.rehearsal import Rehearsal
from infra.log.unit import UnitOfWork
from infra.pictures import without_location
from infra.slack.archive import Damaged
from infra.slack.export import Export
from infra.slack.markup import Markup
from infra.slack.records import Conversation, Post, SharedFile
from infra.slack.report import DAMAGED, SKIPPED, Report
from infra.store.store import Store

T = TypeVar("T")

# These bound a commit, and so the time for which someone else's post can wait for it.
BATCH_EVENTS, BATCH_CHARACTERS = 500, 500_000
BATCH_PEOPLE, BATCH_MEMBERS = 40, 200


@dataclass
class Importer:
    store: Store
    log: Log | Rehearsal
    organization: Organization
    export: Export
    report: Report
    max_file_bytes: int
    after_step: Callable[[], Awaitable[None]]

    _members: dict[str, Member] = field(default_factory=dict)
    _mentions: dict[str, str] = field(default_factory=dict)
    _channel_mentions: dict[str, str] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self._markup = Markup(self._mentions, self._channel_mentions)
        self._metadata = EventMetadata(new_id(), actor_type="operator")

    async def run(self) -> None:
        # Those who will sign in come first, and so get the first choice of handles.
        people = sorted(self.export.people.values(), key=may_sign_in, reverse=True)
        await self._add_people(person.id for person in people)
        named = [one for one in self.export.conversations if not one.is_direct]
        # A mention of a private channel gets no name from here, since its readers may not know it.
        self._channel_mentions |= {one.id: f"#{one.name}" for one in named if not one.is_private}
        channels = [await self._add_channel(one) for one in named]
        for conversation, channel in zip(named, channels, strict=True):
            if not channel.is_private:
                self._channel_mentions[conversation.id] = f"#{channel.label}"
        for conversation, channel in zip(named, channels, strict=True):
            await self._add_messages(conversation, channel)
        for conversation in self.export.conversations:
            if conversation.is_direct and (direct := await self._add_direct(conversation)):
                await self._add_messages(conversation, direct)

    async def _step(self, decide: Callable[[UnitOfWork, Report], Awaitable[T]]) -> T:
        async def attempt(unit: UnitOfWork) -> tuple[T, Report]:
            # A command may run twice, so only the attempt that commits is counted.
            report = Report()
            return await decide(unit, report), report

        (result, counted), _ = await self.log.execute(attempt, self._metadata)
        self.report.include(counted)
        await self.after_step()
        return result

    async def _add_people(self, slack_ids: Iterable[str]) -> None:
        async def add(ids: list[str], unit: UnitOfWork, report: Report) -> dict[str, Member]:
            keys, person = self.store.keys, self.export.person
            return {
                id: await import_person(unit, keys, self.organization, person(id), report)
                for id in ids
            }

        new = [id for id in dict.fromkeys(slack_ids) if id not in self._members]
        for ids in _in_parts(new, BATCH_PEOPLE):
            added = await self._step(partial(add, ids))
            self._members |= added
            self._mentions |= {id: member.mention for id, member in added.items()}

    async def _user_ids(self, conversation: Conversation) -> list[str]:
        """Return the ids here of a conversation's members, leaving out those who were erased."""
        self.export.find_members(conversation)
        await self._add_people(conversation.members)
        members = (self._members[id] for id in conversation.members)
        return [member.user_id for member in members if not member.erased]

    async def _add_channel(self, conversation: Conversation) -> Channel:
        user_ids = await self._user_ids(conversation)
        # A channel is created with a member. If it should have none, an owner joins and leaves.
        founder_id = user_ids[0] if user_ids else min(self.organization.owners)

        async def add(unit: UnitOfWork, report: Report) -> Channel:
            topic, purpose = (
                without_credentials(self._markup.markdown(text), f"#{conversation.name}", report)
                for text in (conversation.topic, conversation.purpose)
            )
            wanted = conversation._replace(topic=topic, purpose=purpose, members=user_ids)
            keys, recorder = self.store.keys, self.store.recorder
            return await import_channel(
                unit, keys, recorder, self.organization, wanted, founder_id, report
            )

        async def add_members(ids: list[str], unit: UnitOfWork, _: Report) -> None:
            await import_members(unit, channel, ids)

        channel = await self._step(add)
        if channel.is_private and conversation.is_private:
            await self._step(
                lambda unit, report: remove_former_members(unit, channel, user_ids, report)
            )
        for ids in _in_parts(user_ids, BATCH_MEMBERS):
            await self._step(partial(add_members, ids))
        return channel

    async def _add_direct(self, conversation: Conversation) -> Channel | None:
        if not self.export.has_messages(conversation):
            self.report.add(SKIPPED, "direct conversations with no messages")
            return None
        if not conversation.members:
            self.report.add(SKIPPED, "direct conversations with no members", conversation.name)
            return None
        await self._user_ids(conversation)
        keys, ids = self.store.keys, [self._members[id].user_id for id in conversation.members]
        try:
            return await self._step(
                lambda unit, report: import_direct_channel(
                    unit, keys, self.organization.id, ids, report
                )
            )
        except Conflict as refusal:
            if refusal.code != "USER_ERASED":
                raise
        what = "messages of new direct conversations with someone who was erased here"
        self.report.add(SKIPPED, what, count=sum(1 for _ in self.export.posts(conversation)))
        return None

    async def _add_messages(self, conversation: Conversation, channel: Channel) -> None:
        history = History(self.store.keys, self.store.recorder, self._markup, conversation, channel)
        placement = None
        for posts in _batches(self.export.posts(conversation)):
            people = [post.author for post in posts]
            people += [id for post in posts for id, _ in post.reactions]
            await self._add_people(people)
            by_id = {history.id_of(post.microseconds, post.tie): post for post in posts}
            self.report.add(
                SKIPPED, "messages that the export holds twice", count=len(posts) - len(by_id)
            )
            user_ids = {id: self._members[id].user_id for id in set(people)}
            batch = Batch(by_id, user_ids, await self._store_files(history, by_id))
            placement = await self._step(partial(history.record, batch, placement))
            if any(post.is_deleted for post in posts):
                await self._step(partial(history.delete_placeholders, batch))

    async def _store_files(
        self, history: History, posts: dict[str, Post]
    ) -> dict[tuple[str, int], Upload | str]:
        """Store the files of new messages. That is an effect, so it comes before the command."""
        ids = [id for id, post in posts.items() if post.files]
        old = await history.imported_before(ids) if ids else set()
        if old:
            await self._step(partial(self._report_late_files, {id: posts[id] for id in old}))
        return {
            (id, index): await asyncio.to_thread(self._store_file, file)
            for id in ids
            if id not in old and not self._members[posts[id].author].erased
            for index, file in enumerate(posts[id].files)
        }

    async def _report_late_files(
        self, old: dict[str, Post], unit: UnitOfWork, report: Report
    ) -> None:
        """A message cannot gain a file, so name those that an earlier export did not hold."""
        for id, post in old.items():
            held = [file.name for file in post.files if file.id in self.export.uploads]
            if held and not (await unit.get(Message, id)).attachment_ids:
                for name in held:
                    report.add(SKIPPED, "files whose message was imported without them", name)

    def _store_file(self, file: SharedFile) -> Upload | str:
        archive, id = self.export.archive, new_id()
        if (name := self.export.uploads.get(file.id)) is None:
            return "that the export does not hold"
        if archive.sizes[name] > self.max_file_bytes:
            return f"of more than {self.max_file_bytes >> 20} MiB"
        try:
            filename, content = checked_filename(file.name), archive.read(name)
            if isinstance(self.log, Rehearsal):
                return Upload(id, filename, file.mime, len(without_location(content)), "")
            return Upload(id, filename, file.mime, *store_file(self.store.blobs, id, content))
        except Damaged as damage:
            self.report.add(DAMAGED, "files that were left out", str(damage))
            return "that are damaged"
        except Invalid:
            return "that would be refused as uploads"


def _in_parts(items: list[str], size: int) -> Iterator[list[str]]:
    return (items[start : start + size] for start in range(0, len(items), size))


def _batches(posts: Iterable[Post]) -> Iterator[list[Post]]:
    batch: list[Post] = []
    events = characters = 0
    for post in posts:
        batch.append(post)
        events += 1 + len(post.reactions) + 2 * len(post.files)
        characters += len(post.text)
        if events >= BATCH_EVENTS or characters >= BATCH_CHARACTERS:
            yield batch
            batch, events, characters = [], 0, 0
    if batch:
        yield batch
