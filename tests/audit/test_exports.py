import codecs
import csv
import io
import subprocess
import sys

import pytest

from tests.harness.auditing import AUDIT, Auditor, joined, lines_of
from tests.harness.load import post_all
from tests.harness.manual import run_section
from tests.harness.people import data
from tests.harness.releases import ROOT


def test_whole_and_filtered_exports_verify(auditor):
    owner = auditor.person
    channel, earlier = owner.new_channel(), auditor.get("checkpoint")
    post_all(auditor.server, owner, channel, ["é\u2028\r\n"] * 1100)
    whole = auditor.export(include="content")
    filtered = auditor.export(action="message.posted", consistentWith=earlier["size"])
    assert "these are all" in auditor.offline(whole, earlier, against=True)
    assert "not its fingerprint" in auditor.offline(whole, {"publicKey": earlier["fingerprint"]})
    assert "are 1,100 of" in auditor.offline(filtered, earlier, against=True)
    assert "consistentWith" in auditor.offline(
        auditor.export(outcome="denied"), earlier, against=True
    )
    assert ("é".encode() in whole, "é".encode() in filtered) == (True, False)
    for export, status in (
        (whole, 0),
        (whole.replace("é".encode(), b"e", 1), 1),
        (whole + b"\n", 0),
        (whole.replace(b'{"line":2,', b'{"private":{"content":["","","forged"]},"line":2,'), 1),
        (whole.replace(b'"end":true', b'"end":true,"note":"forged"'), 1),
        (whole.replace(b'"version":2', b'"version":3'), 1),
        (
            joined([line | {"private": {}} if "row" in line else line for line in lines_of(whole)]),
            1,
        ),
    ):
        example = [sys.executable, "-I", ROOT / "examples/verify_export.py", auditor.saved(export)]
        assert (
            subprocess.run([*example, earlier["publicKey"]], capture_output=True).returncode
            == status
        )
    logged = owner.everything(AUDIT, action="audit.exported", order="asc")
    assert [(e["metadata"]["filters"], e["metadata"]["withContent"]) for e in logged[:2]] == [
        ({}, True),
        ({"action": "message.posted"}, False),
    ]
    assert b"argon2" not in auditor.export(organizationId="instance", include="content")


def test_a_damaged_export_names_its_first_bad_line(in_process):
    server = in_process.serve()
    auditor = Auditor(in_process, server, server.bootstrap())
    key, another = auditor.get("checkpoint"), auditor.get("checkpoint", organizationId="instance")
    for export in (auditor.export(), auditor.export(outcome="success")):
        lines, raw = lines_of(export), export.splitlines(keepends=True)
        for saved_again in (
            codecs.BOM_UTF8 + export.replace(b"\n", b"\r\n"),
            joined(lines) + b"\n",
            export.strip(),
        ):
            assert auditor.offline(saved_again, key).startswith("Valid")
        renamed = lines[3] | {"row": lines[3]["row"] | {"name": "other"}}
        for number, damaged in (
            (1, b""),
            (1, export.decode().encode("utf-16")),
            (4, b"".join(raw[:3]) + raw[3][:50]),
            (4, b"".join(raw[:3])),
            (4, b"".join(raw[:3] + raw[4:])),
            (4, b"".join([*raw[:3], raw[4], raw[3], *raw[5:]])),
            (4, joined([*lines[:3], renamed, *lines[4:]])),
            (len(raw), b"".join(raw[:-1])),
            (len(raw) + 1, export + raw[1]),
        ):
            assert auditor.offline(damaged, key).startswith(f"threadlog: line {number}: ")
    assert "not signed by this key" in auditor.offline(export, another)
    assert "publicKey" in auditor.offline(export, {"publicKey": "nonsense"})


def test_an_export_is_signed_as_a_whole(in_process):
    server = in_process.serve()
    auditor = Auditor(in_process, server, owner := server.bootstrap())
    member, channel, key = owner.new_user("auditor"), owner.new_channel(), auditor.get("checkpoint")
    messages = [owner.say(channel, text) for text in ("first", "damning", "erased")]
    owner.say(owner.new_channel("private"), "withheld")
    data(owner.post(f"/api/messages/{messages[-1]['id']}/erase"))
    export = Auditor(in_process, server, member).export(action="message.posted", include="content")
    assert auditor.offline(export, key).splitlines()[0].endswith('for {"action":"message.posted"}.')
    # The erased message's address and user agent went with its text.
    assert "1 withheld, 3 erased" in auditor.offline(export, key)

    header, first, damning, *others, end = lines_of(export)
    blanked = damning | {"private": {k: v for k, v in damning["private"].items() if k != "content"}}
    renumbered = [line | {"line": line["line"] - 1} for line in (*others, end)]
    another_end = end | {"signature": lines_of(auditor.export())[-1]["signature"]}
    for edited in (
        [header, first, blanked, *others, end],
        [header, first, blanked | {"erased": ["content"]}, *others, end],
        [header, first, *renumbered],
        [header | {"filters": {"outcome": "success"}}, first, damning, *others, end],
        [header | {"content": False}, first, damning, *others, end],
        [header, first, damning, *others, another_end],
        [header, first, damning, *others, end | {"signature": key["note"]}],
    ):
        assert "not as the server signed it" in auditor.offline(joined(edited), key)

    def without(line, *names):
        return {name: value for name, value in line.items() if name not in names}

    lines = [header | {"version": 1}, first, *renumbered]
    first_format = joined([without(line, "content", "erased", "signature") for line in lines])
    assert "the signature is gone" in auditor.offline(first_format, key)


@pytest.mark.sqlite_only
def test_no_cell_of_a_csv_is_a_formula(server, owner, channel):
    texts = ["=1+1", " +cmd", "-2", "@SUM(A1)", "\t=1", "1798761600000001", 'plain, "é"\r\nmore']
    for text in texts:
        owner.post(channel.messages, json={"content": text}, headers={"User-Agent": "=AGENT()"})
    export = Auditor(None, server, owner).export(
        format="CSV", include="content", channelId=channel.id, action="message.posted"
    )
    rows = list(csv.DictReader(io.StringIO(export.decode("utf-8-sig"), newline="")))
    assert export.startswith(codecs.BOM_UTF8)
    assert [row["content"] for row in rows] == [*(f"'{text}" for text in texts[:-1]), texts[-1]]
    assert {row["userAgent"] for row in rows} == {"'=AGENT()"}


def test_the_manual(embedded):
    server = embedded.serve()
    owner = server.bootstrap()
    message = owner.say(channel := owner.new_channel(), "before")
    owner.edit(channel, message, "after")
    values = {"http://127.0.0.1:5454": server.url, "$TOKEN": owner.token}
    said = run_section(
        "docs/audit.md",
        "Common jobs",
        embedded,
        values
        | {
            "$MESSAGE": message["id"],
            "${PERSON:?}": owner.id,
            "${CHANNEL:?}": channel.id,
            "$CHANNEL": channel.id,
            "$PERSON": owner.id,
        },
    )
    assert all(
        part in said
        for part in ('"before":"before","after":"after"', '"valid":true', "They extend")
    )
    assert all(part in said for part in ('"content":"before"', "by the key given", '"dryRun":true'))
    assert '"error"' not in said
