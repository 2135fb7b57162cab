"""The `threadlog audit` commands."""

import re
from pathlib import Path
from typing import Annotated

import orjson
import typer

from api.cli.progress import progress_bar
from infra.errors import SetupError
from infra.log.row import DAMAGE
from infra.proofs import exports
from infra.proofs.archives import Archive, BadArchive, Folder, Zip
from infra.proofs.bundles import EXPORT, MANIFEST, BundleReader
from infra.proofs.notes import BadNote, Checkpoint, Verifier
from infra.runtime.spool import Spool
from projections.audit.bundle_integrity import check_proofs

app = typer.Typer(
    help="Check the revision log, its exports and evidence bundles.", no_args_is_help=True
)

_FINGERPRINT = re.compile(r"(?:sha256:)?([0-9a-f]{64})", re.IGNORECASE)


@app.command()
def verify(
    file: Annotated[Path, typer.Argument(help="An export, or a bundle as a zip or a folder.")],
    key: Annotated[
        str | None,
        typer.Option(help="A checkpoint's publicKey. For a bundle, its fingerprint will do."),
    ] = None,
    checkpoint: Annotated[
        Path | None,
        typer.Option(help="An earlier checkpoint's note, or its JSON, which has the key too."),
    ] = None,
    skip_system_files: Annotated[
        bool,
        typer.Option(
            "--skip-system-files", help="Pass over files such as .DS_Store that a bundle gained."
        ),
    ] = False,
) -> None:
    """Verify an evidence bundle, or an export in JSON Lines. This needs no store and no network."""
    if key is None and checkpoint:
        key = _saved_in(checkpoint).get("publicKey")
    if file.is_dir():
        return _verify_bundle(Folder(file), key, checkpoint, skip_system_files)
    with file.open("rb") as opened:
        if file.suffix.lower() == ".zip" or opened.peek(2).startswith(b"PK"):
            return _verify_bundle(Zip(opened), key, checkpoint, skip_system_files)
        if key is None:
            raise SetupError("an export needs --key, or a --checkpoint whose JSON has a publicKey")
        if _FINGERPRINT.fullmatch(key.strip()):
            raise SetupError("an export holds no key, so give the publicKey, not its fingerprint")
        verifier, size = _parsed_key(key), file.stat().st_size
        earlier = _earlier(checkpoint, verifier) if checkpoint else None
        with progress_bar("verify") as progress:
            found = exports.verify(opened, verifier, earlier, lambda done: progress(done, size))
    return _report_export(found, earlier)


def _verify_bundle(
    archive: Archive, key: str | None, checkpoint: Path | None, skip_system_files: bool
) -> None:
    expected = None if key is None else _fingerprint(key)
    with Spool() as entries:
        try:
            bundle = BundleReader(archive, entries)
            if expected not in (None, bundle.key.fingerprint):
                raise BadArchive(f"the bundle is signed by another key, {bundle.key.fingerprint}")
            earlier = _earlier(checkpoint, bundle.key) if checkpoint else None
            with progress_bar("files") as progress:
                checked, skipped = bundle.check_files(progress, skip_system_files=skip_system_files)
            with progress_bar("proofs") as progress:
                size = bundle.find(EXPORT).size
                found = check_proofs(bundle, earlier, lambda done: progress(done, size))
        except (BadArchive, BadNote) as bad:
            raise SetupError(str(bad)) from None
        except DAMAGE:
            raise SetupError(f"{MANIFEST} is not in the format of a bundle's manifest") from None
        signer = "the key given" if expected else "the key inside it"
        print(f"Valid: the bundle's {checked:,} files are as they were signed, by {signer}.")
        print(
            f"Its {found.export.entries:,} events are proven to be in the log, and its"
            f" {found.attachments:,} attachments are the ones that were uploaded."
        )
        _report_limits(found.export, earlier)
        if found.without_digest:
            print(f"For {found.without_digest:,} from release 0.1.0, the log proves only the size.")
        for line in bundle.listed():
            if "absent" in line:
                print(f"Not in the bundle: {line['path']!r}, marked {line['absent']!r}.")
    if skipped:
        print(f"Not checked: {skipped:,} system files and folders, which are no part of it.")
    print(f"The key's fingerprint is {bundle.key.fingerprint}")
    if not expected:
        print(
            "Anyone can sign a bundle with a key of their own. So this fingerprint must be compared"
            " with one obtained another way, such as from the organization's auditor."
        )


def _parsed_key(key: str) -> Verifier:
    try:
        return Verifier.parse(key)
    except BadNote as bad:
        raise SetupError(str(bad)) from None


def _fingerprint(key: str) -> str:
    given = _FINGERPRINT.fullmatch(key.strip().lower())
    return f"SHA256:{given[1]}" if given else _parsed_key(key).fingerprint


def _report_export(found: exports.Verified, earlier: Checkpoint | None) -> None:
    print(_verdict(found))
    _report_limits(found, earlier)


def _report_limits(found: exports.Verified, earlier: Checkpoint | None) -> None:
    if earlier:
        print(f"They extend the checkpoint of {earlier.size:,} events.")
    if found.is_signed:
        print(f"Private values left out: {found.withheld:,} withheld, {found.erased:,} erased.")
    else:
        print(f"Private values left out: {found.withheld:,}, withheld, erased or removed.")


def _verdict(found: exports.Verified) -> str:
    signed = f"the {found.checkpoint.size:,} events signed as {found.checkpoint.origin}"
    filters = orjson.dumps(found.filters).decode()
    if found.filters:
        verdict = f"Valid: these are {found.entries:,} of {signed}"
        verdict += f", and all that the server found for {filters}." if found.is_signed else "."
    else:
        verdict = f"Valid: these are all {signed}."
    if found.is_signed:
        return verdict
    unchecked = "its filters were changed, or entries or text" if found.filters else "text was"
    return (
        f"{verdict} But this export is in the first format, which is not signed as a whole, so"
        f" it cannot be checked whether {unchecked} removed. Take a new export."
    )


def _saved_in(path: Path) -> dict[str, str]:
    """Return a saved checkpoint's `note`, with its `publicKey` if it was saved as JSON."""
    try:
        text = path.read_text("utf-8-sig").strip()
        answer = orjson.loads(text) if text.startswith("{") else {"note": text}
        saved = answer.get("data", answer)
        return {name: saved[name].strip() for name in {"note"} | ({"publicKey"} & saved.keys())}
    except (ValueError, KeyError, TypeError, AttributeError):
        raise SetupError(f"{path} holds no checkpoint's note, in UTF-8") from None


def _earlier(path: Path, verifier: Verifier) -> Checkpoint:
    try:
        return verifier.checkpoint(_saved_in(path)["note"])
    except BadNote as bad:
        raise SetupError(f"{path}: {bad}") from None
