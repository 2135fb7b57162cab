"""An auditor's export as JSON lines: writing one, and checking one with no store."""

import codecs
import json
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import orjson

from infra.errors import SetupError
from infra.log.row import Row, audit_hash
from infra.proofs import merkle
from infra.proofs.integrity import altered_value
from infra.proofs.notes import BadNote, Checkpoint, Verifier, from_text, to_text
from infra.proofs.tree import Leaf

FORMAT, VERSION = "threadlog-audit", 1
_HASHED = Row._fields[:-1]


def header_line(note: str, filters: dict[str, Any], consistency: dict[str, Any] | None) -> bytes:
    header = {"format": FORMAT, "version": VERSION, "checkpoint": note, "filters": filters}
    return _line(header | {"consistency": consistency})


def entry_line(
    line: int, leaf: Leaf | None, row: Row, private: dict[str, Any], proof: list[bytes] | None
) -> bytes:
    """The leaf is the sealer's, so a row that has changed since shows on its own line."""
    entry = {
        "line": line,
        "index": leaf and leaf.number,
        "leaf": leaf and to_text(leaf.hash),
        "row": dict(zip(_HASHED, row, strict=False)) | {"ends_command": bool(row.ends_command)},
        "private": private,
    }
    return _line(entry if proof is None else entry | {"proof": list(map(to_text, proof))})


def end_line(line: int) -> bytes:
    return _line({"line": line, "end": True})


def _line(value: object) -> bytes:
    """`repr` is for a column that has been given bytes."""
    return orjson.dumps(value, repr, orjson.OPT_APPEND_NEWLINE)


class Verified(NamedTuple):
    checkpoint: Checkpoint
    entries: int
    whole: bool


class _Bad(Exception):
    pass


def verify(
    lines: Iterable[bytes], key: Verifier, earlier: Checkpoint | None, read: Callable[[int], None]
) -> Verified:
    """Raises `SetupError`, which names the first bad line."""
    check, number, size = None, 0, 0
    try:
        for number, line in enumerate(lines, 1):
            if line.strip():
                value = _parsed(line.removeprefix(codecs.BOM_UTF8).strip())
                if check:
                    check.take(value)
                else:
                    check = _Check(value, key, earlier)
            size += len(line)
            if number % 10_000 == 0:
                read(size)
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
    return Verified(check.checkpoint, check.entries, check.whole)


def _parsed(line: bytes) -> Any:
    value = orjson.loads(line)
    if orjson.dumps(value) != line:
        json.loads(line, object_pairs_hook=_refuse_repeats)
    return value


def _refuse_repeats(pairs: list[tuple[str, Any]]) -> None:
    if len(dict(pairs)) < len(pairs):
        raise _Bad("a key is given twice")


class _Check:
    def __init__(self, header: dict[str, Any], key: Verifier, earlier: Checkpoint | None) -> None:
        if (header["format"], header["version"]) != (FORMAT, VERSION):
            raise _Bad("this is not a revision log's export, or it is from a later release")
        self._only(header, "format", "version", "checkpoint", "filters", "consistency")
        self.checkpoint, self.whole = key.checkpoint(header["checkpoint"]), not header["filters"]
        self.entries, self.ended = 0, False
        self._earlier, self._frontier, self._last_index = earlier, merkle.Frontier(), -1
        if earlier and earlier.size > self.checkpoint.size:
            raise _Bad(
                f"the export's tree has {self.checkpoint.size:,} events, and the checkpoint given"
                f" has {earlier.size:,}: the log was cut, or the export is older{self._restored()}"
            )
        if earlier and not self.whole:
            self._check_consistency(earlier, header["consistency"])

    def take(self, value: dict[str, Any]) -> None:
        if self.ended or value["line"] != self.entries + 2:
            raise _Bad("a line is missing before this one, or this one is out of place")
        if value == {"line": value["line"], "end": True}:
            return self._end()
        self._only(
            value, "line", "index", "leaf", "row", "private", *() if self.whole else ["proof"]
        )
        row = Row(**value["row"], private="")
        leaf, index, at = audit_hash(row), value["index"], f"the event at position {row.position}"
        if index is None or to_text(leaf) != value["leaf"]:
            raise _Bad(f"{at} is not the one that was sealed")
        if name := altered_value(orjson.loads(row.body)["digests"], value["private"]):
            raise _Bad(f"{at} has a private value, {name!r}, that does not match its digest")
        if index <= self._last_index or (self.whole and index != self.entries):
            raise _Bad(f"{at} is out of place, or one before it is missing")
        if self.whole:
            self._grow(leaf)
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

    def _only(self, value: dict[str, Any], *keys: str) -> None:
        if others := value.keys() - keys:
            raise _Bad(f"it has a key, {min(others)!r}, that nothing vouches for")

    def _grow(self, leaf: bytes) -> None:
        self._frontier.add(leaf)
        earlier = self._earlier
        if (
            earlier
            and earlier.size == self._frontier.size
            and earlier.root != self._frontier.root()
        ):
            raise _Bad(
                f"the events up to here are not those of the checkpoint given{self._restored()}"
            )

    def _end(self) -> None:
        self.ended = True
        if self.whole and self.entries != self.checkpoint.size:
            raise _Bad(
                f"there are {self.entries:,} events, but {self.checkpoint.size:,} were signed"
            )
        if self.whole and self._frontier.root() != self.checkpoint.root:
            raise _Bad(
                "the events are not those that were signed: some were rewritten, hashes and all"
            )

    def _check_consistency(self, earlier: Checkpoint, given: dict[str, Any] | None) -> None:
        if earlier.size != self.checkpoint.size and not (given and given["from"] == earlier.size):
            raise _Bad(f"a filtered export needs consistentWith={earlier.size} for that checkpoint")
        proof = (
            list(map(from_text, given["proof"]))
            if given and earlier.size != self.checkpoint.size
            else []
        )
        if not merkle.is_consistent(*earlier[1:], *self.checkpoint[1:], proof):
            raise _Bad(f"the export's tree does not extend the checkpoint given{self._restored()}")

    def _restored(self) -> str:
        same = self._earlier is None or self._earlier.origin == self.checkpoint.origin
        return "" if same else " (the store was restored between the two)"
