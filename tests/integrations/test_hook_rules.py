"""Who may have a hook, when it stops, and what becomes of Slack's format."""

import json

import pytest

from commands.access import resources
from commands.access.resources import AtHook, InChannel
from commands.access.rules import Action
from commands.audit.erasure import request_for_person
from commands.chat.channel import Visibility
from commands.chat.messages import MAX_PROGRAM_CHARACTERS
from commands.identity.membership import Role
from commands.integrations import hooks
from infra.slack.incoming import json_in
from tests.harness.world import ALLOWED, FORBIDDEN, NOT_FOUND, World, refused_with


def create(world, login, channel, name="CI"):
    return world.by(login, lambda unit, who: hooks.create_hook(unit, who, InChannel(channel), name))


def enable(world, login, channel, hook):
    place = AtHook(channel, world.latest(hook))
    return world.by(login, lambda unit, who: hooks.enable_hook(unit, who, place))


def post(world, hook, text="hello", token=None):
    async def command(unit):
        given = token or hooks.token_of(world.keys, hook.id)
        found = await hooks.authenticate_hook(unit, world.keys, given)
        content = hooks.content_of({"text": text})
        return (await hooks.post_as_hook(unit, world.keys, found, content, None)).message

    return world.when(command)


LOSSES = {
    "deactivated": lambda world, who, _: world.set_active(who, False),
    "read-only": lambda world, who, _: world.set_role(who, Role.VIEWER),
    "left": lambda world, who, channel: world.leave(who, channel),
    "denied": lambda world, who, _: world.new_rule("message create", "deny", f"user:{who.user_id}"),
    "erased": lambda world, who, _: world.when(
        lambda unit: request_for_person(unit, world.keys, world.membership(who))
    ),
}


@pytest.mark.parametrize("loss", LOSSES)
def test_a_hook_stops_when_its_creator_cannot_post_until_a_manager_enables_it(world, loss):
    creator = world.person("member")
    channel = world.new_channel(creator, visibility=Visibility.PRIVATE, members=[world.owner])
    hook = create(world, creator, channel)
    assert post(world, hook).user_id == hook.id
    LOSSES[loss](world, creator, channel)
    with refused_with("HOOK_SUSPENDED", "may no longer post"):
        post(world, hook)
    enabled = enable(world, world.owner, channel, hook)
    assert (enabled.created_by, enabled.enabled_by) == (creator.user_id, world.owner.user_id)
    assert post(world, hook).content == "hello"
    enable(world, world.owner, channel, hook)
    assert world.events == []


def test_a_hook_works_while_its_creator_can_post(world):
    admin, channel = world.person("admin"), world.new_channel(world.owner)
    hook = create(world, admin, channel)
    world.set_role(admin, Role.MEMBER)
    post(world, hook)
    world.set_active(admin, False)
    world.set_active(admin, True)
    post(world, hook)
    assert world.events == ["message.posted"]


def test_a_manager_who_may_not_post_gets_no_hook(world):
    admin, channel = world.person("admin"), world.new_channel(world.owner)
    hook = create(world, world.owner, channel)
    world.new_rule("message create", "deny", "role:admin")
    with refused_with("FORBIDDEN"):
        create(world, admin, channel)
    with refused_with("FORBIDDEN"):
        enable(world, admin, channel, hook)


def test_a_hook_is_managed_only_through_its_own_channel(world):
    member, channel = world.person("member"), world.new_channel(world.owner)
    hook = create(world, world.owner, channel)

    def answer(who, place):
        ids = {"channelId": place.id, "hookId": hook.id}
        return world.answer(who, Action.MANAGE_CHANNEL, resources.hook, **ids)

    assert answer(world.owner, channel) == ALLOWED
    assert answer(member, channel) == FORBIDDEN
    assert answer(member, world.new_channel(member)) == NOT_FOUND


