"""Working on a repository from a sandbox, in a clone, and bringing the work back as a branch.

A linked worktree would share the repository's `.git`, which a sandbox could then rewrite. A clone
shares nothing. Once an agent has worked in it, git runs there only inside the sandbox.
"""

from typing import NamedTuple

from infra.errors import Conflict
from infra.git.changes import Change, changes_between
from infra.git.repository import Repository

DEPTH = 100
SECONDS = 600
BASE = "refs/threadlog/base"

# The clone appears whole or not at all. It has no files yet, since checking them out here could run
# the filters that the host has configured.
_CLONE = f"""
[ ! -d "$target/.git" ] || exit 0
rm -rf "$target"; mkdir -p -m 700 "${{target%/*}}" "$target"
GIT_ALLOW_PROTOCOL=file command git clone -q --no-local --no-checkout --no-tags --template= \\
  --depth {DEPTH} -- "$top" "$target/partial"
git -C "$target/partial" remote remove origin
git -C "$target/partial" config user.name Threadlog
git -C "$target/partial" config user.email threadlog@localhost
rm -rf "$target/partial/.git/logs" "$target/partial/.git/FETCH_HEAD"
mv "$target/partial/.git" "$target/.git"
"""
_CHECK_OUT = f"""
if ! git rev-parse -q --verify {BASE} >/dev/null; then
  rm -rf partial .git/index.lock
  git checkout -q -f -B "$branch"
  git update-ref {BASE} HEAD
fi
"""
# No other git runs now, so a lock is one that a killed command has left.
_COMMIT = f"""
rm -f .git/index.lock
git add --all
git diff --cached --quiet || git -c commit.gpgSign=false commit -q --file=- >&2
git rev-parse {BASE} HEAD
"""
_IN_SUBMODULES = """
git ls-files -z --stage | { grep -z '^160000' || true; } | cut -z -f 2- |
  xargs -0 -I '{}' find './{}' -type f -print -quit
"""
_DIFF = 'git diff-tree -r -p -M --binary --no-ext-diff --no-textconv "$base" "$head"'
_PACK = """printf '%s\\n' "$head" "^$base" | git pack-objects -q --revs --stdout"""
# The pack comes from the sandbox, so each object is checked, as in a fetch from a stranger.
_RECEIVE = """
git index-pack --stdin --strict >/dev/null
git branch -q -f -- "$branch" "$head"
"""


class Work(NamedTuple):
    base: str
    head: str
    changes: list[Change]
    wrote_in_submodule: bool


async def require_clonable(source: Repository) -> None:
    if source.prefix:
        raise Conflict(
            "The project is a folder inside a repository, and a clone would show all of that."
            " Link a project at the repository's top."
        )
    if not await source.run("git rev-parse -q --verify HEAD || true", can_fire_hooks=False):
        raise Conflict("The project's repository has no commit yet.")


async def clone(source: Repository, target: str) -> None:
    """Copy the latest commits of the source's HEAD to a new folder, unless that has been done."""
    await require_clonable(source)
    await source.run(_CLONE, seconds=SECONDS, target=target)


async def check_out(copy: Repository, branch: str) -> None:
    await copy.run(_CHECK_OUT, seconds=SECONDS, branch=branch)


async def commit_work(copy: Repository, message: str) -> Work:
    base, head = (await copy.run(_COMMIT, feed=message.encode())).decode().split()
    changes = await changes_between(copy, base, head)
    return Work(base, head, changes, bool(await copy.run(_IN_SUBMODULES)))


async def diff_of(copy: Repository, work: Work) -> bytes:
    return await copy.run(_DIFF, base=work.base, head=work.head)


async def bring_back(copy: Repository, source: Repository, work: Work, branch: str) -> None:
    """Give the source this branch. Its files, its index and its other refs are not touched."""
    pack = await copy.run(_PACK, base=work.base, head=work.head)
    await source.run(_RECEIVE, feed=pack, branch=branch, head=work.head)
