"""Committing every change in the workspace, and nothing outside it."""

import os
from typing import NamedTuple

from infra.errors import Conflict
from infra.git.changes import Change, parse_changes
from infra.git.reading import COMPARING, MAX_FILE_BYTES
from infra.git.repository import Repository
from infra.git.writing import change_repository

# The changes are staged in a copy of the index, which replaces it only once the commit exists. The
# commit is made from a second copy, without whatever was staged outside the workspace. The index is
# locked meanwhile, in git's own way. Copies keep its time, by which git knows what to read again.
_COMMIT = f"""
for role in AUTHOR COMMITTER; do
  git -c user.useConfigOnly=true var GIT_${{role}}_IDENT >/dev/null || {{ echo anonymous; exit; }}
done
index=$git_dir/index staged=$git_dir/threadlog-staged only=$git_dir/threadlog-only
(set -C; : >"$index.lock") || fail 'The index cannot be locked. Is another git at work there?'
trap 'rm -f "$staged" "$only" "$index.lock"' EXIT
rm -f "$staged" "$staged.lock" "$only" "$only.lock"
base=$(git rev-parse -q --verify HEAD) || base=$empty_tree

export GIT_INDEX_FILE="$staged"
if [ -e "$index" ]; then cp -p "$index" "$staged"; else git read-tree --empty; fi
git add --all -- . ${{hidden:+":(exclude,glob)$hidden_files"}}
if [ -n "$prefix$hidden" ]; then
  cp -p "$staged" "$only"; GIT_INDEX_FILE=$only
  [ -z "$prefix" ] || git reset -q "$base" -- :/ ':(exclude).'
  [ -z "$hidden" ] || git reset -q "$base" -- ":(literal)$hidden"
fi
if git diff-index --cached --quiet {COMPARING} "$base" --; then echo unchanged; exit; fi
git -c core.bigFileThreshold={MAX_FILE_BYTES} diff-index --cached -z -M --raw --numstat \\
  {COMPARING} "$base" --
git -c gc.auto=0 -c maintenance.auto=false \\
  commit -q --allow-empty --cleanup=whitespace --file=- >&2
mv -f "$staged" "$index"; rm -f "$only" "$index.lock"; trap - EXIT
unset GIT_INDEX_FILE
git rev-parse HEAD
git symbolic-ref -q HEAD || true
"""


class Commit(NamedTuple):
    sha: str
    branch: str | None
    changes: list[Change]


async def commit_all(repository: Repository, message: str) -> Commit:
    """Commit the workspace. If that is refused, the index, HEAD and files stay as they were."""
    output = await change_repository(
        repository, _COMMIT, message.encode(), hidden_files=_files_under(repository.hidden or "")
    )
    if output == b"anonymous\n":
        raise Conflict(
            "Git does not know who is committing. Set user.name and user.email in the repository.",
            code="NO_GIT_IDENTITY",
        )
    if output == b"unchanged\n":
        raise Conflict("The session's directory has no changes.", code="NOTHING_TO_COMMIT")
    changes, _, head = output.rpartition(b"\0")
    sha, ref, *_ = os.fsdecode(head).split("\n")
    return Commit(sha, ref.removeprefix("refs/heads/") or None, parse_changes(changes + b"\0"))


def _files_under(folder: str) -> str:
    """Return a pattern for a folder's files, with every character of its name escaped.

    `git add` fails if a pathspec begins with the plain name of an ignored folder, even to exclude
    it.
    """
    return "".join(c if c == "/" else f"\\{c}" for c in folder) + "/**"
