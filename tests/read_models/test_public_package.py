"""The package `threadlog`: what it refuses, and that its testing helper agrees with the runner."""

import json
import re
from contextlib import closing
from datetime import UTC, date, datetime

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from commands.chat.message import Message, MessagePosted
from infra.ids import new_id
from infra.log.codec import EventMetadata
from infra.log.row import INSTANCE, Row
from infra.log.unit import NOTHING, UnitOfWork
from infra.readmodels.pager import Pager
from projections.audit.entries import entry_view
from projections.installed.adapter import InstalledProjection
from projections.installed.event_types import event_types
from tests.harness.manual import section
from tests.harness.packages import EXAMPLE, example_source
from tests.harness.releases import ROOT
from threadlog import ReadModel, ReadModelError
from threadlog._events import EVENT_TYPES
from threadlog.testing import event, fold
from workers.projections.runner import Runner

SAMPLES = [
    Row(**json.loads(line)) for line in (ROOT / "tests/log/samples.jsonl").read_text().splitlines()
]
COLUMNS = {"a": int, "b": int, "text": str, "flag": bool, "day": date}


def folding(changes, private=()):
    model = ReadModel(version=1)
    table = model.table("rows", key={"id": str}, columns=COLUMNS)
    model.on("message.posted", private=private)(lambda event: changes(table, event))
    return model


def shipped_event_types():
    """Other tests declare events of their own."""
    return {name: fields for name, fields in event_types().items() if not name.startswith("test.")}


def test_the_package_lists_todays_events():
    assert json.loads(EVENT_TYPES.read_text()) == shipped_event_types(), "Run `make generate`."


def test_the_manual_shows_the_example_and_its_test_passes(monkeypatch):
    def code(heading):
        return re.search(r"```python\n(.*?)```", section("docs/read-models.md", heading), re.S)[1]

    assert example_source().endswith(code("Write one"))
    monkeypatch.syspath_prepend(EXAMPLE)
    exec(code("Test it"), {})


def test_every_event_reaches_a_fold_with_its_documented_fields_and_no_secret():
    model, seen, types = ReadModel(version=1), [], shipped_event_types()
    model.table("rows", key={"id": str})
    for name, fields in types.items():
        if fields["of_organization"]:
            model.on(name, private=fields["private"])(lambda event: seen.append(event) or ())
    projection, secrets, withheld = InstalledProjection("all", model), 0, 0
    for row in SAMPLES:
        seen.clear()
        projection.fold(row)
        fields, stored = types[row.name], json.loads(row.private)
        if row.organization == INSTANCE:
            assert not seen
            continue
        (got,), entry = seen, entry_view(row)
        assert (got.name, got.position, got.at, got.actor, got.resource_id, got.organization) == (
            *(entry["action"], entry["position"], entry["createdAt"], entry["actorId"]),
            *(entry["resourceId"], entry["organizationId"]),
        )
        assert set(got._fields) == {*fields["plain"], *fields["private"]}
        for name in stored.keys() & fields["private"]:
            is_withheld = row.audience.startswith(("session:", "legal_hold:"))
            assert got[name] == (None if is_withheld else stored[name][2])
            withheld += is_withheld
        secrets += len(stored.keys() & fields["secret"])
    assert secrets and withheld


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda m: m.on("message.post"), "did you mean message.posted"),
        (lambda m: m.on("account.created"), "belongs to no organization"),
        (lambda m: m.on("secret.created", private=["sealed_value"]), "is secret"),
        (lambda m: m.on("message.posted", private=["contents"]), "did you mean content"),
        (lambda m: m.on("message.posted", private="content"), "takes a list"),
        (lambda m: m.on("message.posted", private=["user_id"]), "is not private"),
        (lambda m: m.on(print), "name is a str"),
        (lambda m: m.table('a"; --', key={"id": str}), "cannot name a table"),
        (lambda m: m.table("checkpoint", key={"id": str}), "reserved"),
        (lambda m: m.table("a", key={}), "needs a key"),
        (lambda m: m.table("a", key=["id"]), "map names to types"),
        (lambda m: m.table("a", key={"organization": str}), "reserved"),
        (lambda m: m.table("a", key={"limit": str}), "reserved"),
        (lambda m: m.table("a", key={"id": str}, columns={"xmin": int}), "reserved"),
        (lambda m: m.table("a", key={"id": str}, columns={"id": str}), "both in the key"),
        (lambda m: m.table("a", key={"id": str}, columns={"x": float}), "must be one of"),
        (lambda m: [m.table("a", key={"id": str}) for _ in "12"], "declared twice"),
        (lambda m: ReadModel(version="2"), "a version is an int"),
        (lambda m: fold(m, []), "at least one table"),
        (lambda m: event("message.posted", {"channel": "a"}), "did you mean channel_id"),
        (lambda m: event("mesage.posted"), "there is no event"),
    ],
)
def test_a_mistake_in_a_declaration_is_named(mistake, message):
    with pytest.raises(ReadModelError, match=message):
        mistake(ReadModel(version=1))


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        (lambda t, e: [t.put(id="a", text=e["content"])], "declare it with private"),
        (lambda t, e: [t.put(id=e["chanel_id"])], "did you mean channel_id"),
        (lambda t, e: [t.put(id=None)], "needs a value"),
        (lambda t, e: [t.put(id="é" * 251)], "over 500 bytes"),
        (lambda t, e: [t.put(id="a", txt="a")], "did you mean text"),
        (lambda t, e: [t.put(id="a", organization="b")], "has no column organization"),
        (lambda t, e: [t.put(id="a", text="\0")], "NUL"),
        (lambda t, e: [t.put(id="\ud800")], "surrogate"),
        (lambda t, e: [t.put(id="a", text="a" * (2**20 + 1))], "over 1 MiB"),
        (lambda t, e: [t.put(id="a", a=2**53)], "no integer beyond"),
        (lambda t, e: [t.put(id="a", a=True)], "takes int, not bool"),
        (lambda t, e: [t.put(id="a", day=datetime.now(UTC))], "takes date, not datetime"),
        (lambda t, e: [t.add(id="a", text="a")], "add takes only an int"),
        (lambda t, e: [t.add(id="a", a=2**52)] * 2, "the sum in rows.a"),
        (lambda t, e: [t.delete(id="a", a=1)], "only the key"),
        (lambda t, e: None, "must yield its changes"),
        (lambda t, e: [{"id": "a"}], "yielded dict"),
        (lambda t, e: iter(lambda: t.put(id="a"), None), "over 10,000 changes"),
        (lambda t, e: [ReadModel(version=1).table("rows", key={"a": int}).put(a=1)], "another"),
    ],
)
def test_a_mistake_in_a_fold_is_named(changes, message):
    with pytest.raises(ReadModelError, match=message):
        fold(folding(changes), [event("message.posted", {"content": "words"})])


