"""A shell inside bubblewrap, with limits, no network, and one of the host's folders to write to."""

import asyncio
import os
import shutil
import sys
from copy import copy
from pathlib import Path
from typing import Any

from infra.errors import Invalid, Refusal
from infra.shells.limits import MIB, Limiter, Limits, Unenforceable
from infra.shells.shell import RECEIVER, Finished, Shell

SCRATCH_MOUNT = "/workspace"
_SCRATCH_PARENT = "sandboxes"
_SCRATCH_PREFIX = "session-"

# The sandbox sees only these paths. Mounting everything but the secrets would expose every local
# socket.
_SYSTEM = ("/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/opt")
_OF_ETC = (
    *("alternatives", "ld.so.*", "passwd", "group", "nsswitch.conf", "hosts", "localtime"),
    *("os-release", "mime.types", "fonts", "ssl/certs", "java-*", "perl", "python3*"),
)
_NEEDS = "It needs Linux, with bubblewrap 0.8 or later."
_PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"


class SandboxShell(Shell):
    _limiter: Limiter
    """Each script runs on a copy of the shell, which has a limiter of its own."""

    def __init__(self, cwd: str, scratch: str | None, data_dir: Path, limits: Limits) -> None:
        """Set up a sandbox on `cwd`, or on `scratch`, which is mounted at `SCRATCH_MOUNT`."""
        super().__init__(SCRATCH_MOUNT if scratch else cwd)
        self._source, self._is_scratch = Path(scratch or cwd), bool(scratch)
        self._data_dir, self._limits = data_dir.resolve(), limits
        self._hidden = (self._data_dir, Path.home().resolve())

    async def run(
        self, script: str, values: dict[str, str], seconds: float, **options: Any
    ) -> Finished:
        self._require_possible()
        shell = copy(self)
        try:
            shell._limiter = limiter = Limiter(self._limits)
        except Unenforceable as cause:
            raise self.failure(str(cause)) from None
        try:
            done = await Shell.run(shell, script, values, seconds, **options)
            return done._replace(notes=limiter.notes_on(done))
        finally:
            # The result does not wait for the killed processes to go.
            asyncio.get_running_loop().run_in_executor(None, limiter.release)

    def _require_possible(self) -> None:
        if self._source.resolve() != self._source:
            raise self.failure(f"{self._source} has become a link")
        # Mounting over the hidden folders would not be enough, since a command could rename a
        # folder above them.
        if any(path.is_relative_to(self._source) for path in self._hidden) or (
            self._source.is_relative_to(self._data_dir) and not self._is_scratch
        ):
            raise self.failure(f"{self._source} would show the home or the data directory")
        if sys.platform != "linux" or not shutil.which("bwrap"):
            raise self.failure(f"bwrap cannot be run. {_NEEDS}")

    def launcher(self) -> list[str]:
        shown = [*_SYSTEM, *(str(path) for name in _OF_ETC for path in Path("/etc").glob(name))]
        covered = [str(p) for p in self._hidden if any(map(p.is_relative_to, shown)) and p.exists()]
        *sh, receive = RECEIVER
        return [
            *self._limiter.outside(),
            *("bwrap", "--unshare-all", "--die-with-parent", "--new-session", "--cap-drop", "ALL"),
            # In a user namespace of its own, a command could mount a tmpfs or its cgroup's files.
            *("--unshare-user", "--disable-userns"),
            *(word for path in shown for word in ("--ro-bind-try", path, path)),
            *("--proc", "/proc", "--dev", "/dev"),
            *("--size", str(self._limits.tmp_mib * MIB), "--tmpfs", "/tmp"),
            *("--size", str(self._limits.shm_mib * MIB), "--tmpfs", "/dev/shm"),
            *(word for path in covered for word in ("--tmpfs", path)),
            *("--bind", str(self._source), self.cwd, "--chdir", "/"),
            # Each of these is a tmpfs too, and has no limit on its size.
            *(word for path in ("/", "/dev", *covered) for word in ("--remount-ro", path)),
            *("--setenv", "HOME", "/tmp", "--setenv", "PATH", _PATH),
            *("--", *sh, self._limiter.inside() + receive),
        ]

    def environment(self) -> dict[str, str]:
        return {name: os.environ[name] for name in ("PATH", "LANG", "TZ") if name in os.environ}

    def failure(self, cause: str) -> Refusal:
        if "Unknown option" in cause:
            cause = f"{cause}. {_NEEDS}"
        return Invalid(f"The sandbox cannot start: {cause}", code="SANDBOX_UNAVAILABLE")


def scratch_path(data_dir: Path, session_id: str) -> Path:
    """Name a sandbox's own folder after its session, so that one without a session can be found."""
    return data_dir.resolve() / _SCRATCH_PARENT / f"{_SCRATCH_PREFIX}{session_id}"


def session_id_of(scratch: str | Path) -> str:
    return Path(scratch).name.removeprefix(_SCRATCH_PREFIX)


def scratch_folders(data_dir: Path) -> dict[str, Path]:
    """Return the folders by session id. Those of release 0.1.0 name no session, so are left out."""
    found = (data_dir / _SCRATCH_PARENT).glob(f"{_SCRATCH_PREFIX}*")
    return {session_id_of(folder): folder for folder in found}


def remove_scratch(scratch: str) -> None:
    """Remove a sandbox's own folder, if it is there. Raise `OSError` if any of it is left."""
    root = Path(scratch)
    if not root.exists():
        return
    # Tools such as Go make read-only folders, whose entries cannot be removed as they are.
    root.chmod(0o700)
    for parent, names, _ in os.walk(root):
        for folder in (Path(parent, name) for name in names):
            if not folder.is_symlink():
                folder.chmod(0o700)
    shutil.rmtree(root)
