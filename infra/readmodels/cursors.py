"""Cursors. Each is a sort key, signed for the one list, filter and order that it fits."""

import base64
import hmac
from contextlib import suppress
from hashlib import blake2b
from typing import Any

import orjson

from infra.errors import Invalid

_SIGNATURE_BYTES = 8


def encode_cursor(signing_key: bytes, key: list[Any], scope: str) -> str:
    # Every page has up to three cursors, and a keyed BLAKE2 takes a fraction of an HMAC's time.
    payload = orjson.dumps(key)
    signer = blake2b(scope.encode() + payload, key=signing_key, digest_size=_SIGNATURE_BYTES)
    return _as_text(signer.digest() + payload)


def decode_cursor(
    signing_key: bytes, cursor: str, scope: str, old_scope: str | None = None
) -> list[Any]:
    """Return a cursor's sort key, or raise `Invalid` if it is not signed for `scope`.

    Clients may have stored cursors from release 0.1.0, which signed them for `old_scope`.
    """
    with suppress(ValueError, TypeError):
        payload = base64.urlsafe_b64decode(cursor + "==")[_SIGNATURE_BYTES:]
        key: list[Any] = orjson.loads(payload)
        if hmac.compare_digest(encode_cursor(signing_key, key, scope), cursor):
            return key
        if old_scope:
            signature = hmac.digest(signing_key, old_scope.encode() + payload, "sha256")
            if hmac.compare_digest(_as_text(signature[:_SIGNATURE_BYTES] + payload), cursor):
                return key
    raise Invalid.at("query", "cursor", "damaged, or from another list, filter or sort order")


def _as_text(signed: bytes) -> str:
    return base64.urlsafe_b64encode(signed).decode().rstrip("=")
