"""The list of the approvals that agents have asked for, in the `governance` read model."""

from collections.abc import Iterator
from functools import partial

from commands.agents.approval import ApprovalRequested, ApprovalResolved
from infra.readmodels.projection import Change, Insert, Update
from projections.agents.channel_lists import (
    channel_list,
    channel_row,
    channel_table,
    list_in_channels,
)
from projections.governance.read_model import governance

APPROVALS = channel_table("approvals")


@governance.on(ApprovalRequested)
def _requested(event: ApprovalRequested) -> Iterator[Change]:
    yield Insert(APPROVALS, channel_row(event, "pending"))


@governance.on(ApprovalResolved)
def _resolved(event: ApprovalResolved) -> Iterator[Change]:
    yield Update(APPROVALS, event.id, {"status": event.status})


list_approvals = partial(list_in_channels, channel_list(APPROVALS))
