"""One case from its hold to its end, as an owner, an auditor and a lawyer see it."""

from tests.harness.auditing import AUDIT
from tests.harness.bundles import download, files_in, table, verified
from tests.harness.deployment import everything_stored
from tests.harness.holds import direct_channel, held_texts, place_hold, try_erase
from tests.harness.people import data, refused
from tests.harness.retention import retain, seed_old_message, wait_for_retention

MARKER = "zqxjmarker"


def test_a_whole_case(auditor):
    owner, deployment = auditor.person, auditor.deployment
    suspect, witness, investigator = map(owner.new_user, ("member", "member", "auditor"))
    channel, direct = owner.new_channel(), direct_channel(suspect, witness)
    file = suspect.upload(f"{MARKER}.txt", f"{MARKER} figures".encode())
    with deployment.store() as store:
        edited = seed_old_message(store, suspect, direct, f"{MARKER} shred it", files=[file])
        deleted = seed_old_message(store, witness, direct, f"{MARKER} shred what?")
        seed_old_message(store, witness, channel, f"{MARKER} shred day is Friday")
    earlier = auditor.get("checkpoint")

    hold = place_hold(owner, [suspect], investigators=[investigator])
    data(suspect.edit(direct, edited, f"{MARKER} file it"))
    data(witness.delete(f"{direct.messages}/{deleted['id']}"))
    assert refused(try_erase(owner, edited)) == (409, "LEGAL_HOLD")
    assert refused(owner.post(f"{suspect.path}/erase")) == (409, "LEGAL_HOLD")

    retain(owner, 30)
    assert [one["content"] for one in owner.history(channel)] == [""]

    evidence = [[f"{MARKER} shred it", f"{MARKER} file it"], [f"{MARKER} shred what?"]]
    assert refused(investigator.get(direct.messages)) == (404, "NOT_FOUND")
    assert held_texts(investigator, hold, q="shred") == evidence
    reads = owner.everything(AUDIT, action="audit.hold_read")
    assert [entry["actorId"] for entry in reads] == [investigator.id]

    bundle = download(investigator, hold, consistentWith=earlier["size"])
    files = files_in(bundle)
    assert [line["content"] for line in table(files["messages.csv"])] == [
        *evidence[0],
        *evidence[1],
    ]
    assert {line["imported"] for line in table(files["messages.csv"])} == {"true"}
    assert f"{MARKER} figures".encode() in files.values()
    kept = (
        "--key",
        earlier["fingerprint"],
        "--checkpoint",
        auditor.saved(earlier["note"].encode()),
    )
    assert verified(deployment, bundle, *kept).startswith("Valid")

    assert MARKER in str(auditor.sql("SELECT * FROM events"))
    data(owner.post(f"{hold}/release"))
    wait_for_retention(owner)
    assert investigator.get(f"{hold}/messages").is_client_error
    assert MARKER not in everything_stored(deployment) + str(auditor.sql("SELECT * FROM events"))
    assert b"Expired under" in b"".join(files_in(download(suspect, "/api/auth/me")).values())
    assert auditor.get("verify")["valid"]
    assert auditor.offline(auditor.export(), earlier, against=True).startswith("Valid")
    assert verified(deployment, bundle, *kept).startswith("Valid")
