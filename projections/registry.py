"""Every read model of this release, and those that are installed beside it.

Several modules may add tables and folds to one read model. Each of them must be imported here, or
a worker would build that read model without it.
"""

# ruff: noqa: F401
from weakref import WeakKeyDictionary

import projections.agents.agents
import projections.agents.approvals
import projections.agents.inference
import projections.agents.runs
import projections.agents.triggers
import projections.audit.expiry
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
from infra.errors import Conflict, NotFound
from infra.readmodels.catalog import Catalog
from infra.readmodels.projection import Projection
from infra.store.store import Store
from projections.audit.index import audit
from projections.chat.channels import channels
from projections.chat.messages import messages
from projections.chat.search import search
from projections.governance.ledger import ledger
from projections.governance.read_model import governance
from projections.identity.directory import directory
from projections.identity.logins import logins
from projections.installed.discovery import Installed, discover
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

"""Our own read models. A node is ready once these are built, whatever else is installed."""

_installed = WeakKeyDictionary[Catalog, Installed]()


def installed(store: Store) -> Installed:
    """Return the installed read models that run on this store, and why any others do not.

    The first call imports them, and blocks. A process then keeps those versions until it ends.
    """
    if (catalog := store.catalog) not in _installed:
        found = discover(reserved=PROJECTIONS)
        if (most := catalog.max_installed) and len(found.projections) > most:
            # Those that have a build come first, so that a new package never displaces one.
            built = {entry.name for entry in catalog.entries()}
            for name in sorted(found.projections, key=lambda name: name not in built)[most:]:
                del found.projections[name]
                found.faults[name] = f"an embedded store runs at most {most} installed read models"
        _installed[catalog] = found
    return _installed[catalog]


def all_projections(store: Store) -> dict[str, Projection]:
    """Return our own read models, and after them the installed ones."""
    return {**PROJECTIONS, **installed(store).projections}


def projection_named(others: Installed, name: str) -> Projection:
    name = name.strip().lower()
    if projection := PROJECTIONS.get(name) or others.projections.get(name):
        return projection
    if fault := others.faults.get(name):
        raise Conflict(f"The read model {name} cannot be used: {fault}")
    known = ", ".join([*PROJECTIONS, *others.projections])
    raise NotFound(f"There is no projection of that name. There are: {known}.")
