"""Local directories, and what git knows of them."""

import os
import re
from contextlib import suppress
from pathlib import Path

from infra.errors import Forbidden, Invalid, NotFound
from infra.workspace.shell import run_command

# An agent may have written the repository's configuration, so git must run nothing that it names.
_GIT = (
    "GIT_ALLOW_PROTOCOL=none git --no-optional-locks -c core.fsmonitor=false"
    " -c core.hooksPath=/dev/null -c safe.bareRepository=explicit"
)


def canonical_directory(text: str) -> str:
    try:
        path = Path(text.strip()).expanduser().resolve(strict=True)
        if not path.is_dir():
            raise Invalid(f"{path} is not a directory.")
        os.scandir(path).close()
        return str(path).encode().decode()
    except FileNotFoundError:
        raise NotFound(f"There is no directory {text}.") from None
    except PermissionError:
        raise Forbidden(f"The server cannot read {text}.") from None
    except (OSError, RuntimeError, UnicodeError):
        raise Invalid(f"{text} is not a directory.") from None


async def default_name(cwd: str) -> str:
    """`owner/repo` from a checkout's origin, or else the directory's own name."""
    origin = await _git(cwd, f"test -e .git && {_GIT} config --get remote.origin.url") or ""
    found = re.search(r"([\w.-]+/[\w.-]+?)(?:\.git)?/?$", origin)
    return found[1] if found else Path(cwd).name or cwd


async def change_summary(cwd: str) -> str | None:
    """None outside a checkout."""
    names = await _git(cwd, f"{_GIT} config --name-only --get-regexp '^filter[.]' || true")
    if names is None or not all(re.fullmatch(r"filter\.[\w.-]+", n) for n in names.splitlines()):
        return None
    git = _GIT + "".join(f" -c {name}=" for name in names.splitlines())
    here = "--ignore-submodules=all"
    diff = f"{git} diff --stat --no-ext-diff --no-textconv {here} HEAD -- . 2>/dev/null"
    changes = await _git(cwd, f"{git} status --short {here} -- . && ({diff} || true)")
    return None if changes is None else changes or "No changes."


async def _git(cwd: str, command: str) -> str | None:
    with suppress(OSError):
        output, status = await run_command(command, cwd, seconds=10)
        return output.rstrip() if status == 0 else None
    return None
