import secrets

import pytest

from tests.harness.people import data, refused


@pytest.fixture
def find(member, channel):
    def contents(q, person=member, **more):
        query = {"q": q, "channelId": channel.id} | more
        return [hit["content"] for hit in person.everything("/api/messages/search", **query)]

    return contents


def test_case_accents_and_scripts(owner, channel, find):
    texts = [
        "Crème BRÛLÉE",
        "Straße in Łódź",
        "Привет, мир",
        "東京都に行く",
        "京と東",
        "ｆｕｌｌ width 🎉",
        "हिन्दी भाषा",
    ]
    for text in texts:
        owner.say(channel, text)
    for q, index in {
        "brulee CREME": 0,
        "STRASSE lodz": 1,
        "привет": 2,
        "東京": 3,
        "full": 5,
        "🎉": 5,
        "हिन्दी": 6,
    }.items():
        assert find(q) == [texts[index]], q
    owner.say(channel, "दाल バン")
    assert find("brulee lodz") == find("दिल") == find("パン") == []


def test_search_text_is_never_syntax(owner, member, channel, find):
    text = owner.say(channel, "it's near the apt-get & co OR not")["content"]
    for q in (
        '"near',
        "near*",
        "-near",
        "NEAR( co)",
        "co & near",
        "near OR",
        "it's",
        "apt-get",
        "!co:*",
        "co\\ |",
    ):
        assert find(q) == [text], q
    for q in ("*", '"', "-", "%", "_", "'); DROP TABLE texts; --", "get-apt", "x" * 200):
        assert find(q) == []
    for q in (" ", "x" * 201, " ".join("abcdefghijklmnopq")):
        assert refused(member.get("/api/messages/search", params={"q": q})) == (
            400,
            "VALIDATION_ERROR",
        )


def test_ranking_snippets_paging_and_changes(owner, member, channel, find):
    long = f"{'before ' * 100}Kernel and panic {'after ' * 100}"
    texts = ["a kernel panic happened today", "panic, kernel", long]
    said = [owner.say(channel, text) for text in texts[::-1]]
    assert find("kernel panic", limit=1) == texts
    snippet = data(member.get("/api/messages/search", params={"q": "kernel after"}))[0]["snippet"]
    assert ("Kernel and panic" in snippet, snippet[0], snippet[-1], len(snippet)) == (
        True,
        "…",
        "…",
        162,
    )
    assert find("kernel", senderId=member.id) == []
    owner.edit(channel, said[0], "calm")
    owner.remove(channel, said[1])
    assert (find("panic"), find("calm")) == (texts[:1], ["calm"])


def test_only_what_one_can_read_is_found(owner, member, outsider, find):
    word, private = secrets.token_hex(8), owner.new_channel("private", [member])
    owner.say(private, word)
    owner.say(owner.new_channel(), f"{word} public")
    assert (len(find(word, channelId="")), find(word, outsider, channelId="")) == (2, [])
    owner.delete(f"{private.path}/members/{member.id}")
    assert (find(word, channelId=""), find(word, channelId=private.id)) == ([f"{word} public"], [])
