"""Every read model of this release."""

import projections.ledger  # noqa: F401
from infra.errors import NotFound
from infra.readmodels.projection import Projection
from projections.audit import audit
from projections.channels import channels
from projections.directory import directory
from projections.governance import governance
from projections.logins import logins
from projections.messages import messages
from projections.owed import owed
from projections.search import search
from projections.sessions import sessions

PROJECTIONS = {
    projection.name: projection
    for projection in (
        audit,
        channels,
        directory,
        governance,
        logins,
        messages,
        owed,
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
