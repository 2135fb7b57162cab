"""Recording a batch of one conversation's messages, with their files and reactions."""

import asyncio
from collections.abc import Mapping
from typing import NamedTuple, cast

from commands.chat.attachment import attach
from commands.chat.channel import Channel
from commands.chat.importing.placement import TITLE, Placement
from commands.chat.message import Message, MessagePosted
from commands.chat.messages import delete_message
from commands.chat.reactions import MAX_EACH, Reacted, Reactions, reactions_id
from commands.chat.uploads import Upload, record_file
from commands.identity.membership import Membership, membership_id
from infra import clock
from infra.crypto.blanking import blanked
from infra.crypto.credential_scanner import credential_in
from infra.ids import derived_id
from infra.log.codec import decode
from infra.log.recorder import Recorder
from infra.log.unit import UnitOfWork
from infra.secrets.keys import KeyRing
from infra.slack.markup import Markup, emoji_named, link
from infra.slack.records import Conversation, Post
from infra.slack.report import CHANGED, IMPORTED, SKIPPED, Report


class Batch(NamedTuple):
    posts: dict[str, Post]
    """The messages in order, by their ids here."""
    user_ids: Mapping[str, str]
    """The id here of each author and each person who reacted, by Slack's id."""
    uploads: Mapping[tuple[str, int], Upload | str]
    """By a message's id and a file's index, the stored file or else why it was not stored."""


def without_credentials(text: str, where: str, report: Report) -> str:
    """Blank the credentials for which a post would be refused."""
    if kind := credential_in(text):
        report.add(CHANGED, "texts in which a credential was blanked", f"{where}: {kind}")
        return blanked(text)
    return text


