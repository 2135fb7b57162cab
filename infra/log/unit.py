"""The unit of work: what one attempt at a command has read, and the events that it recorded."""

from typing import Any, Protocol, cast

from infra import clock
from infra.ids import new_id
from infra.log.codec import EventMetadata, encode
from infra.log.model import A, Aggregate, Event, EventScope
from infra.log.row import Row


class Aggregates(Protocol):
    """Anything that can look up an aggregate, such as the cache or a unit of work."""

    async def find(self, kind: type[A], id: str) -> A | None: ...


class _Nothing:
    async def find(self, kind: type[A], id: str) -> A | None:
        raise LookupError("This unit of work only records.")


NOTHING = _Nothing()
"""The source of aggregates for a unit of work that only records, and never reads."""


class ConcurrencyConflict(Exception):
    """An aggregate has changed since the unit of work read it, so the command must run again."""

    def __init__(self, key: str) -> None:
        self.key = key


class CommitThenRaise(Exception):
    """A refusal that keeps the events that the command has recorded.

    `Log.execute` commits them and then raises `refusal`. If that is a `ConcurrencyConflict`, the
    command runs again.
    """

    def __init__(self, refusal: Exception) -> None:
        self.refusal = refusal


class UnitOfWork:
    """The aggregates that a command has read, and the events that it has recorded.

    The commit succeeds only if every aggregate read here is still at the version that was read.
    """

    def __init__(
        self, aggregates: Aggregates, metadata: EventMetadata, *, is_first_attempt: bool = False
    ) -> None:
        self.metadata = metadata
        self._is_first_attempt = is_first_attempt
        self.expected: dict[str, int] = {}
        self.events: list[tuple[Event[Any], EventScope]] = []
        self._aggregates = aggregates
        self._seen: dict[str, Aggregate | None] = {}
        self._kinds: dict[str, type[Aggregate]] = {}

    async def find(self, kind: type[A], id: str) -> A | None:
        """Return the aggregate, or None, and note its version for the commit to check."""
        key = f"{kind.KIND}:{id}"
        if key not in self._seen:
            self._seen[key] = found = await self._aggregates.find(kind, id)
            self._kinds[key] = kind
            self.expected[key] = found.version if found else 0
        return cast("A | None", self._seen[key])

    async def find_before_creating(self, kind: type[A], id: str) -> A | None:
        """Look for an aggregate that seldom exists, and that the caller creates unless it does.

        A first attempt assumes that there is none, which saves a query. If there is one, the commit
        or `confirm` finds the conflict, and the next attempt loads it.
        """
        key = f"{kind.KIND}:{id}"
        if self._is_first_attempt and key not in self._seen:
            self._seen[key], self._kinds[key], self.expected[key] = None, kind, 0
        return await self.find(kind, id)

    async def get(self, kind: type[A], id: str) -> A:
        """Return an aggregate that must exist, such as one that another aggregate refers to."""
        found = await self.find(kind, id)
        if found is None:
            raise LookupError(f"{kind.KIND}:{id}")
        return found

    async def confirm(self) -> None:
        """Raise `ConcurrencyConflict` if any aggregate read here has changed since.

        Use it where no commit will check the versions.
        """
        for key, kind in list(self._kinds.items()):
            current = await self._aggregates.find(kind, key.partition(":")[2])
            if (current.version if current else 0) != self.expected[key]:
                raise ConcurrencyConflict(key)

    def latest(self, aggregate: A) -> A:
        """Return the aggregate with the events recorded in this unit of work applied."""
        return cast(A, self._seen.get(aggregate.key) or aggregate)

    def record(self, aggregate: A, event: Event[A]) -> A:
        """Record an event on an aggregate that is new or was read here. Return its new state."""
        aggregate = self.latest(aggregate)
        self.expected.setdefault(aggregate.key, aggregate.version)
        event.originator_id = aggregate.key
        event.originator_version = aggregate.version + 1
        event.actor = self.metadata.actor
        event.at = clock.now()
        event.position = 0
        self._seen[aggregate.key] = changed = event.mutate(aggregate)
        event.organization = changed.organization
        self.events.append((event, event.event_scope(changed)))
        return changed

    def rows(self) -> list[Row]:
        command_id, last = new_id(), len(self.events)
        return [
            encode(event, scope, self.metadata, command_id, number == last)
            for number, (event, scope) in enumerate(self.events, 1)
        ]
