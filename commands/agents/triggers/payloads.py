"""Checking a webhook's signature, and turning what came with a firing into a line for the model."""

import hmac
from contextlib import suppress
from typing import Any
from urllib.parse import parse_qs

import orjson

from infra.crypto.blanking import blanked
from infra.crypto.signing import keyed_digest, same_secret
from infra.secrets.keys import KeyRing
from infra.text import storable

MAX_PAYLOAD_CHARACTERS = 50_000


def secret_of(keys: KeyRing, trigger_id: str) -> str:
    """It is derived from the trigger's id, so it is stored nowhere, and is checked with no read."""
    return keyed_digest(keys.webhooks, f"trigger {trigger_id}")


def is_signed(keys: KeyRing, trigger_id: str, body: bytes, signature: str) -> bool:
    ours = hmac.digest(secret_of(keys, trigger_id).encode(), body, "sha256").hex()
    return same_secret(ours, signature.lower().removeprefix("sha256="))


def line_of_body(body: bytes, event: str | None) -> str | None:
    """Take JSON, a form with JSON in `payload` as GitHub sends by default, or any other text."""
    text = body.decode("utf-8-sig", "replace").strip()
    if text.startswith("payload="):
        text = parse_qs(text).get("payload", [text])[0]
    if not (text or event):
        return None
    with suppress(orjson.JSONDecodeError, orjson.JSONEncodeError):
        return line_of(orjson.loads(text), event)
    return line_of(text, event)


def line_of(payload: Any, event: str | None = None) -> str:
    """As JSON it is one line, so nothing in it can pass for text that follows it."""
    named = {"event": event} if event else {}
    line = orjson.dumps(named | {"outside_data": payload}).decode()
    line = storable(blanked(line, stop=MAX_PAYLOAD_CHARACTERS)) + " [cut]" * (
        len(line) > MAX_PAYLOAD_CHARACTERS
    )
    return " ".join(line.splitlines())
