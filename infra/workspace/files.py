"""Files, confined to one directory. They go through its shell, and so see what commands see."""

import asyncio
import glob
import re
from contextlib import suppress
from pathlib import Path
from typing import ClassVar
from weakref import WeakValueDictionary

from wcmatch.glob import BRACE, DOTGLOB, GLOBSTAR, globfilter

from infra.errors import Invalid
from infra.workspace.shell import MAX_PRODUCED_BYTES, Shell

MAX_FILE_BYTES = 10 * 1024 * 1024
MAX_RESULTS = 500
SECONDS = 20
EDIT_ATTEMPTS = 20
_CHANGED = 75

# Sets $real: $path with links resolved, whether or not it exists. The dot keeps a final newline.
_INSIDE = """
fail() { printf %s "$1"; exit 1; }
case $path in /*) real=$path ;; *) real=$root/$path ;; esac
rest=
while [ ! -e "${real:-/}" ] && [ ! -L "$real" ]; do rest=/${real##*/}$rest; real=${real%/*}; done
real=$(realpath -- "${real:-/}" && echo .) || exit
real=${real%??}; real=${real%/}$rest
case $real/ in
  */../* | "$hidden"/* | /proc/*) false ;;
  "$root"/*) ;;
  *) false ;;
esac || fail "$path is outside the session's directory."
"""
_READ = f"""
[ -e "$real" ] || fail "There is no file $path."
[ -f "$real" ] && [ $(wc -c <"$real") -le {MAX_FILE_BYTES} ] ||
  fail "$path is not a regular file of at most 10 MiB."
cksum <"$real" && cat -- "$real"
"""
# Git runs what its hooks and its configuration name, and that would need no permission.
# A whole new file is renamed into place, so no cancel or broken connection leaves half of one.
_WRITE = f"""
case $real/ in */.[gG][iI][tT]/*) fail "Files in .git cannot be written. Use git itself." ;; esac
[ ! -e "$real" ] || {{ [ -f "$real" ] && [ -w "$real" ]; }} || fail "$path is not a writable file."
mkdir -p -- "${{real%/*}}/" && new=$(mktemp "${{real%/*}}/.threadlog.XXXXXX") || exit
trap 'rm -f "$new"' EXIT
if [ -e "$real" ]; then cp -p -- "$real" "$new"; else chmod =rw "$new"; fi &&
  cat >"$new" && [ $(wc -c <"$new") -eq "$size" ] || exit
if command -v flock >/dev/null; then exec 9<. && flock 9; fi
[ -z "$unchanged" ] || [ "$(cksum <"$real")" = "$unchanged" ] || exit {_CHANGED}
mv -f -- "$new" "$real"
"""
_WALK = """
[ -e "${real:-/}" ] || fail "There is no $path."
walk() {
  find "${real:-/}" \\( -path "$hidden_pattern" -o -path /proc -o ! -path "$(literal)" \\( \\
    -name .git -o -name node_modules -o -name .venv -o -name __pycache__ \\) \\) -prune \\
    -o -type f "$@" 2>/dev/null
}
literal() { printf %s "$real" | sed 's/[][*?\\\\]/\\\\&/g'; }
"""
_GREP = f"""
flavor=-P; echo | grep -P '' >/dev/null 2>&1 || flavor=-E
grep $flavor -e "$pattern" </dev/null; [ $? -eq 1 ] || exit 1
walk -size -{MAX_FILE_BYTES + 1}c -exec env LC_ALL=C grep -Il --null '' {{}} + |
  LC_ALL=C.UTF-8 xargs -0 grep -an --null $flavor -e "$pattern" -- /dev/null 2>&1 |
  cut -b -2000 | head -n {MAX_RESULTS}
"""


class _Changed(Exception):
    pass


class Files:
    _edits: ClassVar[WeakValueDictionary[str, asyncio.Lock]] = WeakValueDictionary()

    def __init__(self, shell: Shell, hidden: Path) -> None:
        """`hidden` is out of reach even if it lies inside the shell's directory."""
        self.shell = shell
        self._root, self._hidden = shell.cwd.removesuffix("/"), str(hidden.resolve())

    async def read(self, path: str, offset: int = 1, limit: int | None = None) -> str:
        lines = (await self._run(_READ, path)).splitlines(keepends=True)[1:]
        return b"".join(lines[offset - 1 :][:limit]).decode(errors="replace")

    async def write(self, path: str, content: bytes, unchanged: str = "") -> None:
        await self._run(_WRITE, path, feed=content, size=str(len(content)), unchanged=unchanged)

    async def edit(self, path: str, old: str, new: str, everywhere: bool) -> int:
        """On bytes, so that the rest stays exactly as it is, with any edit by others."""
        async with self._edits.setdefault(self._root, asyncio.Lock()):
            for _attempt in range(EDIT_ATTEMPTS):
                checksum, _, content = (await self._run(_READ, path)).partition(b"\n")
                count = content.count(old.encode())
                if count == 0 or (count > 1 and not everywhere):
                    raise Invalid(
                        f"old_text occurs {count} times in {path}; it must occur exactly once."
                    )
                with suppress(_Changed):
                    await self.write(
                        path, content.replace(old.encode(), new.encode()), checksum.decode()
                    )
                    return count
        raise Invalid(f"{path} keeps changing, so it was not edited.")

    async def glob(self, pattern: str) -> list[str]:
        listing = (await self._run(_WALK + "walk -print0; true", ".")).decode(errors="replace")
        names = [self._relative(name) for name in listing.split("\0") if name]
        pattern, flags = self._relative(pattern).removeprefix("./"), GLOBSTAR | DOTGLOB | BRACE
        found = await asyncio.to_thread(globfilter, names, pattern, flags=flags)
        return sorted(found)[:MAX_RESULTS]

    async def grep(self, pattern: str, path: str) -> list[str]:
        output = (await self._run(_WALK + _GREP, path, pattern=pattern)).decode(errors="replace")
        found = re.findall(r"(/[^\0]*)\0([^\n]*)\n|(grep: .*)\n", output)
        if complaint := next((complaint for *_, complaint in found if complaint), None):
            raise Invalid(complaint)
        found.sort(key=lambda match: match[0])
        return [f"{self._relative(name)}:{line[:500]}" for name, line, _ in found]

    def _relative(self, path: str) -> str:
        return path.removeprefix(f"{self._root}/")

    async def _run(self, script: str, path: str, feed: bytes | None = None, **more: str) -> bytes:
        pattern = glob.escape(self._hidden).replace("\\", "\\\\")
        values = {"root": self._root, "hidden": self._hidden, "hidden_pattern": pattern}
        done = await self.shell.run(
            _INSIDE + script,
            values | {"path": path} | more,
            SECONDS,
            keep=2 * MAX_PRODUCED_BYTES,
            feed=feed,
        )
        if done.status is None:
            raise Invalid(f"Stopped: it passed {SECONDS} s, or found too much.")
        if done.status == _CHANGED:
            raise _Changed
        if done.status:
            raise Invalid(done.text[-1000:].strip() or f"It broke off, with status {done.status}.")
        return done.output
