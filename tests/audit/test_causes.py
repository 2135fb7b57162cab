"""An event that a worker appends names the event that asked for the work."""

import csv
import io

from tests.harness.agents import body, new_agent
from tests.harness.governance import new_bot, new_page, new_space
from tests.harness.model import call
from tests.harness.people import data
from tests.harness.waiting import wait_for

LOG = "/api/audit-log"
CAUSES = {
    "run.claimed": "run.started",
    "run.assistant_replied": "run.started",
    "run.completed": "run.started",
    "approval.resolved": "approval.requested",
    "erasure.completed": "erasure.requested",
    "attachment.expired": "attachment.uploaded",
    "projection.rebuild_started": "projection.rebuild_requested",
    "session_cleanup.completed": "session_cleanup.requested",
}


def test_every_kind_of_work_names_its_cause(embedded, model, tmp_path):
    owner = embedded.serve(approval_ttl=1, upload_ttl=1).bootstrap()
    channel, page = owner.new_channel(), new_page(owner, new_space(owner))
    owner.upload("never attached.txt", b"text")
    data(owner.post("/api/ops/projections/logins/rebuild"))
    data(owner.post(f"/api/messages/{owner.say(channel, 'gone')['id']}/erase"))
    (tmp_path / "work").mkdir()
    sandbox = {"enabled": True, "no_mount_cwd": True}
    body(new_agent(owner, model, tmp_path / "work", "done", sandbox=sandbox).send("DELETE"))
    publish = call("publish_page", page_id=page["id"], revision=1)
    bot = new_bot(owner, model, channel, publish, "no one came")
    assert bot.answer(owner) == "no one came"

    def entries_once_all_is_done():
        found = owner.everything(LOG) + owner.everything(LOG, organizationId="instance")
        return CAUSES.keys() <= {entry["action"] for entry in found} and found

    entries = {entry["position"]: entry for entry in wait_for(entries_once_all_is_done)}
    for entry in entries.values():
        cause = entries.get(entry["causedByPosition"])
        assert bool(cause) == (entry["actorType"] in ("system", "agent")), entry
        if entry["action"] in CAUSES:
            assert cause["action"] == CAUSES[entry["action"]]
            assert cause["resourceId"] == entry["resourceId"] or cause["action"] == "run.started"

    # The agent's reply leads back to the request that posted the question.
    reply, question = owner.everything(LOG, action="message.posted")[:2]
    assert entries[reply["causedByPosition"]]["requestId"] == question["requestId"]

    exported = owner.get(f"{LOG}/export", params={"format": "csv", "include": "content"})
    rows = list(csv.DictReader(io.StringIO(exported.content.decode("utf-8-sig"))))
    assert list(rows[0])[15:18] == ["metadata", "content", "causedByPosition"]
    (row,) = [row for row in rows if row["id"] == reply["id"]]
    assert row["causedByPosition"] == str(reply["causedByPosition"])
    assert row["actorName"] == reply["actorName"] == bot.name
