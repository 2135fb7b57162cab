"""The name that a checkout has at its origin."""

import re
from contextlib import suppress

from infra.errors import Refusal
from infra.shells.git import GIT
from infra.shells.shell import Shell

_ORIGIN = f"test -e .git && {GIT} config --get remote.origin.url"


async def repository_name(shell: Shell) -> str | None:
    """Return `owner/repo` from the URL of a checkout's origin, or None if it has none."""
    with suppress(Refusal):
        done = await shell.run(_ORIGIN, {}, seconds=10)
        found = re.search(r"([\w.-]+/[\w.-]+?)(?:\.git)?/?$", done.text.rstrip())
        if done.status == 0 and found:
            return found[1]
    return None
