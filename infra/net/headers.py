"""Extra headers for requests to others. They often hold a key, so they are stored encrypted."""

import re

import orjson

from infra.crypto.encryption import decrypt, encrypt

_NAME = re.compile(r"[A-Za-z0-9!#$%&'*+.^_`|~-]{1,100}")
_VALUE = re.compile(r"[ -~]{0,4096}")
_RESERVED = re.compile(
    r"host|connection|upgrade|te|expect|transfer-encoding|(content|proxy)-.*", re.IGNORECASE
)


def checked_headers(headers: dict[str, str]) -> dict[str, str]:
    """Return the headers with names and values trimmed.

    Raise `ValueError` if one is not allowed.
    """
    headers = {name.strip(): value.strip() for name, value in headers.items()}
    for name, value in headers.items():
        if not _NAME.fullmatch(name):
            raise ValueError("A header's name is one word of letters, digits and hyphens.")
        if _RESERVED.fullmatch(name):
            raise ValueError(f"The header {name} is set by the connection itself.")
        if not _VALUE.fullmatch(value):
            raise ValueError(
                f"The header {name} must be one line of at most 4,096 ASCII characters."
            )
    return headers


def encrypt_headers(key: bytes, headers: dict[str, str] | None) -> str | None:
    return encrypt(key, orjson.dumps(headers).decode()) if headers else None


def decrypt_headers(key: bytes, encrypted: str | None) -> dict[str, str]:
    return orjson.loads(decrypt(key, encrypted)) if encrypted else {}
