"""Saves the revision log, and prints the key that verifies it.

pip install httpx
TOKEN=... python export_audit_log.py http://127.0.0.1:5454 audit-log.jsonl [--with-text]
"""

import os
import sys
from pathlib import Path

import httpx

if len(sys.argv) < 3 or sys.argv[3:] not in ([], ["--with-text"]) or "TOKEN" not in os.environ:
    sys.exit(__doc__)
url, path, *with_text = sys.argv[1:]
if Path(path).exists():
    sys.exit(f"{path} exists already.")
http = httpx.Client(
    base_url=f"{url}/api/audit-log",
    headers={"Authorization": f"Bearer {os.environ['TOKEN']}"},
    timeout=60,
)

with http.stream("GET", "/export", params={"include": "content"} if with_text else {}) as export:
    if export.is_error:
        sys.exit(export.read().decode())
    with Path(path).open("xb") as file:
        file.writelines(export.iter_bytes())
print(http.get("/checkpoint").json()["data"]["publicKey"])
