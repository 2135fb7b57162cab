"""schemathesis, signed in, with ids real and not: no 500, and no answer outside the document."""

import os
import re

import pytest
import schemathesis
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st
from schemathesis import GenerationMode
from schemathesis.checks import CHECKS, load_all_checks

from tests.harness.agents import new_agent
from tests.harness.devices import Device, new_installation
from tests.harness.governance import granted_secret, new_bot, new_page, new_rule, new_space
from tests.harness.holds import try_hold
from tests.harness.hooks import new_hook
from tests.harness.invitations import invite
from tests.harness.mcp_server import KeyedMcpServer
from tests.harness.model import call
from tests.harness.model_catalogs import Catalog
from tests.harness.people import data
from tests.harness.receiver import IDLE_WEBHOOK
from tests.harness.triggers import new_trigger

WANTED = [
    "not_a_server_error",
    "status_code_conformance",
    "content_type_conformance",
    "response_schema_conformance",
]
# Streams never end, and the others would sign the fuzzer out.
LEFT_OUT = re.compile(r"GET .*/(stream|activity)$|DELETE /api/auth/sessions?$|POST .*/revoke-all$")
METHODS = ["GET", "POST", "PUT", "PATCH", "DELETE"]


def real_ids(server, owner, model, directory):
    other, channel, space = owner.new_user(), owner.new_channel(), new_space(owner)
    bot = new_bot(owner, model, channel, call("publish_page", page_id=space, revision=1), "done")
    file = owner.upload("a", b"a")["id"]
    session = new_agent(owner, model, directory, "done")
    session.run()

    def made(path, **body):
        return data(owner.post(path, json=body))["id"]

    return owner.me["context"] | {
        "userId": other.id,
        "channelId": channel.id,
        "threadId": channel.thread_id,
        "messageId": owner.say(channel, "text", attachmentIds=[file])["id"],
        "attachmentId": file,
        "agentId": bot.id,
        "runId": bot.ask(owner),
        "approvalId": bot.approval()["id"],
        "ruleId": data(new_rule(owner, "tool read_page", "deny", "agent:*"))["id"],
        "spaceId": space,
        "pageId": new_page(owner, space)["id"],
        "secretId": made("/api/secrets", name="a", value="a", scopeType="personal"),
        "installationId": new_installation(owner),
        "voiceSessionId": made("/api/voice/sessions", threadId=channel.thread_id),
        "accessId": Device(server).approved_by(owner)["id"],
        "entryId": data(owner.get("/api/audit-log"))[0]["id"],
        "resourceType": "channel",
        "resourceId": channel.id,
        "session_id": session.id,
        "invitationId": invite(owner, "invited@example.com")["invitation"]["id"],
        "holdId": data(try_hold(owner, [owner.new_user()]))["id"],
        "hookId": (hook := new_hook(owner, channel)).id,
        "token": hook.token,
        "triggerId": new_trigger(bot, "manual").id,
        "targetChannelId": channel.id,
        "webhookId": made("/api/webhooks", **IDLE_WEBHOOK),
    }


def tamed(body, ids, own):
    """Whatever names a host, a program or a path becomes one of the test's own."""
    if not isinstance(body, dict):
        return body
    swapped = {name: own.get(name) or ids.get(name, value) for name, value in body.items()}
    return {name: value for name, value in swapped.items() if not name.startswith("ssh_")}


@pytest.fixture
def remote():
    with KeyedMcpServer("the-key") as running:
        yield running


@pytest.mark.parametrize(
    "engine", ["sqlite", "postgresql"] if "EXAMPLES" in os.environ else ["postgresql"]
)
def test_every_operation(deployment, model, remote, tmp_path):
    (work := tmp_path / "work").mkdir()
    server = deployment.serve(auth_token_ttl=86_400)
    owner = server.bootstrap()
    ids = real_ids(server, owner, model, work)
    own = dict.fromkeys(("baseUrl", "base_url", "url"), model.url) | {
        "command": "true",
        "cwd": str(work),
        "path": str(work),
    }
    catalog = model.catalog(Catalog(None, ["a"]))
    key = {"credentials": [{"secretId": granted_secret(owner, "the-key")}]}
    load_all_checks()
    schema = schemathesis.openapi.from_dict(owner.get("/openapi.json").json())
    operations = [found.ok() for found in schema.get_all_operations()]
    operations.sort(
        key=lambda one: (
            one.path.endswith("/erase"),
            METHODS.index(one.method.upper()),
            -len(one.path),
        )
    )
    faults, accepted = [], set()
    mixed_up = dict.fromkeys(ids, ids["channelId"]) | {"channelId": ids["runId"]}
    for operation in (one for one in operations if not LEFT_OUT.match(one.label)):
        cases = [operation.as_strategy(generation_mode=mode) for mode in GenerationMode]

        @settings(
            max_examples=int(os.environ.get("EXAMPLES", 2)),
            phases=[Phase.generate],
            suppress_health_check=list(HealthCheck),
        )
        @given(st.one_of(cases), st.sampled_from([ids, ids, {}, mixed_up]))
        def check(case, named):
            given_ids = case.path_parameters or {}
            case.path_parameters = {n: named.get(n, value) for n, value in given_ids.items()}
            case.body = tamed(case.body, ids, own)
            if case.path == "/providers/models" and isinstance(case.body, dict):
                # Without a URL, this would call the real provider.
                case.body["base_url"] = catalog
            if case.path == "/fs/browse":
                case.query = tamed(case.query, ids, own)
            if "/mcp-servers" in case.path and isinstance(case.body, dict):
                # Saving connects, and a 502 is the right answer if that fails.
                case.body |= {"url": remote.url} | key
            answer = case.call_and_validate(
                server.url,
                headers={"Authorization": f"Bearer {owner.token}"},
                checks=CHECKS.get_by_names(WANTED),
            )
            if answer.status_code < 300:
                accepted.add(case.operation.label)

        try:
            check()
        except BaseExceptionGroup as failure:
            faults.append(f"{operation.label}: {failure.message}"[:1500])
    assert not faults, "\n\n".join(faults)
    assert len(accepted) > len(operations) / 3, "it is not getting past the guards"
    print(f"{len(accepted)} of {len(operations)} operations accepted a case")
    assert owner.get("/api/auth/me").is_success
    assert '"request failed"' not in server.output
