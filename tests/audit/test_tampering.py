"""The database's administrator alters it directly."""

import json
from functools import partial
from hashlib import sha256

import pytest

from commands.chat.attachment import file_key
from infra.log.row import Row, audit_hash
from infra.proofs import merkle
from infra.proofs.notes import from_text, to_text
from infra.proofs.tree import Tree
from tests.harness.auditing import AUDIT, Auditor
from tests.harness.load import post_all
from tests.harness.people import data, position, refused
from tests.harness.waiting import wait_for
from workers.audit.sealer import Contradiction, Sealer

CHANGE_BODY = (
    "UPDATE events SET body = replace(body, 'login', 'logon') WHERE position = ? RETURNING 1"
)


@pytest.fixture
def posted(auditor):
    channel = auditor.person.new_channel()
    return [position(auditor.person.try_say(channel, f"first line\ntext {n}")) for n in range(6)]


def test_each_change_is_caught_and_named(auditor, posted):
    checkpoint, at, sql = auditor.get("checkpoint"), posted[2], auditor.sql
    rows = [
        Row(*row)
        for row in sql("SELECT * FROM events WHERE position IN (?, ?) ORDER BY 1", at, at + 1)
    ]
    concerns, salt, _ = (private := json.loads(rows[0].private))["content"]

    def replace(*wanted):
        sql("DELETE FROM events WHERE position IN (?, ?) RETURNING 1", at, at + 1)
        for row in wanted:
            sql(f"INSERT INTO events VALUES ({', '.join('?' * len(row))}) RETURNING 1", *row)

    def with_private(values):
        return rows[0]._replace(private=json.dumps(values)), rows[1]

    for reason, wanted in (
        (
            "not the one that was sealed",
            (rows[0]._replace(body=rows[0].body.replace('"at":"2', '"at":"1')), rows[1]),
        ),
        ("not the one that was sealed", (rows[0]._replace(actor=None), rows[1])),
        (
            "does not match its digest",
            with_private(private | {"content": [concerns, salt, "other"]}),
        ),
        (
            "does not match its digest",
            with_private(private | {"content": [f"{concerns}\nfirst line", salt, "text 2"]}),
        ),
        (
            "no erasure explains",
            with_private({k: v for k, v in private.items() if k != "content"}),
        ),
        ("not JSON", (rows[0]._replace(private="x"), rows[1])),
        ("no longer in the log", rows[1:]),
        ("no longer in the log", (rows[0]._replace(organization="instance"), rows[1])),
        (
            "not the one that was sealed",
            (rows[0]._replace(position=at + 1), rows[1]._replace(position=at)),
        ),
    ):
        replace(*wanted)
        verdict = auditor.get("verify")
        assert (verdict["valid"], verdict["firstBreak"]["position"]) == (False, at)
        assert reason in verdict["firstBreak"]["reason"]
        said = auditor.offline(auditor.export(include="content"), checkpoint)
        assert said.startswith(f"threadlog: line {verdict['checkedCount'] + 2}: "), said
    replace(*rows)
    assert auditor.get("verify") == {
        "valid": True,
        "checkedCount": auditor.get("checkpoint")["size"],
        "checkedFileCount": 0,
        "filesWithoutDigest": 0,
        "restores": [],
    }


@pytest.mark.sqlite_only
def test_a_file_that_is_replaced_or_removed_is_caught(auditor):
    owner, channel = auditor.person, auditor.person.new_channel()
    kept, erased = (owner.upload(name, b"the evidence")["id"] for name in ("kept", "erased"))
    owner.say(channel, "kept", attachmentIds=[kept])
    data(owner.post(f"/api/messages/{owner.say(channel, '', attachmentIds=[erased])['id']}/erase"))
    (upload,) = owner.everything(AUDIT, resourceId=kept, action="attachment.uploaded")
    paths = f"{AUDIT}/attachments/{kept}", f"/api/attachments/{kept}"

    verdict = auditor.get("verify")
    assert (verdict["valid"], verdict["checkedFileCount"]) == (True, 1)
    assert [owner.get(path).content for path in paths] == [b"the evidence"] * 2
    assert owner.get(paths[0], headers={"Range": "bytes=4-7"}).content == b"evid"
    digest = sha256(b"the evidence").hexdigest().encode()
    assert auditor.export(include="content").count(digest) == 1

    with auditor.deployment.store() as store:
        for tamper, reason, refusal in (
            (
                partial(store.blobs.put, content=b"THE EVIDENCE"),
                "not the one",
                (409, "FILE_TAMPERED"),
            ),
            (store.blobs.delete, "missing", (404, "FILE_MISSING")),
        ):
            tamper(file_key(kept))
            verdict = auditor.get("verify")
            assert (verdict["valid"], verdict["firstBreak"]["position"]) == (
                False,
                upload["position"],
            )
            assert reason in verdict["firstBreak"]["reason"]
            assert [refused(owner.get(path)) for path in paths] == [refusal] * 2


