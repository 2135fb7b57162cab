"""Runs commands in a sandbox as a user who is not root, and prints their results as JSON."""

import concurrent.futures.thread  # noqa: F401  That user may not be able to read Python's own files.
import json
import os
import sys
import tempfile

import uvloop

from infra.errors import Refusal
from infra.settings import Settings
from infra.shells.location import WorkLocation, shell_for

NOBODY = 65534


async def main(memory_mib, commands):
    settings = Settings()
    if os.getuid() == 0:
        os.setgroups([])
        os.setgid(NOBODY)
        os.setuid(NOBODY)
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        shell = shell_for(WorkLocation(folder, sandboxed=True, memory_mib=memory_mib), settings)
        try:
            return [await shell.command(command, 30) for command in commands]
        except Refusal as refusal:
            return [refusal.code, refusal.message]


print(json.dumps(uvloop.run(main(*json.loads(sys.argv[1])))))
