"""Checking an organization's rows against its tree, and their private values against digests."""

import heapq
from collections.abc import Iterator
from itertools import groupby
from operator import attrgetter
from typing import Any, NamedTuple

import orjson

from infra.log.erasures import Erasures
from infra.log.model import EVENTS
from infra.log.recorder import Recorder
from infra.log.row import Row, audit_hash, is_well_formed, private_digest
from infra.proofs.merkle import Frontier
from infra.proofs.notes import BadNote
from infra.proofs.tree import Leaf, Tree, sealed_upto


class IntegrityFault(NamedTuple):
    position: int | None
    reason: str


def paired(
    recorder: Recorder, tree: Tree, size: int, upto: int
) -> Iterator[tuple[Leaf | None, Row | None]]:
    """Yield each leaf with its row, in order of position. If either is missing, it is None."""
    rows = recorder.all_of(tree.organization, upto)
    both: Iterator[Any] = heapq.merge(tree.leaves(size), rows, key=attrgetter("position"))
    for _, same in groupby(both, attrgetter("position")):
        first, *others = same
        last = others[-1] if others else first
        yield first if type(first) is Leaf else None, last if type(last) is Row else None


def altered_value(digests: dict[str, str], private: dict[str, Any]) -> str | None:
    """Return the name of a private value that does not match its digest, or None if all do."""
    for name, entry in private.items():
        if not (isinstance(entry, list) and [*map(type, entry)] == [str] * 3):
            return name
        # The digest joins its three parts with newlines. If the first two could hold one, a value's
        # first line could be moved into them without changing the digest.
        if "\n" in entry[0] + entry[1] or private_digest(*entry) != digests.get(name):
            return name
    return None


def first_fault(recorder: Recorder, tree: Tree) -> tuple[int, IntegrityFault | None]:
    """Verify an organization's log against its tree. This blocks.

    Return how many rows were found intact, and the first fault, or None if there is none.
    """
    # The position is read before the checkpoint, so the checkpoint covers at least that much.
    upto, note = sealed_upto(recorder.database), tree.latest_note()
    try:
        checkpoint = tree.signer.verifier.checkpoint(note or "")
    except BadNote:
        return 0, IntegrityFault(
            None, "The checkpoint is missing, or is not signed by this store's key."
        )
    frontier, erasures = Frontier(), Erasures(recorder, tree.organization)
    for leaf, row in paired(recorder, tree, checkpoint.size, recorder.head()):
        if leaf is None and row and row.position > upto and frontier.size == checkpoint.size:
            break
        if reason := _fault(leaf, row, erasures):
            return frontier.size, IntegrityFault((row or leaf).position, reason)  # type: ignore[union-attr]
        assert leaf
        frontier.add(leaf.hash)
    if frontier.root() != checkpoint.root:
        return 0, IntegrityFault(None, "The log and its hashes agree, but are not what was signed.")
    if not tree.upper_tiles_match(checkpoint.size):
        return frontier.size, IntegrityFault(
            None, "The log is whole, but the stored tree is damaged."
        )
    moving = [name for name, event in EVENTS.items() if event.AGGREGATE.MOVES]
    if (hidden_at := recorder.first_hidden_position(tree.organization, moving)) is not None:
        return frontier.size, IntegrityFault(
            hidden_at, "This event was put where no audit would show it."
        )
    if (false_at := recorder.snapshots.first_false_position(tree.organization)) is not None:
        return frontier.size, IntegrityFault(
            false_at, "The snapshot taken at this event differs from what the log says."
        )
    return frontier.size, None


def _fault(leaf: Leaf | None, row: Row | None, erasures: Erasures) -> str | None:
    if row is None:
        return "This event was sealed, and is no longer in the log."
    if leaf is None:
        return "This event is in the log, but was not there when its place was sealed."
    if not (is_well_formed(row) and audit_hash(row) == leaf.hash):
        return "This event is not the one that was sealed."
    digests = orjson.loads(row.body)["digests"]
    try:
        private = dict(orjson.loads(row.private))
    except (ValueError, TypeError):
        return "Its private values are not JSON."
    if name := altered_value(digests, private):
        return f"Its private value {name!r} does not match its digest."
    for name in digests.keys() - private.keys():
        if not erasures.explain(row, name):
            return f"Its private value {name!r} is missing, and no erasure explains that."
    return None
