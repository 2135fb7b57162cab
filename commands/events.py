"""Importing this registers every event of this release."""

from commands import claim, upkeep
from commands.access import denials
from commands.chat import channel, message, thread
from commands.identity import account, instance, login, membership, organization, places

__all__ = [
    "account",
    "channel",
    "claim",
    "denials",
    "instance",
    "login",
    "membership",
    "message",
    "organization",
    "places",
    "thread",
    "upkeep",
]
