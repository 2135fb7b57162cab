"""Pages of a replay, which are read in bulk and ahead of time."""

import asyncio

from infra.log.log import following
from infra.runtime.concurrency import BoundedExecutor, Pacer
from projections.frames.feeds.feed import Feed, Interest
from projections.frames.feeds.pages import Pages
from projections.frames.feeds.wide_replay import Scan
from projections.frames.render import render
from tests.harness.people import data, position
from tests.harness.waiting import wait_for


def with_pages(server, channel, check):
    async def run(store):
        async with following(store.recorder, store.signals) as log:
            pages = Pages(log, lambda: log.tail.position, Pacer(0))
            feed = Feed(None, Interest("thread", channel.thread_id))
            await check(log, lambda after, limit: pages.after(after, 0, limit, feed, Scan()))

    with server.deployment.store() as store:
        asyncio.run(run(store))


def test_posts_that_are_read_in_bulk_have_the_frames_of_live_ones(server, owner, channel):
    start, thread = position(owner.try_say(channel, "before")), channel.thread_id
    file = owner.upload("notes.txt", b"notes")
    root = owner.say(channel, 'a "quote", a \\, \u2028 𝄞\n,\n, and "}]', clientMessageId="one")
    owner.say(channel, "a reply", rootMessageId=root["id"], attachmentIds=[file["id"]])

    async def check(log, page_after):
        rows = [r for r in log.recorder.between(start, log.tail.position) if r.thread == thread]
        live = await render(log, BoundedExecutor("test", 1), rows, None, replay=False)
        assert [frame.event for frame in live] == ["message.new"] * 2
        assert b"notes.txt" in live[1].data
        assert (await page_after(start, None)).frames == live

    with_pages(server, channel, check)


def test_a_page_that_was_read_ahead_shows_no_text_that_was_deleted_since(
    server, owner, channel, monkeypatch
):
    start = position(owner.try_say(channel, "before"))
    *_, doomed = (owner.say(channel, text) for text in ("first", "second", "regretted"))
    reads, read = [], Pages._in_thread
    monkeypatch.setattr(Pages, "_in_thread", lambda *how: reads.append(got := read(*how)) or got)

    async def check(log, page_after):
        second = await page_after((await page_after(start, 1)).reached, 1)
        await asyncio.to_thread(wait_for, lambda: reads and reads[-1][1] > second.reached)
        assert "regretted" in str(reads[-1][0].privates)
        data(await asyncio.to_thread(owner.remove, channel, doomed))
        await log.barrier()
        (frame,) = (await page_after(second.reached, 1)).frames
        assert doomed["id"].encode() in frame.data and b"regretted" not in frame.data

    with_pages(server, channel, check)
