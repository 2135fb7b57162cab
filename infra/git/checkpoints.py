"""Keeping the workspace's files as a commit under a private ref.

A checkpoint has every file that is tracked or is not ignored, and a manifest. It has no parent, so
it keeps none of the user's history alive.
"""

import asyncio
import os
import stat
from contextlib import suppress

from infra.git.manifest import EMPTY, Entry, Manifest, describe, folders_above, read_surroundings
from infra.git.repository import GitFailed, Repository, join_names
from infra.git.shadow import CREATE, REMOVE, Shadow

MAX_FILE_BYTES = 32 * 2**20
MAX_READ_BYTES = 2 * 2**30
READ_SECONDS = 300
REFS = "refs/threadlog"

# Without -z, git quotes a name so that it is one line, which `diff` needs. This takes longest, so
# it starts first.
_LIST_WANTED = """
git -c core.quotePath ls-files --cached --others --exclude-standard -- "$@" >"$shadow/wanted" &
wanted=$!
"""
# The last checkpoint's shadow is kept, since its index says which files are unchanged. The cache
# names it and its manifest. Git relies on an index's own time, so that is copied too.
_LOAD_CACHE = """
manifest=
if [ -f "$cache" ] && read -r last kept <"$cache" && cd "${shadow%/*}/shadow-${last##*/}"; then
  cp -p index sharedindex.* "$shadow"; cd "$OLDPWD"; manifest=$kept
fi
"""
# This prints the last manifest, the time, how the wanted paths differ from those in the index, and
# the paths that may have changed. A kill leaves its shadow behind, so old ones are removed here.
_COMPARE = """
shadow diff-files --name-only --relative >"$shadow/changed" & changed=$!
[ -z "$manifest" ] || shadow cat-file blob "$manifest"
printf '\\0%s\\0' "$(date +%s)"
find "${shadow%/*}"/shadow-* -prune -mtime +7 -exec rm -rf {} + || true
shadow ls-files >"$shadow/indexed"
wait $wanted
diff "$shadow/indexed" "$shadow/wanted" || [ $? = 1 ]
wait $changed
printf '\\0'; cat "$shadow/changed"
"""
_DROP = "shadow update-index -z --force-remove --stdin"
_ADD = "shadow update-index -z --add --remove --replace --stdin; shadow write-tree"
_COMMIT = """
manifest=$(shadow hash-object -w --no-filters --stdin)
commit=$(shadow commit-tree -m 'Threadlog checkpoint' -m "Manifest: $manifest" "$tree")
printf 'update %s %s\\n' "$refs/$commit" "$commit" "$refs/manifests/$manifest" "$manifest" |
  git update-ref --stdin
printf %s "$commit"
"""
_SAVE_CACHE = """
last=none; [ ! -f "$cache" ] || read -r last _ <"$cache" || true
echo "${shadow##*/shadow-} $manifest" >"$shadow/cache"; mv -f "$shadow/cache" "$cache"
rm -rf "${shadow%/*}/shadow-${last##*/}"
"""
# Git does not sync loose objects by default, and syncing each of thousands would be slow.
_SYNC = 'sync -f "$git_dir" 2>/dev/null || sync'
_FORGET = """
git for-each-ref --format='delete %(refname)' "$refs/" | git update-ref --stdin
"""


class TooMuch(GitFailed):
    """The workspace is past the limit, so there is no use in trying again."""


async def take_checkpoint(repository: Repository, session_id: str) -> str:
    """Store the workspace as it is now, and return the commit's id."""
    try:
        return await _take(repository, session_id, "")
    except TooMuch:
        raise
    except GitFailed:
        # The cache may be damaged, or may name objects that git has pruned since.
        return await _take(repository, session_id, 'rm -f "$cache"\n')


async def make_durable(repository: Repository) -> None:
    """Write the checkpoints to disk, before one becomes the only copy of a person's work."""
    await repository.run(_SYNC, seconds=READ_SECONDS)


