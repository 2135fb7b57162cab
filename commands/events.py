"""Importing this registers every event of this release."""

# ruff: noqa: F401
from commands import unique_keys
from commands.access import denials
from commands.agents import agent, agent_tools, approval, coding, inference
from commands.agents.triggers import trigger
from commands.audit import erasure, hold, holds, reads
from commands.chat import (
    alert,
    attachment,
    channel,
    marker,
    message,
    preferences,
    reactions,
    recovery,
    thread,
)
from commands.chat.importing import channels
from commands.governance import ledger, policy, secret
from commands.identity import (
    account,
    handles,
    instance,
    invitation,
    login,
    membership,
    organization,
    password_resets,
    team,
)
from commands.integrations import agent_access, hook, voice, webhook
from commands.knowledge import page
from commands.ops import backups, projection_control
from commands.sessions import (
    cleanup,
    display_order,
    lifecycle,
    mcp_library,
    model_configs,
    workdir_deletion,
    workdirs,
)
from commands.sessions.model import (
    chat_events,
    run_events,
    session_events,
    transcript_events,
    work_events,
    workspace_events,
)