NUMBER = st.integers(-3, 3)
VALUES = {
    "a": NUMBER | st.none(),
    "b": NUMBER,
    "text": st.sampled_from(["", "tab\t\\N%s\n😀", None]),
    "flag": st.sampled_from([True, False, None]),
    "day": st.sampled_from([date(2027, 1, 2), None]),
}
KEY = {"id": st.sampled_from(["a", "B", "é"])}
STEP = st.one_of(
    st.tuples(st.just("put"), st.fixed_dictionaries(KEY, optional=VALUES)),
    st.tuples(st.just("add"), st.fixed_dictionaries(KEY, optional={"a": NUMBER, "b": NUMBER})),
    st.tuples(st.just("delete"), st.fixed_dictionaries(KEY)),
)


def test_the_helper_agrees_with_the_runner_however_the_log_is_cut(store):
    scripts = {}
    model = folding(lambda t, e: [getattr(t, verb)(**it) for verb, it in scripts[e.resource_id]])
    projection = InstalledProjection("toy", model)
    table, build = projection.listed["rows"], store.catalog.open(store.catalog.begin(projection))

    def append(id, organization):
        unit = UnitOfWork(NOTHING, EventMetadata(new_id()))
        ids = dict.fromkeys(["thread_id", "channel_id", "user_id"], id)
        posted = MessagePosted(**ids, run_id=None, root_message_id=None, attachment_ids=[])
        unit.record(Message(id, organization), posted)
        store.recorder.append(unit.rows(), [])

    with closing(build), build.lead() as connection:
        runner = Runner(store, projection, build, connection)

        @settings(max_examples=60, suppress_health_check=list(HealthCheck))
        @given(st.lists(st.tuples(st.lists(STEP, max_size=4), st.booleans()), max_size=8))
        def check(events):
            organization, made = new_id(), []
            for steps, ends_a_batch in events:
                scripts[id := new_id()] = steps
                made.append(event("message.posted", resource_id=id))
                append(id, organization)
                while ends_a_batch and runner.step():
                    pass
            while runner.step():
                pass
            assert runner.checkpoint.error is None
            query = table.page(Pager(b"key", 10), organization, {}, descending=False)
            stored = [table.view(row) for row in build.read_blocking(query)[0].rows]
            assert json.dumps(stored) == json.dumps(fold(model, made)["rows"], default=str)

        check()
