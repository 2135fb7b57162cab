"""`threadlog import`: bringing in another service's history."""

import asyncio
import sys
import time
from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from typing import Annotated

import typer

from api.cli.progress import progress_bar
from commands.chat.attachment import Attachment
from commands.chat.importing.importer import Importer
from commands.chat.importing.organization import organization_to_import_into
from commands.chat.message import Message
from commands.chat.reactions import Reactions
from commands.chat.uploads import MAX_BYTES
from infra.ids import new_id
from infra.log.codec import EventMetadata
from infra.log.log import following
from infra.log.rehearsal import Rehearsal
from infra.settings import load_settings
from infra.slack.archive import Archive
from infra.slack.export import Export
from infra.slack.report import Report
from infra.store.opening import open_store
from infra.store.store import Store
from workers.projections.pacing import ReadModelPacer

app = typer.Typer(help="Import another service's history.", no_args_is_help=True)

PROGRESS_LINE_SECONDS = 5


@app.command()
def slack(
    export: Annotated[Path, typer.Argument(help="Slack's zip, or a folder that holds its files.")],
    organization: Annotated[
        str | None, typer.Option(metavar="SLUG", help="Needed if the server has several.")
    ] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Count, but change nothing.")] = False,
) -> None:
    """Import a Slack export. The server may be running, and a second run adds only what is new."""
    settings, report = load_settings(), Report()
    with closing(Archive(export)) as archive:
        source = Export(archive, report)
        with open_store(settings) as store, progress_bar("import") as progress:
            asyncio.run(_run(store, source, organization, dry_run, report, progress))
    if dry_run:
        print("This was a dry run, and nothing was changed. These would be the counts.")
    # The counts must not be lost because the locale cannot show a name.
    counts, encoding = "\n".join(report.lines()), sys.stdout.encoding
    print(counts.encode(encoding, "backslashreplace").decode(encoding))
    if report.has_damage:
        sys.exit("threadlog: the export is damaged; repair the files named above, and run it again")


async def _run(
    store: Store,
    export: Export,
    slug: str | None,
    dry_run: bool,
    report: Report,
    progress: Callable[[int, int], None],
) -> None:
    pacer, shown_at = ReadModelPacer(store.monitor), time.monotonic()

    async def after_step() -> None:
        nonlocal shown_at
        progress(export.bytes_read, export.total_bytes)
        # An import can take long, so a log file gets lines in place of the bar.
        if not sys.stderr.isatty() and time.monotonic() > shown_at + PROGRESS_LINE_SECONDS:
            shown_at, share = time.monotonic(), export.bytes_read / (export.total_bytes or 1)
            print(f"import: {share:.0%}", file=sys.stderr, flush=True)
        if not dry_run:
            await pacer.wait()

    async with following(store.recorder, store.signals) as log:
        organization, _ = await log.execute(
            lambda unit: organization_to_import_into(unit, store.keys, store.recorder, slug),
            EventMetadata(new_id()),
        )
        writer = Rehearsal(log.aggregates, {Message, Reactions, Attachment}) if dry_run else log
        await Importer(store, writer, organization, export, report, MAX_BYTES, after_step).run()
