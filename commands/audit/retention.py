"""Setting a retention policy, and erasing what has outlived it.

A sweep is one `Erasure` that takes a batch of messages in each commit. Each of those commits reads
the policy and the holds, so it fails if either has changed since, on any node.
"""

from collections.abc import Callable
from typing import NamedTuple

from commands.audit.erasure import ERASERS, Erasure, RetentionApplied
from commands.audit.held import held_scopes
from commands.audit.hold import Scope
from commands.audit.retention_policy import (
    Periods,
    RetentionChanged,
    RetentionPolicy,
    SweepStarted,
    cutoff,
)
from commands.chat.channel import Channel
from commands.chat.message import Message
from commands.sessions.model.session import Session
from infra import clock
from infra.errors import Invalid
from infra.ids import new_id
from infra.log.history import history_of
from infra.log.unit import Aggregates, UnitOfWork

ACTOR_TYPE = "retention"


class Dated(NamedTuple):
    """What decides the expiry of a message, or of an agent's run that has posted none."""

    key: str
    user_id: str
    """A message's author, or the person who asked for a run."""
    channel_id: str
    created_at: str

    async def is_held(self, aggregates: Aggregates, scopes: list[Scope]) -> bool:
        channel = await aggregates.find(Channel, self.channel_id) if scopes else None
        between = channel.between if channel else ()
        where = (self.user_id, self.channel_id, self.created_at, between)
        return any(scope.covers(*where) for scope in scopes)


async def policy_of(aggregates: Aggregates, organization: str) -> RetentionPolicy:
    found = await aggregates.find(RetentionPolicy, organization)
    return found or RetentionPolicy(organization, organization)


async def is_paused(aggregates: Aggregates, policy: RetentionPolicy) -> bool:
    """A restore may have lost a hold or a longer period, so an owner must set the policy again."""
    restored_at = (await history_of(aggregates)).revoked_at
    return bool(policy.periods.finite()) and policy.changed_at_position < restored_at


async def is_sweeping(aggregates: Aggregates, policy: RetentionPolicy) -> bool:
    erasure = await aggregates.find(Erasure, policy.erasure_id) if policy.erasure_id else None
    return bool(erasure and not erasure.completed_at)


async def checked_periods(
    unit: UnitOfWork,
    organization: str,
    days: int | None,
    exceptions: list[tuple[str, int | None]] | None,
) -> Periods:
    """With None for `exceptions` the present ones stay, so that none is dropped by oversight."""
    if exceptions is None:
        return (await policy_of(unit, organization)).periods._replace(days=days)
    by_channel: dict[str, int | None] = {}
    for id, its_days in exceptions:
        channel = await unit.find(Channel, id)
        if channel is None or channel.organization != organization:
            raise Invalid.at("body", "channels", f"{id} is not a channel of this organization")
        if id in by_channel:
            raise Invalid.at("body", "channels", f"{id} is given twice")
        by_channel[id] = its_days
    return Periods(days, by_channel)


async def set_periods(unit: UnitOfWork, organization: str, periods: Periods) -> RetentionPolicy:
    policy = await policy_of(unit, organization)
    if periods == policy.periods and not await is_paused(unit, policy):
        return policy
    return unit.record(policy, RetentionChanged(days=periods.days, channel_days=periods.by_channel))


async def start_sweep(unit: UnitOfWork, organization: str, keys: list[str]) -> None:
    """Start a sweep with its first batch, unless one is under way or none of these has expired."""
    policy, erasure = await policy_of(unit, organization), Erasure(new_id(), organization)
    if not await is_sweeping(unit, policy) and await _expire(unit, erasure, keys):
        unit.record(policy, SweepStarted(erasure_id=erasure.id))


async def continue_sweep(unit: UnitOfWork, scrubbed: Erasure, keys: list[str]) -> int | None:
    """Add a batch to a sweep whose last batch has been removed from the store.

    Return the erasure's version afterwards, or None if another worker has moved it on. Only the
    last batch can therefore be left in the store by a crash.
    """
    erasure = await unit.get(Erasure, scrubbed.id)
    if erasure.version != scrubbed.version:
        return None
    await _expire(unit, erasure, keys)
    return unit.latest(erasure).version


async def unerased(aggregates: Aggregates, key: str) -> Dated | None:
    """Load a message or a run. Return None if it is erased, or if it goes with its reply."""
    kind, _, id = key.partition(":")
    if kind == Message.KIND:
        message = await aggregates.find(Message, id)
        if message and not message.erased:
            return Dated(key, message.user_id, message.channel_id, message.created_at)
    elif (run := await aggregates.find(Session, id)) and not (run.erased or run.in_chat.reply_id):
        return Dated(key, run.in_chat.asked_by, run.in_chat.channel_id, run.created_at)
    return None


async def erase_batch(
    unit: UnitOfWork, erasure: Erasure, keys: list[str], is_due: Callable[[Dated], bool]
) -> bool:
    """Erase those of these that are due and not held. Say whether any was."""
    scopes, expired = await held_scopes(unit, erasure.organization), []
    for key in keys:
        it = await unerased(unit, key)
        if it and is_due(it) and not await it.is_held(unit, scopes):
            kind, _, id = key.partition(":")
            await ERASERS[kind](unit, id)
            expired.append(key)
    if expired:
        unit.record(erasure, RetentionApplied(resources=expired))
    return bool(expired)


async def _expire(unit: UnitOfWork, erasure: Erasure, keys: list[str]) -> bool:
    policy, now = await policy_of(unit, erasure.organization), clock.now()
    cutoffs = {days: cutoff(days, now) for days in policy.periods.finite()}
    unit.metadata.actor_type, unit.metadata.cause = ACTOR_TYPE, policy.changed_at_position

    def has_expired(it: Dated) -> bool:
        days = policy.periods.of(it.channel_id)
        return days is not None and it.created_at <= cutoffs[days]

    return not await is_paused(unit, policy) and await erase_batch(unit, erasure, keys, has_expired)
