"""Credentials that are not logins. Each works in one place, and none of them is stored."""

import hmac
import time
from enum import Enum
from typing import NamedTuple

from commands.access.caller import Caller, caller_for, is_live
from commands.identity.agent_access import AgentAccess
from commands.identity.login import Login
from commands.identity.tokens import Claims, same_secret
from commands.identity.voice import Installation
from infra import clock
from infra.errors import Forbidden, Unauthenticated
from infra.keys import KeyRing
from infra.log.history import history_of
from infra.log.unit import Unit

VOICE_SECONDS = 2 * 3600


class Special(Enum):
    """By prefix."""

    AGENT = "nag1_"
    VOICE = "nvc1_"

    def out_of_scope(self) -> Forbidden:
        what = "An agent credential works only at POST /mcp."
        if self is Special.VOICE:
            what = "A voice device credential works only on the call routes."
        return Forbidden(what, code=f"{self.name}_CREDENTIAL_OUT_OF_SCOPE")

    def required(self) -> Unauthenticated:
        what = f"This route takes a credential that begins with {self.value}, and no login's token."
        return Unauthenticated(what, code=f"{self.name}_CREDENTIAL_REQUIRED")


PREFIXES = tuple(kind.value for kind in Special)


class Credential(NamedTuple):
    kind: Special
    id: str
    """Of its grant, or of its installation."""
    login_id: str
    expires_at: int

    def token(self, keys: KeyRing) -> str:
        named = f"{self.kind.value}{self.id}.{self.login_id}.{self.expires_at}"
        return f"{named}.{hmac.digest(keys.credentials, named.encode(), 'sha256').hex()}"


def kind_of(token: str | None) -> Special | None:
    return Special(token[:5]) if token and token.startswith(PREFIXES) else None


def read_credential(keys: KeyRing, token: str) -> Credential:
    try:
        id, login_id, expires_at, _ = token[5:].split(".")
        credential = Credential(Special(token[:5]), id, login_id, int(expires_at))
        if same_secret(credential.token(keys), token):
            return credential
    except ValueError:
        pass
    raise Unauthenticated("The token is not valid.", code="TOKEN_INVALID")


async def authenticate_credential(unit: Unit, credential: Credential) -> Caller:
    """As the person behind it, with their role as it is now."""
    if credential.expires_at <= time.time():
        raise Unauthenticated("The token has expired.", code="TOKEN_EXPIRED")
    login = await unit.find(Login, credential.login_id)
    grant: AgentAccess | Installation | None
    if credential.kind is Special.AGENT:
        grant = await unit.find(AgentAccess, credential.id)
    else:
        grant = await unit.find(Installation, credential.id)
    revoked = Unauthenticated("This credential has been revoked.", code="TOKEN_REVOKED")
    if login is None or grant is None or grant.revoked_at:
        raise revoked
    # Only a login's own tokens can ask a provider whether its person is still in good standing.
    needs_login = isinstance(grant, Installation) or login.provider_id
    if needs_login and not (await is_live(unit, login) and login.expires_at > clock.now()):
        raise revoked
    claims = Claims(
        login.user_id, grant.organization, login.id, None, None, 0, credential.expires_at
    )
    caller = await caller_for(unit, claims, login)
    if isinstance(grant, AgentAccess):
        predates_restore = grant.granted_at_position < (await history_of(unit)).revoked_at
        if predates_restore or grant.token_version != caller.account.token_version:
            raise revoked
        unit.stamp.actor_type, unit.stamp.login = "agent_access", grant.id
    return caller
