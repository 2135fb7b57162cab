"""Importing this registers every event of this release."""

from commands import claim, upkeep
from commands.access import denials
from commands.chat import channel, message, thread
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

__all__ = [
    "account",
    "channel",
    "claim",
    "denials",
    "instance",
    "login",
    "mcp_library",
    "membership",
    "message",
    "model_configs",
    "organization",
    "places",
    "run_events",
    "session_events",
    "shelf",
    "thread",
    "upkeep",
    "work_events",
    "workdirs",
]
