"""Writing, publishing and deleting pages, on aggregates alone."""

import pytest

from commands.access import resources
from commands.access.rules import Action
from commands.chat.channel import Visibility
from commands.identity.membership import Role
from commands.knowledge import pages, spaces
from tests.harness.credentials import made_up
from tests.harness.world import ALLOWED, FORBIDDEN, NOT_FOUND, refused_with


def new_page(world, login, title="Title", body="text", private_channel=None):
    def command(unit, caller):
        space = spaces.create_space(unit, caller, "Handbook", None)
        writing = pages.Writing(title, body, caller.id)
        return pages.create_page(unit, space, writing, private_channel)

    return world.by(login, command)


def edit(world, page, revision, **changes):
    def command(unit, caller):
        return pages.edit_page(unit, caller, world.latest(page), revision, **changes)

    return world.by(world.owner, command)


def publish(world, page, revision=None):
    return world.when(lambda unit: pages.publish(unit, world.latest(page), revision))


def answer(world, login, action, page):
    return world.answer(login, action, resources.page, pageId=page.id)


@pytest.mark.parametrize("revision", [1, 3])
def test_a_page_is_edited_and_published_only_at_its_latest_revision(world, revision):
    page = edit(world, new_page(world, world.owner), 1, body="second")
    with refused_with("STALE_REVISION"):
        edit(world, page, revision, body="mine")
    with refused_with("STALE_REVISION"):
        publish(world, page, revision)
    assert publish(world, page, 2).published_revision == 2


def test_what_changes_nothing_records_nothing(world):
    page = publish(world, new_page(world, world.owner))
    publish(world, page)
    assert world.events == []
    edit(world, page, 1, title="Title", body="text")
    assert world.events == []


def test_a_body_has_a_limited_length(world):
    longest = "🙂" * pages.MAX_CHARACTERS
    page = new_page(world, world.owner, body=longest)
    with refused_with("PAYLOAD_TOO_LARGE"):
        new_page(world, world.owner, body=f"{longest}!")
    with refused_with("PAYLOAD_TOO_LARGE"):
        edit(world, page, 1, body=f"{longest}!")


@pytest.mark.parametrize("part", ["title", "body"])
def test_a_page_holds_no_credential(world, part):
    page, leak = new_page(world, world.owner), {part: made_up(0)[0]}
    with refused_with("SECRET_INTERCEPTED"):
        new_page(world, world.owner, **leak)
    with refused_with("SECRET_INTERCEPTED"):
        edit(world, page, 1, **leak)


@pytest.mark.parametrize(
    ("role", "writing", "deleting"),
    [
        (Role.VIEWER, FORBIDDEN, FORBIDDEN),
        (Role.AUDITOR, FORBIDDEN, FORBIDDEN),
        (Role.MEMBER, ALLOWED, FORBIDDEN),
        (Role.ADMIN, ALLOWED, ALLOWED),
    ],
)
def test_what_each_role_may_do_to_someone_elses_page(world, role, writing, deleting):
    page, person = new_page(world, world.owner), world.person(role)
    actions = (Action.READ, Action.WRITE_KNOWLEDGE, Action.PUBLISH_PAGE, Action.DELETE_PAGE)
    answers = [answer(world, person, action, page) for action in actions]
    assert answers == [ALLOWED, writing, writing, deleting]


def test_its_creator_deletes_a_page_only_while_they_may_write(world):
    creator = world.person(Role.MEMBER)
    page = new_page(world, creator)
    assert answer(world, creator, Action.DELETE_PAGE, page) == ALLOWED
    world.new_rule("page write", "deny", "role:member")
    assert answer(world, creator, Action.DELETE_PAGE, page) == FORBIDDEN


def test_a_private_channels_draft_is_seen_outside_it_only_once_it_is_published(world):
    member = world.person(Role.MEMBER)
    channel = world.new_channel(member, visibility=Visibility.PRIVATE)
    page = new_page(world, member, private_channel=channel.id)
    people = (member, world.owner, world.outsider())

    def readers():
        return [answer(world, one, Action.READ, page) for one in people]

    assert readers() == [ALLOWED, NOT_FOUND, NOT_FOUND]
    published = publish(world, page)
    assert readers() == [ALLOWED, ALLOWED, NOT_FOUND]
    world.when(lambda unit: pages.delete_page(unit, published))
    assert readers() == [NOT_FOUND] * 3
