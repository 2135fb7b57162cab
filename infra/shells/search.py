"""Finding files by name or by content. Ignored files are skipped, and credentials are blanked."""

import asyncio
import os
import re
from contextlib import suppress
from typing import NamedTuple

from wcmatch.glob import BRACE, DOTGLOB, GLOBSTAR, globfilter

from infra.crypto.blanking import BLANK, PRIVATE_KEY_WORDS, blanked, is_dotenv
from infra.errors import Invalid
from infra.shells.directory import SECONDS, Directory
from infra.shells.files import MAX_FILE_BYTES, Files
from infra.shells.ignoring import ignored_among

MAX_RESULTS = 500
SHOWN_CHARACTERS = 500
SCANNED_BYTES = 10_000
"""How much of each line is scanned, so that a credential that starts in view is seen whole."""

# This prints the folder or file that is searched, then each file and each `.git` under it.
_LIST = """
[ -e "${real:-/}" ] || fail "There is no $path."
if [ -d "${real:-/}" ]; then printf '%s/\\0' "$real"; else printf '%s\\0' "$real"; fi
literal=$(printf %s "$real" | sed 's/[][*?\\\\]/\\\\&/g')
find "${real:-/}" \\( -path "$hidden_pattern" -o -path /proc -o ! -path "$literal" \\( \\
  -name .git -print0 -o -name node_modules -o -name .venv -o -name __pycache__ \\) \\) -prune \\
  -o -type f ${smaller:+-size -${smaller}c} -print0 2>/dev/null
true
"""
# Standard input carries the files' names, so the shell cannot watch it to learn that its caller has
# gone. A search therefore kills itself after a timeout, in case it is remote. With ANYCRLF and
# (?m), a $ also matches before the CR of a CRLF.
_GREP = f"""
(sleep {SECONDS + 1} && kill -KILL 0) >/dev/null 2>&1 &
flavor=-E; if echo | grep -P '' >/dev/null 2>&1; then flavor=-P; fi
case $flavor$pattern in '-P(*'*) ;; -P*) pattern="(*ANYCRLF)(?m)$pattern" ;; esac
grep $flavor -e "$pattern" </dev/null; [ $? -eq 1 ] || exit 1
LC_ALL=C xargs -0 grep -Il --null '' -- /dev/null 2>/dev/null |
  LC_ALL=C.UTF-8 xargs -0 grep -an --null $flavor -e "$pattern" -- /dev/null 2>&1 |
  cut -b -{SCANNED_BYTES} | head -n {MAX_RESULTS}
"""
_FILES_CONTAINING = 'LC_ALL=C xargs -0 grep -lF --null -e "$words" -- /dev/null 2>/dev/null; true'


class Results(NamedTuple):
    lines: list[str]
    ignored: int
    """How many files were skipped because git ignores them."""


class Search:
    def __init__(self, directory: Directory) -> None:
        self._directory = directory

    async def files(self) -> set[str]:
        """Return every file that a search would look at."""
        paths, ignored = await self._list(".", include_ignored=False)
        return set(paths) - ignored

    async def glob(self, pattern: str, include_ignored: bool) -> Results:
        paths, ignored = await self._list(".", include_ignored)
        pattern = self._directory.relative(pattern).removeprefix("./")
        flags = GLOBSTAR | DOTGLOB | BRACE
        found = set(await asyncio.to_thread(globfilter, paths, pattern, flags=flags))
        return Results(sorted(found - ignored)[:MAX_RESULTS], len(found & ignored))

    async def grep(self, pattern: str, path: str, include_ignored: bool) -> Results:
        paths, ignored = await self._list(path, include_ignored, smaller=str(MAX_FILE_BYTES + 1))
        output = await self._run_on(set(paths) - ignored, _GREP, pattern=pattern)
        found = re.findall(rb"(/[^\0]*)\0(\d+):([^\n]*)\n|(grep: .*)\n", output)
        if error := next((error for *_, error in found if error), None):
            raise Invalid(error.decode(errors="replace"))
        hits = [(self._directory.relative(name), int(n), line) for name, n, line, _ in found]
        whole = await self._blanked_whole({name for name, *_ in hits})

        def shown(name: str, number: int, line: bytes) -> str:
            if name in whole:
                # The line is missing if the file has changed since it was searched.
                text = next(iter(whole[name][number - 1 : number]), BLANK)[:SHOWN_CHARACTERS]
            else:
                text = blanked(line.decode("utf-8-sig", "replace"), stop=SHOWN_CHARACTERS)
            return f"{name}:{number}:{text}"

        return Results(await asyncio.to_thread(lambda: [shown(*h) for h in hits]), len(ignored))

    async def _list(
        self, path: str, include_ignored: bool, smaller: str = ""
    ) -> tuple[list[str], set[str]]:
        """Return the files under a path, and those of them to skip because git ignores them."""
        listing = await self._directory.run(_LIST, path, smaller=smaller)
        start, *found = map(self._directory.relative, listing.split(b"\0")[:-1])
        checkouts = {name.removesuffix(".git") for name in found if f"/{name}".endswith("/.git")}
        paths = [name for name in found if not f"/{name}".endswith("/.git")]
        if include_ignored or paths == [start]:
            return paths, set()
        return paths, await ignored_among(self._directory, start, paths, checkouts)

    async def _blanked_whole(self, names: set[str]) -> dict[str, list[str]]:
        """Return the blanked lines of each named file that is a dotenv file or has a private key.

        In those files, one line alone may not show that it is part of a credential.
        """
        if not names:
            return {}
        with_keys = await self._run_on(names, _FILES_CONTAINING, words="\n".join(PRIVATE_KEY_WORDS))
        wanted = {*map(self._directory.relative, with_keys.split(b"\0")[:-1])}
        whole: dict[str, list[str]] = {name: [] for name in [*wanted, *filter(is_dotenv, names)]}
        for name in whole:
            with suppress(Invalid):
                whole[name] = (await Files(self._directory).read(name)).blanked.split("\n")
        return whole

    async def _run_on(self, names: set[str], script: str, **values: str) -> bytes:
        feed = "".join(f"{self._directory.root}/{name}\0" for name in sorted(names))
        return await self._directory.run(script, ".", feed=os.fsencode(feed), **values)
