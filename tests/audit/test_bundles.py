"""Evidence bundles and subject access requests: what they hold, and checking one offline."""

import hashlib
import json
import os
import random
import re
import shutil
import subprocess
import sys
import zipfile
from datetime import UTC, datetime
from html.parser import HTMLParser
from posixpath import dirname, join, normpath
from types import SimpleNamespace

import httpx
import pytest

from commands.chat.attachment import file_key
from infra.proofs.archives import BadArchive, Zip, ZipWriter
from infra.proofs.bundles import MAX_LINE_BYTES
from infra.proofs.notes import Signer
from infra.runtime.spool import MERGED_AT_ONCE, Spool, sortable
from projections.audit.transcript import PAGE_MESSAGES, attachment_path
from tests.harness.auditing import AUDIT, lines_of
from tests.harness.bundles import download, files_in, signed_anew, table, verified, zipped
from tests.harness.deployment import DEFAULT_LIMITS
from tests.harness.holds import direct_channel, place_hold, try_erase, try_hold
from tests.harness.in_process import InProcess
from tests.harness.people import data, position, refused
from tests.harness.releases import ROOT
from tests.harness.seeding import seed_messages

HOSTILE = '=1+1</p><script>alert("x")</script><img src=//example.invalid/a>'


class Html(HTMLParser):
    def __init__(self, content):
        super().__init__()
        self.tags, self.links, self.text = set(), [], ""
        self.feed(content.decode())

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.links += [value for name, value in attributes if name in ("href", "src")]

    def handle_data(self, text):
        self.text += text


def pages_in(files):
    """Each page, once it is known to run nothing and to link only to the bundle's own files."""
    pages = {path: Html(content) for path, content in files.items() if path.endswith(".html")}
    for path, page in pages.items():
        assert not page.tags & {"script", "img"}
        assert {normpath(join(dirname(path), to)) for to in page.links if to[0] != "#"} <= {*files}
    return pages


def with_file(person, channel, name, content):
    return person.say(channel, "see this", attachmentIds=[person.upload(name, content)["id"]])


def test_a_holds_bundle_has_what_it_covers_and_nothing_else(owner, in_process, processes):
    held, friend, auditor = (
        owner.new_user(name="<b>=Held"),
        *map(owner.new_user, ("member", "auditor")),
    )
    channel, direct = owner.new_channel(label="<i>plans"), direct_channel(held, friend)
    root, outside = held.say(channel, HOSTILE), friend.say(channel, "not covered")
    held.say(channel, "an answer to another", rootMessageId=outside["id"])
    held.say(channel, "an answer to myself", rootMessageId=root["id"])
    data(held.edit(channel, root, "second thoughts"))
    data(friend.put(f"{channel.messages}/{root['id']}/reactions/👍"))
    data(friend.remove(direct, with_file(friend, direct, "CON.html", b"<script>")))
    with_file(friend, channel, "other.txt", b"not covered")
    data(try_erase(owner, held.say(channel, "erased before")))
    earlier = data(auditor.get(f"{AUDIT}/checkpoint"))
    hold = place_hold(owner, [held], investigators=[auditor])

    bundle = download(auditor, hold, consistentWith=earlier["size"])
    files, key = files_in(bundle), earlier["publicKey"]
    assert not [path for path in files if re.search(b"not covered|erased before", files[path])]
    lines = table(files["messages.csv"])
    assert [(line["version"], line["content"]) for line in lines] == [
        *(("1", f"'{HOSTILE}"), ("2", "second thoughts")),
        *(("1", "an answer to another"), ("1", "an answer to myself"), ("1", "see this"), ("", "")),
    ]
    assert (lines[0]["author"], lines[0]["channel"]) == ("<b>=Held", "<i>plans")
    assert lines[0]["reactions"] == f"👍 {lines[4]['author']}"
    assert b"message.reacted" in files["export.jsonl"]
    indented = re.findall(rb'<article id="(.*?)" class="reply"', b"".join(files.values()))
    assert indented == [lines[3]["messageId"].encode()]
    assert lines[4]["filePaths"].endswith("_CON_html.txt")
    assert files[lines[4]["filePaths"]] == b"<script>"
    text = "".join(page.text for page in pages_in(files).values())
    in_order = ["Earlier version", HOSTILE, "second thoughts", "In reply to <b>=Held", "to myself"]
    assert re.search(
        ".*".join(map(re.escape, [*in_order, "not in this bundle", "Erased"])), text, re.S
    )
    assert re.search(f"Deleted .* by {re.escape(lines[4]['author'])}", text)

    (note := in_process.directory / "note").write_text(earlier["note"])
    said = verified(in_process, bundle, "--key", key, "--checkpoint", note)
    assert "1 attachments" in said and "They extend" in said and "compared" not in said
    (export := in_process.directory / "export").write_bytes(files["export.jsonl"])
    example = [sys.executable, "-I", ROOT / "examples/verify_export.py", export, key]
    assert subprocess.run(example, capture_output=True).returncode == 0
    assert "needs --key" in verified(in_process, export)
    (read,) = owner.everything(AUDIT, action="audit.hold_read", actorId=auditor.id)
    assert read["metadata"]["what"] == "bundle"
    data(owner.post(f"{hold}/release"))
    assert refused(auditor.get(f"{hold}/bundle")) == (409, "HOLD_RELEASED")


