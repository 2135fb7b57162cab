"""Reading Slack's archives, records and markup."""

import unicodedata
import zipfile
from contextlib import closing

import pytest
from markdown_it import MarkdownIt

from infra.errors import SetupError
from infra.slack import records
from infra.slack.archive import ANY_RATIO_BYTES, Archive
from infra.slack.export import Export
from infra.slack.markup import Markup, emoji_named
from infra.slack.report import Report
from tests.harness.slack import DAY, SlackExport, timestamp

MARKUP = Markup({"U1": "@ann"}, {"C1": "#general-slack"})


def read(path):
    with closing(Archive(path)) as archive:
        export = Export(archive, report := Report())
        texts = [post.text for one in export.conversations for post in export.posts(one)]
    return texts, "\n".join(report.lines())


@pytest.fixture
def export():
    export = SlackExport()
    export.say(export.conversation([ann := export.person("ann")], "café"), ann, 0, "naïve")
    return export


@pytest.mark.parametrize(
    ("slack", "markdown"),
    [
        ("*a b* _c_ ~d~ *_e_* ~*f*~", "**a b** _c_ ~~d~~ **_e_** ~~**f**~~"),
        ("a * b * c, ~/x ~/y, **as is**", "a * b * c, ~/x ~/y, **as is**"),
        ("<@U1> <@U2|bob> <#C1|general> <#C2|other>", "@ann @bob #general-slack #other"),
        ("<!channel> <!here|here> <!subteam^S1|@ops>", "@channel @here @ops"),
        ("<!date^1392734382^{date}|Feb 18>", "Feb 18"),
        ("*<https://e.com/a_(b)?c&amp;d|[x]>*", "**[\\[x\\]](https://e.com/a_%28b%29?c&d)**"),
        (
            "<https://e.com/*a*> <mailto:a@e.com|a@e.com>",
            "https://e.com/*a* a@e.com",
        ),
        ("&lt;@U1&gt; &amp;lt; &copy;", "<@U1> &lt; &copy;"),
        (
            "`*a* :tada:` x```a &lt; <http://e.com|e.com>```y",
            "`*a* :tada:` x\n```\na < e.com\n```\ny",
        ),
        ("&gt; quoted\nnot\n• one\n# two", "> quoted\n\nnot\n- one\n\\# two"),
        ("&gt;&gt;&gt; a\nb", "> a\n> b"),
        (":tada::wave::skin-tone-6: :ours: 10:100:1", "🎉👋🏿 :ours: 10:100:1"),
    ],
)
def test_markup_becomes_markdown(slack, markdown):
    assert MARKUP.markdown(slack) == markdown


def test_slacks_own_names_of_emoji_are_known():
    names = (
        "flag-de",
        "woman-shrugging::skin-tone-2",
        "male-technologist",
        "heart",
        "thinking_face",
    )
    assert [emoji_named(name) for name in names] == ["🇩🇪", "🤷🏻‍♀️", "👨‍💻", "❤️", "🤔"]


def test_a_bots_blocks_and_attachments_become_text():
    words = [
        {"type": "text", "text": "a<b ", "style": {"bold": True}},
        {"type": "user", "user_id": "U1"},
    ]
    blocks = [
        {"type": "header", "text": {"type": "plain_text", "text": "Deploy"}},
        {"type": "divider"},
        {"type": "section", "fields": [{"type": "mrkdwn", "text": "~old~"}]},
        {"type": "rich_text", "elements": [{"type": "rich_text_section", "elements": words}]},
    ]
    attachments = [
        {"fields": [{"title": "Took", "value": 3}]},
        {"from_url": "x", "text": "preview"},
    ]
    post = records.post(
        {"ts": 1.5, "text": "summary", "blocks": blocks, "attachments": attachments}
    )
    assert MARKUP.markdown(post.text) == "**Deploy**\n~~old~~\n**a<b** @ann\n> Took: 3"
    assert (post.microseconds, post.link_previews) == (1_500_000, 1)


