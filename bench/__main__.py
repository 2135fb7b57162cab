import argparse
import os
import platform

from bench import agents, auditing, flooding, posting, reading, rebuilding
from tests.harness.chat import load_chat
from tests.harness.services import MissingProgram

BENCHMARKS = {
    "posting": posting,
    "reading": reading,
    "auditing": auditing,
    "rebuilding": rebuilding,
    "flooding": flooding,
    "agents": agents,
}
ENGINES = ["sqlite", "postgresql"]

parser = argparse.ArgumentParser(description="Run it on a machine that is otherwise idle.")
parser.add_argument("--only", choices=BENCHMARKS, action="append")
parser.add_argument("--engine", choices=ENGINES, action="append")
parser.add_argument("--corpus", help="chat in JSON lines; generated if left out")
options = parser.parse_args()
chat = load_chat(options.corpus)

print(f"{os.cpu_count()} cores, {platform.machine()}, Python {platform.python_version()}")
for name in options.only or BENCHMARKS:
    for engine in options.engine or ENGINES:
        print(f"\n{name}, on {engine}: {BENCHMARKS[name].__doc__.splitlines()[0]}", flush=True)
        try:
            BENCHMARKS[name].run(engine, chat)
        except MissingProgram as missing:
            print(f"  skipped: {missing}")
