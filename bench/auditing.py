"""What the revision log costs at 1,000,000 events, beside the same at 100,000."""

import subprocess
import time

from bench.reading import compare
from bench.rig import at_most, report
from tests.harness.auditing import AUDIT, Auditor
from tests.harness.deployment import THREADLOG
from tests.harness.people import data


def paths(filled):
    """Each filter has a rare value and a common one, or an early and a late one."""
    owner, author = filled.owner, filled.people[1]
    message = data(owner.get(filled.quiet.messages))[-1]
    middle = data(owner.get(filled.quiet.messages))[12]["createdAt"]
    queries = {
        "no filter": "",
        "a common action": "action=message.posted",
        "a rare action": "action=channel.created",
        "a common prefix": "action=message.*",
        "a rare prefix": "action=channel.*",
        "a busy actor": f"actorId={author.id}",
        "a quiet actor": f"actorId={owner.id}",
        "a busy user": f"userId={author.id}",
        "a quiet user": f"userId={owner.id}",
        "a resource type": "resourceType=user",
        "a resource": f"resourceId={message['id']}",
        "a channel": f"channelId={filled.quiet.id}",
        "denied": "outcome=denied",
        "success": "outcome=success",
        "from": f"from={middle}",
        "to": f"to={middle}",
        "from, oldest first": f"from={middle}&order=asc",
    }
    return {f"a page: {what}": f"{AUDIT}?{query}" for what, query in queries.items()} | {
        "an inclusion proof": f"{AUDIT}/proof?position={filled.head // 3}",
        "a consistency proof": f"{AUDIT}/consistency?from={filled.head // 3}",
    }


def rates(filled):
    auditor = Auditor(filled.deployment, filled.server, filled.owner)
    checkpoint, file = auditor.get("checkpoint"), filled.deployment.directory / "export"

    def export(form):
        with (
            file.open("wb") as out,
            filled.owner.stream("GET", f"{AUDIT}/export?include=content&format={form}") as answer,
        ):
            out.writelines(answer.iter_raw())

    def verify_offline():
        subprocess.run(
            [*THREADLOG, "audit", "verify", file, "--key", checkpoint["publicKey"]],
            check=True,
            capture_output=True,
        )

    def verify_online():
        assert data(filled.owner.get(f"{AUDIT}/verify", timeout=600))["valid"]

    for what, work in {
        "exporting as CSV": lambda: export("csv"),
        "exporting as JSON lines": lambda: export("jsonl"),
        "verifying offline": verify_offline,
        "verifying online": verify_online,
    }.items():
        began = time.perf_counter()
        work()
        report(
            f"{what}, one run", [checkpoint["size"] / (time.perf_counter() - began)], " events/s"
        )


def measure(both):
    for filled in both:
        filled.paths = paths(filled)
    for what in both[0].paths:
        compare(
            what, lambda f, what=what: f.milliseconds(f.paths[what], count=50), *both, at_most(2)
        )
    rates(both[1])
