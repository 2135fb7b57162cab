"""Calling git safely, and asking it what it ignores."""

import os

from infra.shells.shell import MAX_PRODUCED_BYTES, Shell

# An agent may have written the repository's configuration, so git must run nothing that it names.
GIT = (
    "GIT_ALLOW_PROTOCOL=none command git --no-optional-locks -c core.fsmonitor=false"
    " -c core.hooksPath=/dev/null -c safe.bareRepository=explicit"
)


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
