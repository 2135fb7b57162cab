"""Erasing messages from an embedded store leaves no byte of them, and rebuilds nothing."""

import random
import re
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing

import pytest
from sqlalchemy import Column, Table

from infra.log.row import MAX_POSITION
from infra.readmodels.batch import Batch
from infra.readmodels.erasable import erasable_column
from infra.readmodels.projection import NUMBER, Delete, Insert, Projection, Update
from infra.readmodels.sqlite_words import PARTITION_CHARACTERS
from projections.chat.messages import messages
from projections.chat.search import search
from tests.harness.deployment import files_under
from tests.harness.governance import new_bot, new_space
from tests.harness.load import post_all
from tests.harness.model import call
from tests.harness.people import data
from tests.harness.waiting import wait_for
from workers.projections.runner import Runner

SEARCH = "/api/messages/search"
# An index leaves out the start that a word shares with the one before, so only the end is sought.
ENDING = re.compile(rb"zq[a-p]{8}")


@pytest.fixture
def rng():
    return random.Random(7)


def unique_word(rng):
    letters = "".join(rng.choices("abcdefghijklmnop", k=14))
    return f"{letters[:6]}zq{letters[6:]}"


def holders(deployment, words):
    """Return the names of the files that hold any of these words."""
    endings = {word[6:].encode() for word in words}
    files = files_under(deployment.data_dir)
    return {path.name for path, content in files.items() if endings & {*ENDING.findall(content)}}


def erase(owner, id):
    wait_for(lambda: data(owner.post(f"/api/messages/{id}/erase"))["status"] == "completed", 60)


def builds_of(deployment):
    return {path.name for path in deployment.data_dir.glob("read-models/*.db")}


def test_random_posts_edits_deletions_and_erasures(embedded, rng):
    server = embedded.serve()
    owner = server.bootstrap()
    channel, builds = owner.new_channel(), builds_of(embedded)
    current, written = {}, {}

    def new_text():
        words = [unique_word(rng) for _ in range(rng.randint(1, 6))]
        words += ["filler" * 10] * rng.choice([0, 1, 10, 60, 60, 60, 60])
        return " ".join(rng.sample(words, len(words)))

    def note(id, content):
        current[id] = [word for word in content.split() if "zq" in word]
        written.setdefault(id, []).extend(current[id])

    posted = 0
    while posted < PARTITION_CHARACTERS * 1.4:
        texts = [new_text() for _ in range(300)]
        posted += sum(map(len, texts))
        by_text = {one["content"]: one["id"] for one in post_all(server, owner, channel, texts)}
        for text in texts:
            note(by_text[text], text)
        key = unique_word(rng)
        note(id := owner.say(channel, text := new_text(), key)["id"], text)
        written[id].append(key)

        changed = [id]
        for step in range(90):
            if step % 30 == 0:
                owner.everything(SEARCH, q="none")  # This ends a batch.
            changed.append(id := rng.choice(list(current)))
            if rng.random() < 0.7:
                note(id, data(owner.edit(channel, {"id": id}, new_text()))["content"])
            else:
                owner.remove(channel, {"id": id})
                del current[id]

        chosen = {*changed[:25], *rng.sample(list(written), 15)}
        words = [word for id in sorted(chosen) for word in written.pop(id)]
        data(owner.get(SEARCH, params={"q": "filler"}))  # Both read models must have the words.
        assert {name.split("_")[0] for name in holders(embedded, words)} >= {"messages", "search"}
        with ThreadPoolExecutor(len(chosen)) as pool:
            list(pool.map(lambda id: erase(owner, id), chosen))
        assert holders(embedded, words) == set()
        current = {id: words for id, words in current.items() if id not in chosen}

    assert builds_of(embedded) >= builds
    (index,) = embedded.data_dir.glob("read-models/search*.db")
    assert len({*re.findall(rb"texts_words_\d+_data", index.read_bytes())}) > 1
    for id in rng.sample(list(written), 40):
        for word in (written[id][0], written[id][-1]):
            found = [hit["id"] for hit in owner.everything(SEARCH, q=word)]
            assert found == [id] * (word in current.get(id, ()))
    embedded.run("projections", "verify", "messages", "search")


@pytest.mark.sqlite_only
def test_a_value_leaves_no_copy_however_its_neighbours_have_changed(deployment, rng):
    """This makes enough changes for SQLite to balance pages, which is what leaves copies."""
    toy = Projection("toy", version=1)
    key = Column("id", NUMBER, primary_key=True)
    notes = Table("notes", toy.tables, key, erasable_column("text"))
    current, old = {}, []

    def change(id):
        if was := current.pop(id, None):
            old.append(was)
            if rng.random() < 0.5:
                return Delete(notes, id)
        current[id] = unique_word(rng)
        row = {"id": id, "text": " ".join([current[id]] * rng.choice([1, 2, 5, 20, 300]))}
        return Update(notes, id, {"text": row["text"]}) if was else Insert(notes, row)

    with (
        deployment.store() as store,
        closing(store.catalog.open(store.catalog.begin(toy))) as build,
    ):
        with build.lead() as connection:
            build.create_tables(connection, toy)
            for _ in range(30):
                batch = Batch()
                for id in rng.sample(range(1500), 300):
                    batch.add(change(id))
                with build.database.transaction(connection):
                    batch.write(build, connection)
            assert {id: text[:16] for id, text in connection.execute(notes.select())} == current
        assert build.purge(toy, None)
    assert (holders(deployment, old), holders(deployment, current.values())) == (
        set(),
        {f"{build.entry.label}.db"},
    )


def test_a_rebuild_that_has_already_read_the_message_is_cleaned_too(embedded, rng):
    server, word = embedded.serve(), unique_word(rng)
    owner = server.bootstrap()
    message = owner.say(owner.new_channel(), word)
    server.stop()
    with ThreadPoolExecutor() as pool:
        with embedded.store() as store, ExitStack() as leading:
            catalog, labels = store.catalog, set()
            for projection in (messages, search):
                build = leading.enter_context(closing(catalog.open(catalog.begin(projection))))
                connection = leading.enter_context(catalog.leading(build))
                Runner(store, projection, build, connection).fold_towards(MAX_POSITION)
                labels.add(f"{build.entry.label}.db")
            owner = owner.on(embedded.serve())
            erasing = pool.submit(erase, owner, message["id"])
            in_log = "SELECT 1 FROM events WHERE private LIKE ?"
            wait_for(lambda: not store.database.rows(in_log, f"%{word}%"))
        erasing.result()
    wait_for(
        lambda: (
            len(builds_of(embedded)) == len(embedded.status())
            and all(row["state"] == "live" for row in embedded.status())
        )
    )
    assert (holders(embedded, [word]), labels <= builds_of(embedded)) == (set(), True)


def test_a_message_that_an_agent_quoted_goes_with_the_agents_reply(embedded, model, rng):
    owner, word = embedded.serve().bootstrap(), unique_word(rng)
    channel = owner.new_channel()
    steps = (
        call("search_messages", query=word),
        call("draft_page", space_id=new_space(owner), title=word, body=word),
        lambda asked: f"You said {word}",
    )
    bot = new_bot(owner, model, channel, *steps)
    run = bot.ended(bot.ask(owner, word))
    assert len(owner.everything(SEARCH, q=word)) == 2
    builds = builds_of(embedded)
    for id in (run["triggerMessageId"], run["replyMessageId"]):
        assert holders(embedded, [word])
        erase(owner, id)
    assert (holders(embedded, [word]), builds_of(embedded) >= builds) == (set(), True)
