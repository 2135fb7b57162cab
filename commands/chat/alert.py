"""Alerts, a person's reading of them, and the request that a worker raise some."""

from typing import Literal

from commands.scopes import only_for
from infra.ids import new_id
from infra.log.model import Aggregate, Event, EventScope
from infra.log.unit import UnitOfWork

AlertKind = Literal["mention", "direct_message", "reply", "approval", "trigger_paused"]


class Alert(Aggregate, kind="alert"):
    """Its id is `<source's id>:<user's id>`, so no one is alerted twice to one thing."""


class AlertCreated(Event[Alert], name="alert.created"):
    user_id: str
    kind: AlertKind
    channel_id: str
    thread_id: str
    message_id: str | None
    """For an approval, this is the message that the agent is answering, if there is one."""
    root_message_id: str | None
    approval_id: str | None
    actor_user_id: str | None
    """The id of a person or of a hook."""
    actor_agent_id: str | None
    trigger_id: str | None = None

    @property
    def source_id(self) -> str:
        """Return the id that the alert has for its person."""
        return self.id.partition(":")[0]

    def event_scope(self, _: Alert) -> EventScope:
        return only_for(self.user_id)


class AlertReader(Aggregate, kind="alert_reader"):
    """Its id is the membership's."""

    LAST_EVENT_SUFFICES = True


class AlertsRead(Event[AlertReader], name="alert.read"):
    user_id: str
    ids: list[str] | None
    """None stands for every earlier alert."""

    def event_scope(self, _: AlertReader) -> EventScope:
        return only_for(self.user_id)


class Alerting(Aggregate, kind="alerting"):
    """The job of alerting those who would take too long to find. Its id is its source's."""

    is_approval: bool
    trigger_id: str | None
    done = False


class AlertingRequested(Event[Alerting], name="alerting.requested"):
    WAKES_WORKERS = True
    is_approval: bool
    trigger_id: str | None = None
    """The trigger that has paused itself, if that is the source."""

    def apply(self, alerting: Alerting) -> None:
        alerting.is_approval, alerting.trigger_id = self.is_approval, self.trigger_id


class AlertingCompleted(Event[Alerting], name="alerting.completed"):
    def apply(self, alerting: Alerting) -> None:
        alerting.done = True


def request_alerting(unit: UnitOfWork, source: Aggregate, *, is_approval: bool = False) -> None:
    """Have a worker raise the alerts for a message or an approval."""
    requested = AlertingRequested(is_approval=is_approval)
    unit.record(Alerting(source.id, source.organization), requested)


def request_pause_alerting(unit: UnitOfWork, trigger: Aggregate) -> None:
    """A trigger may pause many times, so each pause is a source with an id of its own."""
    requested = AlertingRequested(is_approval=False, trigger_id=trigger.id)
    unit.record(Alerting(new_id(), trigger.organization), requested)
