"""The workspace's uncommitted changes. Every status that Threadlog shows is computed here."""

import shlex
from collections.abc import Set
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from infra.errors import Refusal
from infra.git.changes import LETTERS, Change, parse_changes
from infra.git.names import escaped
from infra.git.reading import COMPARING, INDEX_UNTRACKED, MAX_FILE_BYTES, SET_UP_READING
from infra.git.repository import Repository, open_and_run, split_names
from infra.shells.shell import Shell

SECONDS = 15
MAX_CHANGES = 2000
MAX_SUMMARY_LINES = 200
MAX_PATHSPECS = 50
"""Git tries each pathspec on each file, so with more than this it is faster to check every file."""

STATUS = f"""
{SET_UP_READING}
git status --porcelain=v2 -z --branch --no-ahead-behind --no-renames --untracked-files=all \\
  --ignore-submodules=dirty -- "$@"
"""
# Git hashes the whole of each file that it counts, even one that it then finds too large, and fails
# on one that it cannot read. So this looks for such files among `$written` first, and if there are
# any it prints only their names.
_STOP_IF_UNCOUNTABLE = f"""
uncountable() {{
  eval "set -- $written"
  for file; do
    [ ! -f "$file" ] || [ -r "$file" ] || [ -L "$file" ] || printf './%s\\0' "$file"
  done
  printf './%s\\0' "$@" |
    xargs -0 sh -c 'find "$@" -prune -type f -size +{MAX_FILE_BYTES}c -print0' sh || true
}}
if [ -n "$written" ] && [ -n "$(uncountable | tr '\\0' x)" ]; then uncountable; exit; fi
"""
_COUNT = f"""
{SET_UP_READING}
if [ -n "$pathspecs" ]; then
  shift
  eval "set -- $pathspecs \\"\\$@\\""
  git $comparison -z -M --raw --numstat {COMPARING} -- "$@"
fi
printf '\\0\\0'
[ -n "$untracked" ] || exit 0
eval "set -- $untracked"
{INDEX_UNTRACKED}
git diff-index -z --raw --numstat {COMPARING} "$empty_tree" --
"""


class Version(NamedTuple):
    """A file as it is in one place: a commit, the index or the working tree."""

    mode: str
    """It is all zeros if the file is not there."""
    id: str = ""
    """A file in the working tree has none."""


class Tracked(NamedTuple):
    """A tracked file that has changed. Each letter is git's, or a dot for no change."""

    staged: str
    unstaged: str
    committed: Version
    indexed: Version
    working: Version

    @property
    def is_conflicted(self) -> bool:
        return self.unstaged == "U"


class Uncommitted(NamedTuple):
    """What `git status` says."""

    branch: str | None
    """It is None if HEAD is detached."""
    base: str
    """The commit at HEAD, or the empty tree if there is no commit yet."""
    tracked: dict[str, Tracked]
    untracked: list[str]


class WorkspaceStatus(NamedTuple):
    branch: str | None
    changes: list[Change]
    truncated: bool


def parse_status(repository: Repository, output: bytes) -> Uncommitted:
    """Parse the output of `STATUS`, whose paths start from the repository's top."""
    headers, tracked, untracked, start = {}, {}, [], len(repository.prefix)
    for record in split_names(output):
        if record.startswith("#"):
            _, name, headers[name] = record.split(" ", 2)
        elif record.startswith("?"):
            untracked.append(record[2 + start :])
        elif record.startswith("u"):
            _, _, _, _, our_mode, _, mode, _, our_id, _, path = record.split(" ", 10)
            ours = Version(our_mode, our_id)
            tracked[path[start:]] = Tracked(".", "U", ours, ours, Version(mode))
        else:
            _, letters, _, old_mode, index_mode, mode, old_id, index_id, path = record.split(" ", 8)
            versions = Version(old_mode, old_id), Version(index_mode, index_id), Version(mode)
            tracked[path[start:]] = Tracked(letters[0], letters[1], *versions)
    branch, head = headers["branch.head"], headers["branch.oid"]
    base = repository.empty_tree if head == "(initial)" else head
    return Uncommitted(None if branch == "(detached)" else branch, base, tracked, untracked)


