"""Listing and reading the workspace's files, as they are now or as they are in a commit."""

import asyncio
import os
import re
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from infra.errors import NotFound
from infra.git.names import is_hidden
from infra.git.reading import MAX_FILE_BYTES
from infra.git.repository import NoRepository, open_and_run
from infra.shells.directory import Directory
from infra.shells.search import Search
from infra.shells.shell import Shell
from infra.shells.text_file import SNIFFED_BYTES, is_binary

MAX_FILES = 50_000
_LINK = "120000"

_LIST = 'git ls-files -z -t --stage --cached --deleted --others --exclude-standard -- "$@"'
_LIST_COMMIT = 'require_commit "$commit"; git ls-tree -r -z "$commit"'
# These patterns leave out submodules, whose mode is 160000, and other repositories, whose names end
# with a slash. They also leave out what a sparse checkout has not written, which has the tag S.
_LISTED = re.compile(r"\0(?:[HM] 1[02][^\t]+\t|\? )([^\0]*[^\0/])(?=\0)")
_DELETED = re.compile(r"\0R [^\t]+\t([^\0]+)")
_LISTED_IN_COMMIT = re.compile(r"\0\d+ blob [^\t]+\t([^\0]+)")

# Both of these print a mode and a size on one line, and then the content, or else print nothing.
# Only the folder is resolved here, so a link is shown and never followed.
_READ = f"""
file=$real/$name
case ${{file#"$root"}} in */.[gG][iI][tT]/*) fail "Files in .git are not shown." ;; esac
if [ -L "$file" ]; then
  echo {_LINK} $(readlink -n -- "$file" | wc -c) && readlink -n -- "$file"
elif [ -f "$file" ]; then
  [ -r "$file" ] && size=$(wc -c <"$file") || fail "The file cannot be read."
  echo 100644 $size
  if [ $size -gt {MAX_FILE_BYTES} ]; then size={SNIFFED_BYTES}; fi
  [ $size -eq 0 ] || head -c $size <"$file"
elif [ -e "$file" ]; then
  fail "That is a folder or a special file."
fi
"""
_READ_COMMIT = f"""
require_commit "$commit"
entry=$(git ls-tree -l "$commit" -- "./$path")
[ -n "$entry" ] || exit 0
set -f; set -- $entry
[ $2 = blob ] || exit 0
echo $1 $4
if [ $4 -gt {MAX_FILE_BYTES} ]; then git cat-file blob $3 | head -c {SNIFFED_BYTES}
else git cat-file blob $3
fi
"""


class Listing(NamedTuple):
    paths: list[str]
    truncated: bool


class File(NamedTuple):
    size: int
    text: str | None
    """It is None if the file is binary or too large. A link's text is its target."""
    binary: bool
    too_large: bool
    symlink: bool


async def list_files(shell: Shell, data_dir: Path) -> Listing:
    """List the files that git does not ignore. This works outside a repository too."""
    try:
        _, output = await open_and_run(shell, data_dir, _LIST)
    except NoRepository:
        return _listing(await Search(Directory(shell, data_dir)).files())
    text = f"\0{os.fsdecode(output)}"
    return await asyncio.to_thread(
        lambda: _listing(set(_LISTED.findall(text)) - set(_DELETED.findall(text)))
    )


async def list_files_in(shell: Shell, data_dir: Path, commit: str) -> Listing:
    repository, output = await open_and_run(shell, data_dir, _LIST_COMMIT, commit=commit)
    paths = _LISTED_IN_COMMIT.findall(f"\0{os.fsdecode(output)}")
    return _listing(path for path in paths if not is_hidden(path, repository.hidden))


async def read_file(shell: Shell, data_dir: Path, path: str) -> File:
    """Read a file whose path `workspace_path` has checked. This works outside a repository too."""
    folder, _, name = path.rpartition("/")
    return _file(await Directory(shell, data_dir).run(_READ, folder or ".", name=name))


async def read_file_in(shell: Shell, data_dir: Path, commit: str, path: str) -> File:
    _, output = await open_and_run(shell, data_dir, _READ_COMMIT, commit=commit, path=path)
    return _file(output)


def _listing(paths: Iterable[str]) -> Listing:
    ordered = sorted(paths)
    return Listing(ordered[:MAX_FILES], len(ordered) > MAX_FILES)


def _file(output: bytes) -> File:
    if not output:
        raise NotFound("There is no such file.")
    header, _, content = output.partition(b"\n")
    mode, size = header.decode().split()
    binary, too_large = is_binary(content), int(size) > MAX_FILE_BYTES
    text = None if binary or too_large else content.decode(errors="replace")
    return File(int(size), text, binary, too_large, mode == _LINK)
