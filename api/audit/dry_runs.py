"""The query that asks for a dry run of an erasure or of retention, and the answer to it."""

from collections import Counter
from typing import Literal

from pydantic import Field
from typing_extensions import TypedDict

from api.http.inputs import Input, Strict
from commands.agents.approval import Approval
from commands.audit.dry_run import DryRun
from commands.chat.attachment import Attachment
from commands.chat.message import Message
from commands.governance.secret import Secret
from commands.identity.invitation import Invitation
from commands.knowledge.page import PageVersion
from commands.sessions.model.session import Session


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
