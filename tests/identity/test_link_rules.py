"""Who may make and use invitations and reset links, and change an e-mail address."""

import pytest

from commands.audit import erasure
from commands.identity import (
    administration,
    emails,
    federation,
    invitations,
    logins,
    password_resets,
    people,
    signin,
)
from commands.identity.account import Account
from commands.identity.address_lists import read_address_list
from commands.identity.membership import Role
from commands.identity.profile import read_profile
from infra.log.history import LogRestored, history_of
from infra.oidc.config import ProviderConfig
from tests.harness.world import refused_with

PASSWORD, NEW = "a password", "new@example.com"
PROVIDER = ProviderConfig.model_construct(provider_id="idp", issuer="https://id.example.com")


def account(world, login):
    return world.aggregates[f"{Account.KIND}:{login.user_id}"]


def with_password(world, login):
    def command(unit):
        return logins.set_password(unit, account(world, login), PASSWORD)

    world.when(command)
    return sign_in(world, account(world, login).email)


def sign_in(world, email, password=PASSWORD):
    return world.when(lambda unit: signin.sign_in(unit, world.keys, world.tokens, email, password))


def invite(world, by, email=NEW, role=Role.MEMBER, lifetime=60, replace=False):
    options = {"role": role, "lifetime": lifetime, "replace": replace}
    entries = read_address_list(email)
    return world.by(
        by, lambda unit, me: invitations.invite(unit, world.keys, me, entries, **options)
    )[0]


def accept(world, token, password=PASSWORD):
    async def command(unit):
        offer = await invitations.find_offer(unit, world.keys, token)
        return await invitations.accept_with_password(
            unit, world.keys, world.tokens, offer, password, None
        )

    return world.when(command)


def profile(subject, email):
    return read_profile(PROVIDER, {"sub": subject, "email": email, "email_verified": True})


def accept_as(world, token, who):
    async def command(unit):
        offer = await invitations.find_offer(unit, world.keys, token)
        return await invitations.accept_with_identity(
            unit, world.keys, world.tokens, offer, who, name=None, allows_passwords=True
        )

    return world.when(command)


def sign_in_as(world, who):
    return world.when(
        lambda unit: federation.sign_in(unit, world.keys, world.tokens, who, allows_passwords=True)
    )


def reset_link(world, by, whose, lifetime=60):
    person = world.membership(whose)
    return world.by(
        by, lambda unit, me: password_resets.create_reset(unit, world.keys, me, person, lifetime)
    )[1]


def reset(world, token):
    return world.when(
        lambda unit: password_resets.accept_reset(unit, world.tokens, token, PASSWORD)
    )


def set_email(world, by, whose, email=NEW):
    person = world.membership(whose)
    world.by(by, lambda unit, me: emails.change_email_of(unit, world.keys, me, person, email))


def choose_email(world, login, email=NEW, password=PASSWORD):
    world.by(login, lambda unit, me: emails.change_own_email(unit, world.keys, me, password, email))


def join_another_organization(world, login):
    details = {"owner_id": login.user_id, "owner_email": "", "owner_name": "A", "password": None}
    world.when(lambda unit: administration.create_organization(unit, world.keys, "B", **details))


def restore(world):
    async def command(unit):
        history = await history_of(unit)
        fence = LogRestored(
            last_position=world.position, epoch_id="e", cause="restore", revokes=True
        )
        unit.record(history, fence)

    world.when(command)


def erase(world, login):
    world.when(lambda unit: erasure.request_for_person(unit, world.keys, world.membership(login)))


OUT_OF_REACH = {
    "an owner": lambda world, target: world.set_role(target, Role.OWNER),
    "a super admin": lambda world, target: world.when(
        lambda unit: administration.grant_super_admin(unit, account(world, target))
    ),
    "in another organization": join_another_organization,
}
CHANGES = {
    **{name: lambda w, _, target, f=f: f(w, target) for name, f in OUT_OF_REACH.items()},
    "deactivated": lambda world, _, target: world.set_active(target, False),
    "erased": lambda world, _, target: erase(world, target),
    "given a password": lambda world, _, target: with_password(world, target),
    "given another address": set_email,
    "linked": lambda w, _, target: sign_in_as(w, profile("a", account(w, target).email)),
    "its maker is demoted": lambda world, admin, _: world.set_role(admin, Role.MEMBER),
    "its maker is deactivated": lambda world, admin, _: world.set_active(admin, False),
    "restored": lambda world, *_: restore(world),
}


@pytest.fixture
def admin(world):
    return world.person(Role.ADMIN)


@pytest.fixture
def target(world):
    """Like an imported member, they have an address and no password."""
    return world.person(Role.MEMBER)


@pytest.mark.parametrize("change", CHANGES)
def test_a_link_is_checked_again_when_it_is_used(world, admin, target, change):
    invitation = invite(world, admin, account(world, target).email).token
    link = reset_link(world, admin, target)
    CHANGES[change](world, admin, target)
    with refused_with("LINK_INVALID"):
        accept(world, invitation)
    with refused_with("LINK_INVALID"):
        reset(world, link)


