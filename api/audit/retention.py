"""The routes that read and set how long an organization's messages are kept."""

from typing import Annotated

from pydantic import BeforeValidator, Field
from typing_extensions import TypedDict

from api.audit.dry_runs import DryRunQuery, DryRunView, would_expire
from api.http.call import Call
from api.http.inputs import Id, Input, Strict
from api.http.replies import Data, Reply, ok
from api.http.route import Routes
from commands.access.resources import Resource
from commands.access.rules import Action
from commands.audit import retention
from commands.audit.held import held_scopes
from commands.audit.retention_policy import RetentionPolicy

routes = Routes("Retention")
MAX_DAYS, MAX_EXCEPTIONS = 36_500, 1000


def _at_least_a_day(days: object) -> object:
    if isinstance(days, int | float) and days < 1:
        raise ValueError("must be at least one day, or null to keep messages for ever")
    return days


Days = Annotated[
    Annotated[int, Field(strict=True, ge=1, le=MAX_DAYS)] | None, BeforeValidator(_at_least_a_day)
]


class ChannelRetention(Input, Strict):
    channel_id: Id
    days: Days


class NewRetention(Input, Strict):
    days: Days = Field(description="How long messages are kept. Null keeps them for ever.")
    channels: list[ChannelRetention] = Field(
        [], max_length=MAX_EXCEPTIONS, description="All the exceptions. Left out, they stay."
    )


class ChannelRetentionView(TypedDict):
    channelId: str
    days: int | None


class RetentionView(TypedDict):
    days: int | None
    channels: list[ChannelRetentionView]
    updatedAt: str | None
    updatedBy: str | None
    sweeping: bool
    paused: bool


@routes("GET /api/retention", Action.READ_AUDIT_LOG)
async def get_retention(call: Call[Resource]) -> Reply[Data[RetentionView]]:
    """Read how long messages are kept, and whether expired ones are being erased now."""
    return ok(await _view(call, await retention.policy_of(call.unit, call.organization)))


@routes("PUT /api/retention", Action.ERASE)
async def set_retention(
    call: Call[Resource], query: DryRunQuery, body: NewRetention
) -> Reply[Data[RetentionView | DryRunView]]:
    """Set how long messages are kept. Older ones are erased for good, starting within seconds.

    Try it with `dryRun` first.
    """
    given = [(one.channel_id, one.days) for one in body.channels]
    exceptions = given if "channels" in body.model_fields_set else None
    periods = await retention.checked_periods(call.unit, call.organization, body.days, exceptions)
    if not query.dry_run:
        policy = await retention.set_periods(call.unit, call.organization, periods)
        return ok(await _view(call, policy))
    return ok(await would_expire(call, periods, await held_scopes(call.unit, call.organization)))


async def _view(call: Call[Resource], policy: RetentionPolicy) -> RetentionView:
    exceptions = sorted(policy.periods.by_channel.items())
    return {
        "days": policy.periods.days,
        "channels": [{"channelId": id, "days": days} for id, days in exceptions],
        "updatedAt": policy.changed_at,
        "updatedBy": policy.changed_by,
        # A change of the policy must not depend on the sweep, which commits all the time.
        "sweeping": await retention.is_sweeping(call.node.log.aggregates, policy),
        "paused": await retention.is_paused(call.unit, policy),
    }
