"""An installed read model on a running server: its list, its upkeep, and its faults."""

import pytest

from infra.readmodels.build import Entry, State
from infra.readmodels.declaration import Declaration
from infra.readmodels.projection import Projection
from projections.registry import PROJECTIONS
from tests.harness.packages import example_source
from tests.harness.people import data, position, refused
from tests.harness.waiting import wait_for
from workers.projections.pacing import ReadModelPacer
from workers.projections.projector import builds_to_run

DAYS, OPS = "/api/read-models/per_day/days", "/api/ops/projections"
GRID = """
    model = ReadModel(version=1)
    grid = model.table("grid", key={"day": date, "select": int, "who": str}, columns={"n": int})

    @model.on("message.posted")
    def fill(event):
        for day in (1, 2, 3):
            for number in (-1, 9, 10):
                for who in (" a", "b'%"):
                    yield grid.add(day=date(2027, 1, day), select=number, who=who, n=1)
"""


def failing(statement):
    return f"""
        model = ReadModel(version=1)
        rows = model.table("rows", key={{"id": str}}, columns={{"n": int}})

        @model.on("message.posted", private=["content"])
        def fold(event):
            if event["content"] == "poison":
                {statement}
            yield rows.add(id="all", n=1)
    """


def statuses(owner):
    return {row["name"]: row for row in owner.everything(OPS)}


def test_rows_are_paged_and_filtered_within_an_organization(host, packages):
    packages.install("cells", GRID)
    server, path = host.serve(), "/api/read-models/cells/grid"
    owner, outsider = server.bootstrap(), host.new_organization(server)
    owner.say(owner.new_channel(), "once")
    rows = owner.everything(path, limit=4)
    assert rows == [
        {"day": f"2027-01-0{day}", "select": number, "who": who, "n": 1}
        for day in (1, 2, 3)
        for number in (-1, 9, 10)
        for who in (" a", "b'%")
    ]
    assert outsider.everything(path) == []
    outsider.say(outsider.new_channel(), "elsewhere")
    assert owner.everything(path, limit=7, order="desc") == rows[::-1]
    for filters, wanted in [
        ({"day": "2027-01-02"}, rows[6:12]),
        ({"day.from": "2027-01-02", "day.to": "2027-01-02"}, rows[6:12]),
        ({"day": "2027-01-01", "select.from": 0}, rows[2:6]),
        ({"who": " a"}, rows[::2]),
        ({"day.from": "2027-01-03", "select.to": 9, "who": "b'%"}, [rows[13], rows[15]]),
    ]:
        assert owner.everything(path, limit=2, **filters) == wanted, filters

    cursor = owner.get(path, params={"limit": 1}).json()["meta"]["nextCursor"]
    assert refused(owner.get(path, params={"cursor": cursor, "select": 9}))[0] == 400
    assert refused(outsider.get(path, params={"cursor": cursor}))[0] == 400
    for query in ("n=1", "day=86400", "day=", "select=1e30", f"select={2**63}", "who=a&who=b"):
        assert refused(owner.get(f"{path}?{query}")) == (400, "VALIDATION_ERROR"), query
    for wrong, status, hint in [
        (f"{path}?day.form=2027-01-01", 400, "day.from"),
        ("/api/read-models/cells/grids", 404, "grid"),
        ("/api/read-models/cell/grid", 404, "cells"),
    ]:
        answer = owner.get(wrong)
        assert (answer.status_code, f"Did you mean {hint}?" in answer.text) == (status, True)
    assert refused(owner.get("/api/read-models/messages/messages"))[0] == 404
    assert owner.new_user("auditor").everything(path) == rows
    assert refused(owner.new_user().get(path)) == (403, "FORBIDDEN")


def test_it_is_rebuilt_verified_and_dropped_like_ours(host, packages):
    packages.install("per_day", example_source())
    server = host.serve()
    owner = server.bootstrap()
    owner.say(owner.new_channel(), "one")
    (row,) = owner.everything(DAYS)

    def builds():
        with host.store() as store:
            return [entry for entry in store.catalog.entries() if entry.name == "per_day"]

    (first,) = builds()
    data(owner.post(f"{OPS}/per_day/rebuild"), 202)
    wait_for(lambda: data(owner.get(DAYS)) == [row] and first not in builds())
    assert "per_day: no differing rows" in host.run("projections", "verify", "per_day").stdout
    packages.install("per_day", example_source().replace("messages=1", "messages=2"))
    assert "rebuild per_day" in host.refusal("projections", "verify", "per_day")
    # Any worker may take the new build, so none may be left with the earlier fold.
    server.stop()
    owner = owner.on(server := host.serve())
    assert owner.everything(DAYS) == [row]
    host.run("projections", "rebuild", "per_day")
    assert data(owner.get(DAYS)) == [row | {"messages": 2}]

    server.stop()
    packages.uninstall("per_day")
    (left,) = [row for row in host.status() if row["name"] == "per_day"]
    assert (left["state"], "projections drop per_day" in left["error"]) == ("halted", True)
    assert "no such build" in host.refusal("projections", "drop", "per_day", "--version", 2)
    assert "Threadlog's own" in host.refusal("projections", "drop", "messages")
    host.run("projections", "drop", "per_day")
    assert builds() == list(host.data_dir.glob("read-models/per_day*")) == []


