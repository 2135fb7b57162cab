"""Prints each message of a thread once, through restarts of the server and expiries of the token.

pip install "git+<url>@<revision>#subdirectory=client/python"
EMAIL=... PASSWORD=... python subscribe.py http://127.0.0.1:5454 THREAD_ID [LAST_ID]

TOKEN=... may take the place of EMAIL and PASSWORD, until it expires.
"""

import os
import sys

from threadlog_client import Threadlog, ThreadlogError

email, password, token = map(os.getenv, ("EMAIL", "PASSWORD", "TOKEN"))
if len(sys.argv) < 3 or not (token or (email and password)):
    sys.exit(__doc__)
url, thread_id, last_id = (*sys.argv[1:], "0")[:3]
if not last_id.isdecimal():
    sys.exit(__doc__)

with (
    Threadlog(url, token=token) if token else Threadlog(url, email=email, password=password)
) as client:
    subscription = client.stream_thread(thread_id, after=int(last_id))
    try:
        for frame in subscription:
            if frame.event == "message.new":
                print(frame.data["content"], flush=True)
            elif frame.event == "reconnecting":
                print(frame.data["message"], file=sys.stderr)
            elif frame.event == "reset":
                print("The log was restored. List the thread again.", file=sys.stderr)
    except (ThreadlogError, KeyboardInterrupt) as error:
        sys.exit(f"{error}\nThe last id was {subscription.position}.")
