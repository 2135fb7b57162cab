"""A short run in each mode. The checker is then shown to fail, on that history with a lie in it."""

import copy

import pytest

from tests.chaos.checker import GUARANTEES, violations
from tests.chaos.run import run


@pytest.fixture(scope="module")
def history(tmp_path_factory, model, processes):
    return run("cluster", 1, 9, tmp_path_factory.mktemp("chaos"), model, posts_a_second=20)


def test_the_guarantees_hold_in_a_cluster(history):
    assert violations(history) == {}


def test_the_guarantees_hold_when_embedded(tmp_path, model, processes):
    assert violations(run("embedded", 1, 6, tmp_path, model, posts_a_second=20)) == {}


def found(records, kind, **wanted):
    done = (r for r in records if r["kind"] == kind and r.get("status", 200) in (200, 201, 204))
    return [record for record in done if wanted.items() <= record.items()]


def lose_a_post(records):
    found(records, "final")[0]["messages"].pop(0)


def lose_an_edit(records):
    found(records, "edit")[0]["content"] = "never stored"


def store_a_post_twice(records):
    messages = found(records, "final")[0]["messages"]
    messages.append(messages[0] | {"id": "twin"})


def reuse_a_position(records):
    first, second, *_ = found(records, "post")
    second["position"] = first["position"]


def go_back_in_time(records):
    found(records, "post")[-1]["position"] = 1


def miss_a_frame(records):
    records.remove(found(records, "frame", event="message.new", subscriber="reader 0")[1])


def repeat_a_frame(records):
    records.append(found(records, "frame", event="message.updated")[0])


def deliver_after_a_removal(records):
    late = {"channel": found(records, "remove")[0]["channel"], "position": 2**40}
    records.append(found(records, "frame", subscriber="guest", event="message.new")[0] | late)


def read_stale_rows(records):
    found(records, "read")[-1]["total"] = 0


def accept_a_dead_token(records):
    next(record for record in records if record["kind"] == "trespass")["status"] = 200


def rebuild_other_rows(records):
    next(iter(found(records, "rebuilt")[0]["lists"].values())).pop()


def forget_a_run(records):
    for final in found(records, "final"):
        final["messages"] = [message for message in final["messages"] if not message["run"]]


def refuse_a_cookie(records):
    found(records, "refresh")[0]["status"] = 401


def reset_a_stream(records):
    found(records, "frame", event="ready")[0]["event"] = "reset"


def miss_an_edit(records):
    records.remove(found(records, "frame", event="message.updated")[0])


def read_from_the_past(records):
    found(records, "read")[-1].update(position=0, total=0)


def read_unedited_text(records):
    found(records, "read")[-1]["contents"] = {found(records, "edit")[0]["id"]: "old"}


def call_a_model_again(records):
    found(records, "rebuilt")[0]["model_calls"] = 1


def log_an_error(records):
    records.append({"kind": "error", "line": "request failed"})


def erase_what_is_held(records):
    next(record for record in records if record["kind"] == "erase held")["status"] = 200


def lie_about(field, how):
    """Return a lie about how a feature ended. `how` changes the field's value."""

    def lie(records):
        (ended,) = found(records, "features")
        ended[field] = how(ended[field])

    lie.__name__ = f"{how.__name__} in {field}"
    return lie


def one_lost(items):
    return items[1:]


def one_twice(items):
    return [*items, items[-1]]


def out_of_order(items):
    return items[::-1]


LIES = {
    "durable": (lose_a_post, lose_an_edit, store_a_post_twice, refuse_a_cookie),
    "one_order": (reuse_a_position, go_back_in_time),
    "exact_resume": (
        miss_a_frame,
        repeat_a_frame,
        deliver_after_a_removal,
        reset_a_stream,
        miss_an_edit,
    ),
    "fresh_reads": (read_stale_rows, accept_a_dead_token, read_from_the_past, read_unedited_text),
    "disposable_read_models": (rebuild_other_rows, call_a_model_again),
    "no_owed_work_lost": (forget_a_run,),
    "alerts": [lie_about("alerts", how) for how in (one_lost, one_twice)],
    "webhooks": [lie_about("delivered", how) for how in (one_lost, one_twice, out_of_order)],
    "triggers": [
        lie_about(f, how) for f in ("firings", "replies") for how in (one_lost, one_twice)
    ],
    "holds": (lie_about("held", one_lost), lie_about("cases", one_lost), erase_what_is_held),
    "retention": (
        lie_about("expiring", lambda texts: ["old", *texts[1:]]),
        lie_about("is_log_whole", lambda _: False),
    ),
    "imports": [lie_about("imported", how) for how in (one_lost, one_twice, out_of_order)],
    "installed_read_models": [lie_about("counted", how) for how in (lambda _: [], lambda c: c * 2)],
    "no_surprises": (log_an_error,),
}


@pytest.mark.parametrize("guarantee", [guarantee.__name__ for guarantee in GUARANTEES])
def test_the_checker_catches_a_breach(history, guarantee):
    for lie in LIES[guarantee]:
        lie(records := copy.deepcopy(history))
        assert guarantee in violations(records), lie.__name__