async def status_of(shell: Shell, data_dir: Path) -> WorkspaceStatus:
    """Compare the files with HEAD. This takes one round trip, and usually one to count changes."""
    repository, output = await open_and_run(shell, data_dir, STATUS, seconds=SECONDS)
    found = parse_status(repository, output)
    untracked = found.untracked[: max(MAX_CHANGES - len(found.tracked), 0)]
    of_tracked, of_untracked = await _counted(repository, found, untracked)

    # The count also lists a binary file that was only touched, and leaves out a file whose staged
    # change was undone in the working tree. So `git status` decides which files have changed.
    changes = [change for change in of_tracked if change.path in found.tracked]
    counted = {path for change in changes for path in (change.path, change.old_path)}
    changes += [Change(path, None, "modified", 0, 0) for path in found.tracked.keys() - counted]
    changes = [
        change._replace(status="conflicted") if found.tracked[change.path].is_conflicted else change
        for change in sorted(changes, key=lambda change: change.path)
    ]
    counts = {change.path: (change.additions, change.deletions) for change in of_untracked}
    changes += [Change(p, None, "untracked", *counts.get(p, (None, None))) for p in untracked]
    truncated = len(changes) > MAX_CHANGES or len(untracked) < len(found.untracked)
    return WorkspaceStatus(found.branch, changes[:MAX_CHANGES], truncated)


async def change_summary(shell: Shell, data_dir: Path) -> str | None:
    """Return the uncommitted changes as text, or None if git cannot give them."""
    with suppress(Refusal):
        changes = (await status_of(shell, data_dir)).changes
        lines = [_summary_line(change) for change in changes[:MAX_SUMMARY_LINES]]
        if len(changes) > MAX_SUMMARY_LINES:
            lines.append("[More files have changed.]")
        return escaped("\n".join(lines)) or "No changes."
    return None


async def _counted(
    repository: Repository,
    found: Uncommitted,
    untracked: list[str],
    skipped: Set[str] = frozenset(),
) -> tuple[list[Change], list[Change]]:
    """Count the changed lines of the tracked files, and the lines of these untracked ones."""
    # A name that ends with a slash is another repository, which has no lines of its own.
    new = [path for path in untracked if not path.endswith("/") and path not in skipped]
    if not found.tracked and not new:
        return [], []
    edited = [path for path, file in found.tracked.items() if file.unstaged not in ".D"]
    comparison, pathspecs = _comparison_for(found)
    uncounted = [path for path in edited if path in skipped]
    output = await repository.run(
        _STOP_IF_UNCOUNTABLE + _COUNT,
        seconds=SECONDS,
        comparison=comparison,
        written="" if skipped else shlex.join(edited + new),
        pathspecs=shlex.join([*pathspecs, *(f":(exclude,literal){path}" for path in uncounted)]),
        untracked=shlex.join(new),
    )
    if output.startswith(b"./"):
        return await _counted(repository, found, untracked, {n[2:] for n in split_names(output)})
    of_tracked, _, of_untracked = output.rpartition(b"\0\0")
    changes = parse_changes(of_tracked)
    for path in uncounted:
        is_new = "A" in (found.tracked[path].staged, found.tracked[path].unstaged)
        changes.append(Change(path, None, "added" if is_new else "modified", None, None))
    return changes, parse_changes(of_untracked)


def _comparison_for(found: Uncommitted) -> tuple[str, list[str]]:
    """Return the fastest git command and pathspecs that compare the changed files with HEAD."""
    if any(file.staged != "." or file.is_conflicted for file in found.tracked.values()):
        # In some versions, such as 2.39, a narrower pathspec makes this command ten times slower.
        return f"diff-index {found.base}", [":/"]
    pathspecs = [f":(literal){path}" for path in found.tracked]
    return "diff-files --ita-invisible-in-index", ["."] if len(
        pathspecs
    ) > MAX_PATHSPECS else pathspecs


def _summary_line(change: Change) -> str:
    letters = "??" if change.status == "untracked" else LETTERS[change.status]
    name = f"{change.old_path} -> {change.path}" if change.old_path else change.path
    has_counts = change.additions or change.deletions
    return f"{letters} {name}" + (
        f" (+{change.additions} -{change.deletions})" if has_counts else ""
    )