@pytest.mark.sqlite_only
def test_those_that_cannot_be_loaded_harm_nothing_else(host, packages, processes):
    faults = {
        "absent": ("import no_such_module", "No module named 'no_such_module'"),
        "exits": ("print('noise'); sys.exit(3)", "SystemExit: 3"),
        "garbled": ("def (", "SyntaxError"),
        "misspelt": (example_source().replace(".posted", ".post"), "did you mean message.posted"),
        "nothing": ("model = 1", "not a threadlog.ReadModel"),
        "Bad-Name": (example_source(), "cannot name a read model"),
    }
    for name, (source, _) in faults.items():
        packages.install(name, source)
    packages.install("messages", example_source(), package="squatter")
    for package in ("one", "other"):
        packages.install("twice", example_source(), package=package)
    packages.install("per_day", example_source())
    expected = {name: fault for name, (_, fault) in faults.items()} | {
        "messages (squatter)": "Threadlog has a read model named messages",
        "twice (one)": "another package has",
        "twice (other)": "another package has",
    }

    done = host.run("migrate")
    assert all(fault in done.stderr for fault in expected.values()), done.stderr
    assert host.run("migrate", "--strict", check=False).returncode == 1
    rows = {row["name"]: row for row in host.status()}
    assert {name for name in rows if rows[name]["state"] == "live"} == {*PROJECTIONS, "per_day"}
    for name, fault in expected.items():
        assert (rows[name]["state"], fault in rows[name]["error"]) == ("missing", True), name
    owner = host.serve().bootstrap()
    owner.say(channel := owner.new_channel(), "one")
    assert len(owner.history(channel)) == len(owner.everything(DAYS)) == 1
    assert owner.get("/readyz").json()["status"] == "ok"
    assert refused(owner.get("/api/read-models/exits/days")) == (503, "PROJECTION_BEHIND")
    assert refused(owner.post(f"{OPS}/exits/rebuild")) == (409, "CONFLICT")
    host.run("backup", host.directory / "backup")


def test_a_failing_fold_halts_alone_and_its_event_can_be_skipped(host, packages):
    faults = {
        "exits": ("sys.exit(event['content'])", "SystemExit (read_model_"),
        "nul": ("yield rows.put(id='\\0')", "rows.id takes no text with a NUL"),
        "raises": ("int(event['content'])", "ValueError (read_model_"),
        "sums": (
            "yield rows.add(id='all', n=2**53 - 1)",
            "Violation" if host.postgres else "Integ",
        ),
    }
    for name, (statement, _) in faults.items():
        packages.install(name, failing(statement))
    server = host.serve()
    owner = server.bootstrap()
    owner.say(channel := owner.new_channel(), "before")
    at = position(owner.try_say(channel, "poison"))
    owner.say(channel, "after")
    wait_for(lambda: {statuses(owner)[name]["state"] for name in faults} == {"halted"})
    for name, (_, fault) in faults.items():
        error = statuses(owner)[name]["error"]
        assert error.startswith(f"at position {at}: ") and fault in error, error
    assert "poison" not in server.output + str(statuses(owner))
    assert len(owner.history(channel)) == 3 and owner.get("/readyz").is_success
    assert "except for exits, nul, raises, sums" in host.run("migrate").stdout
    with host.store() as store:
        paced = ReadModelPacer(store.monitor)._positions()
    assert {label.rpartition("_v")[0] for label in paced} == set(PROJECTIONS)

    host.run("projections", "skip", "exits", at)
    assert owner.everything("/api/read-models/exits/rows") == [{"id": "all", "n": 2}]


def test_a_change_with_the_same_version_is_refused(host, packages):
    packages.install("rows", private := failing("pass"))
    host.run("migrate", "--strict")
    for changed in (private.replace(', private=["content"]', ""), private.replace('"n"', '"m"')):
        packages.install("rows", changed)
        for command in ("migrate --strict", "projections rebuild rows", "projections verify rows"):
            assert "raise its version" in host.refusal(*command.split())
    owner = host.serve().bootstrap()
    answer = owner.get("/api/read-models/rows/rows")
    assert (answer.status_code, "Raise its version" in answer.text) == (503, True)
    assert statuses(owner)["rows"]["state"] == "halted"


def test_a_fifth_displaces_none_on_an_embedded_store(host, packages):
    names = ["b", "c", "d", "e"]
    for name in names:
        packages.install(name, example_source())
    host.run("migrate", "--strict")
    packages.install("a", example_source())
    done = host.run("migrate")
    live = {row["name"] for row in host.status() if row["state"] == "live"} - set(PROJECTIONS)
    assert live == ({*names, "a"} if host.postgres else set(names))
    assert ("at most 4" in done.stderr) == (not host.postgres)


def test_an_installed_rebuild_waits_for_ours_and_a_halted_one_for_all():
    projections = {name: Projection(name, 1, declaration=Declaration({}, {}, {})) for name in "ab"}
    projections["ours"] = Projection("ours", 1)
    live = [Entry(n, name, 1, State.LIVE) for n, name in enumerate(projections)]
    a, b, ours = (Entry(n + 10, name, 1, State.BUILDING) for n, name in enumerate(projections))
    assert builds_to_run([*live, a, b, ours], projections, 1) == [*live, ours]
    assert builds_to_run([*live, a, b], projections, 1) == [*live, a]
    assert builds_to_run([*live, a, b], projections, 1, halted={a.number}) == [*live, b]
