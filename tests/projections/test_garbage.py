"""Full collections are rare, so a worker grows by whatever cycles its steps leave behind."""

import gc
from contextlib import ExitStack, closing

from infra.readmodels.build import State
from projections.registry import PROJECTIONS
from tests.harness.seeding import seed_messages
from workers.audit.sealer import Sealer
from workers.projections.runner import Runner


def test_folding_and_sealing_leave_no_cycles(deployment, no_server_in_process, monkeypatch):
    # Every step then checks its build, and the result does not depend on when a check is due.
    monkeypatch.setattr("workers.projections.runner.CHECK_SECONDS", 0)
    server = deployment.serve()
    owner = server.bootstrap()
    channel = owner.new_channel()
    server.wait_until_ready()
    server.stop()
    with deployment.store() as store, ExitStack() as stack:
        workers = [Sealer(store)]
        for projection in PROJECTIONS.values():
            build = store.catalog.open(store.catalog.find(projection, State.LIVE))
            stack.enter_context(closing(build))
            connection = stack.enter_context(store.catalog.leading(build))
            workers.append(Runner(store, projection, build, connection))

        def left_by_one_step():
            seed_messages(store, [(owner, channel, "text")] * 10)
            gc.collect()
            for worker in workers:
                worker.step()
            return gc.collect()

        gc.disable()
        stack.callback(gc.enable)
        # The first steps compile their statements.
        assert [left_by_one_step() for _ in range(5)][2:] == [0, 0, 0]
        assert {row["lag"] for row in deployment.status()} == {0}
