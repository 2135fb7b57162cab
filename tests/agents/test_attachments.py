"""Agents in chat read the files that are attached to messages."""

import base64
import io
import json
import re

import pytest
from PIL import Image

from infra.pictures.fitting import MAX_SIDE
from tests.harness.governance import new_bot, new_rule
from tests.harness.model import Fail, call
from tests.harness.people import data
from workers.agent.chat.attachments import PAGE_CHARACTERS

pytestmark = pytest.mark.sqlite_only
BACKENDS = ["openai-chat-completions", "openai-responses", "anthropic-messages"]


def picture(size=(4000, 1000)):
    Image.new("RGBA", size, (0, 0, 0, 0)).save(out := io.BytesIO(), "PNG")
    return out.getvalue()


def pictures_in(asked):
    found = re.findall(r"/9j/[\w+/=]+", json.dumps(asked.body))
    return [Image.open(io.BytesIO(base64.b64decode(one))) for one in found]


def posted(person, channel, name, content):
    id = person.upload(name, content)["id"]
    return id, person.say(channel, "see this", attachmentIds=[id])


def read(id, **more):
    return call("read_attachment", attachment_id=id, **more)


@pytest.mark.parametrize("backend", BACKENDS)
def test_the_questions_files_are_shown_and_others_on_request(owner, channel, model, backend):
    earlier, _ = posted(owner, channel, "earlier.png", picture((20, 10)))
    bot = new_bot(owner, model, channel, read(earlier), "Seen.", backend=backend)
    given = {"big.png": picture(), "a.txt": "\ufeffnaïve".encode(), "a.pdf": b"%PDF-1.7 text"}
    ids = [owner.upload(*file)["id"] for file in given.items()]
    assert bot.ended(bot.ask(owner, attachmentIds=ids))["status"] == "completed"
    first, second = bot.asked
    assert (
        '"text":"naïve"' in first.text and "cannot be read" in first.text and earlier in first.text
    )
    (shown,) = pictures_in(first)
    assert (shown.size, shown.getpixel((0, 0))) == ((MAX_SIDE, MAX_SIDE // 4), (255, 255, 255))
    assert [one.size for one in pictures_in(second)] == [shown.size, (20, 10)]


def test_a_model_that_takes_no_pictures_is_told_so(owner, channel, model):
    def without_eyes(asked):
        refusal = Fail(500, "server_error", "image input is not supported")
        return refusal if pictures_in(asked) else asked.text.rpartition("\n")[2]

    bot = new_bot(owner, model, channel, without_eyes)
    bot.ended(bot.ask(owner, attachmentIds=[owner.upload("a.png", picture())["id"]]))
    assert "this model does not take them" in bot.replies()[0]


def test_a_file_is_read_in_pages_and_only_where_its_message_could_be(owner, channel, model):
    token = "ghp_" + "a1B2" * 9
    long, _ = posted(owner, channel, "log", f"{'x ' * (PAGE_CHARACTERS // 2)}end {token}".encode())
    private, _ = posted(owner, owner.new_channel("private"), "a.txt", b"zqxj")
    deleted, message = posted(owner, channel, "a.txt", b"zqxj")
    data(owner.remove(channel, message))
    unattached = owner.upload("a.txt", b"zqxj")["id"]
    steps = [
        read(long),
        read(long, offset=PAGE_CHARACTERS),
        *map(read, (private, deleted, unattached)),
    ]
    bot = new_bot(owner, model, channel, *steps, "Done.")
    bot.answer(owner)
    first, rest, *hidden = [turn[2] for turn in bot.asked[-1].turns if turn[0] == "result"]
    assert json.loads(first)["next_offset"] == PAGE_CHARACTERS
    assert json.loads(rest)["text"].startswith("end ") and token not in rest
    assert hidden == ["Error: There is no such file."] * 3


@pytest.mark.parametrize("effect", ["deny", "allow"])
def test_a_rule_on_the_tool_covers_the_questions_files_too(owner, channel, model, effect):
    bot, asks = new_bot(owner, model, channel, "Unseen."), {"requiresApproval": effect == "allow"}
    data(new_rule(owner, "tool read_attachment", effect, f"agent:{bot.id}", **asks), 201)
    bot.ended(bot.ask(owner, attachmentIds=[owner.upload("a.txt", b"zqxj")["id"]]))
    assert "a.txt" in bot.asked[0].text and "zqxj" not in bot.asked[0].text
