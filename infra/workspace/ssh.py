"""A directory on another host, through the system's `ssh` and so the user's own configuration."""

import atexit
import os
import shlex
import shutil
import tempfile
from functools import cache
from hashlib import sha256
from pathlib import Path
from typing import NamedTuple

from infra.errors import BadGateway, Forbidden, Invalid, NotFound, Refusal
from infra.workspace.shell import RECEIVER, Shell

BROWSE_SECONDS = 15
MAX_LISTING_BYTES = 4 * 1024 * 1024

_OPTIONS = (
    *("BatchMode=yes", "ConnectTimeout=5", "ServerAliveInterval=5", "ServerAliveCountMax=3"),
    *("ControlMaster=auto", "ControlPersist=60", "ClearAllForwardings=yes", "RemoteCommand=none"),
)
_BROWSE = """
case $path in
  '~' | '~/'*) path=$HOME${path#?} ;;
  /*) ;;
  *) path=$HOME/$path ;;
esac
known=$path
while [ ! -e "${known:-/}" ]; do known=${known%/*}; done
[ -d "${known:-/}" ] || exit 40
[ -x "${known:-/}" ] || exit 43
[ "$known" = "$path" ] || exit 44
[ -r "$path" ] && cd -P -- "$path" || exit 43
printf %s "$PWD"
for name in * .[!.]* ..?*; do [ ! -d "./$name" ] || printf '\\0%s' "$name"; done
"""


class Ssh(NamedTuple):
    host: str
    port: int | None = None
    identity_file: str | None = None


class SshShell(Shell):
    def __init__(self, cwd: str, ssh: Ssh, config: Path | None) -> None:
        super().__init__(cwd)
        self._ssh, self._config = ssh, config

    def launcher(self) -> list[str]:
        host, port, identity_file = self._ssh
        # One for each key too, or a refused key would ride on another's connection.
        control = _sockets() / sha256(repr(self._ssh).encode()).hexdigest()[:16]
        return [
            *("ssh", "-T", "-S", str(control), *(f"-o{option}" for option in _OPTIONS)),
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


async def browse(ssh: Ssh, config: Path | None, path: str) -> tuple[str, list[str]]:
    """A directory's canonical path, and the names of the directories in it. Home by default."""
    shell, path = SshShell("/", ssh, config), path.strip() or "~"
    done = await shell.run(_BROWSE, {"path": path}, BROWSE_SECONDS, keep=MAX_LISTING_BYTES)
    match done.status:
        case 0:
            canonical, *names = done.text.split("\0")
            return canonical, sorted(names)
        case 40:
            raise Invalid(f"{path} is not a directory on {ssh.host}.")
        case 43:
            raise Forbidden(f"{path} cannot be read on {ssh.host}.")
        case 44:
            raise NotFound(f"There is no directory {path} on {ssh.host}.")
    raise shell.failure("the listing did not finish")


@cache
def _sockets() -> Path:
    """Not in the data directory, since a socket's path must be short."""
    folder = tempfile.mkdtemp(prefix="threadlog-ssh-", dir="/tmp")
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    return Path(folder)
