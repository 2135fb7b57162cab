import os
import socket
from urllib.parse import unquote

import pytest

from tests.harness import pictures
from tests.harness.deployment import Deployment
from tests.harness.people import data, refused
from tests.harness.s3 import S3
from tests.harness.waiting import wait_for

MIB = 1024 * 1024


def use_files(owner):
    """What must hold on any store."""
    author, reader = owner.new_user(), owner.new_user()
    channel = owner.new_channel("private", [author, reader])
    content, name = os.urandom(25 * MIB), 'Отчёт "日本語"; 100%.bin'
    file = author.upload(name, content)
    path = f"/api/attachments/{file['id']}"
    assert (file["filename"], file["sizeBytes"]) == (name, 25 * MIB)
    assert refused(reader.get(path)) == (404, "NOT_FOUND")
    message = author.say(channel, None, attachmentIds=[file["id"]])
    assert (message["attachments"], reader.history(channel)) == ([file], [message])
    assert reader.replay(channel)[0].data == message
    assert refused(author.try_say(channel, "", attachmentIds=[file["id"]])) == (
        409,
        "ALREADY_ATTACHED",
    )
    whole = reader.get(path)
    assert whole.content == content
    assert unquote(whole.headers["content-disposition"].partition("UTF-8''")[2]) == name
    for asked, part in {
        "5-9": content[5:10],
        "-3": content[-3:],
        f"{24 * MIB}-{99 * MIB}": content[-MIB:],
    }.items():
        answer = reader.get(path, headers={"Range": f"bytes={asked}"})
        assert (answer.status_code, answer.content == part) == (206, True)
    past = reader.get(path, headers={"Range": f"bytes={25 * MIB}-"})
    assert refused(past) == (416, "RANGE_NOT_SATISFIABLE")
    assert past.headers["content-range"] == f"bytes */{25 * MIB}"
    assert author.get(f"/api/attachments/{author.upload('empty', b'')['id']}").content == b""
    owner.delete(f"{channel.path}/members/{reader.id}")
    assert refused(reader.get(path)) == (404, "NOT_FOUND")
    assert data(author.remove(channel, message))["attachments"] == []
    assert refused(author.get(path)) == (404, "NOT_FOUND")


@pytest.mark.sqlite_only
def test_files_in_a_folder(owner):
    use_files(owner)


def test_files_on_s3_and_moving_them_to_a_folder(cluster, tmp_path, monkeypatch):
    with S3(tmp_path) as s3:
        for name, value in s3.environment.items():
            monkeypatch.setenv(name, value)
        cluster.settings["blob_url"] = s3.url
        owner = cluster.serve().bootstrap()
        use_files(owner)
        file = owner.upload("a.txt", b"moved")
        assert f"files/{file['id']}" in s3.keys()  # noqa: SIM118
        cluster.run("log", "export", tmp_path / "export")
    assert refused(owner.get(f"/api/attachments/{file['id']}")) == (503, "FILES_UNAVAILABLE")
    with Deployment(tmp_path / "moved", secret_key=cluster.settings["secret_key"]) as moved:
        moved.run("log", "import", tmp_path / "export")
        moved.run("backup", tmp_path / "backup")
    with Deployment(tmp_path / "restored") as restored:
        restored.run("restore", tmp_path / "backup")
        owner = restored.serve().stranger().sign_in(owner.email)
        assert owner.get(f"/api/attachments/{file['id']}").content == b"moved"


@pytest.mark.sqlite_only
def test_nothing_that_a_browser_could_run_is_shown(owner):
    for name, mime, served, disposition in (
        ("a.html", "text/html", "application/octet-stream", "attachment"),
        ("a.svg", "IMAGE/SVG+XML; charset=utf-8", "application/octet-stream", "attachment"),
        ("a.xhtml", "nonsense", "application/octet-stream", "attachment"),
        ("a.pdf", "application/pdf", "application/pdf", "attachment"),
        ("../a.PNG", "application/octet-stream", "image/png", "inline"),
    ):
        headers = owner.get(
            f"/api/attachments/{owner.upload(name, b'<script>', mime)['id']}"
        ).headers
        assert (headers["content-type"], headers["x-content-type-options"]) == (served, "nosniff")
        assert headers["content-disposition"].startswith(f'{disposition}; filename="a.')
        assert "sandbox" in headers["content-security-policy"]


def test_a_failed_or_unattached_upload_leaves_nothing(in_process):
    server = in_process.serve(upload_ttl=2)
    owner, blobs = server.bootstrap(), in_process.data_dir / "blobs"
    part = b'--b\r\nContent-Disposition: form-data; name="file"; filename="a"\r\n\r\n'
    multipart = {"Content-Type": "multipart/form-data; boundary=b"}
    too_large, invalid = (413, "PAYLOAD_TOO_LARGE"), (400, "VALIDATION_ERROR")
    for refusal, request in (
        (too_large, {"files": {"file": ("a", b"x" * (25 * MIB + 1))}}),
        (too_large, {"content": iter([part, *[b"x" * MIB] * 26]), "headers": multipart}),
        (invalid, {"content": part + b"cut short", "headers": multipart}),
        (invalid, {"files": [("file", ("a", b"")), ("file", ("b", b""))]}),
        (invalid, {"files": {"file": ("x" * 256, b"")}}),
        (invalid, {"json": {}}),
    ):
        assert refused(owner.post("/api/uploads", **request)) == refusal
    with socket.create_connection(("127.0.0.1", server.port)) as broken:
        head = "POST /api/uploads HTTP/1.1\r\nHost: localhost\r\n"
        head += f"Authorization: Bearer {owner.token}\r\n"
        head += f"Content-Type: {multipart['Content-Type']}\r\nContent-Length: {9 * MIB}\r\n\r\n"
        broken.sendall(head.encode() + part + b"x" * 3 * MIB)
    assert (
        owner.everything("/api/audit-log", resourceType="attachment") == list(blobs.iterdir()) == []
    )

    channel = owner.new_channel()
    owner.say(channel, "", attachmentIds=[kept := owner.upload("kept", b"kept")["id"]])
    forgotten = owner.upload("forgotten", b"forgotten")["id"]
    wait_for(lambda: [file.name for file in blobs.glob("*/*")] == [kept])
    assert refused(owner.get(f"/api/attachments/{forgotten}")) == (404, "NOT_FOUND")
    assert refused(owner.try_say(channel, "", attachmentIds=[forgotten])) == (
        400,
        "VALIDATION_ERROR",
    )
    assert '"level": "error"' not in server.output


@pytest.mark.sqlite_only
def test_a_photo_is_stored_without_its_location(owner):
    photo = pictures.picture("JPEG", exif=pictures.exif())
    file = owner.upload("holiday", photo, "application/octet-stream")
    stored = owner.get(f"/api/attachments/{file['id']}").content
    assert (bool(pictures.traces(photo)), pictures.traces(stored)) == (True, [])
    assert (pictures.appearance(stored), file["sizeBytes"]) == (
        pictures.appearance(photo),
        len(stored),
    )
