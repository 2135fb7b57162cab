"""The base of every shell. It runs a POSIX script, with limits, that never outlives its caller."""

import asyncio
import os
import re
import shlex
import signal
from abc import ABC, abstractmethod
from contextlib import suppress
from typing import NamedTuple

from infra.crypto.blanking import blanked, is_dotenv
from infra.errors import Refusal

MAX_OUTPUT_BYTES = 30_000
CONTEXT_BYTES = 20_000
"""How much is kept beyond each cut in long output, to recognize a credential that spans it."""
MAX_PRODUCED_BYTES = 64 * 1024 * 1024
START_SECONDS = 15

RECEIVER = ("/bin/sh", "-c", 'IFS= read -r script; eval "$(printf %b "$script")"')
"""The command that reads a script as one line of its input, and runs it.

The script is therefore never parsed by a login shell, and never appears on a command line.
"""

_KEPT_VARIABLES = ("PATH", "HOME", "USER", "LOGNAME", "LANG", "LC_ALL", "TZ", "TMPDIR")
# The script's own input is /dev/null. A background job watches the pipe from this process instead,
# and kills the process group when that closes, as it does if this process dies.
_KILL_ON_DISCONNECT = "exec 3<&0 </dev/null; (read _ <&3; kill -KILL 0) >/dev/null 2>&1 & exec 3<&-"


