"""Every read model of this release.

Several modules may add tables and folds to one read model. Each of them must be imported here, or
a worker would build that read model without it.
"""

# ruff: noqa: F401
import projections.agents.agents
import projections.agents.approvals
import projections.agents.inference
import projections.agents.runs
import projections.chat.follows
import projections.governance.policy
import projections.governance.secrets
import projections.identity.invitations
import projections.integrations.agent_access
import projections.integrations.hooks
import projections.integrations.webhooks
import projections.knowledge.pages
import projections.knowledge.spaces
import projections.sessions.activity
import projections.sessions.revisions
import projections.sessions.transcripts
from infra.errors import NotFound
from infra.readmodels.projection import Projection
from projections.audit.index import audit
from projections.chat.channels import channels
from projections.chat.messages import messages
from projections.chat.search import search
from projections.governance.ledger import ledger
from projections.governance.read_model import governance
from projections.identity.directory import directory
from projections.identity.logins import logins
from projections.knowledge.read_model import knowledge
from projections.ops.pending_jobs import pending_jobs
from projections.sessions.sessions import sessions

PROJECTIONS = {
    projection.name: projection
    for projection in (
        audit,
        channels,
        directory,
        governance,
        knowledge,
        ledger,
        logins,
        messages,
        pending_jobs,
        search,
        sessions,
    )
}


def projection_named(name: str) -> Projection:
    try:
        return PROJECTIONS[name.strip().lower()]
    except KeyError:
        known = ", ".join(PROJECTIONS)
        raise NotFound(f"There is no projection of that name. There are: {known}.") from None