def test_a_bots_text_stays_if_its_blocks_are_only_pictures_and_controls():
    def words(text):
        return {"type": "plain_text", "text": text}

    blocks = [
        {"type": "header", "text": words("Deploy *v2*")},
        {"type": "image", "image_url": "https://e.com/g.png", "alt_text": "graph"},
        {"type": "input", "label": words("Where"), "element": {"options": [{"text": words("A")}]}},
    ]
    attachments = [{"actions": [{"type": "button", "text": "Open", "url": "https://e.com"}]}]
    post = records.post({"ts": 1, "text": "Full", "blocks": blocks, "attachments": attachments})
    assert MARKUP.markdown(post.text).splitlines() == [
        *("Full", "Deploy **v2**", "[graph](https://e.com/g.png)"),
        *("Where", "- A", "> [Open](https://e.com)"),
    ]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_an_export_that_was_saved_and_zipped_again_is_the_same(export, tmp_path, encoding):
    original = read(export.zipped(tmp_path))
    export.files = {
        unicodedata.normalize("NFD", name).replace("/", "\\"): content
        for name, content in export.files.items()
    } | {"__MACOSX/._users.json": b"\0", ".DS_Store": b"\0"}
    assert read(export.zipped(tmp_path, "a/b/", encoding)) == original
    assert original[0] == ["naïve"]


def test_names_in_utf8_are_read_without_the_zips_flag(export, tmp_path):
    export.files = {name.replace("é", "@@"): content for name, content in export.files.items()}
    path = export.zipped(tmp_path)
    path.write_bytes(path.read_bytes().replace(b"caf@@", "café".encode()))
    assert read(path)[0] == ["naïve"]


def test_nothing_is_left_out_in_silence(export, tmp_path):
    export.say("café", "U1", 0, "at the same time")
    export.say("café", "U1", DAY, "in the next file", ts=timestamp(-1))
    export.say("café", "U1", DAY, "at the same time", ts=timestamp(0))
    export.say("café", "U1", 1, "undated", ts="yesterday")
    export.say("unlisted", "U1", 0, "of unknown privacy")
    export.files |= {
        "canvases.json": [],
        "café/2024-01-01.json": {},
        "café/2024-01-02.json": b"\xe9",
    }
    texts, report = read(export.zipped(tmp_path))
    assert texts == ["in the next file", "naïve", "at the same time"]
    for named in (
        "twice: 1",
        "entry 3: a timestamp",
        "unlisted",
        "canvases.json",
        "array",
        "UTF-8",
    ):
        assert named in report


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("../x.json", b"", "leads outside"),
        ("a\\..\\..\\x.json", b"", "leads outside"),
        ("/x.json", b"", "leads outside"),
        ("zeros", ANY_RATIO_BYTES, "too large"),
        ("users.json", b"[", "users.json is not valid JSON"),
        ("channels.json", [{"name": "x"}], "channels.json, entry 1: it has no 'id'"),
    ],
)
def test_a_bad_archive_is_refused(export, tmp_path, name, content, cause):
    export.files[name] = bytes(content) if isinstance(content, int) else content
    with pytest.raises(SetupError, match=cause):
        read(export.zipped(tmp_path))


def test_what_is_no_export_is_refused(export, tmp_path):
    path, folder = export.zipped(tmp_path), tmp_path / "folder"
    with pytest.raises(SetupError, match=f"import the '{path.name}' inside it"):
        read(tmp_path)
    with zipfile.ZipFile(path) as archive:
        archive.extractall(folder)
    (folder / "groups.json").symlink_to(path)
    with pytest.raises(SetupError, match="is a link"):
        read(folder)
    path.write_bytes(path.read_bytes()[:-40])
    with pytest.raises(SetupError, match="nor a whole zip"):
        read(path)


@pytest.mark.parametrize(
    "typed",
    ["2*3*4", "see __init__.py", "¯\\_(ツ)_/¯", "a\n---\nb", "a\n===", "___", r"\\host\*a*", "# 1"],
)
def test_what_slack_showed_as_typed_is_not_taken_for_markdown(typed):
    assert MarkdownIt().render(MARKUP.markdown(typed)) == f"<p>{typed}</p>\n"