class Finished(NamedTuple):
    output: bytes
    status: int | None
    """The exit status, or None if the limit on time or on output stopped the script."""
    left_out: int
    """How many bytes are missing from the middle of the output."""
    notes: str = ""
    """Lines that follow the output as text, and say which of a sandbox's limits it reached."""

    @property
    def text(self) -> str:
        if not self.left_out:
            return _decoded(self.output) + self.notes
        head, tail = self._ends(len(self.output) // 2)
        return _joined(head, self.left_out, tail) + self.notes

    def without_credentials(self, dotenv: bool) -> str:
        """Return the output with credentials blanked, and then cut to `MAX_OUTPUT_BYTES`."""
        text, excess = _decoded(self.output), len(self.output) - MAX_OUTPUT_BYTES
        if excess <= 0:
            return blanked(text, dotenv=dotenv)
        head, tail = self._ends(MAX_OUTPUT_BYTES // 2)
        return _joined(
            blanked(text, stop=len(head), dotenv=dotenv),
            self.left_out + excess,
            blanked(text, start=len(text) - len(tail), dotenv=dotenv),
        )

    def _ends(self, size: int) -> tuple[str, str]:
        return _decoded(self.output[:size]), _decoded(self.output[-size:])


def _decoded(output: bytes) -> str:
    return output.decode(errors="replace")


def _joined(head: str, left_out: int, tail: str) -> str:
    return f"{head}\n[{left_out:,} bytes left out]\n{tail}"


class Shell(ABC):
    """A place to run scripts.

    A subclass says how to start `RECEIVER`, and how to report failure.
    """

    def __init__(self, cwd: str) -> None:
        self.cwd = cwd

    @abstractmethod
    def launcher(self) -> list[str]:
        """Return the command line that starts `RECEIVER`."""

    @abstractmethod
    def failure(self, cause: str) -> Refusal:
        """Return the error to raise if the shell cannot be started."""

    def environment(self) -> dict[str, str]:
        return {name: os.environ[name] for name in _KEPT_VARIABLES if name in os.environ}

    def end(self, launcher: asyncio.subprocess.Process) -> None:
        os.killpg(launcher.pid, signal.SIGKILL)

    async def command(self, command: str, seconds: float) -> tuple[str, int | None]:
        """Run an agent's command. Return its blanked output, and its status as in `Finished`."""
        script = '"$(command -v bash || command -v sh)" -c "$command"'
        keep = MAX_OUTPUT_BYTES + 2 * CONTEXT_BYTES
        done = await self.run(script, {"command": command}, seconds, keep=keep)
        dotenv = any(map(is_dotenv, re.findall(r"[\w.-]+", command)))
        return await asyncio.to_thread(done.without_credentials, dotenv) + done.notes, done.status

    async def run(
        self,
        script: str,
        values: dict[str, str],
        seconds: float,
        *,
        keep: int = MAX_OUTPUT_BYTES,
        feed: bytes | None = None,
    ) -> Finished:
        """Run one of our own scripts, with `values` as its variables.

        Text from users and models must go in `values`, which are quoted, and never in `script`.
        `feed` is the script's standard input, and at most `keep` bytes of output are kept. Anything
        that the script leaves running is killed when it ends.
        """
        mark = os.urandom(8).hex()
        assigned = "".join(f"{name}={shlex.quote(value)}\n" for name, value in values.items())
        framed = (
            f"printf '\\0%s\\0' {mark}; exec 2>&1; {_KILL_ON_DISCONNECT if feed is None else ':'}\n"
            f"(cd -P -- {shlex.quote(self.cwd)} || exit\n{assigned}{script}\n)\n"
            f"printf '\\0%s %s\\0' {mark} $?"
        )
        process = await self._start()
        assert process.stdin and process.stdout
        try:
            # A launcher that has failed already is explained below.
            with suppress(RuntimeError, OSError):
                process.stdin.write(_one_line(framed) + (feed or b""))
                if feed is not None:
                    process.stdin.close()
            await self._await_start(process, f"\0{mark}\0".encode())
            return await _collect(process, mark.encode(), seconds, keep)
        finally:
            with suppress(ProcessLookupError, PermissionError):
                self.end(process)
            process.stdin.close()

    async def _start(self) -> asyncio.subprocess.Process:
        launcher, pipe = self.launcher(), asyncio.subprocess.PIPE
        try:
            return await asyncio.create_subprocess_exec(
                *launcher,
                env=self.environment(),
                stdin=pipe,
                stdout=pipe,
                stderr=pipe,
                start_new_session=True,  # With no terminal, nothing can ask for a password.
            )
        except OSError as error:
            raise self.failure(f"{launcher[0]} cannot be run: {error.strerror}") from None

    async def _await_start(self, process: asyncio.subprocess.Process, mark: bytes) -> None:
        """Wait for the mark that shows the script has started. Drop login messages before it."""
        assert process.stdout and process.stderr
        try:
            async with asyncio.timeout(START_SECONDS):
                with suppress(asyncio.IncompleteReadError, asyncio.LimitOverrunError):
                    await process.stdout.readuntil(mark)
                    return
                stderr_tail = b""
                while chunk := await process.stderr.read(4096):
                    stderr_tail = (stderr_tail + chunk)[-1000:]
        except TimeoutError:
            raise self.failure(f"there was no answer in {START_SECONDS} s") from None
        cause = " ".join(stderr_tail.decode(errors="replace").replace("\0", " ").split())
        raise self.failure(cause or "no shell started")


def _one_line(script: str) -> bytes:
    return os.fsencode(script.replace("\\", "\\\\").replace("\n", "\\n") + "\n")


async def _collect(
    process: asyncio.subprocess.Process, mark: bytes, seconds: float, keep: int
) -> Finished:
    """Read the script's output up to the mark that gives its exit status.

    Waiting for the end of the pipe would not do, since a background process may hold it open.
    """
    assert process.stdout
    kept, produced, status, half = bytearray(), 0, None, keep // 2
    ending = re.compile(rb"\x00%b (\d+)\x00" % mark)
    with suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            while status is None and produced < MAX_PRODUCED_BYTES:
                chunk = await process.stdout.read(65536)
                produced += len(chunk)
                kept += chunk
                if found := ending.search(kept, max(len(kept) - len(chunk) - 32, 0)):
                    status, produced = int(found[1]), produced - (len(kept) - found.start())
                    del kept[found.start() :]
                elif not chunk:
                    status, note = (
                        await process.wait() or 1,
                        b"\n[The shell or its connection broke off.]",
                    )
                    kept, produced = kept + note, produced + len(note)
                del kept[half:-half]
    return Finished(bytes(kept), status, produced - len(kept))
