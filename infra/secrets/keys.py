"""The key ring: a random key for each purpose, kept in the store, wrapped by SECRET_KEY."""

import os
from dataclasses import dataclass, field, fields
from hashlib import sha256

from cryptography.hazmat.primitives.keywrap import InvalidUnwrap, aes_key_unwrap, aes_key_wrap
from sqlalchemy import Connection

from infra.database.base import Database
from infra.errors import SetupError


@dataclass(frozen=True)
class KeyRing:
    access_tokens: bytes = field(repr=False)
    refresh_tokens: bytes = field(repr=False)
    credentials: bytes = field(repr=False)
    bootstrap: bytes = field(repr=False)
    cursors: bytes = field(repr=False)
    ids: bytes = field(repr=False)
    nonces: bytes = field(repr=False)
    model_keys: bytes = field(repr=False)
    mcp_servers: bytes = field(repr=False)
    checkpoints: bytes = field(repr=False)
    secrets: bytes = field(repr=False)
    vault: bytes = field(repr=False)
    snapshots: bytes = field(repr=False)
    webhooks: bytes = field(repr=False)

    @property
    def namespace(self) -> str:
        """Return the prefix of this store's keys in Redis, which other stores may share."""
        return f"threadlog:{sha256(self.ids).hexdigest()[:12]}"


def open_key_ring(database: Database, secret_key: str) -> KeyRing:
    """Unwrap the ring, after adding a key for any purpose that it lacks."""
    purposes = [purpose.name for purpose in fields(KeyRing)]
    keys = _unwrap_all(database, secret_key)
    # If processes start together, they all use whichever key was inserted first. The ring is
    # unwrapped after each insert, so a process with a different SECRET_KEY fails before it adds any
    # key.
    for purpose in purposes:
        if purpose not in keys:
            database.rows(
                "INSERT INTO key_ring VALUES (?, ?) ON CONFLICT DO NOTHING RETURNING purpose",
                *(purpose, _wrap(secret_key, os.urandom(32))),
            )
            keys = _unwrap_all(database, secret_key)
    return KeyRing(**{purpose: keys[purpose] for purpose in purposes})


def wrapped_ring(database: Database) -> dict[str, str]:
    return dict(database.rows("SELECT purpose, wrapped FROM key_ring"))


def replace_ring(database: Database, connection: Connection, ring: dict[str, str]) -> None:
    connection.exec_driver_sql("DELETE FROM key_ring")
    for entry in ring.items():
        database.fetch(connection, "INSERT INTO key_ring VALUES (?, ?) RETURNING purpose", entry)


def rewrap(database: Database, secret_key: str, new_secret_key: str) -> None:
    """Wrap the ring under a new SECRET_KEY. Its keys stay, so logins and cursors remain valid."""
    keys = _unwrap_all(database, secret_key)
    with database.transaction() as connection:
        ring = {purpose: _wrap(new_secret_key, key) for purpose, key in keys.items()}
        replace_ring(database, connection, ring)


def can_unwrap(ring: dict[str, str], secret_key: str) -> bool:
    """Return whether this SECRET_KEY can unwrap every key in the ring."""
    try:
        return all(_unwrap(secret_key, wrapped) for wrapped in ring.values())
    except SetupError:
        return False


def _unwrap_all(database: Database, secret_key: str) -> dict[str, bytes]:
    return {purpose: _unwrap(secret_key, key) for purpose, key in wrapped_ring(database).items()}


def _wrap(secret_key: str, key: bytes) -> str:
    return aes_key_wrap(_wrapping_key(secret_key), key).hex()


def _unwrap(secret_key: str, wrapped: str) -> bytes:
    try:
        return aes_key_unwrap(_wrapping_key(secret_key), bytes.fromhex(wrapped))
    except InvalidUnwrap:
        raise SetupError("SECRET_KEY does not match this store's key ring") from None


def _wrapping_key(secret_key: str) -> bytes:
    return sha256(b"threadlog key ring\0" + os.fsencode(secret_key)).digest()
