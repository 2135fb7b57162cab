"""Downloading a bundle, opening it, and verifying it as an outsider does."""

import csv
import io
import secrets
import zipfile
from datetime import UTC, datetime

from infra.proofs.bundles import BundleWriter
from infra.runtime.spool import Spool


def download(person, path, **query):
    """`path` is that of a hold, of a user, or /api/auth/me."""
    answer = person.get(f"{path}/bundle", params=query)
    assert answer.status_code == 200, answer.text
    return answer.content


def files_in(bundle):
    with zipfile.ZipFile(io.BytesIO(bundle)) as opened:
        return {name: opened.read(name) for name in opened.namelist()}


def zipped(files, method=zipfile.ZIP_DEFLATED):
    """`files` has pairs of a name and its bytes."""
    with zipfile.ZipFile(out := io.BytesIO(), "w", method) as opened:
        for name, content in files:
            opened.writestr(name, content)
    return out.getvalue()


def table(content):
    return list(csv.DictReader(io.StringIO(content.decode("utf-8-sig"), newline="")))


def verified(deployment, bundle, *options):
    """What `threadlog audit verify` says of a zip's bytes or of a path, with no store in reach."""
    path = bundle
    if isinstance(bundle, bytes):
        (path := deployment.directory / secrets.token_hex(4)).write_bytes(bundle)
    done = deployment.run(
        "audit", "verify", path, *options, check=False, data_dir="/nowhere", database_url="none"
    )
    assert (done.returncode == 0) == done.stdout.startswith("Valid"), done.stderr
    return done.stdout + done.stderr


def signed_anew(files, signer):
    with Spool() as listed, Spool() as directory:
        writer, parts = BundleWriter(signer, datetime.now(UTC), listed, directory), []
        for path, content in (files | {"public-key.txt": str(signer.verifier).encode()}).items():
            if not path.startswith("manifest"):
                parts += [writer.begin(path), writer.write(content), writer.finish()]
        return b"".join([*parts, *writer.ending({})])
