"""Channels, messages, reactions and files, on aggregates alone."""

import pytest

from commands.access import resources
from commands.access.decision import authorize, may
from commands.access.rules import Action
from commands.chat import attachment, channels, marker, messages, reactions, uploads
from commands.chat.channel import Visibility
from commands.chat.thread import Thread
from commands.identity import founding
from commands.identity.account import Account
from commands.identity.membership import Role
from commands.identity.signin import start_login
from infra.errors import NotFound
from infra.ids import new_id
from tests.harness.world import ALLOWED, FORBIDDEN, NOT_FOUND, refused_with


def react(world, message, emoji="👍", added=True):
    user_id = world.owner.user_id
    world.when(lambda unit: reactions.react(unit, world.keys, user_id, message, emoji, added))


def edit(world, message, content):
    return world.when(lambda unit: messages.edit_message(unit, world.latest(message), content))


def upload(world, login, filename="a.txt"):
    file = uploads.Upload(new_id(), filename, None, 0, attachment.digest_of(b""))
    return world.by(login, lambda unit, caller: uploads.record_upload(unit, caller, file))


def test_a_channel_comes_with_its_claim_its_thread_and_its_first_member(world):
    world.new_channel(world.owner, "room")
    assert world.events == [
        "claim.taken",
        "channel.created",
        "thread.created",
        "channel.member_added",
    ]
    with refused_with("CHANNEL_SLUG_CONFLICT"):
        world.new_channel(world.owner, "#Room")


def test_a_command_that_changes_nothing_records_nothing(world):
    channel = world.new_channel(world.owner, "room")
    message = world.post(world.owner, channel, key="k").message
    assert world.events == ["message.posted"]
    assert world.post(world.owner, channel, key="k").repeated
    assert world.events == []
    world.when(lambda unit: messages.edit_message(unit, message, "hello"))
    assert world.events == []
    world.by(world.owner, lambda unit, me: channels.add_member(unit, channel, me.membership))
    assert world.events == []
    deleted = world.when(lambda unit: messages.delete_message(unit, message))
    assert (world.events, message.content) == (["message.deleted"], "hello")
    world.when(lambda unit: messages.delete_message(unit, deleted))
    assert world.events == []


def test_a_post_relies_on_everything_that_let_it_through(world):
    ids = {"threadId": world.new_channel(world.owner, "room").default_thread_id}
    world.by(
        world.owner,
        lambda unit, caller: authorize(unit, caller, Action.POST_MESSAGE, resources.thread, ids),
    )
    relied_on = {key.partition(":")[0] for key in world.unit.expected}
    assert relied_on >= {"login", "account", "user", "thread", "channel"}


WRITER = {Action.READ, Action.CREATE_CHANNEL, Action.POST_MESSAGE}
ADMIN = WRITER | {Action.DELETE_MESSAGE, Action.MANAGE_CHANNEL, Action.READ_AUDIT_LOG}


@pytest.mark.parametrize(
    ("role", "allowed"),
    [
        (Role.VIEWER, {Action.READ}),
        (Role.AUDITOR, {Action.READ, Action.READ_AUDIT_LOG}),
        (Role.MEMBER, WRITER),
        (Role.ADMIN, ADMIN),
        (Role.OWNER, ADMIN | {Action.APPOINT_OWNER}),
    ],
)
def test_what_each_role_may_do_around_someone_elses_message(world, role, allowed):
    asked = ADMIN | {Action.EDIT_MESSAGE, Action.APPOINT_OWNER, Action.OPERATE}
    for visibility, expected in {Visibility.PUBLIC: allowed, Visibility.PRIVATE: set()}.items():
        channel = world.new_channel(world.owner, visibility, visibility)
        message = world.post(world.owner, channel).message
        ids = {"threadId": message.thread_id, "messageId": message.id}

        async def permitted(unit, caller, ids=ids):
            resource = await resources.message(unit, caller, ids)
            return {action for action in asked if may(caller, action, resource)}

        assert world.by(world.person(role), permitted) == expected


def test_nothing_crosses_organizations(world):
    async def second_organization(unit):
        account = await unit.get(Account, world.owner.user_id)
        membership = await founding.create_organization(unit, world.keys, "Other", account, "Owner")
        return start_login(unit, world.tokens, account, membership)

    channel, elsewhere = world.new_channel(world.owner, "room"), world.when(second_organization)
    ids, public = {"channelId": channel.id}, Visibility.PUBLIC
    for command in (
        lambda unit, caller: authorize(unit, caller, Action.READ, resources.channel, ids),
        lambda u, caller: channels.create_channel(
            u, world.keys, caller, "x", public, channel.project_id
        ),
    ):
        with pytest.raises(NotFound):
            world.by(elsewhere, command)


