"""The limits on one command in a sandbox: how each is enforced, and whether it was reached.

A cgroup limits all the command's processes together. Where Threadlog can create none, resource
limits bound their number, and the memory of each.
"""

import os
import re
import resource
import shlex
from pathlib import Path
from typing import NamedTuple

from infra.shells.cgroups import Cgroup, usable_parents
from infra.shells.shell import Finished

MIB = 1024 * 1024

_GET_A_CGROUP = (
    "run Threadlog in a systemd unit with Delegate=yes, and set THREADLOG_CGROUP_DELEGATED=true"
)
# Nothing counts what a resource limit or a full tmpfs refuses, so programs' errors must show it.
_OUT_OF_MEMORY = re.compile(
    rb"out ?of ?memory|MemoryError|bad_alloc|cannot allocate|allocation (of .* )?failed"
    rb"|memory exhausted|(insufficient|not enough) memory",
    re.IGNORECASE,
)
_OUT_OF_PROCESSES = re.compile(
    rb"cannot fork|resource temporarily unavailable|can't start new thread|EAGAIN", re.IGNORECASE
)
_OUT_OF_SPACE = re.compile(rb"no space left on device", re.IGNORECASE)


class Limits(NamedTuple):
    memory_mib: int
    processes: int
    is_memory_total: bool
    """Whether memory must be limited for all processes together, and not only for each."""
    is_cgroup_delegated: bool

    @property
    def tmp_mib(self) -> int:
        """The files in /tmp and /dev/shm are memory, so together they must leave some over."""
        return self.memory_mib // 2

    @property
    def shm_mib(self) -> int:
        return self.memory_mib // 4


class Unenforceable(Exception):
    """A limit cannot be enforced on this host. The message says what to change."""


class Limiter:
    """The enforcement of the limits on one command. Call `release` once that has been killed."""

    def __init__(self, limits: Limits) -> None:
        self._limits = limits
        self._parents = usable_parents(limits.is_cgroup_delegated)
        if limits.is_memory_total and "memory" not in self._parents:
            raise Unenforceable(
                "memory_mib needs a cgroup, and Threadlog may not create one here."
                f" Leave memory_mib out, or {_GET_A_CGROUP}."
            )
        # The kernel's own root, who owns /proc, is exempt from RLIMIT_NPROC. A container's may not
        # be.
        if "pids" not in self._parents and Path("/proc").stat().st_uid == os.getuid():
            raise Unenforceable(
                "root's processes can be limited only by a cgroup, and Threadlog may not create"
                f" one here. Run it as another user, or {_GET_A_CGROUP}."
            )
        self._cgroup = Cgroup(self._parents)
        try:
            self._cgroup.create(limits.memory_mib * MIB, limits.processes)
        except OSError as error:
            self.release()
            raise Unenforceable(f"its cgroup cannot be set up: {error}") from None

    def outside(self) -> list[str]:
        """Return the words that go before the sandbox's command line, to start it in the cgroup."""
        joins = [f"echo 0 >{shlex.quote(file)}" for file in self._cgroup.entrances()]
        return ["/bin/sh", "-c", " && ".join([*joins, 'exec "$@"']), "sh"] if joins else []

    def inside(self) -> str:
        """Return the script that runs first in the sandbox, and exits if it cannot set a limit."""
        # If memory runs out on the host, the kernel then kills the command rather than Threadlog.
        steps = ["echo 1000 >/proc/self/oom_score_adj"]
        if "memory" not in self._parents:
            # A limit on address space would break Node and Java, which reserve far more than they
            # use.
            size = _at_most(resource.RLIMIT_DATA, self._limits.memory_mib * MIB)
            steps.append(f"ulimit -d {size // 1024} || exit")
        if "pids" not in self._parents:
            # Set inside the user namespace, it counts only the processes there. Dash calls it -p.
            count = _at_most(resource.RLIMIT_NPROC, self._limits.processes)
            steps.append(f"ulimit -u {count} 2>/dev/null || ulimit -p {count} || exit")
        return "".join(f"{step}\n" for step in steps)

    def notes_on(self, done: Finished) -> str:
        """Return a line for each limit that the command reached."""
        limits, errors = self._limits, done.output[-8000:] if done.status != 0 else b""
        memory, notes = f"{limits.memory_mib:,} MiB", []
        if "memory" not in self._parents:
            if _OUT_OF_MEMORY.search(errors):
                notes.append(f"The sandbox limits each process to {memory} of memory.")
        elif self._cgroup.was_reached("memory"):
            notes.append(f"A process was killed for lack of memory. The sandbox allows {memory}.")
        has_counter = "pids" in self._parents
        if self._cgroup.was_reached("pids") if has_counter else _OUT_OF_PROCESSES.search(errors):
            notes.append(f"The sandbox allows {limits.processes:,} processes and threads at once.")
        if _OUT_OF_SPACE.search(errors):
            sizes = f"{limits.tmp_mib:,} MiB, and /dev/shm {limits.shm_mib:,} MiB"
            notes.append(f"The sandbox's /tmp holds {sizes}.")
        return "".join(f"\n[{note}]" for note in notes)

    def release(self) -> None:
        """Remove the cgroup. This blocks while the command's processes are still dying."""
        self._cgroup.remove()


def _at_most(kind: int, wanted: int) -> int:
    """Return `wanted`, or the host's own resource limit if that is lower."""
    current, _ = resource.getrlimit(kind)
    return wanted if current == resource.RLIM_INFINITY else min(current, wanted)
