"""Finding the repository that a session's directory is in, and running git there."""

import asyncio
import hashlib
import os
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from infra.errors import Conflict, NotFound
from infra.shells.git import GIT
from infra.shells.sandbox import SandboxShell
from infra.shells.shell import MAX_PRODUCED_BYTES, Finished, Shell

SECONDS = 60
_MISSING_STATUS = 44

# The shell merges a script's errors into its output, where a warning would corrupt what is parsed.
# They are held back here, and printed after a NUL only if the script fails.
_FRAME = f"""
export LC_ALL=C
git() {{ {GIT} "$@"; }}
fail() {{ echo "$1" >&2; exit 1; }}
missing() {{ echo "$1" >&2; exit {_MISSING_STATUS}; }}
require_commit() {{
  git cat-file -e "$1^{{commit}}" 2>/dev/null || missing 'Git no longer has that revision.'
}}
set -- . ${{hidden:+":(exclude,literal)$hidden"}}
{{ errors=$( (set -e; eval "$script") 2>&1 >&3 ); }} 3>&1
ended=$?
[ $ended = 0 ] || {{ printf '\\0%s' "$errors"; exit $ended; }}
"""
# Since 2.54, git also takes hooks from its configuration, whatever `core.hooksPath` says. They and
# filters can be turned off only by name. Overrides go in the environment, since `-c` cannot take a
# name with `=` in it.
_WITHOUT_HOOKS = """
export GIT_CONFIG_COUNT=0
configure() {
  export "GIT_CONFIG_KEY_$GIT_CONFIG_COUNT=$1" "GIT_CONFIG_VALUE_$GIT_CONFIG_COUNT=$2"
  GIT_CONFIG_COUNT=$((GIT_CONFIG_COUNT + 1))
}
settings=$(git config --name-only --get-regexp '^(filter|hook)[.]') || [ $? = 1 ]
filter_settings=
while IFS= read -r setting; do
  case $setting in
    hook.*.event) configure "${setting%event}enabled" false ;;
    filter.*) filter_settings="$filter_settings$setting
" ;;
  esac
done <<END
$settings
END
"""
# Only the last fact can have a newline in it, so one call can print them all. The echoed dot keeps
# `$(...)` from dropping a newline at the end of that name.
_LOCATE = """
(unset -f git; command -v git >/dev/null) || fail 'Git is not installed.'
facts=$(
  git rev-parse --is-inside-work-tree --show-object-format --show-cdup --absolute-git-dir && echo .
)
case $facts in true*) ;; *) fail 'It is outside the working tree.' ;; esac
if [ ! -e .git ] && git check-ignore -q "$PWD"; then
  fail 'The repository that it is in ignores it.'
fi
printf '%s\\0' "${facts%??}" "$PWD"
"""
_LOCATED = b"true\n"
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
        self,
        script: str,
        *,
        feed: bytes | None = None,
        seconds: float = SECONDS,
        can_fire_hooks: bool = True,
        **values: str,
    ) -> bytes:
        """Run a script in the session's directory, and return its output.

        Its `git` runs no hook. The script stops at the first command that fails, and `GitFailed`
        then has the cause. Its arguments, `"$@"`, are the pathspecs of the whole workspace. It can
        raise `NotFound` with `missing MESSAGE`, or with `require_commit SHA`.

        Turning hooks off takes a process, which a script that changes no ref and no index can
        spare.
        """
        place = {"top": self.top, "git_dir": self.git_dir, "hidden": self.hidden or ""}
        place |= {"prefix": self.prefix, "empty_tree": self.empty_tree}
        script = _WITHOUT_HOOKS + script if can_fire_hooks else script
        done = await _run(self.shell, script, place | values, seconds, feed)
        return _output_of(done, seconds)

    @property
    def empty_tree(self) -> str:
        """Return the id of the tree with no files, which git knows without storing it."""
        return hashlib.new(self.object_format, b"tree 0\0", usedforsecurity=False).hexdigest()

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
    repository, _ = await open_and_run(shell, data_dir, "")
    return repository


async def open_and_run(
    shell: Shell, data_dir: Path, script: str, *, seconds: float = SECONDS, **values: str
) -> tuple[Repository, bytes]:
    """Open the repository and run a script in it, in one round trip.

    The script runs as in `Repository.run`, but of the repository's facts it has only `$hidden`.
    """
    hidden = await hidden_in(shell, data_dir)
    script = _LOCATE + (script and _WITHOUT_HOOKS + script)
    done = await _run(shell, script, values | {"hidden": hidden or ""}, seconds, None)
    try:
        facts, cwd, output = _output_of(done, seconds).split(b"\0", 2)
    except GitFailed as failure:
        if done.output.startswith(_LOCATED):
            raise
        if done.status and b"\0" not in done.output:  # The script never began.
            raise GitFailed(
                f"The session's directory {shell.cwd} cannot be entered. If it was moved or"
                " deleted, move it back or make it again."
            ) from None
        cause = "" if "not a git repository" in failure.message else f" {failure.message}"
        if isinstance(shell, SandboxShell):
            cause += " A sandbox sees no repository outside that directory."
        raise NoRepository(f"The session's directory is not in a git repository.{cause}") from None
    _, object_format, way_up, git_dir = os.fsdecode(facts).split("\n", 3)
    top, *folders = os.fsdecode(cwd).rsplit("/", way_up.count("../"))
    prefix = "".join(f"{folder}/" for folder in folders)
    return Repository(shell, top or "/", git_dir, prefix, object_format, hidden), output


async def hidden_in(shell: Shell, data_dir: Path) -> str | None:
    """Return the path of Threadlog's own data within the shell's directory, if it is there."""
    data, cwd = await asyncio.to_thread(data_dir.resolve), Path(shell.cwd)
    if cwd.is_relative_to(data):
        raise NoRepository("The session's directory is part of Threadlog's data.")
    return str(data.relative_to(cwd)) if data.is_relative_to(cwd) else None


def split_names(output: bytes) -> list[str]:
    """Split names that each end with a NUL. Bytes that are not UTF-8 become surrogates."""
    return os.fsdecode(output).split("\0")[:-1]


def join_names(names: Iterable[str]) -> bytes:
    return os.fsencode("".join(f"{name}\0" for name in names))


async def _run(
    shell: Shell, script: str, values: dict[str, str], seconds: float, feed: bytes | None
) -> Finished:
    return await shell.run(
        _FRAME, values | {"script": script}, seconds, keep=2 * MAX_PRODUCED_BYTES, feed=feed
    )


def _output_of(done: Finished, seconds: float) -> bytes:
    if done.status is None:
        raise GitFailed(f"Git was stopped: it passed {seconds:g} s, or 64 MiB of output.")
    if done.status:
        cause = done.output.rpartition(b"\0")[2].decode(errors="replace").strip()
        if done.status == _MISSING_STATUS:
            raise NotFound(cause.rpartition("\n")[2])
        raise GitFailed(cause[-1000:] or f"Git failed with status {done.status}.")
    return done.output