def test_only_the_whole_token_of_this_store_works(world):
    channel = world.new_channel(world.owner)
    hook, other = (create(world, world.owner, channel) for _ in range(2))
    token = hooks.token_of(world.keys, hook.id)
    elsewhere = hooks.token_of(World().keys, hook.id)
    for wrong in (token[:-1], token.replace(hook.id, other.id), hook.id, elsewhere, "é"):
        with refused_with("NOT_FOUND"):
            post(world, hook, token=wrong)


def test_a_hooks_url_is_a_credential(world):
    channel = world.new_channel(world.owner)
    hook = create(world, world.owner, channel)
    token = hooks.token_of(world.keys, hook.id)
    url = f"https://chat.example.com/api/hooks/{token}"
    for attempt in (
        lambda: world.post(world.owner, channel, f"use {url}"),
        lambda: post(world, hook, f"<{url}|this>"),
        lambda: create(world, world.owner, channel, token[:60]),
    ):
        with refused_with("SECRET_INTERCEPTED", "Threadlog token"):
            attempt()


def test_a_credential_is_found_where_markdown_would_break_it_up():
    with refused_with("SECRET_INTERCEPTED"):
        hooks.content_of({"text": "glpat-" + "__a1B2c3__d4E5f6G7h8I9"})


def test_long_text_is_kept_and_longer_text_is_cut(world):
    hook = create(world, world.owner, world.new_channel(world.owner))
    whole = "a" * MAX_PROGRAM_CHARACTERS
    assert post(world, hook, whole).content == whole
    log = "Failed: ```" + "a line\n" * 50_000 + "the cause``` cc <@bob>"
    content = post(world, hook, log).content
    assert content.startswith("Failed: \n```\na line") and "characters were cut" in content
    assert content.endswith("the cause\n```\n cc @bob") and len(content) < len(whole) + 100
    ended_in_the_middle = post(world, hook, f"```{whole}``` {whole} *bold*").content
    assert ended_in_the_middle.count("```") == 2 and ended_in_the_middle.endswith("**bold**")


def test_what_a_shell_script_leaves_in_a_body():
    body = b'payload={"text": "\x1b[1;31mFAILED\x1b[0m C++ & 100%25"}'
    assert hooks.content_of(json.loads(json_in(body))) == "FAILED C++ & 100%25"


@pytest.mark.parametrize("path", ["~a/x~", "src/__init__.py", "?matcher=__uid__&b=2*3*4"])
def test_a_bare_url_is_left_as_it_is(path):
    url = f"https://example.com/{path}"
    assert hooks.content_of({"text": f"*see* {url}"}) == f"**see** {url}"


def section(text):
    return {"type": "section", "text": {"type": "mrkdwn", "text": text}}


@pytest.mark.parametrize(
    ("message", "content"),
    [
        ({"text": "*a* <https://x.test|b> &lt;c&gt; :tada:"}, "**a** [b](https://x.test) <c> 🎉"),
        ({"text": "<!channel> <@ada> 1 < 2"}, "@channel @ada 1 < 2"),
        ({"text": "summary", "blocks": [section("*all*")], "mrkdwn": False}, "**all**"),
        (
            {"text": "# *a* a_b _c_ https://x.test/~_ <!here>\n&gt; d &amp; e", "mrkdwn": False},
            "\\# \\*a\\* a_b \\_c\\_ https://x.test/~_ @here\n\\> d & e",
        ),
        (
            {"text": "*a*", "mrkdwn": False, "attachments": [{"text": "*b*"}]},
            "\\*a\\*\n> **b**",
        ),
        (
            {"attachments": [{"title": "Load > 5", "title_link": "https://x.test"}]},
            "> [Load > 5](https://x.test)",
        ),
        ({"attachments": [{"fields": [{"title": "Errors", "value": 0}]}]}, "> Errors: 0"),
        ({"attachments": [{"fallback": "only this"}]}, "> only this"),
        ({"attachments": [{"text": "```\na\nb\n```"}]}, "> ```\n> a\n> b\n> ```"),
        ({"attachments": [{"text": "x ```a\nb``` y"}]}, "> x \n> ```\n> a\n> b\n> ```\n>  y"),
    ],
)
def test_slacks_format(message, content):
    assert hooks.content_of(message) == content
