"""Erasing a message, a person or an invitation.

The events recorded here hide the data at once. A worker then removes it from the store.
"""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable

from commands.agents.approval import Approval, ApprovalErased
from commands.audit.held import require_not_held, require_person_not_held
from commands.audit.retention_policy import RetentionPolicy
from commands.chat.attachment import Attachment, AttachmentErased
from commands.chat.message import Message, MessageErased
from commands.chat.messages import delete_message
from commands.governance.secret import Secret, SecretErased
from commands.identity.account import Account, AccountErased
from commands.identity.handles import erase_handle
from commands.identity.invitation import Invitation, InvitationErased, invitations_of
from commands.identity.members import set_active
from commands.identity.membership import Membership, UserErased, membership_id
from commands.identity.people import email_key
from commands.knowledge.page import PageVersion, VersionErased
from commands.sessions.delegation.delegates import family_of
from commands.sessions.lifecycle import delete_session
from commands.sessions.model.session import Session
from commands.sessions.model.session_events import SessionDeleted, SessionErased
from commands.sessions.runs.runs import cancel
from commands.unique_keys import release_unique_key
from infra.ids import derived_id
from infra.log.erasures import whose_words
from infra.log.model import Aggregate, Event
from infra.log.recorder import Recorder
from infra.log.row import Row
from infra.log.unit import UnitOfWork
from infra.secrets.keys import KeyRing

PAGE_ROWS = 200


class Erasure(Aggregate, kind="erasure"):
    resource_type: str
    resource_id: str
    requested_at: str
    with_account: bool
    completed_at: str | None = None
    last_batch: tuple[str, ...] = ()
    """Only a sweep has batches. These are the keys of the aggregates in its latest."""
    last_batch_at: str = ""


class ErasureRequested(Event[Erasure], name="erasure.requested"):
    WAKES_WORKERS = True

    resource_type: str
    resource_id: str
    with_account: bool

    def apply(self, erasure: Erasure) -> None:
        erasure.resource_type, erasure.resource_id = self.resource_type, self.resource_id
        erasure.requested_at = self.at
        erasure.with_account = self.with_account


class RetentionApplied(Event[Erasure], name="retention.applied"):
    """A batch of a sweep. The first stands for `erasure.requested`.

    A worker of release 0.1.0 would take that event up, and complete it with nothing removed.
    """

    resources: list[str]

    def apply(self, erasure: Erasure) -> None:
        if erasure.version == 0:
            erasure.resource_type, erasure.resource_id = RetentionPolicy.KIND, erasure.organization
            erasure.requested_at, erasure.with_account = self.at, False
        erasure.last_batch, erasure.last_batch_at = tuple(self.resources), self.at


class ErasureCompleted(Event[Erasure], name="erasure.completed"):
    def apply(self, erasure: Erasure) -> None:
        erasure.completed_at = self.at


async def request_for_message(unit: UnitOfWork, keys: KeyRing, message: Message) -> Erasure:
    erasure = await _erasure_of(unit, keys, message)
    if erasure.version:
        return erasure
    await _erase_message(unit, message.id)
    return unit.record(
        erasure,
        ErasureRequested(resource_type="message", resource_id=message.id, with_account=False),
    )


async def request_for_person(unit: UnitOfWork, keys: KeyRing, person: Membership) -> Erasure:
    """Begin to erase a member, and their account too if this is its last organization.

    The `erased` events are recorded last, so that the erasure covers this command's own events.
    """
    erasure = await _erasure_of(unit, keys, person)
    if erasure.version:
        return erasure
    await require_person_not_held(unit, person)
    await set_active(unit, person, False)
    account = await unit.get(Account, person.user_id)
    others = set(account.organizations) - {person.organization}
    last = all(
        [(await unit.get(Membership, membership_id(account.id, id))).erased for id in others]
    )
    erasure = unit.record(
        erasure, ErasureRequested(resource_type="user", resource_id=account.id, with_account=last)
    )
    await erase_handle(unit, keys, person)
    for invitation in await invitations_of(unit, keys, account, person.organization):
        unit.record(invitation, InvitationErased(user_id=account.id))
    if last:
        if account.email:
            await release_unique_key(unit, email_key(keys, account.email))
        unit.record(account, AccountErased())
    unit.record(person, UserErased(user_id=account.id))
    return erasure


async def request_for_invitation(
    unit: UnitOfWork, keys: KeyRing, invitation: Invitation
) -> Erasure:
    """Erase an invitation's address and name, for someone who has no membership to erase."""
    erasure = await _erasure_of(unit, keys, invitation)
    if erasure.version:
        return erasure
    await _erase_invitation(unit, invitation.id)
    requested = ErasureRequested(
        resource_type=Invitation.KIND, resource_id=invitation.id, with_account=False
    )
    return unit.record(erasure, requested)


