"""Access tokens, refresh tokens and the bootstrap token. None of them is stored."""

import time
from functools import lru_cache
from math import ceil
from typing import NamedTuple

import jwt

from commands.identity.login import Login
from infra.crypto.signing import same_secret, signed
from infra.errors import Unauthenticated
from infra.secrets.keys import KeyRing
from infra.settings import Settings

_ALGORITHM = "HS256"


class Claims(NamedTuple):
    user_id: str
    organization: str
    login_id: str
    team_id: str | None
    project_id: str | None
    issued_at: int
    expires_at: int


class Tokens:
    def __init__(self, keys: KeyRing, settings: Settings) -> None:
        self._keys = keys
        self._lifetime = settings.auth_token_ttl
        self.refresh_lifetime = settings.auth_refresh_token_ttl
        self.refresh_grace = settings.auth_refresh_grace
        chosen = settings.bootstrap_token
        self.bootstrap = chosen.get_secret_value() if chosen else keys.bootstrap[:16].hex()
        self.verify = lru_cache(maxsize=20_000)(self._verify)
        """Returns a token's claims if we signed it. It does not check the expiry."""
        self._emptied_at = time.time()

    def claims_for(self, login: Login) -> Claims:
        now = time.time()
        context = (login.team_id, login.project_id)
        return Claims(
            login.user_id,
            login.organization,
            login.id,
            *context,
            int(now),
            ceil(now) + self._lifetime,
        )

    def sign(self, claims: Claims) -> str:
        payload = dict(zip(_WIRE_NAMES, claims, strict=True))
        return jwt.encode(payload, self._keys.access_tokens, _ALGORITHM)

    def _verify(self, token: str) -> Claims:
        # Otherwise expired tokens would fill the cache, however few are in use.
        if time.time() > self._emptied_at + self._lifetime:
            self.verify.cache_clear()
            self._emptied_at = time.time()
        try:
            payload = jwt.decode(
                token,
                self._keys.access_tokens,
                algorithms=[_ALGORITHM],
                # Expiry is checked at each use, and another node's clock may be a little ahead.
                options={"verify_exp": False, "verify_iat": False},
            )
            return Claims(*(payload[name] for name in _WIRE_NAMES))
        except (jwt.PyJWTError, KeyError):
            raise invalid_token() from None

    def refresh_token(self, login_id: str, generation: int) -> str:
        """Return the refresh token for one generation of a login.

        The token is derived rather than random, so concurrent refreshes get the same next token.
        """
        return signed(self._keys.refresh_tokens, f"{login_id}.{generation}")

    def read_refresh_token(self, token: str) -> tuple[str, int] | None:
        """Return a refresh token's login id and generation, or None if we did not sign it."""
        try:
            login_id, generation, _ = token.split(".")
            genuine = self.refresh_token(login_id, int(generation))
        except ValueError:
            return None
        return (login_id, int(generation)) if same_secret(genuine, token) else None


_WIRE_NAMES = ("sub", "org", "sid", "team", "project", "iat", "exp")


def invalid_token() -> Unauthenticated:
    return Unauthenticated("The token is not valid.", code="TOKEN_INVALID")


def require_unexpired(expires_at: int) -> None:
    if expires_at <= time.time():
        raise Unauthenticated("The token has expired.", code="TOKEN_EXPIRED")
