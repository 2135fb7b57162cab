"""Asking git about a directory."""

import os
import re
from contextlib import suppress

from infra.errors import Refusal
from infra.shells.shell import MAX_PRODUCED_BYTES, Shell

# An agent may have written the repository's configuration, so git must run nothing that it names.
GIT = (
    "GIT_ALLOW_PROTOCOL=none command git --no-optional-locks -c core.fsmonitor=false"
    " -c core.hooksPath=/dev/null -c safe.bareRepository=explicit"
)


async def repository_name(shell: Shell) -> str | None:
    """Return `owner/repo` from the URL of a checkout's origin, or None if it has none."""
    origin = await _git(shell, f"test -e .git && {GIT} config --get remote.origin.url") or ""
    found = re.search(r"([\w.-]+/[\w.-]+?)(?:\.git)?/?$", origin)
    return found[1] if found else None


async def change_summary(shell: Shell) -> str | None:
    """Return a summary of the uncommitted changes, or None if git cannot safely give one."""
    names = await _git(shell, f"{GIT} config --name-only --get-regexp '^filter[.]' || true")
    if names is None or not all(re.fullmatch(r"filter\.[\w.-]+", n) for n in names.splitlines()):
        return None
    git = GIT + "".join(f" -c {name}=" for name in names.splitlines())
    here = "--ignore-submodules=all"
    diff = f"{git} diff --stat --no-ext-diff --no-textconv {here} HEAD -- . 2>/dev/null"
    changes = await _git(shell, f"{git} status --short {here} -- . && ({diff} || true)")
    return None if changes is None else changes or "No changes."


async def ignored_by_git(shell: Shell, folder: str) -> set[str] | None:
    """Return the untracked files and folders that git ignores in a folder.

    `folder` is empty or ends with a slash. Return None if git gives no answer, or if it ignores the
    folder itself.
    """
    script = (
        f'exec 2>/dev/null; cd "./$folder" && ! {GIT} check-ignore -q "$PWD" &&'
        f" {GIT} ls-files -z --others --ignored --exclude-standard --directory"
    )
    done = await shell.run(script, {"folder": folder}, seconds=10, keep=2 * MAX_PRODUCED_BYTES)
    if done.status != 0:
        return None
    names = map(os.fsdecode, done.output.split(b"\0")[:-1])
    return {folder + name for name in names if name != "./"}


async def _git(shell: Shell, script: str) -> str | None:
    with suppress(Refusal):
        done = await shell.run(script, {}, seconds=10)
        return done.text.rstrip() if done.status == 0 else None
    return None
