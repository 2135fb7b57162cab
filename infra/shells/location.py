"""Where a session works, and the choice of a shell that runs there."""

from typing import NamedTuple

from infra.settings import Settings
from infra.shells.limits import Limits
from infra.shells.local import LocalShell
from infra.shells.sandbox import SandboxShell
from infra.shells.shell import Shell
from infra.shells.ssh import Ssh, SshShell


class WorkLocation(NamedTuple):
    cwd: str
    ssh: Ssh | None = None
    sandboxed: bool = False
    scratch: str | None = None
    """A folder that belongs to the sandbox, and is mounted in it instead of `cwd`."""
    memory_mib: int | None = None
    """The sandbox's limit on memory, or None for the default."""


def shell_for(location: WorkLocation, settings: Settings) -> Shell:
    if location.sandboxed:
        limits = Limits(
            memory_mib=location.memory_mib or settings.sandbox_memory_mib,
            processes=settings.sandbox_processes,
            is_memory_total=location.memory_mib is not None,
            is_cgroup_delegated=settings.cgroup_delegated,
        )
        return SandboxShell(location.cwd, location.scratch, settings.data_dir, limits)
    if location.ssh:
        return SshShell(location.cwd, location.ssh, settings.ssh_config)
    return LocalShell(location.cwd)
