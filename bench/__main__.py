import argparse
import os
import platform

from bench import (
    agents,
    alerting,
    bundles,
    bypasses,
    capacity,
    chart,
    checkpoints,
    erasing,
    everything,
    fanout,
    flooding,
    growing,
    hooks,
    importing,
    javascript_client,
    last_release,
    lists,
    posting,
    python_client,
    read_models,
    rebuilding,
    resuming,
    retention,
    searching,
    sessions,
    storms,
    triggers,
    webhooks,
    wide_feeds,
)
from bench.rig import reported
from infra.runtime.processes import tune_process
from tests.harness.chat import load_chat
from tests.harness.services import MissingProgram

MODULES = (
    posting,
    alerting,
    importing,
    hooks,
    webhooks,
    python_client,
    javascript_client,
    lists,
    searching,
    sessions,
    erasing,
    retention,
    bundles,
    fanout,
    resuming,
    storms,
    wide_feeds,
    growing,
    rebuilding,
    last_release,
    capacity,
    read_models,
    flooding,
    agents,
    triggers,
    checkpoints,
    bypasses,
    everything,
)
BENCHMARKS = {module.__name__.removeprefix("bench."): module for module in MODULES}
ENGINES = ["sqlite", "postgresql"]

parser = argparse.ArgumentParser(description="Run it on a machine that is otherwise idle.")
parser.add_argument("--only", choices=BENCHMARKS, action="append")
parser.add_argument("--engine", choices=ENGINES, action="append")
parser.add_argument("--corpus", help="chat in JSON lines; generated if left out")
parser.add_argument("--chart", default="bench.svg")
options = parser.parse_args()
chat, targeted = load_chat(options.corpus), []
tune_process()

print(f"{os.cpu_count()} cores, {platform.machine()}, Python {platform.python_version()}")
for name in options.only or BENCHMARKS:
    for engine in options.engine or ENGINES:
        print(f"\n{name}, on {engine}: {BENCHMARKS[name].__doc__.splitlines()[0]}", flush=True)
        try:
            BENCHMARKS[name].run(engine, chat)
        except MissingProgram as missing:
            print(f"  skipped: {missing}")
        targeted += [one._replace(what=f"{one.what} ({engine})") for one in reported if one.target]
        reported.clear()
if targeted:
    chart.draw(targeted, options.chart)
    print(f"\nThe chart is {options.chart}")
