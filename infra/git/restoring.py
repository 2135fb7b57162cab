"""Putting the workspace's files back as a checkpoint has them."""

import asyncio
import os
import re
import stat
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from infra.errors import Conflict
from infra.git.manifest import Manifest, folders_above, glob_escaped
from infra.git.repository import Repository, join_names, split_names
from infra.git.shadow import CREATE, REMOVE, Shadow

WRITE_SECONDS = 300

_MANIFEST = """
require_commit "$commit"
manifest=$(git cat-file commit "$commit" | sed -n 's/^Manifest: //p')
git cat-file blob "$manifest" || missing 'Git no longer has that revision.'
"""
_FILES = 'git ls-tree -r -z "$commit"'
_REMOVE_FILES = "xargs -0 rm -f --"
_REMOVE_FOLDERS = "xargs -0 rmdir -- || true"  # One that still holds an ignored file stays.
# No one else may read a file or a folder until it has its own permissions again.
_MAKE_FOLDERS = "umask 077; xargs -0 mkdir -p --"
_WRITE = """
shadow read-tree "$commit"
umask 077; shadow checkout-index -z --force --stdin
"""
_SET_PERMISSIONS = 'xargs -0 chmod -- "$permissions"'
_IGNORED_AMONG = "git check-ignore -z --stdin || [ $? = 1 ]"
_EXCLUDE = """
exclude=$(git rev-parse --git-path info/exclude); mkdir -p "${exclude%/*}"
{ echo; echo '# A revert in Threadlog took back the rule that ignored these.'; cat; } >>"$exclude"
"""


class File(NamedTuple):
    blob: str
    permissions: int | None
    """A symbolic link has None."""


class Checkpoint(NamedTuple):
    commit: str
    files: dict[str, File]
    manifest: Manifest


async def read_checkpoint(repository: Repository, commit: str) -> Checkpoint:
    """Raise `NotFound` if the repository no longer has the checkpoint."""
    manifest = Manifest.decode(await repository.run(_MANIFEST, commit=commit))
    listing = await repository.run(_FILES, commit=commit)
    return Checkpoint(commit, await asyncio.to_thread(_files_in, listing, manifest), manifest)


def require_same_branch(current: Checkpoint, target: Checkpoint) -> None:
    """Refuse to write one branch's files over another's. A new branch at one commit is the same."""
    now, then = current.manifest, target.manifest
    if then.head and then.branch != now.branch and then.head != now.head:
        place = then.head if then.branch == "HEAD" else then.branch
        raise Conflict(
            f"The repository has left {place} since that prompt. Switch back to it first."
        )


async def restore(
    repository: Repository, current: Checkpoint, target: Checkpoint, *others: Checkpoint
) -> list[str]:
    """Change the files from `current`, which must be how they are now, to `target`.

    A path that any of the checkpoints ignored or skipped is left alone, since what is there has no
    copy. Return those of them that a person might have expected to be restored.
    """
    plan = await asyncio.to_thread(_Plan, current, target, others)

    async def on_each(script: str, paths: Iterable[str], **values: str) -> None:
        if feed := join_names(paths):
            await repository.run(
                script, feed=feed, seconds=WRITE_SECONDS, can_fire_hooks=False, **values
            )

    await on_each(_SET_PERMISSIONS, plan.folders_to_open, permissions="u+rwx")
    await on_each(_REMOVE_FILES, plan.files_to_remove)
    await on_each(_REMOVE_FOLDERS, plan.folders_to_remove)
    await on_each(_MAKE_FOLDERS, plan.folders_to_make)
    if feed := join_names(plan.files_to_write):
        script = CREATE + _WRITE + REMOVE
        await Shadow(repository).run(script, feed=feed, seconds=WRITE_SECONDS, commit=target.commit)
    for permissions, paths in plan.permissions_to_set():
        await on_each(_SET_PERMISSIONS, paths, permissions=f"{permissions:05o}")
    return sorted({*plan.left_alone, *await _keep_ignored(repository, plan.newly_ignored)})


