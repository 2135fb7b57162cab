"""Saves the revision log, and prints the key that verifies it. It needs `httpx`.

TOKEN=... python export_audit_log.py http://127.0.0.1:5454 audit-log.jsonl
"""

import os
import sys
from pathlib import Path

import httpx

url, path = sys.argv[1:]
http = httpx.Client(
    base_url=f"{url}/api/audit-log",
    headers={"Authorization": f"Bearer {os.environ['TOKEN']}"},
    timeout=60,
)

with http.stream("GET", "/export") as export:
    if export.is_error:
        sys.exit(export.read().decode())
    with Path(path).open("xb") as file:
        file.writelines(export.iter_bytes())
print(http.get("/checkpoint").json()["data"]["publicKey"])
