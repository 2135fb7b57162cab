"""Listing the repository's local branches, and switching to one."""

import os
import re
from pathlib import Path
from typing import NamedTuple

from infra.errors import Conflict, Invalid
from infra.git.repository import GitFailed, Repository, open_and_run
from infra.git.status import STATUS, parse_status
from infra.git.writing import change_repository
from infra.shells.shell import Shell

_LIST = f"""
git for-each-ref --format='%(refname:lstrip=2)' refs/heads
printf '\\0'
{STATUS}
"""
# Git would take some valid names of refs for an option, or for HEAD.
_SWITCH = """
ref=refs/heads/$name
case $name in -* | @ | HEAD) false ;; *) git check-ref-format "$ref" ;; esac ||
  { echo invalid; exit; }
if [ -n "$create" ]; then
  if git show-ref -q --verify "$ref"; then echo exists; exit; fi
  git switch -q --no-track --no-recurse-submodules --create "$name"
else
  if [ "$(git symbolic-ref -q HEAD)" = "$ref" ]; then echo current; exit; fi
  git show-ref -q --verify "$ref" || missing 'There is no such branch.'
  [ -z "$hidden" ] || git diff-index --cached --quiet "$ref" -- ":(literal)$hidden" ||
    fail "Switching would change Threadlog's data, which git tracks."
  git switch -q --no-guess --no-overwrite-ignore --no-recurse-submodules "$name"
fi
"""
_WOULD_LOSE = re.compile("would be overwritten|would lose untracked|before you switch branches")


class Branches(NamedTuple):
    current: str | None
    dirty: bool
    names: list[str]


async def branches_of(shell: Shell, data_dir: Path) -> Branches:
    repository, output = await open_and_run(shell, data_dir, _LIST)
    names, _, status = output.partition(b"\0")
    found = parse_status(repository, status)
    dirty = bool(found.tracked or found.untracked)
    return Branches(found.branch, dirty, os.fsdecode(names).split("\n")[:-1])


async def switch_branch(repository: Repository, name: str, create: bool) -> bool:
    """Switch to a branch, and return False if it was the current one already."""
    try:
        output = await change_repository(repository, _SWITCH, name=name, create="yes" * create)
    except GitFailed as failure:
        if not _WOULD_LOSE.search(failure.message):
            raise
        raise Conflict(
            f"Switching would overwrite uncommitted files. Git says: {failure.message}",
            code="UNCOMMITTED_CHANGES",
        ) from None
    if output == b"invalid\n":
        raise Invalid.at("body", "name", "is not a valid name for a branch")
    if output == b"exists\n":
        raise Conflict("A branch with that name exists already.", code="BRANCH_EXISTS")
    return output != b"current\n"
