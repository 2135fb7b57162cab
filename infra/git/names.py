"""File and branch names as clients see them, and the check on a path that a client sends."""

import os
import re
from pathlib import Path

from infra.errors import Invalid
from infra.git.repository import hidden_in
from infra.shells.shell import Shell

_HIGH_BYTE = "[89A-F][0-9A-F]"
# A real U+FFFD is escaped too where it would be taken for an escape, so no two names look alike.
_NEEDS_ESCAPE = re.compile(f"[\udc80-\udcff]|\ufffd(?={_HIGH_BYTE})")
_ESCAPE = re.compile(f"\ufffd({_HIGH_BYTE})".encode())


def escaped(name: str) -> str:
    """Return a name that JSON can hold. A byte that is not UTF-8 becomes U+FFFD and its hex."""
    if name.isascii():
        return name
    return _NEEDS_ESCAPE.sub(lambda c: "".join(f"\ufffd{b:X}" for b in os.fsencode(c[0])), name)


def unescaped(text: str) -> str:
    return os.fsdecode(_ESCAPE.sub(lambda byte: bytes([int(byte[1], 16)]), text.encode()))


def is_hidden(path: str, hidden: str | None) -> bool:
    return hidden is not None and f"{path}/".startswith(f"{hidden}/")


async def workspace_path(shell: Shell, data_dir: Path, text: str) -> str:
    """Return the path that a client means, or raise `Invalid` if it is not in the workspace.

    Only the text is checked. Whatever opens the file must still not follow a link outside.
    """
    parts = [part for part in unescaped(text).split("/") if part not in ("", ".")]
    path = "/".join(parts)
    if text.startswith("/") or ".." in parts or not parts:
        raise Invalid.at("query", "path", "must be a relative path inside the session's directory")
    if ".git" in map(str.lower, parts) or is_hidden(path, await hidden_in(shell, data_dir)):
        raise Invalid.at("query", "path", "is in .git or in Threadlog's data, which are not shown")
    return path
