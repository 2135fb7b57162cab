"""Prints each message of a thread once, until its token expires.

pip install httpx httpx-sse
TOKEN=... python subscribe.py http://127.0.0.1:5454 THREAD_ID [LAST_ID]
"""

import os
import random
import sys
import time
from contextlib import suppress

import httpx
from httpx_sse import EventSource

if len(sys.argv) < 3 or "TOKEN" not in os.environ:
    sys.exit(__doc__)
url, thread_id, last_id = (*sys.argv[1:], "0")[:3]
http = httpx.Client(
    base_url=url, headers={"Authorization": f"Bearer {os.environ['TOKEN']}"}, timeout=40
)

while True:
    with (
        suppress(httpx.TransportError),
        http.stream(
            "GET", f"/api/threads/{thread_id}/stream", headers={"Last-Event-ID": last_id}
        ) as answer,
    ):
        if answer.is_client_error:
            sys.exit(f"{answer.read().decode()}\nThe last id was {last_id}.")
        for frame in EventSource(answer).iter_sse() if answer.is_success else ():
            last_id = frame.id or last_id
            if frame.event == "message.new":
                print(frame.json()["content"], flush=True)
            elif frame.event == "reset":
                print("The log was restored. List the thread again.", file=sys.stderr)
    time.sleep(random.uniform(0.2, 1))
