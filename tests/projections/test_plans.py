"""A page costs the same however long its list is, whatever PostgreSQL's statistics say."""

import asyncio
from contextlib import closing
from types import SimpleNamespace

from commands.chat.message import MessagePosted
from infra.database import postgres_async
from infra.log.replay import batch_in_thread
from infra.readmodels.build import State
from infra.readmodels.pager import Pager
from projections.audit.index import AuditFilter, audit, list_positions, list_revisions
from projections.chat.messages import list_messages, messages
from tests.harness.seeding import seed_messages
from tests.harness.waiting import wait_for

FETCHED = """
    SELECT sum(pg_stat_get_xact_tuples_fetched(oid) + pg_stat_get_xact_tuples_returned(oid))
    FROM pg_class WHERE relname ~ '^(events|messages|entries)'
"""


def test_pages_of_lists_that_are_longer_than_postgresql_thinks(cluster, monkeypatch):
    owner = cluster.serve().bootstrap()
    channel, quiet, member = owner.new_channel(), owner.new_channel(), owner.new_user()
    organization, pager = owner.organization, Pager(b"key", 25)

    def entries(**wanted):
        return audit, list_positions(pager, organization, AuditFilter(**wanted), newest_first=True)

    pages = {
        "messages": (messages, list_messages(pager, channel.thread_id)),
        "by sender": (messages, list_messages(pager, channel.thread_id, sender_id=member.id)),
        "around": (messages, list_messages(pager, channel.thread_id, around=3000)),
        "entries": entries(),
        "a small organization": (audit, list_positions(pager, "instance", AuditFilter(), True)),
        "a common action": entries(action="message.posted"),
        "a rare action": entries(action="channel.created"),
        "a common prefix": entries(action="message.*"),
        "a rare prefix": entries(action="channel.*"),
        "a prefix in a period": entries(action="message.*", since="2001"),
        "a quiet person": entries(user_id=member.id),
        "a busy person's rare action": entries(actor_id=owner.id, action="channel.created"),
        "a quiet person's posts": entries(actor_id=member.id, action="message.posted"),
        "a rare action in a channel": entries(channel_id=channel.id, action="channel.created"),
        "posts in a quiet channel": entries(channel_id=quiet.id, action="message.posted"),
        "a channel": entries(channel_id=channel.id),
        "a period": entries(since="2001"),
        "revisions": (audit, list_revisions(pager, organization, "channel", channel.id, False)),
    }

    async def rows_fetched(projection, query):
        """The pool reuses its one idle connection, so these all run in the one transaction."""
        with closing(store.catalog.open(store.catalog.find(projection, State.LIVE))) as build:
            run = build.database.query
            monkeypatch.setattr(query.statement, "is_costly", False)  # Or another pool runs it.
            await run("BEGIN", ())
            ((before,),) = await run(FETCHED, ())
            page, _ = await build.read(query, None)
            ((after,),) = await run(FETCHED, ())
            await run("COMMIT", ())
        assert len(page.rows) <= after - before
        return after - before

    clock = SimpleNamespace(now=0, monotonic=lambda: clock.now)
    monkeypatch.setattr(postgres_async, "time", clock)

    def assert_each_is_bounded():
        clock.now += postgres_async.PLAN_SECONDS + 1
        fetched = {name: asyncio.run(rows_fetched(*page)) for name, page in pages.items()}
        assert max(fetched.values()) < 250, fetched

    def catch_up():
        wait_for(lambda: all(owner.get(p).is_success for p in (channel.messages, "/api/audit-log")))

    with cluster.store() as store:
        member.say(channel, "the only one from them")
        catch_up()
        assert_each_is_bounded()  # Each plan is made now, while the tables are nearly empty.
        seed_messages(store, [(owner, channel, "text")] * 6000)
        catch_up()
        assert_each_is_bounded()

        def replay_and_count(connection):
            def rows(sql, *parameters):
                return store.database.fetch(connection, sql, parameters)

            with monkeypatch.context() as patch:
                patch.setattr(store.database, "rows", rows)  # To count in one transaction.
                before, head = rows(FETCHED)[0][0], store.recorder.head()
                replayed = batch_in_thread(
                    store.database, MessagePosted, channel.thread_id, 0, head, 100
                )
                written = store.recorder.involving("actor", owner.id, 0, 100)
                assert (len(replayed.positions + replayed.rows), len(written)) == (100, 100)
                return rows(FETCHED)[0][0] - before

        assert 200 <= store.database.snapshot(replay_and_count) < 1000
        cluster.postgres.execute("ANALYZE", cluster.database)
        assert_each_is_bounded()
