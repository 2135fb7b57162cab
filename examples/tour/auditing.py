"""The auditor's part of the tour."""

import sys

from rich.table import Table

from tests.harness.auditing import AUDIT
from tests.harness.people import data


def revision_history(auditor, owner, author, channel, say):
    message = author.say(channel, "a first draft")
    data(author.edit(channel, message, "a second draft"))
    data(owner.remove(channel, message))
    say(f"GET {AUDIT}/revisions/message/{message['id']}")
    names = {person.id: person.me["user"]["displayName"] for person in (author, owner)}
    table, afters = (
        Table("position", "action", "by", "before", "after", box=None, padding=(0, 2)),
        [],
    )
    for revision in auditor.get(f"revisions/message/{message['id']}"):
        (text,) = [change for change in revision["changes"] if change["field"] == "content"]
        who = names[revision["actorId"]]
        table.add_row(
            str(revision["position"]), revision["action"], who, text["before"], text["after"]
        )
        afters.append(text["after"])
    if afters != ["a first draft", "a second draft", None]:
        sys.exit("The revision log does not show the post, the edit and the deletion.")
    return table


def offline_check(auditor, say):
    checkpoint, export = auditor.get("checkpoint"), auditor.export(include="content")
    say("$ threadlog audit verify audit-log.jsonl --key ...")
    say(verdict := auditor.offline(export, checkpoint).strip())
    say("The same, after changing one word of one message in the file:")
    say(
        caught := auditor.offline(
            export.replace(b"a first draft", b"a final draft"), checkpoint
        ).strip()
    )
    if not (verdict.startswith("Valid") and "does not match its digest" in caught):
        sys.exit("The offline check did not tell the true export from the altered one.")
