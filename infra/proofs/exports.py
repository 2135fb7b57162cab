"""Writing an auditor's export as JSON lines, and verifying one without access to the store."""

import codecs
import json
from collections.abc import Callable, Iterable, Sequence
from hashlib import sha256
from typing import Any, NamedTuple

import orjson

from infra.errors import SetupError
from infra.log.row import Row, audit_hash
from infra.proofs import merkle
from infra.proofs.integrity import altered_value
from infra.proofs.notes import BadNote, Checkpoint, Signer, Verifier, from_text, to_text
from infra.proofs.tree import Leaf

FORMAT, VERSION = "threadlog-audit", 2
_HASHED = Row._fields[:-1]


class Values(NamedTuple):
    """The private values of one row in an export. Any that is not named here is withheld."""

    shown: dict[str, Any]
    erased: Sequence[str] = ()
    missing: Sequence[str] = ()
    """The names of values that are gone from the row, though no erasure explains that."""


class _Digest:
    """A running hash of the lines' values, which does not depend on how their JSON is formatted."""

    def __init__(self) -> None:
        self._hash = sha256()

    def add(self, value: object) -> None:
        options = orjson.OPT_SORT_KEYS | orjson.OPT_APPEND_NEWLINE
        self._hash.update(orjson.dumps(value, repr, options))

    def as_note_text(self) -> str:
        """Return the hash as the text of a note to sign.

        No checkpoint has this first line, so neither kind of note can be mistaken for the other.
        """
        return f"{FORMAT} export\n{to_text(self._hash.digest())}\n"


class Writer:
    """An encoder for an export's lines, in order. The last line signs all the others."""

    def __init__(self, signer: Signer) -> None:
        self._signer, self._digest, self._lines = signer, _Digest(), 0

    def header(
        self, note: str, filters: dict[str, Any], content: bool, consistency: dict[str, Any] | None
    ) -> bytes:
        header = {"format": FORMAT, "version": VERSION, "checkpoint": note, "filters": filters}
        return self._next(header | {"content": content, "consistency": consistency})

    def entry(
        self, leaf: Leaf | None, row: Row, values: Values, proof: list[bytes] | None
    ) -> bytes:
        """Return the line for one event.

        `leaf` is the hash stored when the event was sealed, so if the row has changed since,
        verification fails at this very line.
        """
        entry: dict[str, Any] = {
            "line": self._lines + 1,
            "index": leaf and leaf.number,
            "leaf": leaf and to_text(leaf.hash),
            "row": dict(zip(_HASHED, row, strict=False)) | {"ends_command": bool(row.ends_command)},
            "private": values.shown,
        }
        if values.erased:
            entry["erased"] = values.erased
        if values.missing:
            entry["missing"] = values.missing
        if proof is not None:
            entry["proof"] = list(map(to_text, proof))
        return self._next(entry)

    def end(self) -> bytes:
        signature = self._signer.note(self._digest.as_note_text())
        return _line({"line": self._lines + 1, "end": True, "signature": signature})

    def _next(self, value: dict[str, Any]) -> bytes:
        self._lines += 1
        self._digest.add(value)
        return _line(value)


def _line(value: object) -> bytes:
    """Encode one line of JSON. `repr` handles a damaged column that holds bytes."""
    return orjson.dumps(value, repr, orjson.OPT_APPEND_NEWLINE)


class Verified(NamedTuple):
    checkpoint: Checkpoint
    entries: int
    filters: dict[str, Any]
    is_signed: bool
    """False for format 1, in which anyone can change the filters or leave out lines and values."""
    withheld: int
    """How many private values are left out. In format 1, that includes erased ones."""
    erased: int


class _Bad(Exception):
    pass


def verify(
    lines: Iterable[bytes],
    key: Verifier,
    earlier: Checkpoint | None,
    on_progress: Callable[[int], None],
    on_entry: Callable[[dict[str, Any]], None] | None = None,
) -> Verified:
    """Verify an export, and return a summary. Raise `SetupError` that names the first bad line.

    If `earlier` is given, the export must extend that checkpoint. `on_progress` is called now and
    then with the number of bytes read, and `on_entry` with each event's line once it has passed.
    """
    check, number, size = None, 0, 0
    try:
        for number, line in enumerate(lines, 1):
            if line.strip():
                value = _parsed(line.removeprefix(codecs.BOM_UTF8).strip())
                if check:
                    check.check_line(value)
                    if on_entry and not check.ended:
                        on_entry(value)
                else:
                    check = _Check(value, key, earlier)
            size += len(line)
            if number % 10_000 == 0:
                on_progress(size)
        number += 1
        if not (check and check.ended):
            raise _Bad("the file is cut short here")
    except (_Bad, BadNote) as bad:
        raise SetupError(f"line {number}: {bad}") from None
    except (ValueError, TypeError, KeyError, AttributeError):
        fault = (
            "it is damaged or cut short" if check else "this is not an export in jsonl, in UTF-8"
        )
        raise SetupError(f"line {number}: {fault}") from None
    return Verified(
        check.checkpoint,
        check.entries,
        check.filters,
        check.is_signed,
        check.withheld,
        check.erased,
    )


def _parsed(line: bytes) -> Any:
    """Parse a line, and refuse a repeated key, which other parsers might read differently."""
    value = orjson.loads(line)
    if orjson.dumps(value) != line:
        json.loads(line, object_pairs_hook=_refuse_repeats)
    return value