def test_a_person_gets_their_own_data_and_no_one_elses(owner, in_process):
    began = position(owner.get(AUDIT))
    admin, friend = owner.new_user("admin", name="Subject"), owner.new_user()
    private, direct = owner.new_channel("private", [admin]), direct_channel(admin, friend)
    data(admin.edit(private, admin.say(private, "my first words"), "my last words"))
    with_file(admin, direct, "mine.txt", b"my file")
    friend.say(direct, "HIDDEN private words")
    data(admin.remove(private, owner.say(private, "HIDDEN deleted words")))
    admin.new_user(name="HIDDEN newcomer")
    assert owner.delete(f"{private.path}/members/{admin.id}").is_success
    data(owner.patch(private.path, json={"label": "HIDDEN label"}))
    owner.headers["user-agent"] = "HIDDEN browser"
    data(owner.patch(admin.path, json={"displayName": "Renamed"}))
    assert refused(try_hold(admin, [friend]))[0] == 403
    place_hold(owner, [admin])
    admin.everything(f"{place_hold(owner, [friend], investigators=[admin])}/messages")

    bundle = download(admin, "/api/auth/me")
    files = files_in(bundle)
    signs = b"HIDDEN|legal.hold|hold_r|manage_holds|argon2"
    assert not [path for path in files if re.search(signs, files[path])]
    contents = [line["content"] for line in table(files["messages.csv"])]
    assert contents == ["my first words", "my last words", "see this"]
    assert b"my file" in files.values() and admin.email in pages_in(files)["index.html"].text
    actions = [line["action"] for line in table(files["events.csv"])]
    assert actions == [line["row"]["name"] for line in lines_of(files["export.jsonl"])[1:-1]]
    assert {"user.renamed", "session.started", "channel.member_removed"} <= {*actions}
    assert verified(in_process, bundle).startswith("Valid")

    assert refused(admin.get(f"{friend.path}/bundle"))[0] == 403
    data(owner.post(f"{admin.path}/deactivate"))
    assert b"my first words" in files_in(download(owner, admin.path))["messages.csv"]
    assert not re.search(
        b"legal.hold|hold_r", files_in(download(owner, "/api/auth/me"))["export.jsonl"]
    )
    asked = owner.everything(AUDIT, action="audit.exported", order="asc")
    asked = [entry for entry in asked if entry["position"] > began]  # The server is shared.
    assert [(entry["actorId"], entry["metadata"]["filters"]["userId"]) for entry in asked] == [
        *((admin.id, admin.id), (owner.id, admin.id), (owner.id, owner.id))
    ]


