"""Reading the rows that a restore lost from an auditor's export."""

import codecs
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import chain, islice
from pathlib import Path
from typing import IO

import orjson

from infra.errors import SetupError
from infra.log.old_log import PAGE_ROWS, Lost, count_shared
from infra.log.recorder import Recorder
from infra.log.row import DAMAGE, Row
from infra.proofs import exports
from infra.proofs.notes import BadNote, Signer, Verifier
from infra.secrets.keys import KeyRing


@contextmanager
def lost_from_export(recorder: Recorder, keys: KeyRing, path: Path) -> Iterator[Lost]:
    """Verify the whole export with this store's key, before any of its rows is used."""
    with path.open("rb") as file:
        key = _key_for(file.readline(2**20), keys)
        file.seek(0)
        if exports.verify(file, key, None, lambda _: None).filters:
            # It could have a deactivation, and lack the reactivation that followed.
            raise SetupError("the export is filtered, so it does not show how things ended")
        file.seek(0)
        rows, shared_upto = _rows(file), 0
        while page := list(islice(rows, PAGE_ROWS)):
            shared = count_shared(recorder, page)
            shared_upto = page[shared - 1].position if shared else shared_upto
            if page := page[shared:]:
                break
        yield Lost(shared_upto, chain(page, rows))


def _key_for(header: bytes, keys: KeyRing) -> Verifier:
    try:
        note = orjson.loads(header.removeprefix(codecs.BOM_UTF8))["checkpoint"]
        name = "/".join(note.partition("\n")[0].split("/")[:2])
        key = Signer(name, keys.checkpoints).verifier
        key.open(note)
    except BadNote:
        raise SetupError("the source is not of this store: another key signed it") from None
    except DAMAGE:
        raise SetupError(
            "the source is a file, but not an audit export in jsonl; for a store, give its folder"
        ) from None
    return key


def _rows(file: IO[bytes]) -> Iterator[Row]:
    lines = (line.removeprefix(codecs.BOM_UTF8) for line in file if line.strip())
    for entry in map(orjson.loads, islice(lines, 1, None)):
        if entry.get("end") is not True:
            yield Row(**entry["row"], private=orjson.dumps(entry["private"]).decode())
