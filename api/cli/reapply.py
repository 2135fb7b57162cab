"""`threadlog log reapply`: repeating the removals that a restore lost."""

import asyncio
import sys
from collections import Counter
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Annotated

import typer

from commands.chat.message import Message
from commands.ops.reapplying.run import Named, Report, plan, repeat
from commands.ops.reapplying.step import Restored, Step
from infra.errors import SetupError
from infra.log.log import following
from infra.log.old_log import Lost, lost_from_database, lost_from_file
from infra.log.rehearsal import Rehearsal
from infra.proofs.exported_rows import lost_from_export
from infra.settings import Settings, load_settings
from infra.store.embedded import LOG_FILE
from infra.store.opening import open_store
from infra.store.store import Store

SOME_REFUSED = 3
MOST_NAMED = 10


def reapply(
    source: Annotated[
        str,
        typer.Argument(help="The old data directory or PostgreSQL URL, or a later audit export."),
    ],
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Count, but change nothing.")] = False,
    name_all: Annotated[
        bool, typer.Option("--all", help=f"Name more than {MOST_NAMED} things of each kind.")
    ] = False,
) -> None:
    """Repeat the deactivations, removals, deletions, erasures and holds that a restore lost.

    It only reads the source, and a second run does nothing. It exits with 3 if a step is refused.
    """
    settings, report = load_settings(), Report()
    with open_store(settings) as store:
        with _opened(source, settings, store) as lost:
            steps = plan(Restored(store.recorder, store.keys, lost.shared_upto), lost.rows, report)
        asyncio.run(_run(store, steps, report, dry_run))
    _print(report, dry_run, None if name_all else MOST_NAMED)
    if Path(source).is_file():
        print("An export has one organization's events, or those of accounts, up to its time.")
        print("None has a password, so earlier passwords work again. One of accounts says whose.")
    if report.refused:
        print("threadlog: some steps were refused; see to them, and run it again", file=sys.stderr)
        sys.exit(SOME_REFUSED)


def _opened(source: str, settings: Settings, store: Store) -> AbstractContextManager[Lost]:
    if source.startswith(("postgresql://", "postgres://")):
        return lost_from_database(store.recorder, source)
    if (path := Path(source)).is_file():
        return lost_from_export(store.recorder, store.keys, path)
    if not (source and (path / LOG_FILE).is_file()):
        # The source is not quoted, since a mistyped URL may hold a password.
        raise SetupError(
            f"the source is not a directory with a {LOG_FILE}, a PostgreSQL URL or an audit export"
        )
    if not settings.clustered and path.samefile(settings.data_dir):
        raise SetupError("the source is this store itself; give the one that the restore replaced")
    return lost_from_file(store.recorder, path / LOG_FILE)


async def _run(store: Store, steps: list[Step], report: Report, dry_run: bool) -> None:
    async with following(store.recorder, store.signals) as log:
        await repeat(Rehearsal(log.aggregates, {Message}) if dry_run else log, steps, report)


def _print(report: Report, dry_run: bool, most: int | None) -> None:
    if dry_run:
        print("This was a dry run, and nothing was changed.")
    print(f"The source has {report.lost:,} events that this store lacks.")
    if not report.repeated:
        print("Nothing was repeated.")
    sections = {
        "Would be repeated" if dry_run else "Repeated": _named(report.repeated, most),
        "Already so, or about something that the restore lost": _counts(report.unneeded),
        "Left alone, since someone has changed it after the restore": report.changed_since,
        "Other lost events, which are not repeated": _counts(report.others),
        "Not repeated, but may have taken something away": _named(report.to_review, most),
        "To see to": report.advice,
        "Refused": report.refused,
    }
    for heading, lines in sections.items():
        if lines:
            print(f"{heading}:", *lines, sep="\n  ")


def _counts(counts: Counter[str]) -> list[str]:
    return [f"{name}: {count:,}" for name, count in sorted(counts.items())]


def _named(named: Named, most: int | None) -> list[str]:
    lines = []
    for kind, things in sorted(named.items()):
        lines += [f"{kind}: {len(things):,}", *(f"  {thing}" for thing in things[:most])]
        lines += ["  and more, which --all names"] if most and len(things) > most else []
    return lines
