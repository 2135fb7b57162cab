"""`threadlog org` and `threadlog user`: administration from the host."""

import sys
from collections.abc import Callable
from typing import Annotated

import typer

from api.cli.host import execute
from commands.identity import administration, emails, logins, people
from commands.identity.account import Account
from commands.identity.signin import require_passwords
from infra.crypto.passwords import MAX_PASSWORD, MIN_PASSWORD
from infra.errors import SetupError
from infra.log.unit import UnitOfWork
from infra.secrets.keys import KeyRing
from infra.settings import load_settings
from infra.store.opening import open_store
from infra.text import checked_name, checked_title, slug

org_app = typer.Typer(help="Manage organizations.", no_args_is_help=True)
user_app = typer.Typer(help="Manage accounts.", no_args_is_help=True)


@org_app.command()
def create(
    name: str,
    owner: Annotated[str, typer.Option(metavar="EMAIL", help="Its first owner.")],
    owner_name: Annotated[str | None, typer.Option(help="The owner's name in it.")] = None,
    existing: Annotated[bool, typer.Option("--existing", help="The owner has an account.")] = False,
) -> None:
    """Create an organization. In local mode, a new owner's password is read from standard input."""
    settings = load_settings()
    name, owner = (
        _checked("NAME", checked_title, name),
        _checked("--owner", people.checked_email, owner),
    )
    shown = _checked("--owner-name", checked_name, owner_name or owner.partition("@")[0])
    with open_store(settings) as store:
        keys = store.keys
        known = execute(store, lambda unit: people.find_account(unit, keys, owner))
        if bool(known) != existing:
            # Another organization's admin may have made the account, and know its password.
            advice = "give --existing to use it" if known else "leave --existing out to make one"
            raise SetupError(f"{owner} has {'an' if known else 'no'} account; {advice}")
        password = _read_password() if settings.allows_passwords and not known else None
        id = execute(
            store,
            lambda unit: administration.create_organization(
                unit,
                keys,
                name,
                owner_id=known.id if known else None,
                owner_email=owner,
                owner_name=shown,
                password=password,
            ),
        )
        print(f"Created {name}, with the slug {slug(name)} and the id {id}")


@user_app.command()
def reset_password(email: str) -> None:
    """Set a password, read from standard input, and end all of the account's logins."""
    settings = load_settings()
    require_passwords(settings)
    with open_store(settings) as store:
        execute(store, lambda unit: _account(unit, store.keys, email))
        password = _read_password()

        async def decide(unit: UnitOfWork) -> None:
            await logins.set_password(unit, await _account(unit, store.keys, email), password)

        execute(store, decide)
    print("The password is set, and the account's logins have ended.")


@user_app.command()
def change_email(email: str, new_email: str) -> None:
    """Give an account another e-mail address, or confirm its address by giving that twice."""
    new_email = _checked("NEW_EMAIL", people.checked_email, new_email)
    with open_store(load_settings()) as store:

        async def decide(unit: UnitOfWork) -> None:
            account = await _account(unit, store.keys, email)
            await emails.set_email(unit, store.keys, account, new_email, confirmed=True)

        execute(store, decide)
    print(f"The account's address is {new_email}.")


@user_app.command()
def grant_super_admin(email: str) -> None:
    """Let an account operate the whole server."""
    with open_store(load_settings()) as store:

        async def decide(unit: UnitOfWork) -> None:
            administration.grant_super_admin(unit, await _account(unit, store.keys, email))

        execute(store, decide)
    print("The account is a super admin.")


async def _account(unit: UnitOfWork, keys: KeyRing, email: str) -> Account:
    account = await people.find_account(unit, keys, _checked("EMAIL", people.checked_email, email))
    if account is None:
        raise SetupError(f"no account has the address {email.strip()}")
    return account


def _read_password() -> str:
    """Read a password from standard input, since other users of the host can see arguments."""
    if sys.stdin.isatty():
        password: str = typer.prompt("New password", hide_input=True, confirmation_prompt=True)
    else:
        password = sys.stdin.readline().rstrip("\r\n")
    if not MIN_PASSWORD <= len(password) <= MAX_PASSWORD:
        raise SetupError(
            f"give a password of {MIN_PASSWORD} to {MAX_PASSWORD} characters on standard input"
        )
    return password


def _checked(what: str, check: Callable[[str], str], text: str) -> str:
    try:
        return check(text)
    except ValueError as error:
        raise SetupError(f"{what} {error}") from None
