"""Merging a batch's changes must give the rows that applying them one by one would."""

from contextlib import closing

from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from sqlalchemy import Column, Table

from infra.readmodels.batch import Batch
from infra.readmodels.projection import NUMBER, TEXT, Count, Delete, Insert, Projection, Update

toy = Projection("toy", version=1)
NOTES = Table("notes", toy.tables, Column("id", NUMBER, primary_key=True), Column("text", TEXT))
COUNTS = Table(
    "counts",
    toy.tables,
    Column("id", NUMBER, primary_key=True),
    Column("kind", TEXT, primary_key=True),
    Column("count", NUMBER),
)
STEP = st.tuples(
    st.sampled_from(["insert", "update", "delete", "count", "uncount"]),
    st.integers(0, 2),
    st.sampled_from(["a", "tab\t\\N\n", None]),
)


def changes_for(verb, key, text, notes, counts):
    if verb == "insert" and key not in notes:
        notes[key] = text
        yield Insert(NOTES, {"id": key, "text": text})
    elif verb == "update":
        notes |= {key: text} if key in notes else {}
        yield Update(NOTES, key, {"text": text})
    elif verb == "delete":
        notes.pop(key, None)
        yield Delete(NOTES, key)
    elif verb == "count":
        counts[key] = counts.get(key, 0) + 2
        yield Count(COUNTS, (key, "k"), 2)
    elif verb == "uncount":
        counts.pop(key, None)
        yield Delete(COUNTS, (key, "k"))


def test_batches_equal_one_change_at_a_time(store):
    with closing(store.catalog.open(store.catalog.begin(toy))) as build, build.lead() as connection:
        build.create_tables(connection, toy)
        notes, counts = {}, {}

        @settings(max_examples=150, suppress_health_check=list(HealthCheck))
        @given(st.lists(STEP, max_size=12))
        def check(steps):
            batch = Batch()
            for step in steps:
                for change in changes_for(*step, notes, counts):
                    batch.add(change)
            with build.database.transaction(connection):
                batch.write(build, connection)
            assert dict(connection.execute(NOTES.select()).all()) == notes
            assert {id: count for id, _, count in connection.execute(COUNTS.select())} == counts

        check()