def test_a_rename_frees_the_old_label_unless_only_its_spelling_changes(world):
    channel = world.new_channel(world.owner, "room")
    channel = world.when(lambda unit: channels.rename(unit, world.keys, channel, "ROOM"))
    with refused_with("CHANNEL_SLUG_CONFLICT"):
        world.new_channel(world.owner, "room")
    world.when(lambda unit: channels.rename(unit, world.keys, channel, "hall"))
    assert world.new_channel(world.owner, "room").label == "room"


def test_an_archived_channel_allows_only_deleting_and_retries(world):
    channel = world.new_channel(world.owner, "room")
    message = world.post(world.owner, channel, key="k").message
    archived = world.when(lambda unit: channels.set_archived(unit, channel, True))
    for attempt in (
        lambda: world.post(world.owner, channel),
        lambda: world.when(lambda unit: messages.edit_message(unit, message, "edited")),
        lambda: react(world, message),
        lambda: world.when(lambda unit: channels.open_thread(unit, archived, None)),
    ):
        with refused_with("CHANNEL_ARCHIVED"):
            attempt()
    assert world.post(world.owner, channel, key="k").repeated
    assert world.when(lambda unit: messages.delete_message(unit, message)).deleted_at


def test_a_key_belongs_to_one_sender_in_one_thread_and_remembers_the_first_text(world):
    channel = world.new_channel(world.owner, "room")
    message = world.post(world.owner, channel, "first", key="k").message
    world.when(lambda unit: messages.edit_message(unit, message, "edited"))
    retries = [world.post(world.owner, channel, text, key="k") for text in ("first", "edited")]
    assert [retry.mismatched for retry in retries] == [False, True]
    assert not world.post(world.person(Role.MEMBER), channel, "first", key="k").repeated
    assert not world.post(world.owner, world.new_channel(world.owner), "first", key="k").repeated


def test_a_person_in_no_project_must_name_one_for_a_channel(world):
    def create(unit, caller):
        adrift = caller._replace(claims=caller.claims._replace(project_id=None))
        return channels.create_channel(unit, world.keys, adrift, "room", Visibility.PUBLIC, None)

    with refused_with("VALIDATION_ERROR", "projectId: required"):
        world.by(world.owner, create)


def test_a_channels_creator_adds_and_removes_people_and_others_may_only_leave(world):
    creator, guest = world.person(Role.MEMBER), world.person(Role.MEMBER)
    channel = world.new_channel(creator, visibility=Visibility.PRIVATE, members=[guest])

    def answers(login):
        """Adding someone, removing the creator, and removing the guest."""
        add = world.answer(login, Action.ADD_TO_CHANNEL, resources.channel, channelId=channel.id)
        return [add, *(removal(world, login, channel, one) for one in (creator, guest))]

    assert answers(creator) == [ALLOWED] * 3
    assert answers(guest) == [FORBIDDEN, FORBIDDEN, ALLOWED]
    assert answers(world.owner) == [NOT_FOUND] * 3


def removal(world, login, channel, removed):
    ids = {"channelId": channel.id, "userId": removed.user_id}
    return world.answer(login, Action.REMOVE_FROM_CHANNEL, resources.channel_member, **ids)


@pytest.mark.parametrize("role", [Role.MEMBER, Role.OWNER])
def test_no_one_joins_leaves_or_manages_a_direct_channel(world, role):
    one, two = world.person(role), world.person(role)
    channel = world.direct_channel(one, two)
    for login, expected in ((one, FORBIDDEN), (two, FORBIDDEN), (world.owner, NOT_FOUND)):
        assert removal(world, login, channel, login) == expected
        for action in (Action.ADD_TO_CHANNEL, Action.MANAGE_CHANNEL):
            locate = resources.channel_even_if_orphaned
            assert world.answer(login, action, locate, channelId=channel.id) == expected


def test_a_deactivated_person_keeps_their_direct_channels_and_gets_no_new_one(world):
    leaver = world.person(Role.MEMBER)
    channel = world.direct_channel(leaver, world.owner)
    world.set_active(leaver, False)
    assert (world.direct_channel(world.owner, leaver).id, world.events) == (channel.id, [])
    with refused_with("USER_DEACTIVATED"):
        world.direct_channel(world.person(Role.MEMBER), leaver)


def test_an_author_edits_and_deletes_only_while_their_role_writes(world):
    author = world.person(Role.MEMBER)
    message = world.post(author, world.new_channel(world.owner)).message
    ids = {"threadId": message.thread_id, "messageId": message.id}

    def answers(login):
        actions = (Action.EDIT_MESSAGE, Action.DELETE_MESSAGE)
        return [world.answer(login, action, resources.message, **ids) for action in actions]

    assert (answers(author), answers(world.owner)) == ([ALLOWED] * 2, [FORBIDDEN, ALLOWED])
    world.set_role(author, Role.VIEWER)
    assert answers(author) == [FORBIDDEN] * 2


