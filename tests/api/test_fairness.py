"""Costly reads take turns by organization and by person."""

import asyncio
import threading

import pytest

from infra.errors import Overloaded
from infra.runtime.fairness import ORGANIZATION_BACKLOG, PERSON_BACKLOG, FairExecutor
from tests.harness.deployment import DEFAULT_LIMITS
from tests.harness.people import data, refused


def order_of_work(callers):
    """Queue one piece of work for each caller, in order, and return the order in which they ran."""

    async def run():
        threads, ran, all_queued = FairExecutor("searches", threads=1), [], threading.Event()

        def work(caller):
            all_queued.wait()
            ran.append(caller)

        tasks = [asyncio.create_task(threads.share(*one).run(work, one)) for one in callers]
        await asyncio.sleep(0)
        all_queued.set()
        await asyncio.gather(*tasks)
        return ran

    return asyncio.run(run())


def test_a_busy_person_holds_up_a_colleague_for_one_turn():
    assert order_of_work([("a", "busy")] * 20 + [("a", "other")]).index(("a", "other")) == 1


def test_a_busy_organization_holds_up_another_for_one_turn():
    crowd = [("a", str(number)) for number in range(20)]
    assert order_of_work([*crowd, ("b", "0")]).index(("b", "0")) == 1


@pytest.mark.parametrize(
    "full",
    [[("a", "0")] * PERSON_BACKLOG, [("a", str(n)) for n in range(1, ORGANIZATION_BACKLOG + 1)]],
    ids=["a person", "an organization"],
)
def test_a_full_backlog_refuses_only_its_own(full):
    assert ("b", "0") in order_of_work([*full, ("b", "0")])
    with pytest.raises(Overloaded):
        order_of_work([*full, ("a", "0")])


def test_searches_of_either_kind_count_against_one_limit_for_each_person(in_process):
    owner = in_process.serve(**DEFAULT_LIMITS).bootstrap()
    searches = ["/api/messages/search?q=a", "/api/knowledge-base/search?q=a"]
    for path in searches * 150:
        data(owner.get(path))
    assert [refused(owner.get(path)) for path in searches] == [(429, "RATE_LIMITED")] * 2
    assert data(owner.new_user().get(searches[0])) == []
