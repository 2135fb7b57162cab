"""Giving an agent in chat an MCP server, and putting secrets into its requests."""

from collections.abc import Awaitable, Callable
from typing import NamedTuple

import orjson

from commands.access.caller import Caller
from commands.access.decision import may, sees
from commands.access.resources import AtSecret
from commands.access.rules import Action
from commands.agents.agent import Agent
from commands.agents.agent_tools import (
    AgentServer,
    AgentTools,
    SecretHeader,
    ServerRemoved,
    ServerSaved,
    tools_of,
)
from commands.chat.channel import Channel
from commands.governance.secret import ScopeType, Secret
from commands.identity.membership import Membership, membership_id
from infra.crypto.encryption import decrypt
from infra.errors import Conflict, Forbidden, Invalid
from infra.ids import new_id
from infra.log.unit import Aggregates, UnitOfWork
from infra.mcp.types import GuardedAddress
from infra.models.calls import Tool
from infra.net.addresses import refuse_private_address
from infra.net.headers import checked_headers
from infra.secrets.keys import KeyRing
from infra.text import nearest

MAX_TOOLS = 100
"""This is for all of an agent's servers together, since providers take about 128."""
MOST_NAMED = 50

ListTools = Callable[[GuardedAddress], Awaitable[list[Tool]]]


class ServerSetup(NamedTuple):
    name: str
    url: str
    credentials: tuple[SecretHeader, ...]
    allowed_tools: list[str]
    timeout_seconds: float


async def save_server(
    unit: UnitOfWork,
    keys: KeyRing,
    caller: Caller,
    agent: Agent,
    old: AgentServer | None,
    setup: ServerSetup,
    list_tools: ListTools,
) -> AgentServer:
    """Connect to the server, and save it with its allowed tools. The caller's grants then count."""
    given, id = await tools_of(unit, agent.organization, agent.id), old.id if old else new_id()
    others = [one for one in given.servers.values() if one.id != id]
    allowed = sorted(set(setup.allowed_tools))
    if any(one.name == setup.name for one in others):
        raise Conflict("This agent has another MCP server of that name.", code="NAME_TAKEN")
    if len(allowed) + sum(len(one.tools) for one in others) > MAX_TOOLS:
        fault = f"an agent has at most {MAX_TOOLS} tools of MCP servers"
        raise Invalid.at("body", "allowedTools", fault)
    for credential in setup.credentials:
        secret = await unit.find(Secret, credential.secret_id)
        if not (secret and sees(caller, AtSecret(secret))):
            raise Invalid.at("body", "credentials", f"{credential.secret_id} is not a secret")
    is_same = old and old.url == setup.url
    may_be_private = may(caller, Action.OPERATE) or bool(old and is_same and old.may_be_private)
    if not may_be_private:
        await refuse_private_address(setup.url)
    where = (id, setup.name, setup.url, may_be_private, setup.credentials)
    draft = AgentServer(*where, (), setup.timeout_seconds, caller.id, "")
    listed = await list_tools(await address_of(unit, keys, agent.organization, draft))
    saved = ServerSaved(
        server_id=id,
        name=setup.name,
        url=setup.url,
        may_be_private=may_be_private,
        credentials=[list(one) for one in setup.credentials],
        allowed_tools=allowed,
        tools=orjson.dumps([tuple(_tool_named(listed, name)) for name in allowed]).decode(),
        timeout_seconds=setup.timeout_seconds,
    )
    return unit.record(given, saved).servers[id]


def remove_server(unit: UnitOfWork, given: AgentTools, server_id: str) -> None:
    if server_id in given.servers:
        unit.record(given, ServerRemoved(server_id=server_id))


async def address_of(
    aggregates: Aggregates,
    keys: KeyRing,
    organization: str,
    server: AgentServer,
    channel: Channel | None = None,
) -> GuardedAddress:
    """Return where to call, with each secret's present value, or refuse if one may not be used.

    A refusal may be shown to a model and so in `channel`, and therefore names no secret.
    """
    person = await aggregates.find(Membership, membership_id(server.saved_by, organization))
    headers, values = {}, []
    for header, prefix, secret_id in server.credentials:
        secret = await aggregates.find(Secret, secret_id)
        if not (secret and secret.sealed_value):
            raise Conflict(f"The secret for {header} has been revoked.", code="SECRET_REVOKED")
        if not (person and person.active and person.user_id in secret.grants):
            raise Forbidden(
                f"Whoever saves this MCP server needs a `use` grant on the secret for {header},"
                " from POST /api/secrets/{secretId}/grants.",
                code="GRANT_REQUIRED",
            )
        if channel and not _is_in_scope(secret, channel):
            raise Forbidden(f"The secret for {header} is for another {secret.scope_type}.")
        values.append(decrypt(keys.secrets, secret.sealed_value, secret.id).strip())
        # A secret is often stored as it was copied, with its scheme in front.
        has_prefix = values[-1].lower().startswith(prefix.lower())
        headers[header] = values[-1] if has_prefix else prefix + values[-1]
        values.append(headers[header][len(prefix) :])
    try:
        headers = checked_headers(headers)
    except ValueError as fault:
        raise Invalid.at("body", "credentials", str(fault)) from None
    is_public = not server.may_be_private
    return GuardedAddress(None, [], server.url, {}, headers, tuple(values), is_public)


def _is_in_scope(secret: Secret, channel: Channel) -> bool:
    is_wide = secret.scope_type in (ScopeType.PERSONAL, ScopeType.ORGANIZATION)
    return is_wide or secret.scope_id in (channel.id, channel.team_id, channel.project_id)


def _tool_named(listed: list[Tool], name: str) -> Tool:
    by_name = {tool.name: tool for tool in listed}
    if name in by_name:
        return by_name[name]
    match = nearest(name, by_name)
    hint = f"Did you mean {match}?" if match else f"It has: {', '.join([*by_name][:MOST_NAMED])}."
    raise Invalid.at("body", "allowedTools", f"The server has no tool {name}. {hint}")
