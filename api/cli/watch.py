"""`threadlog audit watch`: keeping a server's checkpoints, and checking each against the last."""

import sys
import time
from datetime import UTC, datetime, timedelta
from enum import IntEnum
from pathlib import Path
from typing import Annotated

import typer

from infra import clock
from infra.errors import SetupError
from infra.log.row import INSTANCE
from infra.proofs.notes import BadNote, Verifier
from infra.proofs.watching import CannotCheck, Finding, Server, State, check
from infra.runtime.files import write_durably
from infra.runtime.locks import file_lock

MAX_REFUSALS = 3


class Status(IntEnum):
    """The exit statuses. 1 and 2 are for a mistake in the command, as with any other."""

    CONSISTENT = 0
    CHANGED = 3
    RESTORED = 4
    UNCHECKED = 5
    OVERDUE = 6


def watch(
    url: Annotated[str, typer.Argument(help="The server, such as https://chat.example.com.")],
    state: Annotated[Path, typer.Option(metavar="FILE", help="Where the checkpoints are kept.")],
    key: Annotated[
        str | None, typer.Option(help="The publicKey. Without it, the first one seen is pinned.")
    ] = None,
    every: Annotated[
        int | None,
        typer.Option(min=1, max=86_400, metavar="SECONDS", help="Go on checking this often."),
    ] = None,
    accept_restore: Annotated[
        list[int] | None,
        typer.Option(metavar="POSITION", help="Accept the loss from a restore that was reported."),
    ] = None,
    max_outage: Annotated[
        float, typer.Option(min=0, max=8760, metavar="HOURS", help="How long checks may fail.")
    ] = 24,
    token_file: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Read an access token from this file.")
    ] = None,
    accounts: Annotated[
        bool, typer.Option("--accounts", help="Watch the events of accounts, as a super admin.")
    ] = False,
) -> None:
    """Check that a server's history has only grown since the last check. This needs no store.

    It signs in with THREADLOG_WATCH_EMAIL and THREADLOG_WATCH_PASSWORD, or uses
    THREADLOG_WATCH_TOKEN. It exits with 3 if history has changed, 4 for a restore that lost
    events, 5 if it could not check, and 6 if that has gone on for too long.
    """
    from api.cli.watched_server import WatchedServer  # Other commands need no HTTP client.

    if not state.parent.is_dir() or state.is_dir():
        raise SetupError(f"--state {state} must be a file in a directory that exists")
    if token_file and not token_file.is_file():
        raise SetupError(f"--token-file {token_file} is not a file")
    with file_lock(Path(f"{state}.lock")) as is_alone:
        if not is_alone:
            raise SetupError(f"another watcher is using {state}")
        # The login has a file of its own, so that the state can be handed to others as evidence.
        login_file = Path(f"{state}.login")
        server = WatchedServer(url, INSTANCE if accounts else None, login_file, token_file)
        kept = _load(state, key)
        _accept(kept, accept_restore or [])
        while True:
            status = _check_once(kept, state, server, timedelta(hours=max_outage))
            if every is None or status not in (Status.CONSISTENT, Status.UNCHECKED):
                sys.exit(status.value)
            time.sleep(every)


def _load(path: Path, key: str | None) -> State:
    try:
        state = State.model_validate_json(path.read_bytes())
        for kept in state.checkpoints:
            Verifier.parse(state.key or "").checkpoint(kept.note)
    except FileNotFoundError:
        state = State()
    except ValueError:
        raise SetupError(f"{path} is damaged, or is not a watcher's state") from None
    if key:
        try:
            key = str(Verifier.parse(key))
        except BadNote as bad:
            raise SetupError(str(bad)) from None
        if state.checkpoints and key != state.key:
            raise SetupError(f"--key is not the key that {path} has pinned, which is {state.key}")
        state.key = key
    return state


def _accept(state: State, positions: list[int]) -> None:
    reported = {restore.position: restore for restore in state.restores}
    for position in positions:
        if position not in reported:
            raise SetupError(f"this watcher has reported no restore at position {position}")
        reported[position].accepted_at = reported[position].accepted_at or clock.now()
        _say(f"The loss from the restore at position {position} is accepted.")


def _check_once(state: State, path: Path, server: Server, max_outage: timedelta) -> Status:
    had_key, restores_before, failure = bool(state.key), len(state.restores), None
    # A server that has changed history once could change it back, so it gets no second chance.
    if not state.change:
        try:
            check(state, server)
        except CannotCheck as cannot:
            failure, state.failing_since = cannot, state.failing_since or datetime.now(UTC)
    try:
        if state.key and not had_key:
            _say(f"Pinned the key {state.key}. Compare it with one obtained another way.")
        for restore in state.restores[restores_before:]:
            if not restore.lost:
                _say(f"The log was restored at position {restore.position}. {restore.reason}")
        return _report(state, failure, max_outage)
    finally:
        # The report comes first, so that a full disk cannot hide a finding.
        write_durably(path, state.model_dump_json(by_alias=True, indent=2).encode() + b"\n")


def _report(state: State, failure: CannotCheck | None, max_outage: timedelta) -> Status:
    if state.change:
        _alarm(f"History has changed: {state.change.reason}.", state.change)
        return Status.CHANGED
    pending = [restore for restore in state.restores if restore.is_pending]
    for restore in pending:
        _alarm(
            f"The server announces a restore at position {restore.position}. {restore.reason}\n"
            "Whoever rewrites history can announce one too, so ask the operator what happened."
            f" To accept the loss, run this again with --accept-restore {restore.position}",
            restore,
        )
    if failure and state.failing_since:
        _alarm(f"Could not check: {failure}")
        if state.refusals >= MAX_REFUSALS or datetime.now(UTC) - state.failing_since > max_outage:
            _alarm(
                f"Every check has failed since {state.failing_since:%Y-%m-%dT%H:%M:%SZ}."
                " Treat the history as changed until one succeeds."
            )
            for kept in filter(None, [*state.checkpoints[-1:], state.unproven]):
                _alarm(f"\nThe checkpoint seen at {kept.seen_at}:\n{kept.note}")
            return Status.OVERDUE
    if pending or failure:
        return Status.RESTORED if pending else Status.UNCHECKED
    first, last = state.checkpoints[0], state.checkpoints[-1]
    size = Verifier.parse(state.key or "").checkpoint(last.note).size
    if len(state.checkpoints) == 1:
        _say(f"Consistent: {size:,} events, as in the first checkpoint, seen at {first.seen_at}.")
        return Status.CONSISTENT
    _say(f"Consistent: {size:,} events, which extend the checkpoint seen at {first.seen_at}.")
    return Status.CONSISTENT


def _say(text: str) -> None:
    print(_printable(text), flush=True)


def _alarm(text: str, finding: Finding | None = None) -> None:
    if finding:
        text += f"\n\nThe checkpoint seen at {finding.earlier.seen_at}:\n{finding.earlier.note}"
        if finding.later_note:
            text += f"\nThe checkpoint seen at {finding.found_at}:\n{finding.later_note}"
    print(_printable(text), file=sys.stderr, flush=True)


def _printable(text: str) -> str:
    """The server chose some of this text, and must not control the auditor's terminal with it."""
    return "".join(one if one.isprintable() or one == "\n" else "?" for one in text)
