"""What a request that deletes sessions waits for, before its commit and after it."""

import asyncio
from contextlib import suppress
from functools import partial
from typing import TypeVar

from api.http.call import PublicCall
from api.http.replies import Reply
from api.node import Node
from commands.sessions.cleanup import CleanupRequested
from commands.sessions.delegation.delegates import family_of
from commands.sessions.model.session import Session
from commands.sessions.runs.runs import require_files_settled, require_primary
from commands.sessions.workdir_deletion import WorkdirDeletionRequested
from infra.database.signals import RENEW_LEASES
from infra.errors import Conflict, Unavailable
from infra.jobs.leases import Leases
from infra.runtime.waiting import wait_until

T = TypeVar("T")
JOB_SECONDS = {CleanupRequested: 5, WorkdirDeletionRequested: 50}
"""How long the response waits for the job that each of these events asks for."""


async def require_stoppable(call: PublicCall, sessions: list[Session]) -> None:
    """Refuse unless every run of these sessions and of their delegates can be stopped."""
    claims: dict[str, str] = {}
    for session in sessions:
        require_primary(session)
        require_files_settled(session)
        family = await family_of(call.unit, session)
        claims |= {one.id: one.run.worker for one in family if one.run and one.run.worker}
    await call.request.once("roll call", partial(_require_responsive, call.node, claims))


def once_cleared_away(call: PublicCall, answer: T) -> Reply[T]:
    """Return a reply that waits for the jobs that the request's deletions have asked for."""
    log = call.node.log
    jobs = [event for event, _ in call.unit.events if type(event) in JOB_SECONDS]

    async def jobs_are_done() -> bool:
        await log.barrier()
        found = [await log.aggregates.find(job.AGGREGATE, job.id) for job in jobs]
        return all(one and one.done for one in found)

    async def later() -> T:
        # A job that takes longer goes on after the answer.
        with suppress(TimeoutError, Unavailable):
            await wait_until(jobs_are_done, max(JOB_SECONDS[type(job)] for job in jobs))
        return answer

    return Reply(answer, later=later if jobs else None)


async def _require_responsive(node: Node, claims: dict[str, str]) -> None:
    """Refuse unless each worker renews its lease or gives up its run. `claims` is by session id.

    A frozen worker could record nothing more, but it would leave the run's commands running.
    """
    if not claims:
        return
    expiries = partial(node.reads.run, Leases(node.store.database).expiries)
    before = await expiries()
    await asyncio.to_thread(node.store.signals.send, RENEW_LEASES, 0)

    async def all_have_answered() -> bool:
        now = await expiries()
        for session_id, worker in claims.items():
            session = await node.log.aggregates.find(Session, session_id)
            still_claimed = session and session.run and session.run.worker == worker
            if still_claimed and now.get(worker, 0) <= before.get(worker, 0):
                return False
        return True

    try:
        await wait_until(all_have_answered, 2 * node.settings.run_lease)
    except TimeoutError:
        raise Conflict(
            "A run cannot be stopped, since its worker does not answer. Nothing was deleted.",
            code="RUN_NOT_STOPPED",
        ) from None