async def request_if_owner_erased(unit: UnitOfWork, keys: KeyRing, secret_id: str) -> None:
    """Erase a personal secret that has outlived the erasure of its owner."""
    secret = await unit.get(Secret, secret_id)
    owner = await unit.get(Membership, membership_id(secret.scope_id, secret.organization))
    if owner.erased and not secret.erased:
        unit.metadata.cause = owner.erased_at_position
        await _erase_secret(unit, secret.id)
        requested = ErasureRequested(
            resource_type=Secret.KIND, resource_id=secret.id, with_account=False
        )
        unit.record(await _erasure_of(unit, keys, secret), requested)


async def rows_involving(recorder: Recorder, user_id: str) -> AsyncIterator[list[Row]]:
    """Yield, in pages, every row of any organization whose actor or subject is this person."""
    for column in ("actor", "subject"):
        after = 0
        while page := await asyncio.to_thread(
            recorder.involving, column, user_id, after, PAGE_ROWS
        ):
            yield page
            after = page[-1].position


def erased_with(user_id: str, rows: list[Row]) -> set[str]:
    """Return the aggregates that have a person's words, or that they alone see, like a secret."""
    return {
        row.aggregate
        for row in rows
        if user_id in whose_words(row) or row.audience == f"user:{user_id}"
    }


async def _erasure_of(unit: UnitOfWork, keys: KeyRing, erased: Aggregate) -> Erasure:
    id = derived_id(keys.ids, "erasure", erased.key)
    return await unit.find(Erasure, id) or Erasure(id, erased.organization)


async def _erase_message(unit: UnitOfWork, id: str) -> list[Aggregate]:
    message = await unit.get(Message, id)
    if not message.erased:
        await require_not_held(unit, message)
        delete_message(unit, message)
        unit.record(message, MessageErased(edited_at=message.edited_at))
    files = [await _erase_file(unit, file_id) for file_id in message.attachment_ids.split()]
    run = (
        await _erase_chat_run(unit, await unit.get(Session, message.run_id))
        if message.run_id
        else []
    )
    return [message, *(file for (file,) in files), *run]


async def _erase_chat_run(unit: UnitOfWork, run: Session) -> list[Aggregate]:
    await cancel(unit, run)
    parts = [await _erase_approval(unit, id) for id in run.in_chat.approval_ids]
    parts += [await _erase_page_version(unit, id) for id in run.in_chat.drafted_version_ids]
    return [*(one for (one,) in parts), *await _erase_family(unit, run)]


async def _erase_approval(unit: UnitOfWork, id: str) -> list[Aggregate]:
    approval = await unit.get(Approval, id)
    return [approval if approval.erased else unit.record(approval, ApprovalErased())]


async def _erase_page_version(unit: UnitOfWork, id: str) -> list[Aggregate]:
    version = await unit.get(PageVersion, id)
    erased = VersionErased(saved_at_position=version.saved_at_position)
    return [version if version.erased else unit.record(version, erased)]


async def _erase_file(unit: UnitOfWork, id: str) -> list[Aggregate]:
    file = await unit.get(Attachment, id)
    if file.message_id and not file.erased:
        await require_not_held(unit, await unit.get(Message, file.message_id))
    return [file if file.erased else unit.record(file, AttachmentErased())]


async def _erase_secret(unit: UnitOfWork, id: str) -> list[Aggregate]:
    secret = await unit.get(Secret, id)
    return [secret if secret.erased else unit.record(secret, SecretErased())]


async def _erase_invitation(unit: UnitOfWork, id: str) -> list[Aggregate]:
    one = await unit.get(Invitation, id)
    return [one if one.erased else unit.record(one, InvitationErased(user_id=None))]


async def _erase_session(unit: UnitOfWork, id: str) -> list[Aggregate]:
    """Erase a session with its root and all delegates, since any of them may repeat a prompt."""
    root = await unit.get(Session, (await unit.get(Session, id)).root_id)
    if root.chat:
        reply_id = root.chat.reply_id
        return await (_erase_message(unit, reply_id) if reply_id else _erase_chat_run(unit, root))
    if not root.deleted:
        await delete_session(unit, root)
    return await _erase_family(unit, root)


async def _erase_family(unit: UnitOfWork, root: Session) -> list[Aggregate]:
    family = await family_of(unit, unit.latest(root))
    for one in family:
        # A coding session from chat is not deleted with its run, which is never listed.
        if one.for_agent_id and not one.deleted:
            unit.record(one, SessionDeleted())
        if not one.erased:
            unit.record(one, SessionErased())
    return [unit.latest(one) for one in family]


ERASERS: dict[str, Callable[[UnitOfWork, str], Awaitable[list[Aggregate]]]] = {
    Message.KIND: _erase_message,
    Attachment.KIND: _erase_file,
    Session.KIND: _erase_session,
    Approval.KIND: _erase_approval,
    PageVersion.KIND: _erase_page_version,
    Secret.KIND: _erase_secret,
    Invitation.KIND: _erase_invitation,
}
"""How to erase each kind of aggregate that is erased whole if it holds an erased person's words.

Each function returns every aggregate that it erased, and is safe to run again.
"""
