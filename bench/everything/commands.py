"""The command line. Each command is run once, start-up included, beside the running server."""

import time

from tests.harness.auditing import AUDIT
from tests.harness.bundles import download
from tests.harness.invitations import new_address
from tests.harness.people import PASSWORD, data
from tests.harness.slack import SlackExport

EMBEDDED = dict.fromkeys(("database_url", "redis_url", "blob_url"))


def use(office, stopwatch):
    deployment, owner, person, here = office.deployment, office.owner, office.people[2], office.work

    def run(name, *arguments, **settings):
        began = time.perf_counter()
        deployment.run(*name.split(), *arguments, typed=f"{PASSWORD}\n", **settings)
        stopwatch.add(f"threadlog {name}", time.perf_counter() - began)

    for name in ("version", "openapi", "migrate", "projections status", "record-backup"):
        run(name)
    run("projections retry", "messages")
    run("projections rebuild", "--all")
    run("projections verify", "channels")
    run("log tail", "--after", office.store.recorder.head() - 10)
    run("user reset-password", person.email)
    run("user grant-super-admin", person.email)
    run("user change-email", person.email, new_address())
    export = SlackExport()
    export.say(export.conversation([author := export.person("one")]), author, 1, "imported")
    run("import slack", export.zipped(here))
    run("org create", "Another", "--owner", new_address())
    (bundle := here / "bundle.zip").write_bytes(download(owner, office.people[3].path))
    run("audit verify", bundle, "--key", data(owner.get(f"{AUDIT}/checkpoint"))["publicKey"])
    run("log export", here / "log.export")
    (entries := here / "audit.jsonl").write_bytes(owner.get(f"{AUDIT}/export").content)
    run("log reapply", entries, "--dry-run")
    key = deployment.settings.get("secret_key") or deployment.run("key", "show").stdout.strip()
    imported = {"data_dir": here / "imported", "secret_key": key} | EMBEDDED
    run("log import", here / "log.export", **imported)
    run("log fence", **imported)
    if not deployment.postgres:
        run("key show")
        run("backup", here / "backup")
        run("restore", here / "backup", data_dir=here / "restored")
