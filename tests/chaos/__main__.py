import argparse
import json
import shutil
import sys
import tempfile
from collections import Counter
from pathlib import Path

from tests.chaos.checker import History, violations
from tests.chaos.run import SYSTEMS, run
from tests.harness.forks import forking
from tests.harness.model import ModelServer


def _rate(history):
    """Acknowledged posts a second, over the whole run and so through its outages too."""
    posts = [post for post in History(history).posts if not post["key"].startswith("last")]
    return len(posts) / (max(p["ended"] for p in posts) - min(p["began"] for p in posts))


parser = argparse.ArgumentParser(description="Inject faults under load, and check the history.")
parser.add_argument("--mode", choices=SYSTEMS, default="cluster")
parser.add_argument("--seeds", type=int, default=25)
parser.add_argument("--first-seed", type=int, default=1)
parser.add_argument("--faults", type=int, default=20, help="for each seed")
parser.add_argument("--posts", type=int, default=200, help="a second, beside the clients' own")
options = parser.parse_args()

totals, failed = Counter(), False
with forking(), ModelServer() as model:
    for seed in range(options.first_seed, options.first_seed + options.seeds):
        directory = Path(tempfile.mkdtemp(prefix=f"threadlog-chaos-{seed}-"))
        try:
            history = run(options.mode, seed, options.faults, directory, model, options.posts)
        except TimeoutError as stuck:
            failed = True
            print(f"seed {seed}: {stuck}\n  its logs are in {directory}", flush=True)
            continue
        totals.update(counts := Counter(record["kind"] for record in history))
        broken = violations(history)
        faults, rate = counts["fault"], _rate(history)
        print(f"seed {seed}: {faults} faults, {rate:.0f} posts a second: {broken or 'held'}"[:4000])
        sys.stdout.flush()
        if broken:
            failed = True
            (directory / "history.jsonl").write_text("\n".join(map(json.dumps, history)))
            print(f"  its history and logs are in {directory}")
        else:
            shutil.rmtree(directory)
print(", ".join(f"{count:,} {kind}" for kind, count in totals.most_common()))
sys.exit(failed)
