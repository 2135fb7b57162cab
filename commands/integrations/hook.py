"""The hook aggregate and its events. A hook is a URL at which a program posts to one channel.

A hook is the author of its messages, but it has no membership. So no one can mention it, invite it
or sign in as it.
"""

from infra.log.model import Aggregate, Event, EventScope, private


class Hook(Aggregate, kind="hook"):
    channel_id: str
    name: str
    created_by: str
    created_at: str
    enabled_by: str
    """The manager who created the hook or last enabled it. It can post only while they can."""
    enabled_at_position: int
    revoked_at: str | None = None

    def event_scope(self) -> EventScope:
        return EventScope(f"channel:{self.channel_id}")


class HookCreated(Event[Hook], name="hook.created"):
    channel_id: str
    name: str | None = private(personal=False)

    def apply(self, hook: Hook) -> None:
        hook.channel_id, hook.name = self.channel_id, self.name or ""
        hook.created_by = hook.enabled_by = self.actor or ""
        hook.created_at, hook.enabled_at_position = self.at, self.position


class HookEnabled(Event[Hook], name="hook.enabled"):
    def apply(self, hook: Hook) -> None:
        hook.enabled_by, hook.enabled_at_position = self.actor or "", self.position


class HookRevoked(Event[Hook], name="hook.revoked"):
    def apply(self, hook: Hook) -> None:
        hook.revoked_at = self.at
