"""Properties of what clients hand back to us: cursors, positions and exports."""

from contextlib import suppress
from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from api.streams.sse import last_event_id
from infra.errors import Invalid, SetupError
from infra.log.row import MAX_POSITION, Row, audit_hash
from infra.proofs import exports, merkle
from infra.proofs.notes import Checkpoint, Signer
from infra.proofs.tree import Leaf
from infra.readmodels.cursors import decode_cursor, encode_cursor

SIGNER = Signer("threadlog/test", bytes(32))
KEYS = st.lists(st.text() | st.integers(0, MAX_POSITION), min_size=1, max_size=3)


@given(KEYS, st.integers(0), st.text(min_size=1, max_size=2))
def test_a_cursor_opens_only_as_it_was_sealed(key, at, inserted):
    cursor = encode_cursor(b"key", key, "by age")
    assert decode_cursor(b"key", cursor, "by age") == key
    at %= len(cursor)
    for damaged, order in (
        (cursor, "by name"),
        (cursor[:at], "by age"),
        (cursor[:at] + inserted + cursor[at:], "by age"),
    ):
        with pytest.raises(Invalid):
            decode_cursor(b"key", damaged, order)


@given(st.text(min_size=1) | st.integers().map(str))
def test_a_position_is_its_own_digits_or_is_refused(text):
    position = None
    with suppress(Invalid):
        position = last_event_id(SimpleNamespace(header=lambda _: text))
    is_one = set(text) <= set("0123456789") and len(text) <= 20 and int(text) <= MAX_POSITION
    assert position == (int(text) if is_one else None)


def export():
    frontier, rows, writer = merkle.Frontier(), [], exports.Writer(SIGNER)
    for n in range(3):
        row = Row(
            n + 1,
            "c",
            True,
            f"thing:{n}",
            1,
            "thing.made",
            1,
            "test",
            "all",
            None,
            None,
            "actor",
            '{"digests":{}}',
            "",
        )
        frontier.add(leaf := audit_hash(row))
        rows.append((Leaf(n, row.position, leaf), row))
    note = SIGNER.sign(Checkpoint("threadlog/test", 3, frontier.root()))
    header = writer.header(note, {}, False, None)
    entries = [writer.entry(leaf, row, exports.Values({}), None) for leaf, row in rows]
    return header, b"".join(entries), writer.end()


def verified(content):
    return exports.verify(content.splitlines(), SIGNER.verifier, None, print).entries


@given(st.integers(0), st.integers(1, 40), st.binary(max_size=4))
def test_damage_to_an_exports_entries_is_named_by_its_line(at, cut, inserted):
    header, entries, end = export()
    at %= len(entries)
    damaged = entries[:at] + inserted + entries[at + cut :]
    assert verified(header + entries + end) == 3
    if b"".join(damaged.split()) != b"".join(entries.split()):
        with pytest.raises(SetupError, match=r"^line \d+: "):
            verified(header + damaged + end)
