"""The account aggregate: an e-mail address and a way to sign in.

An account is shared by all organizations. A person's role in each is on their `Membership`.
"""

from collections.abc import Mapping

from commands.scopes import only_for
from infra.log.model import Aggregate, Event, EventScope, private


class Account(Aggregate, kind="account"):
    email: str | None
    password_hash: str | None
    super_admin: bool
    token_version = 0
    erased = False
    linked = False
    """True once the account is linked to an identity at a single sign-on provider."""
    organizations: tuple[str, ...] = ()
    email_confirmed = True
    """False if the person chose the address themselves. It may then be someone else's."""
    former_emails: Mapping[str, int] = {}
    """Maps each earlier address to the log position at which the account gave it up."""

    def event_scope(self) -> EventScope:
        return only_for(self.id)


class AccountCreated(Event[Account], name="account.created"):
    email: str | None = private()
    password_hash: str | None = private(secret=True)
    super_admin: bool

    def apply(self, account: Account) -> None:
        account.email = self.email
        account.password_hash = self.password_hash
        account.super_admin = self.super_admin


class AccountJoined(Event[Account], name="account.joined"):
    organization_id: str

    def apply(self, account: Account) -> None:
        account.organizations += (self.organization_id,)


class AccountLinked(Event[Account], name="account.linked"):
    provider_id: str

    def apply(self, account: Account) -> None:
        account.linked = True


class PasswordChanged(Event[Account], name="account.password_changed"):
    password_hash: str | None = private(secret=True)

    def apply(self, account: Account) -> None:
        account.password_hash = self.password_hash
        account.token_version += 1


class EmailChanged(Event[Account], name="account.email_changed"):
    email: str | None = private()
    confirmed: bool

    def apply(self, account: Account) -> None:
        if account.email and account.email != self.email:
            account.former_emails = {**account.former_emails, account.email: self.position}
        account.email, account.email_confirmed = self.email, self.confirmed


class TokensRevoked(Event[Account], name="account.tokens_revoked"):
    def apply(self, account: Account) -> None:
        account.token_version += 1


class SuperAdminGranted(Event[Account], name="account.super_admin_granted"):
    def apply(self, account: Account) -> None:
        account.super_admin = True


class AccountErased(Event[Account], name="account.erased"):
    def apply(self, account: Account) -> None:
        account.email = account.password_hash = None
        account.former_emails = {}
        account.super_admin, account.erased = False, True
        account.token_version += 1