def _refuse_repeats(pairs: list[tuple[str, Any]]) -> None:
    if len(dict(pairs)) < len(pairs):
        raise _Bad("a key is given twice")


class _Check:
    """The state of verifying one export, line by line."""

    def __init__(self, header: dict[str, Any], key: Verifier, earlier: Checkpoint | None) -> None:
        if header["format"] != FORMAT or header["version"] not in (1, VERSION):
            raise _Bad("this is not a revision log's export, or it is from a later release")
        self.is_signed = header["version"] > 1
        known = ("format", "version", "checkpoint", "filters", "consistency")
        self._require_only_keys(header, *known, *["content"] * self.is_signed)
        self.checkpoint, self.filters = key.checkpoint(header["checkpoint"]), header["filters"]
        self.is_unfiltered, self.ended = not self.filters, False
        self.entries = self.withheld = self.erased = 0
        self._key, self._digest = key, _Digest()
        self._digest.add(header)
        self._earlier, self._frontier, self._last_index = earlier, merkle.Frontier(), -1
        if earlier and earlier.size > self.checkpoint.size:
            raise _Bad(
                f"the export's tree has {self.checkpoint.size:,} events, and the checkpoint given"
                f" has {earlier.size:,}: the log was cut, or the export is older"
                f"{self._restore_hint()}"
            )
        if earlier and not self.is_unfiltered:
            self._check_consistency(earlier, header["consistency"])

    def check_line(self, value: dict[str, Any]) -> None:
        if self.ended or value["line"] != self.entries + 2:
            raise _Bad("a line is missing before this one, or this one is out of place")
        if value.get("end") is True:
            return self._end(value)
        self._digest.add(value)
        optional = [*["proof"] * (not self.is_unfiltered), *["erased", "missing"] * self.is_signed]
        self._require_only_keys(value, "line", "index", "leaf", "row", "private", *optional)
        row = Row(**value["row"], private="")
        leaf, index, at = audit_hash(row), value["index"], f"the event at position {row.position}"
        if index is None or to_text(leaf) != value["leaf"]:
            raise _Bad(f"{at} is not the one that was sealed")
        body, erased = orjson.loads(row.body), len(value.get("erased", ()))
        digests = body["digests"]
        if "format" in body and not self.is_signed:
            raise _Bad(f"{at} is from a release that signs its exports, and the signature is gone")
        if name := altered_value(digests, value["private"]):
            raise _Bad(f"{at} has a private value, {name!r}, that does not match its digest")
        for name in value.get("missing", ()):
            raise _Bad(f"{at} has lost its private value {name!r}, and no erasure explains that")
        self.erased += erased
        self.withheld += len(digests) - len(value["private"]) - erased
        if index <= self._last_index or (self.is_unfiltered and index != self.entries):
            raise _Bad(f"{at} is out of place, or one before it is missing")
        if self.is_unfiltered:
            self._add_leaf(leaf)
        elif not merkle.is_included(
            leaf,
            index,
            self.checkpoint.size,
            list(map(from_text, value["proof"])),
            self.checkpoint.root,
        ):
            raise _Bad(f"{at} is not in the signed tree")
        self.entries, self._last_index = self.entries + 1, index
        return None

    def _require_only_keys(self, value: dict[str, Any], *keys: str) -> None:
        if others := value.keys() - keys:
            raise _Bad(f"it has a key, {min(others)!r}, that nothing vouches for")

    def _add_leaf(self, leaf: bytes) -> None:
        self._frontier.add(leaf)
        earlier = self._earlier
        if (
            earlier
            and earlier.size == self._frontier.size
            and earlier.root != self._frontier.root()
        ):
            raise _Bad(
                f"the events up to here are not those of the checkpoint given{self._restore_hint()}"
            )

    def _end(self, last: dict[str, Any]) -> None:
        self._require_only_keys(last, "line", "end", *["signature"] * self.is_signed)
        self.ended = True
        if self.is_unfiltered and self.entries != self.checkpoint.size:
            raise _Bad(
                f"there are {self.entries:,} events, but {self.checkpoint.size:,} were signed"
            )
        if self.is_unfiltered and self._frontier.root() != self.checkpoint.root:
            raise _Bad(
                "the events are not those that were signed: some were rewritten, hashes and all"
            )
        if self.is_signed and not self._is_signed_by(last["signature"]):
            raise _Bad(
                "the export is not as the server signed it: a filter, an entry or a value has been"
                " changed or removed"
            )

    def _is_signed_by(self, note: str) -> bool:
        try:
            return self._key.open(note) == self._digest.as_note_text()
        except BadNote:
            return False

    def _check_consistency(self, earlier: Checkpoint, given: dict[str, Any] | None) -> None:
        if earlier.size != self.checkpoint.size and not (given and given["from"] == earlier.size):
            raise _Bad(f"a filtered export needs consistentWith={earlier.size} for that checkpoint")
        proof = (
            list(map(from_text, given["proof"]))
            if given and earlier.size != self.checkpoint.size
            else []
        )
        if not merkle.is_consistent(*earlier[1:], *self.checkpoint[1:], proof):
            raise _Bad(
                f"the export's tree does not extend the checkpoint given{self._restore_hint()}"
            )

    def _restore_hint(self) -> str:
        same = self._earlier is None or self._earlier.origin == self.checkpoint.origin
        return "" if same else " (the store was restored between the two)"