@pytest.mark.parametrize(
    ("content", "code"),
    [("x" * 4001, "MESSAGE_TOO_LARGE"), (" \n", "VALIDATION_ERROR"), ("", "VALIDATION_ERROR")],
    ids=["too long", "blank", "empty"],
)
def test_a_post_and_an_edit_have_the_same_limits(world, content, code):
    channel = world.new_channel(world.owner)
    message = world.post(world.owner, channel, "🙂" * 4000).message
    with refused_with(code):
        world.post(world.owner, channel, content)
    with refused_with(code):
        edit(world, message, content)


def test_a_deleted_message_takes_no_edit_or_reaction(world):
    message = world.post(world.owner, world.new_channel(world.owner)).message
    deleted = world.when(lambda unit: messages.delete_message(unit, message))
    with refused_with("MESSAGE_DELETED"):
        edit(world, deleted, "again")
    with refused_with("MESSAGE_DELETED"):
        react(world, deleted)


def test_a_reply_goes_under_a_top_level_message_of_its_own_thread(world):
    channel, other = world.new_channel(world.owner), world.new_channel(world.owner)
    root, elsewhere = (world.post(world.owner, place).message for place in (channel, other))
    reply = world.post(world.owner, channel, root_message_id=root.id).message
    for wrong_id, why in (
        (reply.id, f"reply to its root, {root.id}"),
        (elsewhere.id, "not a message of this thread"),
        (new_id(), "not a message of this thread"),
    ):
        with refused_with("VALIDATION_ERROR", why):
            world.post(world.owner, channel, root_message_id=wrong_id)


def test_one_person_gives_a_message_a_limited_number_of_reactions(world):
    message = world.post(world.owner, world.new_channel(world.owner)).message
    *allowed, extra = (chr(ord("😀") + number) for number in range(reactions.MAX_EACH + 1))
    for emoji in allowed:
        react(world, message, emoji)
    with refused_with("CONFLICT", "at most 20 reactions"):
        react(world, message, extra)
    react(world, message, allowed[0])
    assert world.events == []
    react(world, message, allowed[0], added=False)
    react(world, message, extra)
    assert world.events == ["message.reacted"]


def test_a_read_marker_only_moves_forward(world):
    channel = world.new_channel(world.owner)
    posted = [world.post(world.owner, channel).message for _ in range(2)]
    first, second = map(world.latest, posted)

    def mark(message):
        async def command(unit, caller):
            thread = await unit.get(Thread, channel.default_thread_id)
            return await marker.mark_read(unit, world.keys, caller.id, thread, message)

        return world.by(world.owner, command).message_id, world.events

    assert mark(second) == (second.id, ["thread.read"])
    assert [mark(message) for message in (first, second, None)] == [(second.id, [])] * 3


def test_only_its_uploader_attaches_a_file_and_only_once(world):
    channel, other = world.new_channel(world.owner), world.person(Role.MEMBER)
    files = (upload(world, world.owner).id,)
    for login, ids in ((other, files), (world.owner, (new_id(),))):
        with refused_with("VALIDATION_ERROR", "not an upload of yours"):
            world.post(login, channel, "", attachment_ids=ids)
    world.post(world.owner, channel, "", attachment_ids=files)
    with refused_with("ALREADY_ATTACHED"):
        world.post(world.owner, channel, "", attachment_ids=files)


def test_only_an_unattached_upload_expires(world):
    channel = world.new_channel(world.owner)
    kept, forgotten = upload(world, world.owner), upload(world, world.owner)
    world.post(world.owner, channel, "", attachment_ids=(kept.id,))
    assert not world.when(lambda unit: attachment.expire(unit, kept.id))
    assert world.when(lambda unit: attachment.expire(unit, forgotten.id))
    assert [
        world.answer(world.owner, Action.READ, resources.attachment, attachmentId=file.id)
        for file in (kept, forgotten)
    ] == [ALLOWED, NOT_FOUND]
    with refused_with("VALIDATION_ERROR", "it has expired"):
        world.post(world.owner, channel, "", attachment_ids=(forgotten.id,))


def test_a_files_name_is_one_short_line_with_no_folder_or_disguise(world):
    for given, stored in (("C:\\a/b.txt", "b.txt"), ("a\u202etxt.exe", "atxt.exe"), ("a/", "file")):
        assert upload(world, world.owner, given).filename == stored
    assert len(upload(world, world.owner, "x" * 255).filename) == 255
    for given in ("x" * 256, "a\nb", "a\x7fb"):
        with refused_with("VALIDATION_ERROR", "one line"):
            upload(world, world.owner, given)
