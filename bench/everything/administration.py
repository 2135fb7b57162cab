"""People, models, money, webhooks, the revision log and operations."""

import secrets

from bench.everything.stopwatch import read, stream, write
from tests.harness.auditing import AUDIT
from tests.harness.governance import new_inference
from tests.harness.holds import place_hold
from tests.harness.invitations import invite, new_address, token_in
from tests.harness.people import PASSWORD, data
from tests.harness.receiver import IDLE_WEBHOOK

LISTS = ("users", "teams", "projects", "invitations", "auth/sessions", "secrets", "policy/rules")
LISTS += ("webhooks", "legal-holds", "ledger/tokens/pricing", "ops/projections")


def use(office):
    owner = office.owner
    _people(office)
    _settings(office)
    _revision_log(office)
    _holds(office)
    read(owner, *(f"/api/{name}?limit=5" for name in LISTS))
    for name in ("teams", "projects", "secrets", "policy/rules"):
        path = f"/api/{name}/{data(owner.get(f'/api/{name}'))[0]['id']}"
        below = {"secrets": "/grants", "policy/rules": ""}.get(name, "/members?limit=5")
        read(owner, path, path + below)
    read(owner, "/health", "/readyz", "/api/health", "/api/health/ready", "/metrics")
    write(owner, "POST", "/api/ops/projections/logins/rebuild")
    write(owner, "POST", "/api/ops/projections/logins/retry")


def _people(office):
    owner, stranger, person = office.owner, office.server.stranger(), office.owner.new_user()
    read(person, "/api/auth/me", "/api/auth/providers", "/api/auth/bootstrap", person.path)
    read(person, "/api/organizations/current", "/api/users?q=person&limit=5")
    write(person, "PATCH", "/api/auth/me", {"handle": f"h{secrets.token_hex(4)}"})
    write(person, "DELETE", f"/api/auth/sessions/{person.again().me['session']['sessionId']}")
    write(person.again(), "DELETE", "/api/auth/session")
    write(person, "POST", "/api/auth/email", {"email": new_address(), "currentPassword": PASSWORD})
    write(owner, "PUT", f"{person.path}/email", {"email": new_address()})
    write(owner, "POST", f"{person.path}/password-reset")
    write(owner, "DELETE", f"{person.path}/password-reset")
    reset = {"token": token_in(write(owner, "POST", f"{person.path}/password-reset"))}
    write(stranger, "POST", "/api/auth/password-reset", reset | {"password": PASSWORD})
    link = {"token": token_in(invite(owner, new_address()))}
    write(stranger, "POST", "/api/invitations/preview", link)
    write(stranger, "POST", "/api/invitations/accept", link | {"password": PASSWORD})
    unused = f"/api/invitations/{invite(owner, new_address())['invitation']['id']}"
    write(owner, "DELETE", unused)
    write(owner, "POST", f"{unused}/erase")


def _settings(office):
    owner = office.owner
    for family, change in (
        ("providers", {"apiKey": "another"}),
        ("models", {"maxTokens": 100}),
        ("routing-profiles", {"label": "Another"}),
    ):
        made = new_inference(owner, office.model.url, "model", upto=family)
        write(owner, "PATCH", path := f"/api/inference/{family}/{made['id']}", change)
        read(owner, path, f"/api/inference/{family}?limit=5")
        write(owner, "DELETE", path)
    write(owner, "POST", "/api/policy/check", {"resourceType": "channel", "action": "create"})
    write(owner, "PUT", "/api/ledger/budget", {"tokenLimit": 10**9})
    summaries = (f"/api/ledger/tokens/summary?groupBy={by}" for by in ("day", "actor", "session"))
    read(owner, "/api/ledger/budget", *summaries)
    webhook = write(owner, "POST", "/api/webhooks", IDLE_WEBHOOK)
    read(owner, path := f"/api/webhooks/{webhook['id']}")
    write(owner, "POST", f"{path}/pause")
    write(owner, "POST", f"{path}/replay", {"after": webhook["position"]})
    write(owner, "POST", f"{path}/resume")
    write(owner, "DELETE", path)


def _revision_log(office):
    owner, busy, writer = office.owner, office.busy.id, office.writer.id
    (entry,) = data(owner.get(AUDIT, params={"limit": 1}))
    filters = ("", "action=user.*", "outcome=denied", f"channelId={busy}", f"userId={writer}")
    filters += (f"actorId={writer}&action=message.edited", "from=2020-01-01&to=2020-01-02")
    read(owner, *(f"{AUDIT}?limit=5&{query}" for query in filters), f"{AUDIT}/{entry['id']}")
    resources = (f"channel/{busy}", f"user/{owner.id}", f"message/{office.edited[0]}")
    read(owner, *(f"{AUDIT}/revisions/{one}?limit=5" for one in resources))
    read(owner, *(f"{AUDIT}/state/{one}" for one in resources))
    proofs = ("checkpoint", "proof?position=" + str(entry["position"]), "consistency?from=9")
    read(owner, *(f"{AUDIT}/{path}" for path in (*proofs, "restores", "summary?groupBy=action")))
    read(owner, f"{AUDIT}/export?resourceId={office.edited[0]}")
    stream(owner, f"{AUDIT}/stream")
    with owner.stream("GET", f"{AUDIT}/verify") as verified:
        assert b'"valid":true' in verified.read()


def _holds(office):
    owner, person = office.owner, office.owner.new_user()
    file = person.upload("a.txt", b"a")["id"]
    person.say(office.busy, "held", attachmentIds=[file])
    hold = place_hold(owner, [person])
    write(owner, "PATCH", hold, {"investigatorIds": [office.admins[1].id]})
    read(owner, hold, f"{hold}/messages", f"{hold}/attachments/{file}", f"{hold}/bundle")
    read(owner, f"{person.path}/bundle", "/api/retention")
    read(person, "/api/auth/me/bundle")
    write(owner, "POST", f"{hold}/release")
    write(owner, "PUT", "/api/retention", {"days": 3650})
