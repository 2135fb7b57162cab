"""A deployment behind proxies, and each way to hurt it. A fault is over when its method returns."""

import time
from contextlib import ExitStack, suppress

import psutil

from infra.database.base import StoreUnavailable
from tests.harness.deployment import Deployment
from tests.harness.proxy import Proxy
from tests.harness.services import Postgres, Redis
from tests.harness.waiting import wait_for


class Embedded:
    def __init__(self, directory):
        self.stack, self._directory = ExitStack(), directory

    def __enter__(self):
        with self.stack:
            self._start()
            self.proxies = [self.stack.enter_context(Proxy(node.port)) for node in self.nodes]
            self.urls = [f"http://127.0.0.1:{proxy.port}" for proxy in self.proxies]
            self.stack = self.stack.pop_all()
        return self

    def __exit__(self, *_):
        self.stack.close()

    def _start(self):
        self.deployment = self.stack.enter_context(Deployment(self._directory, run_lease=1))
        self.nodes = [self._serve()]

    def _serve(self):
        return self.deployment.serve()

    def _worker(self, rng):
        return wait_for(self.nodes[0].children, what="a worker")[0]

    @property
    def faults(self):
        return [
            self.kill_node,
            self.kill_worker,
            self.freeze_node,
            self.freeze_worker,
            self.cut_clients,
            self.rebuild,
        ]

    def kill_node(self, rng):
        number = rng.randrange(len(self.nodes))
        self.nodes[number].discard()
        self.nodes[number] = self._serve()
        self.proxies[number].target_port = self.nodes[number].port

    def kill_worker(self, rng):
        with suppress(psutil.NoSuchProcess):
            self._worker(rng).kill()

    def freeze_node(self, rng):
        _freeze(psutil.Process(rng.choice(self.nodes).pid), rng.uniform(0.2, 2.5))

    def freeze_worker(self, rng):
        # The longest outlast a run's lease, and a read model's leader.
        _freeze(self._worker(rng), rng.choice([0.3, 1.5, 1.5, 6]))

    def cut_clients(self, rng):
        _cut(self.proxies, b"Idempotency-Key")

    def rebuild(self, rng):
        """It goes on during the next faults."""

        def latest():
            with suppress(StoreUnavailable):
                return max(entry.number for entry in store.catalog.entries())
            return 0

        with self.deployment.store() as store:
            before, which = wait_for(latest), rng.choice(["messages", "owed", "--all"])
            command = self.deployment.start("projections", "rebuild", which).popen
            wait_for(lambda: latest() > before or command.poll() == 0, 60, "a rebuild to begin")


class Cluster(Embedded):
    def _start(self):
        enter = self.stack.enter_context
        self._postgres, self._redis = enter(Postgres()), enter(Redis())
        self._to_postgres = enter(Proxy(self._postgres.port))
        self.deployment = enter(
            Deployment(self._directory, self._postgres, self._redis, run_lease=1)
        )
        self._proxied = self._postgres.url(self.deployment.database, through=self._to_postgres)
        self._workers = [self._start_worker() for _ in range(2)]
        self.nodes = [self._serve() for _ in range(2)]

    def _serve(self):
        return self.deployment.serve("--api-only", database_url=self._proxied)

    def _worker(self, rng):
        return psutil.Process(rng.choice(self._workers).pid)

    @property
    def faults(self):
        return [*super().faults, self.kill_postgres, self.empty_redis, self.cut_postgres]

    def kill_worker(self, rng):
        self._workers.pop(rng.randrange(2)).kill()
        self._workers.append(self._start_worker())
        wait_for(
            lambda: "leading" in self._workers[-1].output or self._has_connected(),
            what="the worker",
        )

    def _start_worker(self):
        return self.deployment.start("worker", database_url=self._proxied)

    def _has_connected(self):
        """A process that finds no store as it starts gives up, as it should."""
        return psutil.Process(self._workers[-1].pid).num_threads() > 10

    def kill_postgres(self, rng):
        self._postgres.kill()
        self._postgres.start()

    def empty_redis(self, rng):
        self._redis.kill()
        self._redis.start()

    def cut_postgres(self, rng):
        _cut([self._to_postgres], b"message.posted")


def _cut(proxies, marker):
    """Every connection, and then one between a post and its reply."""
    before = sum(proxy.cuts for proxy in proxies)
    for proxy in proxies:
        proxy.cut_all()
        proxy.lose_reply_to(marker)
    wait_for(lambda: sum(proxy.cuts for proxy in proxies) > before, 60, "a reply to be lost")


def _freeze(process, seconds):
    with suppress(psutil.NoSuchProcess):
        process.suspend()
        try:
            time.sleep(seconds)
        finally:
            process.resume()
