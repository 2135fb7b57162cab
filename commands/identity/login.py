"""The login aggregate: one sign-in on one device. Routes under /api/auth call it a session."""

from commands.scopes import only_for
from infra.log.model import Aggregate, Event, EventScope

REMEMBERED_TOKENS = 8


class Login(Aggregate, kind="login"):
    MOVES = True

    user_id: str
    provider_id: str | None
    token_version: int
    team_id: str | None
    project_id: str | None
    expires_at: str
    generation = 0
    spent: tuple[tuple[int, str], ...] = ()
    """The generations of the last few refresh tokens, each with the time of its first use."""
    revoked = False
    started_at_position: int

    def event_scope(self) -> EventScope:
        return only_for(self.user_id)


class LoginStarted(Event[Login], name="session.started"):
    user_id: str
    provider_id: str | None
    token_version: int
    team_id: str | None
    project_id: str | None
    expires_at: str

    def apply(self, login: Login) -> None:
        login.user_id = self.user_id
        login.provider_id = self.provider_id
        login.token_version = self.token_version
        login.team_id = self.team_id
        login.project_id = self.project_id
        login.started_at_position = self.position
        login.expires_at = self.expires_at


class TokenRotated(Event[Login], name="token.rotated"):
    generation: int
    expires_at: str

    def apply(self, login: Login) -> None:
        login.generation = self.generation
        login.spent = (*login.spent, (self.generation - 1, self.at))[-REMEMBERED_TOKENS:]
        login.expires_at = self.expires_at


class ContextSwitched(Event[Login], name="session.context_switched"):
    organization_id: str
    team_id: str | None
    project_id: str | None

    def apply(self, login: Login) -> None:
        login.organization = self.organization_id
        login.team_id = self.team_id
        login.project_id = self.project_id


class LoginKept(Event[Login], name="session.kept"):
    """The login stays valid after a password change, which ends the account's other logins."""

    token_version: int

    def apply(self, login: Login) -> None:
        login.token_version = self.token_version


class LoginRevoked(Event[Login], name="session.revoked"):
    reason: str

    def apply(self, login: Login) -> None:
        login.revoked = True
