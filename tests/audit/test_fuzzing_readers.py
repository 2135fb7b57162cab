"""A damaged export or bundle is refused in one line. It never crashes or is called valid."""

import json
import os
from types import SimpleNamespace

import pytest

from infra.proofs.notes import Signer
from tests.harness.auditing import Auditor
from tests.harness.bundles import download, files_in, signed_anew, verified
from tests.harness.holds import place_hold, try_erase
from tests.harness.in_process import InProcess
from tests.harness.mutating import chances, crashes_raised, mutated_bytes, mutated_json
from tests.harness.people import data


@pytest.fixture(scope="module")
def evidence(tmp_path_factory):
    with InProcess(tmp_path_factory.mktemp("evidence")) as host:
        server = host.serve()
        owner = server.bootstrap()
        auditor, channel = Auditor(host, server, owner), owner.new_channel()
        size = auditor.get("checkpoint")["size"]
        message = owner.say(channel, "one", attachmentIds=[owner.upload("a.txt", b"a")["id"]])
        data(owner.edit(channel, message, "two"))
        data(try_erase(owner, owner.say(channel, "erased")))
        exports = [
            auditor.export(include="content", **filters)
            for filters in ({}, {"channelId": channel.id, "consistentWith": size})
        ]
        bundle = download(owner, place_hold(owner, channels=[channel]))
        key = auditor.get("checkpoint")["publicKey"]
        server.stop()
        with crashes_raised():
            yield SimpleNamespace(host=host, key=key, exports=exports, bundle=bundle)


def lines_in(export):
    return [json.loads(line) for line in export.splitlines() if line.strip()]


def damaged_lines(chance, export):
    if chance.random() < 0.2:
        return mutated_bytes(chance, export)
    lines = lines_in(export)
    at = chance.choice((0, -1, chance.randrange(len(lines)), chance.randrange(len(lines))))
    lines[at] = mutated_json(chance, lines[at])
    return "".join(f"{json.dumps(line)}\n" for line in lines).encode()


def is_accepted(evidence, content, *options):
    said = verified(evidence.host, content, *options)
    assert said.startswith("Valid") or (said.startswith("threadlog: ") and said.count("\n") == 1)
    return said.startswith("Valid")


def test_exports(evidence):
    assert all(is_accepted(evidence, one, "--key", evidence.key) for one in evidence.exports)
    for chance in chances(100):
        damaged = damaged_lines(chance, export := chance.choice(evidence.exports))
        if is_accepted(evidence, damaged, "--key", evidence.key):
            assert json.dumps(lines_in(damaged)) == json.dumps(lines_in(export))


def test_a_bundles_zip(evidence):
    for chance in chances(100):
        damaged = mutated_bytes(chance, evidence.bundle)
        if is_accepted(evidence, damaged, "--key", evidence.key):
            assert files_in(damaged) == files_in(evidence.bundle)


def test_a_bundle_that_was_signed_after_the_damage(evidence):
    """Its manifest holds, so the verifier goes on to read what is inside."""
    files = files_in(evidence.bundle)
    with evidence.host.store() as store:
        ours = Signer(name := evidence.key.partition("+")[0], store.keys.checkpoints)
    assert is_accepted(evidence, signed_anew(files, ours))
    for chance in chances(100):
        path = chance.choice([*files, *["export.jsonl"] * len(files)])
        damaged = (damaged_lines if path == "export.jsonl" else mutated_bytes)(chance, files[path])
        signer = chance.choice((ours, ours, Signer(name, os.urandom(32))))
        if is_accepted(evidence, signed_anew(files | {path: damaged}, signer)):
            assert signer is ours
            assert path != "export.jsonl" or lines_in(damaged) == lines_in(files[path])
