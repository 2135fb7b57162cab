"""An account is global: an e-mail address and a way to prove it. Roles live on memberships."""

from infra.log.model import Aggregate, Event, Reach, private


class Account(Aggregate, kind="account"):
    email: str | None
    password_hash: str | None
    super_admin: bool
    token_version = 0
    organizations: tuple[str, ...] = ()

    def reach(self) -> Reach:
        return Reach(f"user:{self.id}", subject=self.id)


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
