"""One organization's Merkle tree, as it is stored.

The tree is stored in tiles. A tile holds up to 256 hashes of one height: 0, 8, 16 and so on. The
hashes at the heights between are computed when they are needed.
"""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, NamedTuple

from cachetools import LRUCache
from sqlalchemy import Connection

from infra.database.base import Database
from infra.proofs import merkle
from infra.proofs.notes import Checkpoint, Signer, from_text, to_text
from infra.secrets.keys import KeyRing

STEP, WIDTH, HASH = 8, 256, 32
TABLES = {
    "sealed": "position",
    "checkpoints": "organization",
    "tiles": "organization, height, number",
}
"""The tables that hold the trees, each with its key. They are evidence, so cannot be rebuilt."""


class Leaf(NamedTuple):
    number: int
    position: int
    hash: bytes


class _Tile(NamedTuple):
    hashes: bytearray
    positions: list[int]
    """The log position of each leaf's event. Tiles above height 0 have none."""


def sealed_upto(database: Database) -> int:
    return int(database.rows("SELECT coalesce(max(position), 0) FROM sealed")[0][0])


class Tree:
    """An organization's stored tree. All methods block.

    It caches the tiles that it reads, so make a new one for each piece of work.
    """

    def __init__(self, database: Database, keys: KeyRing, organization: str) -> None:
        self.signer = Signer(f"threadlog/{organization}", keys.checkpoints)
        self.organization = organization
        self._database = database
        self._changed: dict[tuple[int, int], _Tile] = {}
        # `lru_cache` would make a reference cycle, which keeps each tree in memory until a full
        # garbage collection.
        self._tiles: LRUCache[tuple[int, int], _Tile] = LRUCache(16)
        self._parents: LRUCache[tuple[int, int], bytes] = LRUCache(4096)

    def node(self, height: int, index: int) -> bytes:
        if height % STEP:
            if (height, index) not in self._parents:
                self._parents[height, index] = self._from_children(height, index)
            return self._parents[height, index]
        key, start = (height, index // WIDTH), index % WIDTH * HASH
        return bytes((self._changed.get(key) or self._stored(*key)).hashes[start : start + HASH])

    def latest_note(self) -> str | None:
        found = self._rows("SELECT note FROM checkpoints WHERE organization = ?")
        return found[0][0] if found else None

    def leaves_at(self, positions: list[int]) -> list[Leaf | None]:
        """Return the leaf at each log position, or None where there is none.

        The positions must be in ascending order.
        """
        found: list[Leaf | None] = []
        number, sealed = 0, [0]
        for position in positions:
            if position > sealed[-1]:
                number = self._tile_with(position)
                sealed = self._stored(0, number).positions or [0]
            offset = bisect_left(sealed, position)
            index, is_there = number * WIDTH + offset, sealed[offset : offset + 1] == [position]
            found.append(Leaf(index, position, self.node(0, index)) if is_there else None)
        return found

    def size_at(self, position: int) -> int:
        """Return how many leaves are of events up to this log position."""
        number = self._tile_with(position)
        return number * WIDTH + bisect_right(self._stored(0, number).positions, position)

    def _tile_with(self, position: int) -> int:
        found = self._rows(
            "SELECT number FROM tiles WHERE organization = ? AND height = 0 AND first_position <= ?"
            " ORDER BY first_position DESC LIMIT 1",
            position,
        )
        return int(found[0][0]) if found else 0

    def leaves(self, size: int) -> Iterator[Leaf]:
        """Yield the first `size` leaves, skipping any that are missing from the store."""
        for first in range(0, size, WIDTH):
            hashes, positions = self._load(0, first // WIDTH)
            for offset, position in enumerate(positions[: size - first]):
                yield Leaf(
                    first + offset, position, bytes(hashes[offset * HASH : (offset + 1) * HASH])
                )

    def upper_tiles_match(self, size: int) -> bool:
        """Return whether each stored hash above the leaves matches the hashes below it."""
        return all(
            self.node(height, index) == self._from_children(height, index)
            for height in range(STEP, size.bit_length(), STEP)
            for index in range(size >> height)
        )

    def extend(self, size: int, leaves: list[tuple[int, bytes]]) -> None:
        """Add leaves, each a position and a hash, after the first `size`. `save` stores them."""
        for index, (position, hash) in enumerate(leaves, size):
            self._append(0, index, hash).positions.append(position)
            height = STEP
            while (index + 1) % (1 << height) == 0:
                self._append(height, index >> height, self._from_children(height, index >> height))
                height += STEP

    def save(self, connection: Connection, checkpoint: Checkpoint) -> None:
        for key, (hashes, positions) in self._changed.items():
            content = (
                positions[0] if positions else 0,
                to_text(bytes(hashes)),
                " ".join(map(str, positions)),
            )
            self._database.fetch(
                connection,
                "INSERT INTO tiles VALUES (?, ?, ?, ?, ?, ?)"
                " ON CONFLICT (organization, height, number) DO UPDATE"
                " SET hashes = excluded.hashes, positions = excluded.positions RETURNING 1",
                (self.organization, *key, *content),
            )
        self._database.fetch(
            connection,
            "INSERT INTO checkpoints VALUES (?, ?) ON CONFLICT (organization)"
            " DO UPDATE SET note = excluded.note RETURNING 1",
            (self.organization, self.signer.sign(checkpoint)),
        )

    def _append(self, height: int, index: int, hash: bytes) -> _Tile:
        key, offset = (height, index // WIDTH), index % WIDTH
        if key not in self._changed:
            # Only the hashes that the last checkpoint covers are kept, even if the tile has more.
            hashes, positions = self._stored(*key) if offset else _Tile(bytearray(), [])
            self._changed[key] = _Tile(hashes[: offset * HASH], positions[:offset])
        self._changed[key].hashes.extend(hash)
        return self._changed[key]

    def _from_children(self, height: int, index: int) -> bytes:
        return merkle.parent(self.node(height - 1, 2 * index), self.node(height - 1, 2 * index + 1))

    def _stored(self, height: int, number: int) -> _Tile:
        if (height, number) not in self._tiles:
            self._tiles[height, number] = self._load(height, number)
        return self._tiles[height, number]

    def _load(self, height: int, number: int) -> _Tile:
        sql = "SELECT hashes, positions FROM tiles WHERE (organization, height, number) = (?, ?, ?)"
        with suppress(ValueError):  # A damaged tile is treated as a missing one.
            for hashes, positions in self._rows(sql, height, number):
                return _Tile(bytearray(from_text(hashes)), list(map(int, positions.split())))
        return _Tile(bytearray(), [])

    def _rows(self, sql: str, *more: int) -> list[Any]:
        return self._database.rows(sql, self.organization, *more)