async def _keep_ignored(repository: Repository, paths: list[str]) -> list[str]:
    """Ignore those of the paths whose rule the restore has taken back, and return them.

    They stay on disk, and the next commit would otherwise take them, secrets and all.
    """
    if not paths:
        return []
    # The dot keeps git from taking a leading colon for the start of a pathspec.
    feed = join_names(f"./{path}" for path in paths)
    ignored = set(split_names(await repository.run(_IGNORED_AMONG, feed=feed)))
    if exposed := [path for path in paths if f"./{path}" not in ignored]:
        patterns = (glob_escaped(f"/{repository.prefix}{path}") for path in exposed)
        # A pattern is one line, and git would drop a space or a CR from its end.
        lines = (re.sub(r"[\r\n]", "?", pattern).replace(" ", "\\ ") for pattern in patterns)
        await repository.run(_EXCLUDE, feed=os.fsencode("".join(f"{line}\n" for line in lines)))
    return exposed


class _Plan:
    def __init__(
        self, current: Checkpoint, target: Checkpoint, others: Sequence[Checkpoint]
    ) -> None:
        manifests = [one.manifest for one in (current, target, *others)]
        skipped = {path for manifest in manifests for path in manifest.skipped}
        self._protected = skipped.union(*(manifest.ignored for manifest in manifests))
        now, then = current.files, target.files
        differing = {path for path in now.keys() | then.keys() if now.get(path) != then.get(path)}
        # To write a file where a folder is, git would remove the folder with all that it holds.
        occupied = {
            folder
            for path in (*current.manifest.ignored, *current.manifest.skipped)
            for folder in folders_above(path)
        }
        changed = self._unprotected(differing) - occupied
        self.left_alone = sorted(skipped | differing - changed)
        known_then = {*then, *target.manifest.folders, *target.manifest.ignored}
        ignored_since = {path for one in (current, *others) for path in one.manifest.ignored}
        self.newly_ignored = sorted(ignored_since - known_then)
        self.files_to_remove = sorted(changed - then.keys())
        self.files_to_write = sorted(
            path
            for path in changed & then.keys()
            if _content(now.get(path)) != _content(then[path])
        )

        folders_now, folders_then = current.manifest.folders, target.manifest.folders
        self.folders_to_remove = sorted(
            self._unprotected(folders_now.keys() - folders_then.keys()), reverse=True
        )
        self.folders_to_make = sorted(self._unprotected(folders_then.keys() - folders_now.keys()))
        entered = {
            folder
            for path in (*changed, *self.folders_to_remove, *self.folders_to_make)
            for folder in folders_above(path)
        }
        self.folders_to_open = sorted(
            folder for folder in entered & folders_now.keys() if ~folders_now[folder] & stat.S_IRWXU
        )
        reset = {path for path, old in folders_then.items() if old != folders_now.get(path)}
        reset = self._unprotected(reset) | folders_then.keys() & self.folders_to_open
        self._permissions = {path: folders_then[path] for path in reset} | {
            path: permissions
            for path in changed & then.keys()
            if (permissions := then[path].permissions) is not None
        }

    def permissions_to_set(self) -> list[tuple[int, list[str]]]:
        groups = defaultdict(list)
        for path, permissions in self._permissions.items():
            groups[permissions].append(path)
        return list(groups.items())

    def _unprotected(self, paths: set[str]) -> set[str]:
        return {path for path in paths if self._protected.isdisjoint((path, *folders_above(path)))}


def _content(file: File | None) -> tuple[str, bool] | None:
    """Return the part of a file that only writing it can change."""
    return file and (file.blob, file.permissions is None)


def _files_in(listing: bytes, manifest: Manifest) -> dict[str, File]:
    files = {}
    for line in split_names(listing):
        details, _, path = line.partition("\t")
        octal, _, blob = details.split()
        mode = int(octal, 8)
        permissions = manifest.files.of(path, is_executable=bool(mode & stat.S_IXUSR))
        files[path] = File(blob, None if stat.S_ISLNK(mode) else permissions)
    return files
