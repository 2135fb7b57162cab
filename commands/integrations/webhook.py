"""The webhook aggregate and its events.

How far a webhook has been delivered is no event, or delivering the revision log would never end.
"""

from typing import Literal

from infra.log.model import Aggregate, Event, private
from infra.log.row import INSTANCE

FeedName = Literal["audit", "messages"]
PauseReason = Literal["requested", "gone", "restored", "creator_not_admin"]


class Webhook(Aggregate, kind="webhook"):
    sealed_url: str | None
    sealed_headers: str | None
    origin: str
    may_be_private: bool
    feed: FeedName
    of_instance: bool
    """Whether it has the entries of accounts, in place of its organization's."""
    events: tuple[str, ...]
    """The names that it wants, or prefixes such as `message.*`. With none, it wants all."""
    channel_ids: tuple[str, ...]
    batch_size: int | None
    creator: str
    created_at: str
    after: int
    started_at_position: int
    """The position of the event that set `after`: its creation, or its last replay."""
    resumed_at_position: int
    paused_because: PauseReason | None = None
    deleted = False

    @property
    def source(self) -> str:
        """Return the organization whose events it delivers."""
        return INSTANCE if self.of_instance else self.organization

    def wants(self, name: str) -> bool:
        return not self.events or any(is_named_by(one, name) for one in self.events)


def is_named_by(pattern: str, name: str) -> bool:
    return name.startswith(pattern[:-1]) if pattern.endswith(".*") else name == pattern


class WebhookCreated(Event[Webhook], name="webhook.created"):
    WAKES_WORKERS = True

    sealed_url: str | None = private(secret=True, personal=False)
    sealed_headers: str | None = private(secret=True, personal=False)
    origin: str
    """An auditor may see where the events go, but not the URL's path, which may hold a token."""
    may_be_private: bool
    feed: FeedName
    of_instance: bool
    events: list[str]
    channel_ids: list[str]
    batch_size: int | None
    after: int

    def apply(self, webhook: Webhook) -> None:
        webhook.sealed_url, webhook.origin = self.sealed_url, self.origin
        webhook.sealed_headers, webhook.may_be_private = self.sealed_headers, self.may_be_private
        webhook.of_instance = self.of_instance
        webhook.feed, webhook.batch_size = self.feed, self.batch_size
        webhook.events, webhook.channel_ids = tuple(self.events), tuple(self.channel_ids)
        webhook.creator, webhook.created_at = self.actor or "", self.at
        webhook.after = self.after
        webhook.started_at_position = webhook.resumed_at_position = self.position


class WebhookPaused(Event[Webhook], name="webhook.paused"):
    WAKES_WORKERS = True

    reason: PauseReason

    def apply(self, webhook: Webhook) -> None:
        webhook.paused_because = self.reason


class WebhookResumed(Event[Webhook], name="webhook.resumed"):
    WAKES_WORKERS = True

    def apply(self, webhook: Webhook) -> None:
        webhook.paused_because, webhook.resumed_at_position = None, self.position


class WebhookReplayed(Event[Webhook], name="webhook.replayed"):
    WAKES_WORKERS = True

    after: int

    def apply(self, webhook: Webhook) -> None:
        webhook.after, webhook.started_at_position = self.after, self.position


class WebhookDeleted(Event[Webhook], name="webhook.deleted"):
    WAKES_WORKERS = True

    def apply(self, webhook: Webhook) -> None:
        webhook.deleted = True
