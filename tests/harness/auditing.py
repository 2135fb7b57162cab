"""Reading the revision log, and checking it, as an auditor does."""

import json
import secrets

from tests.harness.people import data

AUDIT = "/api/audit-log"


def fences(super_admin):
    return super_admin.everything(AUDIT, organizationId="instance", action="log.restored")


class Auditor:
    def __init__(self, deployment, server, person):
        self.deployment, self.server, self.person = deployment, server, person

    def get(self, path, **query):
        return data(self.person.get(f"{AUDIT}/{path}", params=query), 200)

    def saved(self, content):
        (path := self.deployment.directory / secrets.token_hex(4)).write_bytes(content)
        return path

    def export(self, **query):
        answer = self.person.get(f"{AUDIT}/export", params=query)
        assert answer.status_code == 200, answer.text
        return answer.content

    def offline(self, export, checkpoint, *, against=False):
        """What `threadlog audit verify` says, with no store in reach."""
        more = ["--checkpoint", self.saved(checkpoint["note"].encode())] if against else []
        arguments = ("audit", "verify", self.saved(export), "--key", checkpoint["publicKey"], *more)
        done = self.deployment.run(
            *arguments, check=False, data_dir="/nowhere", database_url="none"
        )
        assert (done.returncode == 0) == done.stdout.startswith("Valid"), done.stderr
        return done.stdout + done.stderr

    def sql(self, statement, *values):
        """As the database's administrator."""
        with self.deployment.store() as store:
            return store.database.rows(statement, *values)


def lines_of(export):
    return [json.loads(line) for line in export.splitlines()]


def joined(lines):
    return "".join(json.dumps(line) + "\n" for line in lines).encode()
