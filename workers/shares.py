"""Which worker should lead which read model and do which job, so that more workers do more.

A share is only a preference. The build's lock alone decides who leads, and any worker takes a build
that has no leader or a job that is left undone. So workers that disagree about shares do no harm.
"""

import zlib
from collections.abc import Iterable

from commands.chat.message import MessagePosted
from infra.readmodels.projection import Projection


def dealt(projections: Iterable[Projection], hands: int) -> list[list[Projection]]:
    """Deal read models out in turn. Most of a log is posts, so those that fold posts go first."""
    in_order = sorted(projections, key=lambda one: (not folds_posts(one), one.name))
    return [in_order[first::hands] for first in range(hands)]


def folds_posts(projection: Projection) -> bool:
    return not projection.names or MessagePosted.TOPIC in projection.names


def share_of(worker: str, workers: Iterable[str], projections: Iterable[Projection]) -> set[str]:
    """Return the names of the read models that are this worker's to lead."""
    in_turn = sorted({worker, *workers})
    return {one.name for one in dealt(projections, len(in_turn))[in_turn.index(worker)]}


def worker_for(key: str, workers: Iterable[str]) -> str:
    """Return the worker whose share has the job with this key."""
    in_turn = sorted(workers)
    # Python's own `hash` differs between processes.
    return in_turn[zlib.crc32(key.encode()) % len(in_turn)]
