"""The list of agents' runs in chat, in the `governance` read model."""

from collections.abc import Iterator
from functools import partial
from typing import Any

from commands.sessions.model.chat_events import RunQueued
from infra.log.model import Event
from infra.readmodels.projection import Change, Insert, Update
from projections.agents.channel_lists import (
    channel_list,
    channel_row,
    channel_table,
    list_in_channels,
)
from projections.agents.views import RUN_STATUS_AFTER
from projections.governance.read_model import governance

RUNS = channel_table("runs")


@governance.on(RunQueued)
def _queued(event: RunQueued) -> Iterator[Change]:
    yield Insert(RUNS, channel_row(event, RUN_STATUS_AFTER[RunQueued]))


def _status_changed(event: Event[Any]) -> Iterator[Change]:
    # Coding sessions record these events too. They have no row here, so nothing is updated.
    yield Update(RUNS, event.id, {"status": RUN_STATUS_AFTER[type(event)]})


for _event in RUN_STATUS_AFTER:
    if _event is not RunQueued:
        governance.on(_event)(_status_changed)


list_runs = partial(list_in_channels, channel_list(RUNS))