class History:
    """The import of one conversation's messages into its channel."""

    def __init__(
        self,
        keys: KeyRing,
        recorder: Recorder,
        markup: Markup,
        conversation: Conversation,
        channel: Channel,
    ) -> None:
        self._keys, self._recorder, self._markup, self._channel = keys, recorder, markup, channel
        self._name = conversation.name if conversation.is_direct else f"#{channel.label}"
        base = derived_id(keys.ids, "slack messages", channel.organization, conversation.id)
        self._id_prefix = base[:18]

    def id_of(self, microseconds: int, tie: int = 0) -> str:
        """Return a message's id, which is the same in every import.

        A conversation's ids rise with time, so a commit changes few pages of each index.
        """
        digits = f"{microseconds:013x}{tie:02x}"
        return f"{self._id_prefix}-8{digits[:3]}-{digits[3:]}"

    async def imported_before(self, ids: list[str]) -> set[str]:
        """Return the ids that are in the log, also if the message was since deleted or erased."""
        keys = [f"{Message.KIND}:{id}" for id in ids]
        found = await asyncio.to_thread(self._recorder.existing, keys)
        return {key.partition(":")[2] for key in found}

    async def record(
        self, batch: Batch, earlier: Placement | None, unit: UnitOfWork, report: Report
    ) -> Placement:
        """Record what is new in a batch. `earlier` is the result for the batch before it."""
        placement = Placement(self._keys, self._recorder, self._channel, earlier)
        # The commit checks that each new message is still missing, so none need be loaded.
        old = await self.imported_before(list(batch.posts))
        report.add(SKIPPED, "messages imported before", count=len(old))
        erased = await self._erased(unit, batch)
        reacted = await self._reacted_before(batch, old)
        for id, post in batch.posts.items():
            user_id, message = batch.user_ids[post.author], None
            if id in old:
                pass
            elif user_id in erased:
                report.add(SKIPPED, "messages of people who were erased here")
            else:
                message = await self._post(unit, id, post, batch, placement, report)
            for slack_id, name in post.reactions:
                user_id, emoji = batch.user_ids[slack_id], emoji_named(name)
                if emoji is None:
                    report.add(SKIPPED, "reactions with a custom emoji", f":{name}:")
                elif (id, user_id, emoji) in reacted:
                    report.add(SKIPPED, "reactions imported before")
                elif user_id in erased:
                    report.add(SKIPPED, "reactions of people who were erased here")
                else:
                    reacted.add((id, user_id, emoji))
                    message = await unit.get(Message, id) if id in old else message
                    await self._react(unit, message, user_id, emoji, report)
        return placement

    async def _post(
        self,
        unit: UnitOfWork,
        id: str,
        post: Post,
        batch: Batch,
        placement: Placement,
        report: Report,
    ) -> Message | None:
        channel, user_id = self._channel, batch.user_ids[post.author]
        at = clock.from_seconds(post.microseconds // 1000 / 1000)
        content, files = self._markup.markdown(post.text), []
        for index, shared in enumerate(post.files):
            upload = batch.uploads[id, index]
            if isinstance(upload, Upload):
                record_file(unit, channel.organization, user_id, upload)
                await attach(unit, upload.id, id, user_id, channel.organization)
                files.append(upload.id)
                report.add(IMPORTED, "files")
            else:
                content += "\n" * bool(content) + link(shared.name, shared.link)
                content += "".join(f"\n> {line}" for line in shared.text.splitlines())
                report.add(CHANGED, f"files {upload}, kept as a name and a link", shared.name)
        if post.link_previews or post.unnamed_reactions:
            report.add(SKIPPED, "previews of links", count=post.link_previews)
            report.add(SKIPPED, "reactions that name no one", count=post.unnamed_reactions)
        if not (content.strip() or files or post.is_deleted):
            report.add(SKIPPED, "messages with no text and no file", f"{self._name} at {at}")
            return None
        root_id = None if post.root is None else self.id_of(post.root)
        thread_id = root_id and await placement.thread_for_reply(unit, root_id, at)
        if not thread_id:
            if root_id:
                what = "replies placed at the top level, as their root is missing or has newer ones"
                report.add(CHANGED, what, self._name)
            root_id, thread_id = None, await placement.thread_for(unit, id, at)
        if thread_id != channel.default_thread_id:
            what = f'messages placed in a thread "{TITLE}", as the channel has newer ones'
            report.add(CHANGED, what, self._name)
        posted = MessagePosted(
            thread_id=thread_id,
            channel_id=channel.id,
            user_id=user_id,
            run_id=None,
            content=without_credentials(content, f"{self._name} at {at}", report),
            root_message_id=root_id,
            attachment_ids=files,
            client_message_id=None,
            original_at=at,
        )
        report.add(IMPORTED, "messages")
        return unit.record(Message(id, channel.organization), posted)

    async def delete_placeholders(self, batch: Batch, unit: UnitOfWork, report: Report) -> None:
        """Delete the empty messages that stand for roots which were deleted in Slack.

        This takes a commit of its own, because a deletion names the position of the post.
        """
        for id, post in batch.posts.items():
            message = await unit.find(Message, id) if post.is_deleted else None
            if message and not (message.deleted_at or message.content or message.attachment_ids):
                delete_message(unit, message)

    async def _react(
        self, unit: UnitOfWork, message: Message | None, user_id: str, emoji: str, report: Report
    ) -> None:
        if message is None or message.deleted_at:
            report.add(SKIPPED, "reactions to a message that was skipped or deleted")
            return
        own = Reactions(reactions_id(self._keys, user_id, message.id), message.organization)
        # A message has a position once it is committed, and only then can it have reactions.
        own = (message.position and await unit.find(Reactions, own.id)) or unit.latest(own)
        if len(own.emojis) >= MAX_EACH:
            report.add(SKIPPED, f"reactions past one person's {MAX_EACH} to a message")
            return
        where = {"channel_id": message.channel_id, "thread_id": message.thread_id}
        unit.record(
            own, Reacted(**where, message_id=message.id, user_id=user_id, emoji=emoji, added=True)
        )
        report.add(IMPORTED, "reactions")

    async def _erased(self, unit: UnitOfWork, batch: Batch) -> set[str]:
        """The commit depends on these memberships, so nothing lands after a person's erasure."""
        organization = self._channel.organization
        return {
            id
            for id in batch.user_ids.values()
            if (await unit.get(Membership, membership_id(id, organization))).erased
        }

    async def _reacted_before(self, batch: Batch, old: set[str]) -> set[tuple[str, str, str]]:
        """Return each reaction that these messages ever had, so that a removed one stays away."""
        keys = {
            f"{Reactions.KIND}:{reactions_id(self._keys, batch.user_ids[slack_id], id)}"
            for id in old
            for slack_id, _ in batch.posts[id].reactions
        }
        if not keys:
            return set()
        rows = await asyncio.to_thread(list, self._recorder.of_aggregates(list(keys)))
        events = (cast(Reacted, decode(row)) for row in rows)
        return {(event.message_id, event.user_id, event.emoji) for event in events}
