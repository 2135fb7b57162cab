"""The types and helpers for MCP servers that do not need the SDK, which is slow to import."""

import json
import os
import re
from dataclasses import dataclass, field
from hashlib import sha256
from urllib.parse import quote

from infra.errors import BadGateway

SHORTEST_SECRET = 16
AGENT_IN_CHAT = "threadlog-agent"
"""The user agent of calls by an agent in chat. If they reach Threadlog, they start no run."""


@dataclass(frozen=True)
class Address:
    """How to connect to an MCP server: either a `command` to run, or a `url`."""

    command: str | None
    args: list[str]
    url: str | None
    env: dict[str, str] = field(repr=False)
    headers: dict[str, str] = field(repr=False)

    def without_secrets(self, text: str, *more: str) -> str:
        """Return the text with this server's secrets, and those in `more`, replaced by a marker.

        Any value in `env` or `headers` counts, unless it is short or is an existing path. Those are
        most likely plain settings, which may well belong in the text.
        """
        words = (word for value in self.headers.values() for word in re.split(r"[\s;,=]", value))
        for secret in (*self.env.values(), *self.headers.values(), *words, *more):
            if len(secret) >= SHORTEST_SECRET and not os.path.exists(secret):  # noqa: PTH110
                text = _without(secret, text)
        return text


@dataclass(frozen=True)
class GuardedAddress(Address):
    """The address of a server that an admin chose, and whose credentials are stored secrets."""

    secrets: tuple[str, ...] = field(repr=False)
    """These are known to be secret, so they are replaced however short they are."""
    public_only: bool

    def without_secrets(self, text: str, *more: str) -> str:
        for secret in filter(None, self.secrets):
            text = _without(secret, text)
        return super().without_secrets(text, *more)


def _without(secret: str, text: str) -> str:
    for spelling in (secret, json.dumps(secret, ensure_ascii=False)[1:-1], quote(secret, safe="")):
        text = text.replace(spelling, "[secret]")
    return text


def qualified_name(server: str, tool: str) -> str:
    """Return the name by which a model knows a server's tool.

    Providers accept at most 64 letters, digits, hyphens and underscores. A name that does not fit,
    or that could be ambiguous, is cleaned up and ends in a hash.
    """
    name = f"mcp__{server}__{tool}"
    if re.fullmatch(r"[\w-]{,64}", name, re.ASCII) and "__" not in server + "_":
        return name
    plain = re.sub(r"[^\w-]", "_", name, flags=re.ASCII)
    return f"{plain[:55]}_{sha256(f'{server} {tool}'.encode()).hexdigest()[:8]}"


class McpFailed(BadGateway):
    code = "MCP_FAILED"


class NeedsAuthorization(McpFailed):
    def __init__(self, address: Address) -> None:
        remedy = "Use oauth/start, or set its headers."
        if isinstance(address, GuardedAddress):
            remedy = "An admin can check its credentials."
        super().__init__(f"The MCP server wants authorization. {remedy}")


def cause_of(error: BaseException) -> str:
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    return (
        "it did not answer in time"
        if isinstance(error, TimeoutError)
        else str(error) or type(error).__name__
    )


def vault_ids(server_id: str) -> tuple[str, str]:
    """Return the vault ids of a server's tokens and of its authorization in progress."""
    return f"mcp:{server_id}", f"mcp-pending:{server_id}"
