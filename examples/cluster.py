"""A throwaway cluster on loopback: PostgreSQL, Redis, two API nodes and two workers."""

import argparse
import shlex
import signal
import sys
import tempfile
import time
from contextlib import ExitStack, suppress

from tests.harness.deployment import Deployment
from tests.harness.services import MissingProgram, Postgres, Redis


def run(ports):
    with ExitStack() as stack:
        services = [stack.enter_context(service()) for service in (Postgres, Redis)]
        directory = stack.enter_context(tempfile.TemporaryDirectory(prefix="threadlog-cluster-"))
        cluster = stack.enter_context(Deployment(directory, *services, defaults=True))
        cluster.run("migrate")
        for _ in range(2):
            cluster.start("worker")
        first, second = [cluster.serve("--api-only", port=port) for port in ports]
        print(first.output[first.output.index("Threadlog is serving") :])
        print(f"A second node serves {second.url}. Logs are in {directory}.")
        print("To run commands against this cluster:\n")
        for name in ("database_url", "redis_url", "secret_key", "blob_url"):
            print(f"  export THREADLOG_{name.upper()}={shlex.quote(cluster.settings[name])}")
        print("\nCtrl-C stops it all, and deletes its data.", flush=True)
        while True:
            time.sleep(3600)


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--ports", type=int, nargs=2, default=[5454, 5455])
signal.signal(signal.SIGTERM, signal.default_int_handler)
try:
    with suppress(KeyboardInterrupt):
        run(parser.parse_args().ports)
except MissingProgram as missing:
    sys.exit(f"{missing}. Install postgresql and redis-server, from Debian or conda-forge.")
except AssertionError as failed:
    sys.exit(str(failed).strip())