@pytest.fixture(scope="module")
def case(tmp_path_factory):
    """A server of its own, with a small bundle."""
    with InProcess(tmp_path_factory.mktemp("bundles")) as deployment:
        owner = deployment.serve(**DEFAULT_LIMITS).bootstrap()
        with_file(owner, channel := owner.new_channel(), "ledger.txt", b"figures")
        bundle = download(owner, place_hold(owner, channels=[channel]))
        key = data(owner.get(f"{AUDIT}/checkpoint"))["publicKey"]
        yield SimpleNamespace(
            deployment=deployment,
            owner=owner,
            bundle=bundle,
            files=files_in(bundle),
            key=key,
            verify=lambda *given: verified(deployment, *given),
        )


def test_altering_adding_or_removing_any_one_file_is_caught(case):
    for path, content in case.files.items():
        flipped = bytearray(content)
        flipped[len(content) // 2] ^= 1
        for changed in (bytes(flipped), content + b"\n", b""):
            assert f"{path}" in (
                said := case.verify(zipped((case.files | {path: changed}).items()))
            )
            assert not said.startswith("Valid")
        others = [pair for pair in case.files.items() if pair[0] != path]
        assert "has been removed" in case.verify(zipped(others))
        with pytest.warns(UserWarning, match="Duplicate"):
            assert "twice" in case.verify(zipped([*case.files.items(), (path, content)]))
    for path in (
        "a.txt",
        "files/extra.txt",
        "zz",
        "../up",
        "README.TXT",
        "empty/",
        "x/manifest.sig",
    ):
        assert f"{path!r} has been added" in case.verify(zipped([*case.files.items(), (path, b"")]))


def test_a_zip_can_hide_nothing_around_its_files(case):
    whole, directory = case.bundle, case.bundle.index(b"PK\1\2")
    for changed, fault in (
        (whole[:directory], "cut short"),
        (whole + b"more", "added at its end"),
        (zipped([("hidden", b"words")]) + whole, "stray"),
        (whole.replace(b"README.txt", b"README.bat", 1), "in two ways"),
        (whole[:60] + bytes([whole[60] ^ 1]) + whole[61:], "damaged"),
        (zipped(case.files.items(), zipfile.ZIP_BZIP2), "Deflate"),
    ):
        assert fault in case.verify(changed)


def test_a_bundle_verifies_unpacked_or_zipped_again(case, tmp_path):
    (saved := tmp_path / "saved.zip").write_bytes(case.bundle)
    shutil.unpack_archive(saved, folder := tmp_path / "outer" / "evidence")
    again = shutil.make_archive(tmp_path / "again", "zip", folder.parent)
    on_windows = [(path.replace("/", "\\"), content) for path, content in case.files.items()]
    for form in (folder, again, zipped(on_windows, zipfile.ZIP_STORED)):
        assert case.verify(form, "--key", case.key).startswith("Valid")
    (folder / ".DS_Store").write_bytes(b"litter")
    (folder.parent / "__MACOSX").mkdir()
    for form in (folder, shutil.make_archive(tmp_path / "mac", "zip", folder.parent)):
        assert "give --skip-system-files" in case.verify(form)
        assert "Not checked" in case.verify(form, "--skip-system-files")
    (folder / "link").symlink_to(saved)
    assert "not an ordinary file" in case.verify(folder)


def test_the_key_must_come_from_elsewhere_and_cannot_vouch_for_another_file(case):
    fingerprint = f"SHA256:{hashlib.sha256(case.key.encode()).hexdigest()}"
    said = case.verify(case.bundle)
    assert fingerprint in said and "must be compared with one obtained another way" in said
    assert "by the key given" in case.verify(case.bundle, "--key", fingerprint)
    assert "is not a checkpoint's publicKey" in case.verify(case.bundle, "--key", "")
    name = case.key.partition("+")[0]
    forged = signed_anew(case.files, Signer(name, os.urandom(32)))
    for key in (case.key, fingerprint):
        assert "another key" in case.verify(forged, "--key", key)

    with case.deployment.store() as store:
        signer = Signer(name, store.keys.checkpoints)
    (path,) = (path for path in case.files if path.startswith("files/"))
    for changes, verdict in (
        ({}, "Valid"),
        ({path: b"FIGURES"}, "not the file that the log says"),
        ({"files/planted.txt": b"figures"}, "not the file that the log says"),
        ({"export.jsonl": case.files["export.jsonl"].replace(b"see this", b"see that")}, "digest"),
        ({"export.jsonl": b" " * 2 * MAX_LINE_BYTES}, "too long"),
    ):
        assert verdict in case.verify(signed_anew(case.files | changes, signer))


def test_a_lost_or_tampered_file_is_named_and_a_long_channel_is_split(case):
    owner, channel = case.owner, case.owner.new_channel()
    lost, changed = (with_file(owner, channel, n, b"true")["attachments"][0] for n in "ab")
    with case.deployment.store() as store:
        store.blobs.delete(file_key(lost["id"]))
        store.blobs.put(file_key(changed["id"]), b"fake")
        seed_messages(store, [(owner, channel, f"line {n}.") for n in range(PAGE_MESSAGES)])
    bundle = download(owner, place_hold(owner, channels=[channel]))
    files, said = files_in(bundle), case.verify(bundle)
    assert f"{attachment_path(lost)!r}, marked 'missing'" in said
    assert f"{attachment_path(changed)!r}, marked 'tampered'" in said
    first, second, index = (page.text for page in pages_in(files).values())
    assert first.count("is not here") == index.count("is not here") == 2
    assert re.findall(r"line (\d+)\.", first + second) == [*map(str, range(PAGE_MESSAGES))]
    assert "Later messages" in first and "Earlier messages" in second
    assert json.loads(files["manifest.jsonl"].splitlines()[0])["requestedBy"] == owner.id


def test_a_download_breaks_off_when_its_hold_is_released(case):
    owner, channel = case.owner, case.owner.new_channel()
    with_file(owner, channel, "large.bin", os.urandom(20 * 1024 * 1024))
    hold, received = place_hold(owner, channels=[channel]), bytearray()
    with owner.stream("GET", f"{hold}/bundle") as answer:
        data(owner.post(f"{hold}/release"))
        with pytest.raises(httpx.TransportError):
            for chunk in answer.iter_raw():
                received += chunk
    assert b"manifest.sig" not in received[-4096:]
    assert "cut short" in case.verify(bytes(received))


def test_subject_access_requests_are_limited(case):
    person = case.owner.new_user()
    statuses = [person.get("/api/auth/me/bundle").status_code for _ in range(11)]
    assert statuses[:5] == [200] * 5 and 429 in statuses


@pytest.mark.parametrize(
    ("name", "stored"),
    [
        ("Résumé 2.PDF", "Resume_2.pdf"),
        ("../..\\NUL.txt", "_NUL.txt"),
        ("a.pdf.svg", "a_pdf_svg.txt"),
        ("report.pdf. ", "report_pdf_.txt"),
        ("pdf", "pdf.txt"),
        ("\u202e契約.png", ".png"),
        ("x" * 255 + ".exe", "x" * 40 + ".txt"),
    ],
)
def test_a_files_name_is_made_safe(name, stored):
    assert attachment_path({"id": "id", "filename": name}) == f"files/id_{stored}"


def test_a_spool_sorts_more_runs_than_it_merges_at_once():
    values = [[sortable(n), "text\n"] for n in range(MERGED_AT_ONCE * 30)]
    with Spool(run_bytes=300) as spool:
        spool.extend(random.sample(values, len(values)))
        assert list(spool) == list(spool) == values


def test_a_zip_may_have_more_files_than_the_first_format_allows(tmp_path):
    count = 2**16 + 1
    with Spool() as directory, (path := tmp_path / "many.zip").open("wb") as file:
        writer = ZipWriter(directory, datetime.now(UTC))
        for number in range(count):
            file.write(writer.begin(str(number)) + writer.write(b"two") + writer.finish())
        file.writelines(writer.ending())
    with zipfile.ZipFile(path) as opened:
        assert len(opened.namelist()) == count and opened.read(str(count - 1)) == b"two"
    with path.open("rb") as file:
        first = next((archive := Zip(file)).entries())
        assert b"".join(archive.read(first)) == b"two"
        with pytest.raises(BadArchive, match="damaged"):
            next(archive.read(first._replace(size=1)))
