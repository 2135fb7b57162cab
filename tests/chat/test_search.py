import secrets
from contextlib import closing

import pytest

from commands.access.decision import Visible
from infra import clock
from infra.readmodels.build import State
from infra.readmodels.fulltext import SearchTerms
from infra.readmodels.matches import WINDOW
from infra.readmodels.pager import Pager
from projections.chat.search import find_messages, search
from tests.harness.load import post_all
from tests.harness.people import Channel, data, refused
from tests.harness.seeding import seed_messages
from tests.harness.waiting import wait_for

SEARCH = "/api/messages/search"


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


def test_names_of_languages_and_letters_that_people_type_otherwise(owner, channel, find):
    texts = ["i c", "C++11 is old", "try C#.", "a cœur", "hy\xadphen", "می\u200cخواهم", "see c#12"]
    for text in texts:
        owner.say(channel, text)
    for q, index in {"c++": 1, "C#": 2, "coeur": 3, "hyphen": 4, "میخواهم": 5}.items():
        assert find(q) == [texts[index]], q
    found = find("c")
    assert (found[:2], len(found)) == (["i c", "see c#12"], 5)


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


def test_a_word_finds_those_that_begin_with_it_after_the_whole_ones(owner, channel, find):
    whole = ["deploy the migration, and then wait for a long time", "Привет", "배포", "go", "c"]
    begun = ["Deploying migrations", "приветствую", "배포를", "going", "çava"]
    for text in (*whole, *begun, "redeploy ago", "apt-getting", "apto-get"):
        owner.say(channel, text)
    for q, *expected in zip(
        ["migration DEPLOY", "привет", "배포", "go", "c"], whole, begun, strict=True
    ):
        assert find(q) == expected, q
    assert (find("apt-get"), find("deployings")) == (["apt-getting"], [])


@pytest.mark.parametrize(
    ("content", "shown"),
    [
        (f"{'x ' * 200}Deploying {'y ' * 200}", "Deploying"),
        (f"deploying {'x ' * 200}Deploy {'y ' * 200}", "Deploy "),
        (f"{'Straße ﬃ ' * 200}DÉPLOY {'y ' * 200}", "DÉPLOY"),
        (f"{'東京' * 200}deploy{'東京' * 200}", "deploy"),
    ],
    ids=["begun", "whole", "longer when folded", "no spaces"],
)
def test_a_snippet_starts_just_before_the_best_match(content, shown):
    assert SearchTerms("deploy").snippet(content).index(shown) == 41


def test_a_period_and_a_sender_narrow_a_search(owner, member, channel, find):
    said = []
    for number, person in enumerate([owner, member, owner]):
        said.append(person.say(channel, f"note {number}"))
        wait_for(lambda: clock.now() > said[-1]["createdAt"])
    middle = said[1]["createdAt"]
    assert find("note", **{"from": middle}) == ["note 2", "note 1"]
    assert find("not", to=middle) == ["note 1", "note 0"]
    assert find("note", senderId=owner.id, to=middle) == ["note 0"]
    assert find("note", **{"from": middle[:10], "to": middle}, senderId=member.id) == ["note 1"]
    assert find("note", to="2001-01-01") == find("note", **{"from": "2999-01-01"}) == []
    for period in ({"to": "soon"}, {"from": "2030-01-02", "to": "2030-01-01"}):
        answer = member.get(SEARCH, params={"q": "note"} | period)
        assert refused(answer) == (400, "VALIDATION_ERROR")


def test_a_hit_has_the_label_that_its_reader_sees(owner):
    ada, bob, word = owner.new_user(name="Ada"), owner.new_user(name="Bob"), secrets.token_hex(8)
    direct, public = data(ada.post(f"/api/dm/{bob.id}")), owner.new_channel()
    ada.say(Channel(direct["id"], direct["defaultThreadId"]), word)
    ada.say(public, word)
    data(owner.patch(public.path, json={"label": f"renamed-{word}"}))
    for reader, other in ((ada, "Bob"), (bob, "Ada")):
        labels = [hit["channelLabel"] for hit in reader.everything(SEARCH, q=word)]
        assert labels == [f"renamed-{word}", other]


