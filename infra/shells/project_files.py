"""Reading a project's files for agents, from its git root down to a session's directory.

Unlike the file tools, this reaches above the session's directory, but never out of the repository.
"""

import os
from codecs import BOM_UTF16_BE, BOM_UTF16_LE
from typing import NamedTuple

from infra.shells.directory import Directory
from infra.shells.git import GIT

MAX_FILE_BYTES = 256 * 1024

# Looking for .git starts no process, so git is asked only about a root above the directory. It then
# refuses one that belongs to another user, as /tmp/.git might. The echoed dot keeps `$(...)` from
# dropping a newline at the end of a name.
_EACH_DIRECTORY = f"""
exec 2>/dev/null
top=$root
while [ -n "$top" ] && [ ! -e "$top/.git" ]; do top=${{top%/*}}; done
[ "$top" = "$root" ] ||
  {{ [ -n "$top" ] && [ "$({GIT} rev-parse --show-toplevel)" = "$top" ]; }} || top=$root
entry() {{ printf '%s%s\\0%s\\0%s\\0' "$mark" "$1" "$real" "$2"; }}
show() {{
  real=$(realpath -- "$1" && echo .); real=${{real%??}}
  [ -f "$real" ] && [ -r "$real" ] || {{ entry "$1" unreadable; return; }}
  case $real in "$hidden"/* | /proc/*) false ;; "$top"/*) ;; *) false ;; esac &&
    case ${{real#"$top"}} in */.[gG][iI][tT]/*) false ;; esac || {{ entry "$1" outside; return; }}
  entry "$1" && head -c {MAX_FILE_BYTES + 1} <"$real"
}}
dir=$top
while eval "$visit"; [ "$dir" != "$root" ]; do
  below=${{root#"$dir"/}}; dir=$dir/${{below%%/*}}
done
"""
_PROBLEMS = {
    "unreadable": "It is missing, or is not a file that can be read.",
    "outside": "It is a link that leads out of the project, or into .git or Threadlog's data.",
    "too-many": "Its directory has too many of these, so it and the rest are not read.",
}


class ProjectFile(NamedTuple):
    path: str
    """The path is relative to the session's directory, or absolute if the file is above that."""
    target: str
    """The absolute path, with links resolved."""
    text: str
    """The text still has its credentials. Each line ends with a newline alone."""
    is_cut: bool
    problem: str | None
    """Why the file has no text, if it could not be read."""


async def project_files(directory: Directory, script: str) -> list[ProjectFile]:
    """Run a script for each directory from the git root down, and return the files that it shows.

    The script finds the directory in `$dir`, and calls `show` with each file's path. All of this
    takes one round trip. Raise `Invalid` if the session's directory is gone.
    """
    mark = os.urandom(16).hex()
    output = await directory.run(_EACH_DIRECTORY, ".", visit=script, mark=mark)
    return [_parsed(directory, entry) for entry in output.split(mark.encode())[1:]]


def _parsed(directory: Directory, entry: bytes) -> ProjectFile:
    *fields, content = entry.split(b"\0", 3)
    path, target, verdict = (field.decode(errors="replace") for field in fields)
    # Windows PowerShell writes UTF-16 unless it is told otherwise.
    is_utf16 = content.startswith((BOM_UTF16_LE, BOM_UTF16_BE))
    text = content.decode("utf-16" if is_utf16 else "utf-8-sig", "replace")
    problem = "It is not a text file." if "\0" in text else _PROBLEMS.get(verdict)
    text = "" if problem else text.replace("\r\n", "\n").replace("\r", "\n")
    is_cut = len(content) > MAX_FILE_BYTES
    return ProjectFile(directory.relative(path), target, text, is_cut, problem)
