"""The list of each channel's hooks, in the `channels` read model."""

from sqlalchemy import Column, Index, Table, select

from commands.integrations.hook import HookCreated, HookRevoked
from infra.readmodels.listing import Listing
from infra.readmodels.pager import Page, Pager
from infra.readmodels.projection import NUMBER, TEXT, Delete, Insert
from infra.readmodels.query import Parameter, Query
from projections.chat.channels import channels

HOOKS = Table(
    "hooks",
    channels.tables,
    Column("id", TEXT, primary_key=True),
    Column("channel_id", TEXT, nullable=False),
    Column("position", NUMBER, nullable=False),
    Index("hooks_by_channel", "channel_id", "position"),
)

channels.on(HookCreated)(
    lambda e: [Insert(HOOKS, {"id": e.id, "channel_id": e.channel_id, "position": e.position})]
)
channels.on(HookRevoked)(lambda e: [Delete(HOOKS, e.id)])

_LIST = Listing(
    select(HOOKS.c.id, HOOKS.c.position).where(HOOKS.c.channel_id == Parameter("channel_id")),
    [HOOKS.c.position],
    total="count",
)


def list_hooks(pager: Pager, channel_id: str) -> Query[Page]:
    """List a channel's hooks that have not been revoked, oldest first."""
    return pager.page(_LIST, channel_id=channel_id)
