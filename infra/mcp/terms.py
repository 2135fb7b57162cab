"""What is known of an MCP server, in terms that need no slow import."""

from dataclasses import dataclass, field

from infra.errors import BadGateway

SHORTEST_SECRET = 16


@dataclass(frozen=True)
class Address:
    """A `command` to run, or a `url`."""

    command: str | None
    args: list[str]
    url: str | None
    env: dict[str, str] = field(repr=False)
    headers: dict[str, str] = field(repr=False)

    def without_secrets(self, text: str) -> str:
        """A short value is most likely a setting, and may well be a word of the text."""
        tokens = (value.rpartition(" ")[2] for value in self.headers.values())
        for secret in (*self.env.values(), *tokens):
            if len(secret) >= SHORTEST_SECRET and not secret.startswith("/"):
                text = text.replace(secret, "[secret]")
        return text


class McpFailed(BadGateway):
    code = "MCP_FAILED"


class NeedsAuthorization(McpFailed):
    def __init__(self) -> None:
        super().__init__("The MCP server wants authorization, or has refused our credentials.")


def cause_of(error: BaseException) -> str:
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    return (
        "it did not answer in time"
        if isinstance(error, TimeoutError)
        else str(error) or type(error).__name__
    )


def vault_ids(server_id: str) -> tuple[str, str]:
    """Of its tokens, and of a consent that is under way."""
    return f"mcp:{server_id}", f"mcp-pending:{server_id}"