@pytest.mark.sqlite_only  # PostgreSQL refuses to store it.
def test_text_that_is_not_utf_8_is_caught_and_named(auditor, posted):
    checkpoint = auditor.get("checkpoint")
    # So that no process has still to read these rows for the first time.
    wait_for(lambda: not any(row["lag"] for row in auditor.deployment.status()))
    auditor.server.stop()
    auditor.person = auditor.person.on(auditor.deployment.serve())
    for at, column in zip(posted[::-1], ("actor", "private", "audience", "body"), strict=False):
        spoilt = f"{column} || CAST(x'ff' AS TEXT)"
        auditor.sql(f"UPDATE events SET {column} = {spoilt} WHERE position = ? RETURNING 1", at)
        assert auditor.get("verify")["firstBreak"]["position"] == at
        export = auditor.export(include="content")
        assert auditor.offline(export, checkpoint).startswith("threadlog: line ")
        assert refused(auditor.person.get(AUDIT)) == (409, "LOG_TAMPERED")


def test_a_row_that_hides_from_the_audit_is_caught(auditor, posted):
    row = Row(*auditor.sql("SELECT * FROM events WHERE position = ?", posted[0])[0])
    auditor.get("checkpoint")
    for at, organization in ((0, row.organization), (-5, "nobody"), (posted[-1] + 1, "nobody")):
        hidden = row._replace(position=at, version=2, organization=organization)
        auditor.sql("DELETE FROM events WHERE position < 1 RETURNING 1")
        auditor.sql(f"INSERT INTO events VALUES ({', '.join('?' * len(row))}) RETURNING 1", *hidden)
        assert auditor.get("verify")["firstBreak"]["position"] == at


def test_a_damaged_upper_tile_and_a_padded_export_are_caught(auditor):
    post_all(auditor.server, auditor.person, auditor.person.new_channel(), ["text"] * 256)
    checkpoint, (*lines, entry, end) = auditor.get("checkpoint"), auditor.export().splitlines()
    forged_end = json.dumps(json.loads(entry) | json.loads(end)).encode()
    repeated_key = b'{"private":{},' + entry[1:]
    assert "vouches" in auditor.offline(b"\n".join([*lines, entry, forged_end]), checkpoint)
    assert "twice" in auditor.offline(b"\n".join([*lines, repeated_key, end]), checkpoint)
    auditor.sql("UPDATE tiles SET hashes = ? WHERE height = 8 RETURNING 1", to_text(bytes(32)))
    assert "tree is damaged" in auditor.get("verify")["firstBreak"]["reason"]


def test_a_cut_tail_is_caught(auditor, posted):
    auditor.get("checkpoint")
    auditor.server.stop()
    auditor.sql("DELETE FROM events WHERE position > ? RETURNING 1", posted[3])
    auditor.person = auditor.person.on(auditor.deployment.serve())
    verdict = auditor.get("verify")
    assert (verdict["firstBreak"]["position"], verdict["restores"][0]["lastPosition"]) == (
        posted[4],
        posted[3],
    )


