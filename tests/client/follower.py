"""An application that has its own package `api`, and follows a thread until "the end"."""

import asyncio
import logging
import sys

from threadlog_client import AsyncThreadlog, Threadlog

import api

kind, url, email, password, thread_id = sys.argv[1:]


class Logins(logging.Handler):
    """Reports each new token, from the HTTP library's log of requests."""

    def emit(self, record):
        for path, word in (("session", "signed-in"), ("refresh", "refreshed")):
            if f'/api/auth/{path} "HTTP/1.1 200' in record.getMessage():
                print(word, flush=True)


def is_last(frame):
    if frame.event == "snapshot":
        print("snapshot for", api.OWNER, flush=True)
    elif frame.event == "message.new":
        print("message", frame.data["content"], flush=True)
        return frame.data["content"] == "the end"
    return False


def follow():
    with Threadlog(url, email=email, password=password) as client:
        for frame in client.subscribe_to_thread(thread_id):
            if is_last(frame):
                break


async def follow_on_asyncio():
    async with AsyncThreadlog(url, email=email, password=password) as client:
        async for frame in client.subscribe_to_thread(thread_id):
            if is_last(frame):
                break


logging.getLogger("httpx2").addHandler(Logins())
logging.getLogger("httpx2").setLevel(logging.INFO)
if kind == "asyncio":
    asyncio.run(follow_on_asyncio())
else:
    follow()
