"""Finding the repository that a session's directory is in, and running git there."""

import asyncio
import os
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from infra.errors import Conflict
from infra.shells.git import GIT
from infra.shells.shell import MAX_PRODUCED_BYTES, Shell

SECONDS = 60

# The shell merges a script's errors into its output, where a warning would corrupt what is parsed.
# They are held back here, and printed after a NUL only if the script fails.
_FRAME = f"""
export LC_ALL=C
git() {{ {GIT} "$@"; }}
{{ errors=$( (set -e; eval "$script") 2>&1 >&3 ); }} 3>&1
[ $? = 0 ] || {{ printf '\\0%s' "$errors"; exit 1; }}
"""
_LOCATE = """
command git --version >/dev/null 2>&1 || { echo 'Git is not installed.' >&2; exit 1; }
for fact in show-toplevel absolute-git-dir show-prefix show-object-format; do
  git rev-parse --$fact || exit; printf '\\0'
done
if [ ! -e .git ] && git check-ignore -q "$PWD"; then
  echo 'The repository that it is in ignores it.' >&2; exit 1
fi
"""
_UNFINISHED = """
cd "$git_dir"
for name in MERGE_HEAD rebase-merge rebase-apply CHERRY_PICK_HEAD REVERT_HEAD; do
  [ ! -e $name ] || { printf %s $name; break; }
done
"""
_OPERATIONS = {"MERGE_HEAD": "merge", "CHERRY_PICK_HEAD": "cherry-pick", "REVERT_HEAD": "revert"}


class GitFailed(Conflict):
    code = "GIT_FAILED"


class NoRepository(Conflict):
    code = "NOT_A_REPOSITORY"


@dataclass(frozen=True)
class Repository:
    """A repository, as seen from a session's directory. Only that directory is the workspace."""

    shell: Shell
    top: str
    git_dir: str
    prefix: str
    """The directory's path below `top`. It is empty, or ends with a slash."""
    object_format: str
    hidden: str | None
    """The path of Threadlog's own data within the directory, if it is there."""

    async def run(
        self, script: str, *, feed: bytes | None = None, seconds: float = SECONDS, **values: str
    ) -> bytes:
        """Run a script in the session's directory, and return its output.

        Its `git` runs no hook. The script stops at the first command that fails, and `GitFailed`
        then has the cause. Its arguments, `"$@"`, are the pathspecs of the whole workspace.
        """
        place = {"top": self.top, "git_dir": self.git_dir, "hidden": self.hidden or ""}
        pathspecs = 'set -- . ${hidden:+":(exclude,literal)$hidden"}\n'
        return await _run(self.shell, pathspecs + script, place | values, seconds, feed)

    async def require_no_merge(self) -> None:
        """Refuse while git is in the middle of a merge, a rebase or the like."""
        if marker := (await self.run(_UNFINISHED)).decode():
            operation = _OPERATIONS.get(marker, "rebase")
            raise Conflict(
                f"A {operation} is in progress. Finish it, or run git {operation} --abort.",
                code="MERGE_IN_PROGRESS",
            )


async def open_repository(shell: Shell, data_dir: Path) -> Repository:
    """Return the repository of the shell's directory, or raise `NoRepository`."""
    try:
        facts = await _run(shell, _LOCATE, {}, SECONDS, None)
    except GitFailed as failure:
        cause = "" if "not a git repository" in failure.message else f" {failure.message}"
        raise NoRepository(f"The session's directory is not in a git repository.{cause}") from None
    top, git_dir, prefix, object_format = (name.removesuffix("\n") for name in split_names(facts))
    data, cwd = await asyncio.to_thread(data_dir.resolve), Path(shell.cwd)
    if cwd.is_relative_to(data):
        raise NoRepository("The session's directory is part of Threadlog's data.")
    hidden = str(data.relative_to(cwd)) if data.is_relative_to(cwd) else None
    return Repository(shell, top, git_dir, prefix, object_format, hidden)


def split_names(output: bytes) -> list[str]:
    """Split names that each end with a NUL. Bytes that are not UTF-8 become surrogates."""
    return os.fsdecode(output).split("\0")[:-1]


def join_names(names: Iterable[str]) -> bytes:
    return os.fsencode("".join(f"{name}\0" for name in names))


async def _run(
    shell: Shell, script: str, values: dict[str, str], seconds: float, feed: bytes | None
) -> bytes:
    done = await shell.run(
        _FRAME, values | {"script": script}, seconds, keep=2 * MAX_PRODUCED_BYTES, feed=feed
    )
    if done.status is None:
        raise GitFailed(f"Git was stopped: it passed {seconds:g} s, or 64 MiB of output.")
    if done.status:
        cause = done.output.rpartition(b"\0")[2].decode(errors="replace").strip()
        raise GitFailed(cause[-1000:] or f"Git failed with status {done.status}.")
    return done.output
