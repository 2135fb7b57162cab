"""Importing this registers every event of this release."""

# ruff: noqa: F401
from commands import claim, upkeep
from commands.access import denials
from commands.audit import erasure, reads
from commands.chat import attachment, channel, marker, message, reactions, thread
from commands.governance import secret
from commands.identity import account, instance, login, membership, organization, places
from commands.sessions import (
    mcp_library,
    model_configs,
    run_events,
    session_events,
    shelf,
    work_events,
    workdirs,
)
