"""Working out what to repeat from the rows that a restore lost, and repeating it."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import orjson

from commands.audit import retention
from commands.audit.erasure import RetentionApplied
from commands.audit.retention_policy import RetentionChanged
from commands.ops.reapplying import removals
from commands.ops.reapplying.evidence import Evidence
from commands.ops.reapplying.step import Absent, ChangedSince, Restored, Step
from infra.errors import Refusal, SetupError, Unavailable
from infra.ids import new_id
from infra.log.codec import EventMetadata, UnknownEvent, decode
from infra.log.erasures import ERASED
from infra.log.fence import read_history
from infra.log.history import LogRestored
from infra.log.log import Log
from infra.log.model import Event
from infra.log.rehearsal import Rehearsal
from infra.log.row import DAMAGE, Row
from infra.log.unit import UnitOfWork

_RESTORED_TOO = (
    "The source was itself restored, so it lacks what that restore lost. Unless that was repeated"
    " then, run this again with the store that it replaced."
)
_EVIDENCE = {event.TOPIC for event in Evidence.EVENTS}
_ENDED_BY_A_FENCE = {
    "account.tokens_revoked",
    "agent_access.revoked",
    "invitation.revoked",
    "password_reset.revoked",
    "session.revoked",
    "trigger.paused",
    "voice_installation.revoked",
    "webhook.paused",
}
_MAY_RESTRICT = _ENDED_BY_A_FENCE | {
    "account.email_changed",
    "agent_tools.server_saved",
    "erasure.requested",
    "ledger.budget_set",
    "mcp_server.removed",
    "mcp_server.tools_filtered",
    "message.edited",
    "model_config.key_changed",
    "page.revised",
    "password_reset.accepted",
    "permission.mode_changed",
    "policy.rule_added",
    "retention.changed",
    "secret.rotated",
    "user.email_changed",
}


Named = defaultdict[str, list[str]]
"""The things that a report names, by the kind of step or of event."""


@dataclass
class Report:
    lost: int = 0
    repeated: Named = field(default_factory=lambda: defaultdict(list))
    unneeded: Counter[str] = field(default_factory=Counter)
    """The steps whose aggregate is as it should be already, or is not in the restored store."""
    changed_since: list[str] = field(default_factory=list)
    advice: list[str] = field(default_factory=list)
    refused: list[str] = field(default_factory=list)
    to_review: Named = field(default_factory=lambda: defaultdict(list))
    """The lost events that no step repeats, and that may have taken something away, by name."""
    others: Counter[str] = field(default_factory=Counter)


def plan(store: Restored, lost: Iterable[Row], report: Report) -> list[Step]:
    """Read the whole source, so that one that fails part of the way changes nothing."""
    history, evidence = read_history(store.recorder), Evidence(store)
    is_fenced = any(fence > store.shared_upto for _, fence in history.gaps)
    ended = _ENDED_BY_A_FENCE if history.revoked_at > store.shared_upto else set()
    last_of: dict[object, Event[Any]] = {}
    for row in lost:
        if not is_fenced:
            raise SetupError(
                "the source has events that this store lacks, but this store was not restored"
                " since; check which is which, and after a restore run `threadlog log fence`"
            )
        report.lost += 1
        if row.name not in removals.MATTERS and row.name not in _EVIDENCE:
            if row.name == LogRestored.TOPIC:
                report.advice.append(_RESTORED_TOO)
            elif _may_restrict(row.name) and row.name not in ended:
                report.to_review[row.name].append(_described(row))
            elif not row.name.endswith(ERASED):  # The step for their erasure repeats those.
                report.others[row.name] += 1
            continue
        try:
            event, body = decode(row), orjson.loads(row.body)
        except (UnknownEvent, *DAMAGE):
            report.refused.append(f"{row.name} at position {row.position} cannot be read.")
            continue
        if body.get("actor_type") == retention.ACTOR_TYPE and row.name != RetentionApplied.TOPIC:
            continue  # The step for its batch repeats it.
        if matter := removals.matter_of(event):
            last_of.pop(matter, None)  # This keeps the matters in the order of their last events.
            if removals.takes_away(event):
                last_of[matter] = event
            else:
                report.others[row.name] += 1
        elif not evidence.add(event, body.get("cause")):
            report.to_review[row.name].append(_described(row))
    # Erasing deletes and deactivates too, so it comes second and each is counted under its name.
    return [removals.step_for(store, event) for event in last_of.values()] + evidence.steps()


def _described(row: Row) -> str:
    """No private value is shown, but a retention policy's periods are."""
    is_policy = row.name == RetentionChanged.TOPIC
    periods = f": {orjson.dumps(orjson.loads(row.body)['fields']).decode()}" if is_policy else ""
    return f"{row.aggregate} at position {row.position}{periods}"


def _may_restrict(name: str) -> bool:
    return name.endswith(("deleted", "revoked")) or name in _MAY_RESTRICT


async def repeat(log: Log | Rehearsal, steps: list[Step], report: Report) -> None:
    """Commit each step on its own, so that a refusal stops no other."""
    request = new_id()
    for step in steps:
        metadata, label = (
            EventMetadata(request, actor_type="operator"),
            f"{step.kind}: {step.about}",
        )
        try:
            (is_repeated, advice), _ = await log.execute(partial(_decide, step), metadata)
        except Absent:
            report.unneeded[step.kind] += 1
        except ChangedSince:
            report.changed_since.append(label)
        except Unavailable:
            raise
        except Refusal as refusal:
            report.refused.append(f"{label}: {refusal}")
        else:
            if is_repeated:
                report.repeated[step.kind].append(step.about)
            elif not advice:
                report.unneeded[step.kind] += 1
            report.advice += [f"{step.about} {advice}"] if advice else []


async def _decide(step: Step, unit: UnitOfWork) -> tuple[bool, str | None]:
    advice = await step.decide(unit)
    return bool(unit.events), advice
