"""Commands: with a clean environment and limits, and never outliving whoever started them."""

import asyncio
import os
import signal
from contextlib import suppress
from typing import NamedTuple

MAX_OUTPUT_BYTES = 30_000
MAX_PRODUCED_BYTES = 64 * 1024 * 1024
_KEPT_VARIABLES = ("PATH", "HOME", "USER", "LOGNAME", "LANG", "LC_ALL", "TZ", "TMPDIR")

# The command gets no input. Ours is a lifeline: if we die it closes, and the group is killed.
_SUPERVISED = """
exec 3<&0 </dev/null
(read _ <&3; kill -KILL 0) >/dev/null 2>&1 &
"$(command -v bash || command -v sh)" -c "$1" 3<&-
status=$?
printf '\\0%s\\0' "$2"
exit $status
"""


class Finished(NamedTuple):
    output: str
    status: int | None
    """None if a limit stopped it."""


async def run_command(command: str, cwd: str, seconds: float) -> Finished:
    """Whatever it leaves running is ended with it. So is everything, if this is cancelled."""
    end_mark = os.urandom(8).hex()
    process = await asyncio.create_subprocess_exec(
        *("/bin/sh", "-c", _SUPERVISED, "sh", command, end_mark),
        cwd=cwd,
        env={name: os.environ[name] for name in _KEPT_VARIABLES if name in os.environ},
        stdin=asyncio.subprocess.PIPE,
        stdout=asyncio.subprocess.PIPE,
        stderr=asyncio.subprocess.STDOUT,
        start_new_session=True,
    )
    assert process.stdout and process.stdin
    kept, produced, status, half = bytearray(), 0, None, MAX_OUTPUT_BYTES // 2
    mark = f"\0{end_mark}\0".encode()
    try:
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                # A mark, since a process left in the background would hold the pipe open.
                while produced < MAX_PRODUCED_BYTES and (chunk := await process.stdout.read(65536)):
                    produced += len(chunk)
                    kept += chunk
                    if mark in kept:
                        kept, produced = kept.replace(mark, b""), produced - len(mark)
                        break
                    del kept[half:-half]
                if produced < MAX_PRODUCED_BYTES:
                    while (status := process.returncode) is None:  # noqa: ASYNC110
                        await asyncio.sleep(0.002)
    finally:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(process.pid, signal.SIGKILL)
        process.stdin.close()
    del kept[half:-half]
    if left_out := produced - len(kept):
        kept[half:half] = f"\n[{left_out:,} bytes left out]\n".encode()
    return Finished(kept.decode(errors="replace"), status)
