"""The key ring: a random key for each purpose, kept in the store, wrapped by SECRET_KEY."""

import os
from dataclasses import dataclass, field, fields
from hashlib import sha256

from cryptography.hazmat.primitives.keywrap import InvalidUnwrap, aes_key_unwrap, aes_key_wrap

from infra.database.base import Database
from infra.errors import SetupError


@dataclass(frozen=True)
class KeyRing:
    access_tokens: bytes = field(repr=False)
    refresh_tokens: bytes = field(repr=False)
    bootstrap: bytes = field(repr=False)
    cursors: bytes = field(repr=False)
    ids: bytes = field(repr=False)


def open_key_ring(database: Database, secret_key: str) -> KeyRing:
    """Unwrap the ring, after adding a key for any purpose that it lacks."""
    purposes = [purpose.name for purpose in fields(KeyRing)]
    keys = _unwrap_all(database, secret_key)
    # Racing starts agree on the winner's keys. The first settles whose SECRET_KEY counts.
    for purpose in purposes:
        if purpose not in keys:
            database.rows(
                "INSERT INTO key_ring VALUES (?, ?) ON CONFLICT DO NOTHING RETURNING purpose",
                *(purpose, _wrap(secret_key, os.urandom(32))),
            )
            keys = _unwrap_all(database, secret_key)
    return KeyRing(**{purpose: keys[purpose] for purpose in purposes})


def has_key_ring(database: Database) -> bool:
    return bool(database.rows("SELECT 1 FROM key_ring LIMIT 1"))


def _unwrap_all(database: Database, secret_key: str) -> dict[str, bytes]:
    wrapped = database.rows("SELECT purpose, wrapped FROM key_ring")
    return {purpose: _unwrap(secret_key, key) for purpose, key in wrapped}


def _wrap(secret_key: str, key: bytes) -> str:
    return aes_key_wrap(_wrapping_key(secret_key), key).hex()


def _unwrap(secret_key: str, wrapped: str) -> bytes:
    try:
        return aes_key_unwrap(_wrapping_key(secret_key), bytes.fromhex(wrapped))
    except InvalidUnwrap:
        raise SetupError("SECRET_KEY does not match this store's key ring") from None


def _wrapping_key(secret_key: str) -> bytes:
    return sha256(b"threadlog key ring\0" + os.fsencode(secret_key)).digest()