def test_history_with_new_hashes_is_caught_and_never_signed(auditor, posted):
    checkpoint, sql, at = auditor.get("checkpoint"), auditor.sql, posted[2]
    sql(CHANGE_BODY, at)
    where = "WHERE organization = ? AND height = 0"
    ((hashes,),) = sql(f"SELECT hashes FROM tiles {where}", auditor.person.organization)
    new = audit_hash(Row(*sql("SELECT * FROM events WHERE position = ?", at)[0]))
    hashes = from_text(hashes).replace(
        from_text(auditor.get("proof", position=at)["leafHash"]), new
    )
    sql(
        f"UPDATE tiles SET hashes = ? {where} RETURNING 1",
        to_text(hashes),
        auditor.person.organization,
    )
    assert "not what was signed" in auditor.get("verify")["firstBreak"]["reason"]
    assert "rewritten" in auditor.offline(auditor.export(), checkpoint)
    wait_for(lambda: "sealing has stopped" in auditor.server.output)
    assert refused(auditor.person.get(f"{AUDIT}/checkpoint")) == (503, "SEALER_BEHIND")
    assert (checkpoint["note"],) in sql("SELECT note FROM checkpoints")


@pytest.mark.parametrize(
    "change", [CHANGE_BODY, "DELETE FROM events WHERE position > ? RETURNING 1"]
)
def test_a_log_that_is_sealed_anew_fails_against_an_earlier_checkpoint(auditor, posted, change):
    earlier, sql = auditor.get("checkpoint"), auditor.sql
    auditor.server.stop()
    with auditor.deployment.store() as store:
        sealer = Sealer(store)
        sealer._signed[auditor.person.organization] = Tree(
            store.database, store.keys, auditor.person.organization
        ).signer.verifier.checkpoint(earlier["note"])
        for statement in (
            "DELETE FROM tiles",
            "DELETE FROM checkpoints",
            "UPDATE sealed SET position = 0",
            "UPDATE builds SET state = 'retired'",
        ):
            sql(f"{statement} RETURNING 1")
        sql(change, posted[2])
        with pytest.raises(Contradiction):  # One that has been running remembers what it signed.
            sealer.step()
    auditor.person = auditor.person.on(auditor.deployment.serve())
    assert auditor.get("verify")["valid"]
    assert auditor.offline(export := auditor.export(), earlier).startswith("Valid")
    assert "checkpoint given" in auditor.offline(export, earlier, against=True)
    filtered = auditor.export(
        action="message.posted",
        consistentWith=min(earlier["size"], auditor.get("checkpoint")["size"]),
    )
    assert "checkpoint given" in auditor.offline(filtered, earlier, against=True)


def test_racing_sealers_and_a_move_keep_one_tree(cluster, embedded, tmp_path):
    one, two = cluster.start_cluster()
    auditor = Auditor(cluster, one, owner := one.bootstrap())
    channel, checkpoints = owner.new_channel(), []
    for _ in range(6):
        post_all(two, owner, channel, ["text"] * 150)
        checkpoints.append(auditor.get("checkpoint"))
    cluster.run("log", "export", tmp_path / "log")
    embedded.run("log", "import", tmp_path / "log", secret_key=cluster.settings["secret_key"])
    moved = embedded.serve()
    auditor = Auditor(embedded, moved, moved.stranger().sign_in(owner.email))
    for old in checkpoints:
        now = auditor.get("consistency", **{"from": old["size"]})
        roots = [from_text(checkpoint["rootHash"]) for checkpoint in (old, now)]
        assert merkle.is_consistent(
            old["size"], roots[0], now["size"], roots[1], list(map(from_text, now["proof"]))
        )
    verdict, proven = auditor.get("verify"), auditor.get("proof", position=500)
    assert (verdict["valid"], len(verdict["restores"])) == (True, 1)
    assert (
        now["note"].split("\n")[0]
        == f"threadlog/{owner.organization}/{verdict['restores'][0]['position']}"
    )
    hashes = [from_text(proven["leafHash"]), from_text(proven["rootHash"])]
    assert merkle.is_included(
        hashes[0], proven["index"], proven["size"], list(map(from_text, proven["proof"])), hashes[1]
    )
    assert refused(auditor.person.get(f"{AUDIT}/proof?position=2")) == (
        404,
        "NOT_FOUND",
    )  # An account's.
    assert refused(auditor.person.get(f"{AUDIT}/consistency?from=99999")) == (409, "TREE_SMALLER")
    assert "sealing has stopped" not in "".join(worker.output for worker in cluster.workers)
