"""What committing and switching branches share. Both run the repository's filters, but no hook."""

from infra.errors import Conflict
from infra.git.repository import Repository

SECONDS = 300

_CONFLICTED = """
conflicts=$(git ls-files --unmerged -- :/)
[ -z "$conflicts" ] || { echo conflicted; exit; }
"""
# Git compares by content any file that is as new as the index. Reads run no filter, so a filtered
# file would seem changed to them until something wrote the index again in a later second.
_SETTLE_INDEX = """
if [ -n "$filter_settings" ] && [ -n "$(git ls-files -- . ':(exclude,attr:!filter)')" ]; then
  sleep 1; git update-index -q --refresh --force-write-index >/dev/null || true
fi
"""


async def change_repository(
    repository: Repository, script: str, feed: bytes = b"", **values: str
) -> bytes:
    """Run a script that changes the repository, unless a merge or a conflict is unfinished."""
    await repository.require_no_merge()
    # A script that is given a feed is not killed if this process dies, so git is not left halfway.
    output = await repository.run(
        _CONFLICTED + script + _SETTLE_INDEX,
        feed=feed,
        seconds=SECONDS,
        can_fire_hooks=True,
        **values,
    )
    if output == b"conflicted\n":
        raise Conflict(
            "Some files have conflicts. Resolve them, and then stage them with git add.",
            code="MERGE_IN_PROGRESS",
        )
    return output
