"""The base classes of aggregates and events, in `eventsourcing`'s immutable style."""

import sys
from dataclasses import dataclass, field, fields
from functools import cache
from hashlib import sha256
from pathlib import Path
from typing import Any, ClassVar, Generic, NamedTuple, Self, TypeVar, dataclass_transform, get_args

from eventsourcing.utils import register_topic


class EventScope(NamedTuple):
    """Who may see an event, and its thread. Streams select the events to replay by these columns.

    `subject` is a user who receives the event even if they are not in the `audience`.
    """

    audience: str
    subject: str | None = None
    thread: str | None = None


@cache
def _package_digest(name: str) -> str:
    digest = sha256()
    for folder in getattr(sys.modules.get(name), "__path__", ()):
        for file in sorted(Path(folder).rglob("*.py")):
            digest.update(sha256(file.read_bytes()).digest())
    return digest.hexdigest()


class Aggregate:
    """The state that commands check their rules against, built by applying its events in order.

    Instances are shared through the cache, so they never change: applying an event makes a new one.
    Their collections are tuples and frozensets for the same reason.
    """

    KIND: ClassVar[str]
    PARTS: ClassVar[tuple[str, ...]] = ()
    """The attributes that the audit log shows as resources of their own.

    An event is about such a part if it is named `<part>.*` and has a field `<part>_id`.
    """
    MOVES: ClassVar[bool] = False
    """Whether the aggregate's events may belong to more than one organization."""
    LAST_EVENT_SUFFICES: ClassVar[bool] = False
    """Whether each event sets the whole state, so that loading needs only the last one."""
    CODE_DIGEST: ClassVar[str]
    """A digest of all the code that its state can depend on. A snapshot is valid only for that."""

    def __init_subclass__(cls, kind: str) -> None:
        cls.KIND = kind
        # The files are read now, since an upgrade may replace them while this process runs.
        cls.CODE_DIGEST = _package_digest(cls.__module__.partition(".")[0]) + _package_digest(
            "infra"
        )

    def __init__(self, id: str, organization: str) -> None:
        self.id = id
        self.key = f"{self.KIND}:{id}"
        self.organization = organization
        self.version = 0
        self.position = 0

    def event_scope(self) -> EventScope:
        return EventScope(f"organization:{self.organization}")

    def copy(self) -> Self:
        copied = object.__new__(type(self))
        copied.__dict__ = self.__dict__.copy()
        return copied


A = TypeVar("A", bound=Aggregate)

EVENTS: dict[str, type["Event[Any]"]] = {}


def private(*, secret: bool = False, personal: bool = True) -> Any:
    """Declare a text field that is stored outside the hashed body, so that it can be erased.

    Once erased, it reads as None. A `secret` value is never shown. A value that is not `personal`
    stays when its author is erased.
    """
    return field(default=None, metadata={"secret": secret, "personal": personal})


@dataclass_transform(kw_only_default=True, field_specifiers=(private,))
class Event(Generic[A]):
    """A fact about one aggregate. A subclass declares its fields and how it applies.

    To change the fields of a released event, raise `version` and add a static method such as
    `upcast_v1_v2(fields)`, which edits an older event's fields as it is read.
    """

    TOPIC: ClassVar[str]
    class_version: ClassVar[int]
    AGGREGATE: ClassVar[type[Any]]
    PLAIN: ClassVar[tuple[str, ...]]
    PRIVATE: ClassVar[dict[str, bool]]
    """The name of each private field, mapped to whether it is personal."""
    SECRET: ClassVar[frozenset[str]]
    WAKES_WORKERS: ClassVar[bool] = False
    """Whether committing the event wakes the workers at once, rather than at their next poll."""

    # The write path sets these. `position` is 0 until the event is read back from the log.
    originator_id: str
    originator_version: int
    organization: str
    actor: str | None
    at: str
    position: int

    def __init_subclass__(cls, name: str, version: int = 1) -> None:
        declared = fields(dataclass(kw_only=True, repr=False)(cls))  # type: ignore[arg-type]
        cls.TOPIC, cls.class_version = name, version
        (cls.AGGREGATE,) = get_args(cls.__orig_bases__[0])  # type: ignore[attr-defined]
        cls.PLAIN = tuple(f.name for f in declared if not f.metadata)
        cls.PRIVATE = {f.name: f.metadata["personal"] for f in declared if f.metadata}
        cls.SECRET = frozenset(f.name for f in declared if f.metadata.get("secret"))
        register_topic(name, cls)
        EVENTS[name] = cls

    @property
    def id(self) -> str:
        """Return the id of the event's aggregate, without its kind."""
        return self.originator_id.partition(":")[2]

    def apply(self, aggregate: A, /) -> None:
        """Update the aggregate's state. This must never validate, read a clock or make an id."""

    def event_scope(self, aggregate: A, /) -> EventScope:
        return aggregate.event_scope()

    def mutate(self, aggregate: A | None) -> A:
        """Return a copy of the aggregate with this event applied, or a new aggregate for None."""
        changed: A = aggregate.copy() if aggregate else self.AGGREGATE(self.id, self.organization)
        self.apply(changed)
        changed.version = self.originator_version
        changed.position = self.position
        return changed