def test_paging_reaches_every_match_once_while_people_post(server, owner, member, channel):
    word = secrets.token_hex(8)
    whole, begun = (
        post_all(server, owner, channel, [f"{one} {'x ' * (n * 7 % 31)}" for n in range(count)])
        for one, count in ((word, WINDOW + 70), (f"{word}ing", WINDOW - 30))
    )
    known = {message["id"] for message in whole + begun}

    def walk(direction, cursor=None):
        """Return the known ids in the order shown, and the cursor that leads back."""
        onward, back = ("nextCursor", "prevCursor")[:: 1 if direction == "forward" else -1]
        ids = []
        while True:
            query = {"q": word, "limit": 90, "direction": direction}
            answer = member.get(SEARCH, params=query | ({"cursor": cursor} if cursor else {}))
            page, meta = [hit["id"] for hit in data(answer)], answer.json()["meta"]
            ids = ids + page if direction == "forward" else page + ids
            if not (cursor := meta[onward]):
                assert len(set(ids)) == len(ids)
                return [id for id in ids if id in known], meta[back], page
            for text in (word, f"{word}s"):
                owner.say(channel, text)

    forward, back, last_page = walk("forward")
    assert set(forward[: len(whole)]) == {message["id"] for message in whole}
    assert set(forward) == known
    assert walk("backward", back)[0] == [id for id in forward if id not in last_page]
    assert set(walk("backward")[0]) == known


def test_someone_who_sees_few_messages_finds_all_of_theirs(server):
    owner = server.deployment.new_organization(server)
    guest, hidden = owner.new_user(), owner.new_channel("private")
    assert guest.everything(SEARCH, q="word") == []
    for channel in (owner.new_channel(), owner.new_channel("private", [guest])):
        owner.say(channel, "word")
        post_all(server, owner, hidden, ["word", "words"] * 15)
        owner.say(channel, "words")
    found = [hit["content"] for hit in guest.everything(SEARCH, q="word", limit=3)]
    assert found == ["word", "word", "words", "words"]


def test_a_search_does_no_more_work_when_there_are_more_matches(in_process):
    server = in_process.serve()
    owner, neighbour = server.bootstrap(), in_process.new_organization(server)
    busy, quiet, theirs = owner.new_channel("private"), owner.new_channel(), neighbour.new_channel()
    for person, channel in ((owner, quiet), (neighbour, theirs)):
        person.say(channel, "common")
    searches = [
        find_messages(Pager(b"", 25), Visible(person.organization, channels), SearchTerms(q))
        for person, channels, q in [
            (owner, [busy.id], "common"),
            (owner, [busy.id], "c"),
            (owner, [], "common"),
            (neighbour, [], "common"),
        ]
    ]

    def steps_after_posting(store, count):
        """Count the instructions of SQLite's virtual machine for each search."""
        seed_messages(store, [(owner, busy, "common")] * count)
        owner.everything(SEARCH, q="none")
        with closing(store.catalog.open(store.catalog.find(search, State.LIVE))) as build:
            steps = []
            with build.database.connect() as connection:
                driver = connection.connection.driver_connection
            for query in searches:
                assert build.read_blocking(query)[0].rows
                driver.set_progress_handler(lambda: steps.append(steps.pop() + 1), 1)
                steps.append(0)
                build.read_blocking(query)
                driver.set_progress_handler(None, 0)
            return steps

    with in_process.store() as store:
        small, large = (steps_after_posting(store, count) for count in (WINDOW + 50, WINDOW * 10))
    assert all(0 < more < fewer * 1.5 for fewer, more in zip(small, large, strict=True))
