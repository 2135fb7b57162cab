"""A shell inside bubblewrap, with no network and only one of the host's folders to write to."""

import os
import shutil
from pathlib import Path

from infra.errors import Invalid, Refusal
from infra.shells.shell import RECEIVER, Shell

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
_PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"


class SandboxShell(Shell):
    def __init__(self, cwd: str, scratch: str | None, data_dir: Path) -> None:
        """Set up a sandbox on `cwd`, or on `scratch`, which is mounted at `SCRATCH_MOUNT`."""
        super().__init__(SCRATCH_MOUNT if scratch else cwd)
        self._source, self._is_scratch = Path(scratch or cwd), bool(scratch)
        self._data_dir = data_dir.resolve()

    def launcher(self) -> list[str]:
        hidden = (self._data_dir, Path.home().resolve())
        if self._source.resolve() != self._source:
            raise self.failure(f"{self._source} has become a link")
        # Mounting over the hidden folders would not be enough, since a command could rename a
        # folder above them.
        if any(path.is_relative_to(self._source) for path in hidden) or (
            self._source.is_relative_to(self._data_dir) and not self._is_scratch
        ):
            raise self.failure(f"{self._source} would show the home or the data directory")
        shown = [*_SYSTEM, *(str(path) for name in _OF_ETC for path in Path("/etc").glob(name))]
        covered = [path for path in hidden if any(map(path.is_relative_to, shown))]
        return [
            *("bwrap", "--unshare-all", "--die-with-parent", "--new-session", "--cap-drop", "ALL"),
            *(word for path in shown for word in ("--ro-bind-try", path, path)),
            *("--proc", "/proc", "--dev", "/dev", "--tmpfs", "/tmp"),
            *(word for path in covered if path.exists() for word in ("--tmpfs", str(path))),
            *("--bind", str(self._source), self.cwd, "--remount-ro", "/", "--chdir", "/"),
            *("--setenv", "HOME", "/tmp", "--setenv", "PATH", _PATH, "--", *RECEIVER),
        ]

    def environment(self) -> dict[str, str]:
        return {name: os.environ[name] for name in ("PATH", "LANG", "TZ") if name in os.environ}

    def failure(self, cause: str) -> Refusal:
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
