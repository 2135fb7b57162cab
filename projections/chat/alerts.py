"""Each person's alerts and muted channels, as part of the channels read model."""

from collections.abc import Iterator
from typing import Any

from sqlalchemy import Column, ColumnElement, Index, Table, bindparam, exists, func, select

from commands.agents.approval import ApprovalResolved
from commands.chat.alert import AlertCreated, AlertsRead
from commands.chat.channel import ChannelMemberRemoved, Visibility
from commands.chat.message import MessageDeleted
from commands.chat.preferences import NotificationsChanged
from commands.identity.membership import UserErased
from infra.readmodels.listing import Listing
from infra.readmodels.pager import Page, Pager
from infra.readmodels.projection import NUMBER, TEXT, AfterBatch, Change, Delete, Insert, Projection
from infra.readmodels.query import Parameter, Query, Statement, among

# These parameters must not be named like columns, or an UPDATE would treat them as new values.
_USER, _SOURCE, _CHANNEL, _ORGANIZATION, _TIME = (
    bindparam(name, type_=TEXT) for name in ("user", "source", "channel", "tenant", "time")
)
_AT = bindparam("at", type_=NUMBER)
_MARK, _REMOVE, _FORGET = range(3)


class Alerts:
    def __init__(
        self, projection: Projection, channels: Table, visible: ColumnElement[bool]
    ) -> None:
        """`visible` limits `channels` to those that the reader can see."""
        self._alerts = table = Table(
            "alerts",
            projection.tables,
            Column("user_id", TEXT, primary_key=True),
            Column("id", TEXT, primary_key=True),
            Column("position", NUMBER, nullable=False),
            *(
                Column(name, TEXT, nullable=False)
                for name in ("organization", "kind", "created_at")
            ),
            *(Column(name, TEXT, nullable=False) for name in ("channel_id", "thread_id")),
            *(Column(name, TEXT) for name in ("message_id", "root_message_id", "read_at")),
            *(Column(name, TEXT) for name in ("approval_id", "trigger_id")),
            *(Column(name, TEXT) for name in ("actor_user_id", "actor_agent_id")),
            Index("alerts_by_age", "user_id", "organization", "position"),
            Index("alerts_unread", "user_id", "organization", "read_at", "position"),
            Index("alerts_by_channel", "user_id", "channel_id", "read_at", "kind"),
        )
        # A build gets its indexes last, so a fold can find a source's alerts only by a primary key.
        self._alerted = _pairs("alerted", projection, "source_id")
        self._muted = _pairs("muted", projection, "channel_id")
        alerts, alerted = table.c, self._alerted.c

        earlier = (alerts.user_id == _USER, alerts.position < _AT)
        in_organization = alerts.organization == _ORGANIZATION
        # Statements run in no order within a batch, so each keeps the earliest time.
        mark = table.update().where(*earlier, func.coalesce(alerts.read_at, "~") > _TIME)
        self._mark_one = mark.where(alerts.id == _SOURCE).values(read_at=_TIME)
        self._mark_all = mark.where(in_organization).values(read_at=_TIME)
        its_people = select(alerted.user_id).where(alerted.source_id == _SOURCE)
        self._of_source = {
            _REMOVE: table.delete().where(alerts.id == _SOURCE, alerts.user_id.in_(its_people)),
            _FORGET: self._alerted.delete().where(alerted.source_id == _SOURCE),
        }
        private = (channels.c.id == _CHANNEL, channels.c.visibility == Visibility.PRIVATE.value)
        self._of_channel = table.delete().where(
            *earlier, alerts.channel_id == _CHANNEL, exists().where(*private)
        )
        self._of_person = table.delete().where(*earlier, in_organization)

        # A read model that is behind may still have an alert from a channel that was lost.
        theirs = (
            alerts.user_id == Parameter("user_id"),
            alerts.organization == Parameter("organization"),
            exists().where(channels.c.id == alerts.channel_id, visible),
        )
        unread = (*theirs, alerts.read_at.is_(None))
        self._all = Listing(select(table).where(*theirs), [alerts.position])
        self._unread = Listing(select(table).where(*unread), [alerts.position])
        self._count = Statement(
            select(func.count().label("unread")).select_from(table).where(*unread)
        )
        self._unread_among = Statement(select(alerts.id).where(*unread, among(alerts.id, "ids")))

        projection.on(AlertCreated)(self._on_created)
        projection.on(AlertsRead)(self._on_read)
        projection.on(MessageDeleted)(self._on_source_gone)
        projection.on(ApprovalResolved)(self._on_source_gone)
        projection.on(ChannelMemberRemoved)(self._on_left)
        projection.on(UserErased)(self._on_erased)
        projection.on(NotificationsChanged)(self._on_muted)

    def page(self, pager: Pager, unread: bool, **reader: Any) -> Query[Page]:
        """`reader` has `user_id` and the fields of `Visible`, here and below."""
        return pager.page(self._unread if unread else self._all, descending=True, **reader)

    def unread_count(self, **reader: Any) -> Query[int]:
        return self._count.first(**reader).then(lambda row: row.unread)

    def unread_among(self, ids: list[str], **reader: Any) -> Query[list[str]]:
        return self._unread_among.scalars(ids=ids, **reader)

    def columns(
        self, channel_id: Column[str], user_id: ColumnElement[str]
    ) -> list[ColumnElement[Any]]:
        alerts, muted = self._alerts.c, self._muted.c
        mentions = select(func.count()).where(
            alerts.user_id == user_id,
            alerts.channel_id == channel_id,
            alerts.read_at.is_(None),
            alerts.kind == "mention",
        )
        is_muted = exists().where(muted.channel_id == channel_id, muted.user_id == user_id)
        return [mentions.scalar_subquery().label("mention_count"), is_muted.label("muted")]

    def _on_created(self, event: AlertCreated) -> Iterator[Change]:
        row = {name: getattr(event, name) for name in event.PLAIN}
        row |= {"id": event.source_id, "position": event.position, "created_at": event.at}
        yield Insert(self._alerts, row | {"organization": event.organization, "read_at": None})
        yield Insert(self._alerted, {"source_id": event.source_id, "user_id": event.user_id})

    def _on_read(self, event: AlertsRead) -> Iterator[Change]:
        values = {"user": event.user_id, "at": event.position, "time": event.at}
        if event.ids is None:
            yield AfterBatch(_MARK, self._mark_all, values | {"tenant": event.organization})
        for id in event.ids or ():
            yield AfterBatch(_MARK, self._mark_one, values | {"source": id})

    def _on_source_gone(self, event: MessageDeleted | ApprovalResolved) -> Iterator[Change]:
        for stage, statement in self._of_source.items():
            yield AfterBatch(stage, statement, {"source": event.id})

    def _on_left(self, event: ChannelMemberRemoved) -> Iterator[Change]:
        values = {"user": event.user_id, "at": event.position, "channel": event.channel_id}
        yield AfterBatch(_REMOVE, self._of_channel, values)

    def _on_erased(self, event: UserErased) -> Iterator[Change]:
        values = {"user": event.user_id, "at": event.position, "tenant": event.organization}
        yield AfterBatch(_REMOVE, self._of_person, values)

    def _on_muted(self, event: NotificationsChanged) -> Iterator[Change]:
        key = {"channel_id": event.channel_id, "user_id": event.user_id}
        yield Insert(self._muted, key) if event.muted else Delete(self._muted, tuple(key.values()))


def _pairs(name: str, projection: Projection, first: str) -> Table:
    key = (Column(column, TEXT, primary_key=True) for column in (first, "user_id"))
    return Table(name, projection.tables, *key, sqlite_with_rowid=False)
