"""A shell on another host, through the system's `ssh` and so with the user's own configuration."""

import asyncio
import atexit
import os
import shlex
import shutil
import tempfile
from collections import defaultdict
from functools import cache
from hashlib import sha256
from itertools import count
from pathlib import Path
from typing import Any, ClassVar, NamedTuple
from weakref import WeakValueDictionary

from infra.errors import BadGateway, Refusal
from infra.runtime.concurrency import SingleFlight
from infra.shells.shell import RECEIVER, START_SECONDS, Finished, Shell

CHANNELS_EACH = 8
"""The channels used on one connection. `sshd` allows ten by default, and frees them slowly."""

_OPTIONS = (
    *("BatchMode=yes", "ConnectTimeout=5", "ServerAliveInterval=5", "ServerAliveCountMax=3"),
    *("ControlMaster=auto", "ControlPersist=60", "ClearAllForwardings=yes", "RemoteCommand=none"),
)


class Ssh(NamedTuple):
    host: str
    port: int | None = None
    identity_file: str | None = None


class SshShell(Shell):
    """A shell that runs each script on a channel of a shared SSH connection.

    More connections are opened as the load needs them.
    """

    _channels: ClassVar[defaultdict[Ssh, set[int]]] = defaultdict(set)
    _connecting: ClassVar[WeakValueDictionary[Path, SingleFlight[None]]] = WeakValueDictionary()

    def __init__(
        self, cwd: str, ssh: Ssh, config: Path | None, control: Path | None = None
    ) -> None:
        super().__init__(cwd)
        self._ssh, self._config, self._control = ssh, config, control

    async def run(
        self, script: str, values: dict[str, str], seconds: float, **options: Any
    ) -> Finished:
        if self._control:
            return await super().run(script, values, seconds, **options)
        taken = self._channels[self._ssh]
        channel = next(number for number in count() if number not in taken)
        taken.add(channel)
        try:
            # The name includes the identity file, or a key that the host refuses could use a
            # connection that another key opened.
            name = sha256(repr((self._ssh, channel // CHANNELS_EACH)).encode()).hexdigest()[:16]
            shell = SshShell(self.cwd, self._ssh, self._config, control := _sockets() / name)
            await self._connecting.setdefault(control, SingleFlight(shell._connect))()
            return await shell.run(script, values, seconds, **options)
        finally:
            taken.remove(channel)

    async def _connect(self) -> None:
        """Open the shared connection once for all callers, since `sshd` drops a burst of logins."""
        if self._control and not self._control.exists():
            await self.run("true", {}, START_SECONDS)

    def end(self, launcher: asyncio.subprocess.Process) -> None:
        """Kill only `ssh`. Its process group may hold the proxy that the shared connection uses."""
        launcher.kill()

    def launcher(self) -> list[str]:
        host, port, identity_file = self._ssh
        # This is checked here, since `ssh` would go on to try some other key.
        if identity_file and not os.access(os.path.expanduser(identity_file), os.R_OK):  # noqa: PTH111
            raise self.failure(f"the key {identity_file} cannot be read")
        return [
            *("ssh", "-T", "-S", str(self._control), *(f"-o{option}" for option in _OPTIONS)),
            *(["-F", str(self._config)] if self._config else []),
            *(["-p", str(port)] if port else []),
            *(["-i", identity_file, "-oIdentitiesOnly=yes"] if identity_file else []),
            *("--", host, f"exec {shlex.join(RECEIVER)}"),
        ]

    def environment(self) -> dict[str, str]:
        agent = {name: os.environ[name] for name in ["SSH_AUTH_SOCK"] if name in os.environ}
        return super().environment() | agent

    def failure(self, cause: str) -> Refusal:
        return BadGateway(f"SSH to {self._ssh.host} failed: {cause}", code="SSH_FAILED")


@cache
def _sockets() -> Path:
    """Return a temporary folder for SSH's control sockets.

    It is not in the data directory, since a socket's path must be short.
    """
    folder = tempfile.mkdtemp(prefix="threadlog-ssh-", dir="/tmp")
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    return Path(folder)
