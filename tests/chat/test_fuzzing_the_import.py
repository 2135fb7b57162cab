"""A damaged Slack export is imported in part or refused. It never crashes, and harms no store."""

import json
import random
import re
from contextlib import closing

import pytest

from infra.errors import SetupError
from infra.slack.archive import Archive
from tests.harness.mutating import ROUNDS, chances, crashes_raised, mutated_bytes, mutated_json
from tests.harness.people import data
from tests.harness.slack import SlackExport

TEXT = {"type": "mrkdwn", "text": "*a* <https://example.com|b>"}
WORDS = {"type": "rich_text_section", "elements": [{"type": "text", "text": "a", "style": {}}]}
BLOCKS = [
    {"type": "section", "text": TEXT, "fields": [TEXT]},
    {"type": "context", "elements": [TEXT]},
    {"type": "rich_text", "elements": [WORDS, {"type": "rich_text_list", "elements": [WORDS]}]},
]
ATTACHMENT = {"title": "t", "title_link": "https://example.com", "text": "x", "fallback": "f"}
ATTACHMENT |= {"fields": [{"title": "k", "value": "v"}], "blocks": BLOCKS[:1]}


def whole_export():
    export = SlackExport()
    one, other = export.person("one"), export.person("other", is_restricted=True)
    public = export.conversation([one, other], topic={"value": "t"}, purpose={"value": "p"})
    file = {"id": "F1", "name": "a.txt", "mimetype": "text/plain", "permalink": "https://a.example"}
    export.files["__uploads/F1/a.txt"] = b"a"
    reactions = [{"name": "tada", "users": [one, other], "count": 3}]
    export.say(public, one, 1, f"hello <@{other}> in <#C1|x>", reactions=reactions, files=[file])
    export.say(public, other, 2, "a reply", root=1, user_profile={"real_name": "Other"})
    export.say(public, None, 3, "", bot_id="B1", blocks=BLOCKS, attachments=[ATTACHMENT])
    export.say(public, one, 4, "gone", subtype="tombstone")
    for listed_in in ("groups.json", "dms.json"):
        export.say(export.conversation([one, other], listed_in=listed_in, creator=one), one, 5, "x")
    return export


@pytest.mark.parametrize("round", range(ROUNDS))
def test_damaged_exports(in_process, tmp_path, round):
    owner = in_process.serve().bootstrap()
    statuses = set()
    with crashes_raised():
        for chance in map(random.Random, range(round * 25, round * 25 + 25)):
            export = whole_export()
            names = sorted(name for name in export.files if name.endswith(".json"))
            largest = max(names, key=lambda name, files=export.files: len(str(files[name])))
            for name in chance.choices([*names, *[largest] * 6], k=chance.randint(1, 3)):
                export.files[name] = mutated_json(chance, export.files[name])
            export.files |= {name: json.dumps(export.files[name]).encode() for name in names}
            path = export.zipped(tmp_path)
            if chance.random() < 0.2:
                path.write_bytes(mutated_bytes(chance, path.read_bytes()))
            done = in_process.run("import", "slack", path, check=False)
            # A slow run reports its progress before the error.
            error = re.sub(r"(?m)^import: \d+%\n", "", done.stderr)
            assert done.returncode == 0 or error.startswith("threadlog: "), done
            statuses.add(done.returncode)
    assert statuses == {0, 1}
    for channel in owner.everything("/api/channels", includeArchived=True):
        owner.everything(f"/api/threads/{channel['defaultThreadId']}/messages")
    assert len(owner.everything("/api/users")) > 10
    assert data(owner.get("/api/audit-log/verify"))["valid"]
    assert [row for row in in_process.status() if row["error"]] == []


def test_damaged_zips(tmp_path):
    export = whole_export()
    export.files["é/2024-01-01.json"] = []
    path = export.zipped(tmp_path)
    whole, refusals = path.read_bytes(), 0
    for chance in chances(1500):
        path.write_bytes(mutated_bytes(chance, whole))
        try:
            with closing(Archive(path)) as archive:
                assert all(len(archive.read(name)) <= size for name, size in archive.sizes.items())
        except SetupError:
            refusals += 1
    assert refusals > 500