@pytest.mark.parametrize("kind", OUT_OF_REACH)
def test_an_admin_cannot_take_over(world, admin, target, kind):
    OUT_OF_REACH[kind](world, target)
    assert invite(world, admin, account(world, target).email).outcome == "refused"
    for act in (reset_link, set_email):
        with refused_with("FORBIDDEN"):
            act(world, admin, target)


def test_an_admin_needs_their_password_for_their_own_account(world, admin):
    for act in (reset_link, set_email):
        with refused_with("FORBIDDEN", "your own"):
            act(world, admin, admin)


def test_a_member_who_could_never_sign_in_gets_their_own_account(world, admin, target):
    email = account(world, target).email
    token = invite(world, admin, email, Role.ADMIN).token
    assert accept(world, token).user_id == sign_in(world, email).user_id == target.user_id
    assert world.membership(target).role is Role.MEMBER
    assert invite(world, admin, email).outcome == "already_member"
    with refused_with("LINK_INVALID", "used"):
        accept(world, token)


def test_only_an_owner_invites_an_owner(world, admin):
    with refused_with("FORBIDDEN"):
        invite(world, admin, role=Role.OWNER)
    owner = world.person(Role.OWNER)
    token = invite(world, owner, role=Role.OWNER).token
    world.set_role(owner, Role.ADMIN)
    with refused_with("LINK_INVALID", "rights"):
        accept(world, token)


def test_links_expire_and_are_replaced(world, admin, target):
    with refused_with("LINK_INVALID", "expired"):
        accept(world, invite(world, admin, lifetime=-1).token)
    with refused_with("LINK_INVALID", "expired"):
        reset(world, reset_link(world, admin, target, lifetime=-1))
    first = invite(world, admin).token
    assert invite(world, admin).outcome == "already_invited"
    second = invite(world, admin, replace=True).token
    with refused_with("LINK_INVALID", "revoked"):
        accept(world, first)
    assert account(world, accept(world, second)).email == NEW
    first, second = (reset_link(world, admin, target) for _ in range(2))
    with refused_with("LINK_INVALID", "replaced"):
        reset(world, first)
    assert reset(world, second).user_id == target.user_id


def test_an_account_in_another_organization_must_sign_in_to_accept(world, admin):
    outsider = world.outsider()
    token = invite(world, admin, account(world, outsider).email).token
    with refused_with("INVALID_CREDENTIALS"):
        accept(world, token)
    with refused_with("EXTERNAL_AUTH_FAILED"):
        accept_as(world, token, profile("admin", "admin@elsewhere.com"))
    with_password(world, outsider)
    with refused_with("INVALID_CREDENTIALS"):
        accept(world, token, "another password")
    login = accept(world, token)
    assert (login.user_id, login.organization) == (outsider.user_id, admin.organization)


def test_accepting_binds_an_identity_that_has_no_account(world, admin, target):
    who = profile("ada", "private@elsewhere.com")
    token = invite(world, admin, account(world, target).email).token
    assert accept_as(world, token, who).user_id == sign_in_as(world, who).user_id == target.user_id
    with refused_with("EXTERNAL_AUTH_FAILED", "another account"):
        accept_as(world, invite(world, admin).token, who)
    with refused_with("CONFLICT", "single sign-on"):
        reset_link(world, admin, target)


def test_a_chosen_address_gains_nothing_until_it_is_confirmed(world, admin, target):
    person, old = with_password(world, target), account(world, target).email
    with refused_with("INVALID_CREDENTIALS"):
        choose_email(world, person, password="wrong")
    invite(world, world.outsider(), "invited@example.com")
    for taken in ("owner@example.com", "invited@example.com"):
        with refused_with("USER_ALREADY_EXISTS"):
            choose_email(world, person, taken)
    choose_email(world, person)
    assert sign_in(world, NEW).user_id == person.user_id
    assert world.when(lambda unit: people.find_account(unit, world.keys, old)) is None
    with refused_with("EXTERNAL_AUTH_FAILED", "confirm"):
        sign_in_as(world, profile("its real holder", NEW))
    with refused_with("EMAIL_UNCONFIRMED"):
        join_another_organization(world, person)
    set_email(world, admin, person)
    assert sign_in_as(world, profile("a", NEW)).user_id == person.user_id


def test_erasure_reaches_invitations_to_a_former_address_but_not_its_next_holders(world, admin):
    replaced, accepted = invite(world, admin), invite(world, admin, replace=True)
    person = accept(world, accepted.token)
    choose_email(world, person, "later@example.com")
    anothers = invite(world, admin)
    erase(world, person)
    left = [world.latest(one.invitation).email for one in (replaced, accepted, anothers)]
    assert left == [None, None, NEW]
