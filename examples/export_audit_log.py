"""Saves the revision log, and prints the key that verifies it.

pip install "git+<url>@<revision>#subdirectory=client/python"
EMAIL=... PASSWORD=... python export_audit_log.py http://127.0.0.1:5454 log.jsonl [--with-text]

TOKEN=... may take the place of EMAIL and PASSWORD.
"""

import os
import sys
from pathlib import Path

from threadlog_client import Threadlog, ThreadlogError

email, password, token = map(os.getenv, ("EMAIL", "PASSWORD", "TOKEN"))
if len(sys.argv) < 3 or sys.argv[3:] not in ([], ["--with-text"]):
    sys.exit(__doc__)
if not (token or (email and password)):
    sys.exit(__doc__)
url, path, *with_text = sys.argv[1:]
if Path(path).exists():
    sys.exit(f"{path} exists already.")

with (
    Threadlog(url, token=token) if token else Threadlog(url, email=email, password=password)
) as client:
    try:
        client.export_audit_entries(include="content" if with_text else None).save(path)
        print(client.get_checkpoint().data["publicKey"])
    except ThreadlogError as error:
        sys.exit(str(error))