async def forget_checkpoints(repository: Repository, session_id: str) -> None:
    """Delete a session's refs. Git's own garbage collection then removes what only they kept."""
    await repository.run(_FORGET, refs=f"{REFS}/{session_id}")


async def _take(repository: Repository, session_id: str, first: str) -> str:
    shadow = Shadow(repository)
    reading = asyncio.create_task(read_surroundings(repository))
    try:
        tree, own = await _write_tree(repository, shadow, first)
        manifest = (await reading)._replace(files=own.files, skipped=own.skipped, recent=own.recent)
        commit = await shadow.run(
            _COMMIT + _SAVE_CACHE,
            feed=manifest.encode(),
            can_fire_hooks=True,
            tree=tree,
            refs=f"{REFS}/{session_id}",
        )
    except GitFailed:
        with suppress(GitFailed):
            await shadow.run(REMOVE)
        raise
    finally:
        reading.cancel()
        await asyncio.gather(reading, return_exceptions=True)
    return commit.decode()


async def _write_tree(repository: Repository, shadow: Shadow, first: str) -> tuple[str, Manifest]:
    """Bring the shadow's index up to date. Return its tree, and the manifest of its files."""
    compared = await shadow.run(first + CREATE + _LIST_WANTED + _LOAD_CACHE + _COMPARE)
    stored, now, difference, touched = compared.split(b"\0")
    last = Manifest.decode(stored) if stored else EMPTY
    # A path that has only moved in the list is on both sides of the difference.
    left, right = (_paths(difference, marker) for marker in (b"< ", b"> "))
    unwanted, new = left - right, right - left
    changed = _paths(touched).union(last.recent) - unwanted
    kept, skipped = await _sorted_out(repository, new | changed)
    if dropped := unwanted | (changed - kept.keys()):
        await shadow.run(_DROP, feed=join_names(dropped))
    tree = await shadow.run(_ADD, feed=join_names(sorted(kept)), seconds=READ_SECONDS)
    # The clock that stamps files may lag a little behind the one that `date` reads.
    recent = sorted(path for path, entry in kept.items() if entry.changed_at >= int(now) - 1)
    manifest = EMPTY._replace(
        files=last.files.updated(kept, dropped), skipped=skipped, recent=recent
    )
    return tree.decode().strip(), manifest


async def _sorted_out(
    repository: Repository, paths: set[str]
) -> tuple[dict[str, Entry], list[str]]:
    """Return those of the paths to keep and those to skip. The rest are not files any more."""
    above = {folder for path in paths for folder in folders_above(path)}
    entries = await describe(repository, paths | above)
    # A tracked file whose folder has become a link is gone, even if the link leads to one.
    folders = {path for path, entry in entries.items() if stat.S_ISDIR(entry.mode)}
    kept = {
        path
        for path in paths & entries.keys()
        if stat.S_IFMT(entries[path].mode) in (stat.S_IFREG, stat.S_IFLNK)
        and folders.issuperset(folders_above(path))
    }
    too_large = {path for path in kept if entries[path].size > MAX_FILE_BYTES}
    if sum(entries[path].size for path in kept - too_large) > MAX_READ_BYTES:
        raise TooMuch("Over 2 GiB of files are new to checkpoints. Have git ignore the bulky ones.")
    unusable = {path for path, entry in entries.items() if not entry.mode}
    return {path: entries[path] for path in kept - too_large}, sorted(too_large | unusable)


def _paths(output: bytes, marker: bytes = b"") -> set[str]:
    lines = (line.removeprefix(marker) for line in output.splitlines() if line.startswith(marker))
    return set(map(_unquoted, lines))


def _unquoted(line: bytes) -> str:
    """Undo git's quoting of a path, and drop the slash that marks another repository."""
    if line.startswith(b'"'):
        line = line[1:-1].decode("unicode_escape").encode("latin-1")
    return os.fsdecode(line).removesuffix("/")
