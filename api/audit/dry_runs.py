"""The query that asks for a dry run of an erasure or of retention, and the answer to it."""

from collections import Counter
from typing import Any, Literal

from pydantic import Field
from typing_extensions import TypedDict

from api.http.call import Call
from api.http.inputs import Input, Strict, read_body
from commands.agents.approval import Approval
from commands.audit.dry_run import DryRun
from commands.audit.hold import Scope
from commands.audit.retention_policy import Periods
from commands.chat.attachment import Attachment
from commands.chat.message import Message
from commands.governance.secret import Secret
from commands.identity.invitation import Invitation
from commands.knowledge.page import PageVersion
from commands.sessions.model.session import Session
from infra.errors import Invalid
from infra.readmodels.query import Query
from projections.audit.expiry import count_expired
from projections.chat.messages import messages


class DryRunQuery(Input, Strict):
    dry_run: bool = Field(False, description="Count what would be erased, and change nothing.")


class ErasureCounts(TypedDict):
    messages: int
    files: int
    pages: int
    agentSessions: int
    approvals: int
    secrets: int
    invitations: int


class DryRunView(TypedDict):
    dryRun: Literal[True]
    erased: ErasureCounts
    held: ErasureCounts
    refusedByHold: bool


async def refuse_body(call: Call[Any]) -> None:
    """For a route that takes no body. If `dryRun` were sent in one and ignored, data would go."""
    request = call.request
    length = request.headers.get(b"content-length")
    body = await request.once("body", lambda: read_body(request.receive, length))
    if body.translate(None, b" \t\r\n") not in (b"", b"{}", b"null"):
        raise Invalid.at("body", None, "This route takes no body. `dryRun` goes in the query.")


async def would_expire(call: Call[Any], periods: Periods, scopes: list[Scope]) -> DryRunView:
    """Count what would expire now under these periods, with only these holds."""

    async def read(page: Query[Any]) -> Any:
        threads = call.share_of(call.node.reports)
        return (await call.node.readers[messages].read(page, call.head, threads))[0]

    aggregates = call.node.log.aggregates
    return dry_run_view(await count_expired(read, aggregates, call.organization, periods, scopes))


def dry_run_view(dry_run: DryRun) -> DryRunView:
    return {
        "dryRun": True,
        "erased": _counts(dry_run.erased),
        "held": _counts(dry_run.held),
        "refusedByHold": dry_run.is_refused,
    }


def _counts(by_kind: Counter[str]) -> ErasureCounts:
    return {
        "messages": by_kind[Message.KIND],
        "files": by_kind[Attachment.KIND],
        "pages": by_kind[PageVersion.KIND],
        "agentSessions": by_kind[Session.KIND],
        "approvals": by_kind[Approval.KIND],
        "secrets": by_kind[Secret.KIND],
        "invitations": by_kind[Invitation.KIND],
    }
