"""What a git tree cannot hold of a checkpoint: permissions, folders and what was left out."""

import json
import os
import re
import stat
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import NamedTuple, Self

from infra.git.repository import GitFailed, Repository, join_names, split_names

MAX_PRUNED = 2000
"""At most this many ignored folders are named to `find`, whose command line has a limit."""

# GNU's and BSD's `stat` take different options, and BSD's cannot print a NUL. No path ends in "//".
_STAT = """
if stat -c %f . >/dev/null 2>&1; then export flag=-c format='%f %s %Z %n//'
else export flag=-f format='%Xp %z %c %N//'; fi
"""
# `stat` fails for a file that is gone, which is an answer too.
_DESCRIBE = """
xargs -0 sh -c '
  stat $flag "$format" . "$@"
  for name; do
    if [ -e "$name/.git" ] || { [ -f "$name" ] && [ ! -L "$name" ] && [ ! -r "$name" ]; }; then
      [ -L "$name" ] || printf "0 0 0 %s//\\n" "$name"
    fi
  done' sh
"""
_HEAD_AND_IGNORED = """
printf '%s\\0' "$(git rev-parse HEAD --abbrev-ref HEAD -- || true)"
git ls-files -z --others --ignored --exclude-standard --directory
"""
# A folder with two links has no folder in it, so it need not be read.
_FOLDERS = """
xargs -0 sh -c '
  find . ! -type d -o "(" -name .git "$@" ")" -prune \\
    -o -exec stat $flag "$format" {} + -links 2 -prune
  true' sh
"""


class Entry(NamedTuple):
    mode: int
    """The type and the permissions. It is 0 for an unreadable file or another repository."""
    size: int
    changed_at: int
    """This is the inode's change time, in seconds since the epoch."""


class FileModes(NamedTuple):
    """The permissions of a tree's files, which git reduces to whether each is executable."""

    usual: int
    """A file has these unless it is an exception. An executable one can be run by its readers."""
    exceptions: dict[str, int]

    def of(self, path: str, is_executable: bool) -> int:
        return self.exceptions.get(path, _implied(self.usual, is_executable))

    def updated(self, entries: dict[str, Entry], dropped: set[str]) -> "FileModes":
        seen = {path: stat.S_IMODE(e.mode) for path, e in entries.items() if stat.S_ISREG(e.mode)}
        # The first checkpoint that has any file decides what is usual.
        commonest = Counter(mode & 0o666 for mode in seen.values()).most_common(1)
        usual = self.usual or next((mode for mode, _ in commonest), 0)
        replaced = dropped | entries.keys()
        exceptions = {path: mode for path, mode in self.exceptions.items() if path not in replaced}
        for path, mode in seen.items():
            if not usual or mode != _implied(usual, bool(mode & stat.S_IXUSR)):
                exceptions[path] = mode
        return FileModes(usual, exceptions)


class Manifest(NamedTuple):
    """Paths are relative to the session's directory, and have no slash at the end."""

    folders: dict[str, int]
    """The permissions of every folder, even an empty one."""
    files: FileModes
    ignored: list[str]
    skipped: list[str]
    """These are not ignored, but are too large, are unreadable or are repositories themselves."""
    recent: list[str]
    """Git compares change times in whole seconds, so it may miss a `chmod` of these files."""
    head: str
    branch: str
    """This and `head`, its commit, are empty if the repository has no commit."""

    def encode(self) -> bytes:
        # Unlike orjson, the standard library takes the surrogates of a name that is not UTF-8.
        return json.dumps(self._asdict(), sort_keys=True).encode()

    @classmethod
    def decode(cls, stored: bytes) -> Self:
        fields = json.loads(stored)
        return cls(**fields | {"files": FileModes(*fields["files"])})


EMPTY = Manifest({}, FileModes(0, {}), [], [], [], "", "")


async def read_surroundings(repository: Repository) -> Manifest:
    """Return the workspace's manifest, without the parts that describe a checkpoint's files."""
    position, *listed = split_names(await repository.run(_HEAD_AND_IGNORED, can_fire_hooks=False))
    head, branch = position.split("\n")[:2] if "\n" in position else ("", "")
    # Git also lists a folder that only holds ignored files, and then lists those files too.
    parents = {folder for name in listed for folder in folders_above(name.removesuffix("/"))}
    ignored = [name for name in listed if name.removesuffix("/") not in parents and name != "./"]
    ignored += [f"{repository.hidden}/"] if repository.hidden else []
    pruned = sorted((name[:-1] for name in ignored if name.endswith("/")), key=len)[:MAX_PRUNED]
    tests = (word for name in pruned for word in ("-o", "-path", f"./{glob_escaped(name)}"))
    entries = await _entries(repository, _FOLDERS, tests)
    folders = {path: stat.S_IMODE(entry.mode) for path, entry in entries.items()}
    ignored = [name.removesuffix("/") for name in ignored]
    return EMPTY._replace(folders=folders, ignored=ignored, head=head, branch=branch)


async def describe(repository: Repository, paths: set[str]) -> dict[str, Entry]:
    """Return an entry for each of the paths that exists."""
    if not paths:
        return {}
    return await _entries(repository, _DESCRIBE, (f"./{path}" for path in paths))


def folders_above(path: str) -> Iterator[str]:
    while path := path.rpartition("/")[0]:
        yield path


async def _entries(repository: Repository, script: str, words: Iterable[str]) -> dict[str, Entry]:
    output = await repository.run(_STAT + script, feed=join_names(words), can_fire_hooks=False)
    entries = {}
    for line in os.fsdecode(output).split("//\n")[:-1]:
        mode, size, changed_at, path = line.split(" ", 3)
        entries[path.removeprefix("./")] = Entry(int(mode, 16), int(size), int(changed_at))
    # The scripts go on after an error. With no answer at all, every file would seem to be gone.
    if entries.pop(".", None) is None:
        raise GitFailed("The files could not be listed. The host needs GNU's or BSD's stat.")
    return entries


def _implied(usual: int, is_executable: bool) -> int:
    return usual | (usual & 0o444) >> 2 if is_executable else usual


def glob_escaped(name: str) -> str:
    return re.sub(r"[][*?\\]", r"\\\g<0>", name)
