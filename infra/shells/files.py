"""Reading, writing and editing files inside one directory.

Every operation goes through the directory's shell, so it sees the same files as commands do.
"""

import asyncio
from codecs import BOM_UTF16_BE, BOM_UTF16_LE
from collections.abc import Awaitable, Callable
from contextlib import suppress
from hashlib import sha256
from typing import ClassVar, NamedTuple
from weakref import WeakValueDictionary

from infra.crypto.blanking import BLANK, blanked, is_dotenv, values_in_dotenv
from infra.errors import Invalid
from infra.shells.directory import CHANGED_STATUS, Changed, Directory
from infra.shells.file_diff import file_diff
from infra.shells.text_file import TextFile, is_binary
from infra.text import storable

MAX_FILE_BYTES = 10 * 1024 * 1024
EDIT_ATTEMPTS = 20

_READ = f"""
[ -e "$real" ] || fail "There is no file $path."
[ -f "$real" ] && [ $(wc -c <"$real") -le {MAX_FILE_BYTES} ] ||
  fail "$path is not a regular file of at most 10 MiB."
printf '%s\\0' "$real"; cksum <"$real" && cat -- "$real"
"""
_READ_IF_ANY = f"""
printf %s "$real"; [ ! -f "$real" ] || {{ printf '\\0'; head -c {MAX_FILE_BYTES} <"$real"; }}
"""
# Writing in .git is refused. Git runs what its hooks and configuration name, so a write there could
# run a command without permission. The new file is written whole and then renamed into place, so a
# cancel or a broken connection never leaves half a file.
_WRITE = f"""
case $real/ in */.[gG][iI][tT]/*) fail "Files in .git cannot be written. Use git itself." ;; esac
[ ! -e "$real" ] || {{ [ -f "$real" ] && [ -w "$real" ]; }} || fail "$path is not a writable file."
mkdir -p -- "${{real%/*}}/" && new=$(mktemp "${{real%/*}}/.threadlog.XXXXXX") || exit
trap 'rm -f "$new"' EXIT
if [ -e "$real" ]; then cp -p -- "$real" "$new"; else chmod =rw "$new"; fi &&
  cat >"$new" && [ $(wc -c <"$new") -eq "$size" ] || exit
if command -v flock >/dev/null; then exec 9<. && flock 9; fi
[ -z "$unchanged" ] || [ "$(cksum <"$real")" = "$unchanged" ] || exit {CHANGED_STATUS}
mv -f -- "$new" "$real"
"""


class FileText(NamedTuple):
    path: str
    """The file's path, relative to the directory and with links resolved."""
    text: str
    blanked: str
    """The same lines without their credentials. It equals `text` if there are none."""


class FileChange(NamedTuple):
    path: str
    diff: str
    digest: str
    """This identifies the content before and after, whatever the diff leaves out."""


Approve = Callable[[FileChange], Awaitable[None]]
"""A function that is called before a file is changed, and raises to prevent that."""


class Files:
    _edits: ClassVar[WeakValueDictionary[str, asyncio.Lock]] = WeakValueDictionary()

    def __init__(self, directory: Directory) -> None:
        self._directory = directory

    async def read(self, path: str) -> FileText:
        real, _, content = await self._load(path)
        text, dotenv = content.decode("utf-8-sig", "replace"), is_dotenv(path) or is_dotenv(real)
        return FileText(real, text, await asyncio.to_thread(blanked, text, dotenv=dotenv))

    async def write(self, path: str, text: str, approve: Approve) -> FileChange:
        """Create or replace a file. A replaced file keeps its line ends and byte-order mark."""
        real, exists, before = (await self._directory.run(_READ_IF_ANY, path)).partition(b"\0")
        after = await asyncio.to_thread(_replacement, path, before, text)
        change = await asyncio.to_thread(
            _change, path, self._directory.relative(real), before if exists else None, after
        )
        await approve(change)
        await self._save(path, after)
        return change

    async def edit(
        self, path: str, old: str, new: str, everywhere: bool, approve: Approve
    ) -> tuple[int, FileChange]:
        """Replace `old` with `new` in a file. Return how many times it occurred, and the change.

        The rest of the file stays exactly as it is. If someone else changes the file meanwhile, the
        edit starts again from their version.
        """
        async with self._edits.setdefault(self._directory.root, asyncio.Lock()):
            for _attempt in range(EDIT_ATTEMPTS):
                real, checksum, content = await self._load(path)
                file = TextFile(content)
                count = file.count(old)
                if count == 0 or (count > 1 and not everywhere):
                    raise Invalid(
                        f"old_text occurs {count} times in {path}; it must occur exactly once."
                    )
                await asyncio.to_thread(_refuse_blank, path, file, new)
                edited = await asyncio.to_thread(file.edited, old, new)
                if edited == content and old != new:
                    raise Invalid("An edit keeps the file's line ends. Change them with a command.")
                change = await asyncio.to_thread(_change, path, real, content, edited)
                await approve(change)
                with suppress(Changed):
                    await self._save(path, edited, checksum)
                    return count, change
        raise Invalid(f"{path} keeps changing, so it was not edited.")

    async def _load(self, path: str) -> tuple[str, str, bytes]:
        """Return a text file's resolved path, its checksum and its content."""
        real, _, rest = (await self._directory.run(_READ, path)).partition(b"\0")
        checksum, _, content = rest.partition(b"\n")
        _refuse_utf16(path, content)
        if is_binary(content):
            raise Invalid(f"{path} is a binary file of {len(content):,} bytes, not text.")
        return self._directory.relative(real), checksum.decode(), content

    async def _save(self, path: str, content: bytes, unchanged: str = "") -> None:
        size = str(len(content))
        await self._directory.run(_WRITE, path, feed=content, size=size, unchanged=unchanged)


def _change(path: str, real: str, before: bytes | None, after: bytes) -> FileChange:
    diff = file_diff(real, before, after, dotenv=is_dotenv(path) or is_dotenv(real))
    digest = sha256(sha256(before or b"").digest() + after).hexdigest()
    return FileChange(storable(real), storable(diff), digest)


def _replacement(path: str, before: bytes, text: str) -> bytes:
    """Return the bytes to write in place of a file's content.

    Raise `Invalid` if that would lose something that the model was never shown: a blanked secret,
    or bytes that are not UTF-8.
    """
    _refuse_utf16(path, before)
    if is_binary(before):
        return text.encode()
    if "\ufffd" in text and before.decode(errors="replace").encode() != before:
        raise Invalid(f"{path} has bytes that are not UTF-8, which this would lose. Use edit.")
    file = TextFile(before)
    _refuse_blank(path, file, text)
    # Git usually ignores such a file, so nothing could bring its secrets back.
    if is_dotenv(path) and any(value not in text for value in values_in_dotenv(file.text)):
        raise Invalid(f"This would remove a secret from {path}. Use edit for the lines to change.")
    return file.replaced(text)


def _refuse_blank(path: str, file: TextFile, text: str) -> None:
    if BLANK in text and blanked(file.text, dotenv=is_dotenv(path)) != file.text:
        raise Invalid(f"{BLANK} only stands for a secret in {path}. Use edit, on other lines.")


def _refuse_utf16(path: str, content: bytes) -> None:
    if content.startswith((BOM_UTF16_LE, BOM_UTF16_BE)):
        raise Invalid(f"{path} is UTF-16, and file tools take UTF-8. Use a command such as iconv.")
