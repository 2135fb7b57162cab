"""Finding which of a node's subscribers are members of a channel."""

from array import array
from bisect import bisect_left, insort
from collections.abc import Collection
from typing import Generic, TypeVar

S = TypeVar("S")
BUCKETS = 8192


class Members(Generic[S]):
    """An index from channels to subscribers, which takes four bytes for each membership.

    A set for each channel would take hundreds, and one person may be in thousands of channels. So
    channels are hashed into a fixed number of buckets, and each bucket is a sorted array of
    subscribers' numbers. A lookup checks each of those against the subscriber's own channels.
    """

    def __init__(self) -> None:
        self._buckets = [array("I") for _ in range(BUCKETS)]
        self._numbers: dict[S, int] = {}
        self._entries: dict[int, tuple[S, Collection[str]]] = {}
        self._free: list[int] = []

    def put(self, subscriber: S, channels: Collection[str]) -> None:
        """Replace a subscriber's channels. The collection is kept, and so must never change."""
        if (number := self._numbers.pop(subscriber, None)) is not None:
            for bucket in _buckets_of(self._entries.pop(number)[1]):
                numbers = self._buckets[bucket]
                del numbers[bisect_left(numbers, number)]
            self._free.append(number)
        if channels:
            number = self._free.pop() if self._free else len(self._entries)
            self._numbers[subscriber], self._entries[number] = number, (subscriber, channels)
            for bucket in _buckets_of(channels):
                insort(self._buckets[bucket], number)

    def of(self, channel_id: str) -> list[S]:
        entries = map(self._entries.__getitem__, self._buckets[hash(channel_id) % BUCKETS])
        return [subscriber for subscriber, channels in entries if channel_id in channels]


def _buckets_of(channels: Collection[str]) -> set[int]:
    return {hash(id) % BUCKETS for id in channels}
