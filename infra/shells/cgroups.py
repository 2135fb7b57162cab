"""A cgroup for one command, which limits the memory and the processes of all that it starts.

It is always below the cgroup that Threadlog was started in, so the host's own limits still apply.
"""

import errno
import os
import re
import time
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Literal, NamedTuple

Controller = Literal["memory", "pids"]

PREFIX = "threadlog-sandbox-"
REMOVAL_SECONDS = 5
_LEAF = "threadlog-processes"


class Parent(NamedTuple):
    """A cgroup in which Threadlog may create others."""

    folder: Path
    is_v2: bool


class Cgroup:
    """One command's cgroup. In version 1 it has a folder for each controller."""

    def __init__(self, parents: dict[Controller, Parent]) -> None:
        name = f"{PREFIX}{os.getpid()}-{os.urandom(6).hex()}"
        self._parents = parents
        self._folders = {controller: one.folder / name for controller, one in parents.items()}

    def create(self, memory_bytes: int, processes: int) -> None:
        for folder in set(self._folders.values()):
            _remove_abandoned(folder.parent)
            folder.mkdir()
        if pids := self._folders.get("pids"):
            (pids / "pids.max").write_text(str(processes))
        if memory := self._folders.get("memory"):
            if self._parents["memory"].is_v2:
                limit, swap, swap_bytes = "memory.max", "memory.swap.max", 0
            else:
                limit, swap = "memory.limit_in_bytes", "memory.memsw.limit_in_bytes"
                swap_bytes = memory_bytes  # Version 1 limits the sum of memory and swap.
            (memory / limit).write_text(str(memory_bytes))
            if (memory / swap).exists():
                (memory / swap).write_text(str(swap_bytes))

    def entrances(self) -> list[str]:
        """Return the files that a process with one thread writes 0 to, in order to join."""
        # Moving only a thread, through `tasks`, avoids a lock that takes milliseconds to get.
        files = {
            folder / ("cgroup.procs" if self._parents[controller].is_v2 else "tasks")
            for controller, folder in self._folders.items()
        }
        return [str(file) for file in files]

    def was_reached(self, controller: Controller) -> bool:
        """Return whether the kernel has killed a process for memory, or refused to start one."""
        name, counter = "pids.events", "max"
        if controller == "memory":
            name = "memory.events" if self._parents[controller].is_v2 else "memory.oom_control"
            counter = "oom_kill"
        counts = (self._folders[controller] / name).read_text()
        return bool(re.search(rf"^{counter} [1-9]", counts, re.MULTILINE))

    def remove(self) -> None:
        """Remove the cgroup. This blocks until its processes, which were killed, are gone."""
        deadline, pause = time.monotonic() + REMOVAL_SECONDS, 0.001
        for folder in set(self._folders.values()):
            while not _removed(folder) and time.monotonic() < deadline:
                time.sleep(pause := pause * 2)


def usable_parents(is_delegated: bool) -> dict[Controller, Parent]:
    """Return where this process may create a cgroup, for each controller that has such a place.

    In version 2 the host must have delegated the cgroup, and nothing shows reliably that it has.
    """
    found: dict[Controller, Parent] = {}
    own = _own_cgroups()
    if is_delegated and (unified := own.get("")):
        folder = unified.parent if unified.name == _LEAF else unified
        with suppress(OSError):
            _enable_controllers(folder)
            return dict.fromkeys(("memory", "pids"), Parent(folder, is_v2=True))
    if (pids := own.get("pids")) and os.access(pids, os.W_OK):
        found["pids"] = Parent(pids, is_v2=False)
    memory = own.get("memory")
    # Without `use_hierarchy`, a cgroup would not be held to the limits of those above it.
    if memory and os.access(memory, os.W_OK) and int((memory / "memory.use_hierarchy").read_text()):
        found["memory"] = Parent(memory, is_v2=False)
    return found


def _own_cgroups() -> dict[str, Path]:
    """Return this process's cgroup for each controller. That of version 2 has the empty name."""
    found = {}
    with suppress(FileNotFoundError):
        for line in Path("/proc/self/cgroup").read_text().splitlines():
            _, controllers, path = line.split(":", 2)
            for name in controllers.split(","):
                root, mount = _mounts().get(name, ("", ""))
                if mount and Path(path).is_relative_to(root) and ".." not in Path(path).parts:
                    found[name] = mount / Path(path).relative_to(root)
    return found


@cache
def _mounts() -> dict[str, tuple[str, str]]:
    """Return, for each controller, the cgroup that is mounted and its mount point."""
    found: dict[str, tuple[str, str]] = {}
    for line in Path("/proc/self/mountinfo").read_text(errors="replace").splitlines():
        _, _, _, root, mount, *_, kind, _, options = line.split(" ")
        for name in {"cgroup": options.split(","), "cgroup2": [""]}.get(kind, ()):
            found.setdefault(name, (root, mount))
    return found


def _enable_controllers(folder: Path) -> None:
    """Let the cgroups below this one have limits.

    Version 2 allows that only while it has no process of its own, so they all move to a new cgroup
    below it. A process may fork meanwhile, so this can take several attempts.
    """
    control = folder / "cgroup.subtree_control"
    for _attempt in range(5):
        if {"memory", "pids"} <= set(control.read_text().split()):
            return
        try:
            control.write_text("+memory +pids")
        except OSError as error:
            if error.errno != errno.EBUSY:
                raise
            (folder / _LEAF).mkdir(exist_ok=True)
            for pid in (folder / "cgroup.procs").read_text().split():
                with suppress(ProcessLookupError):
                    (folder / _LEAF / "cgroup.procs").write_text(pid)
    control.write_text("+memory +pids")


def _remove_abandoned(parent: Path) -> None:
    """Remove the cgroups of processes that have died. The kernel keeps any that is in use."""
    for folder in parent.glob(f"{PREFIX}*-*"):
        if not Path("/proc", folder.name.removeprefix(PREFIX).partition("-")[0]).exists():
            _removed(folder)


def _removed(folder: Path) -> bool:
    try:
        folder.rmdir()
    except OSError as error:
        return error.errno != errno.EBUSY
    return True
