"""Which files differ between two commits, and by how many lines."""

from typing import Literal, NamedTuple

from infra.git.repository import Repository, split_names

Status = Literal["added", "modified", "deleted", "renamed", "untracked", "conflicted"]
LETTERS: dict[Status, str] = {
    "added": "A",
    "modified": "M",
    "deleted": "D",
    "renamed": "R",
    "untracked": "?",
    "conflicted": "U",
}
_STATUSES = {letter: status for status, letter in LETTERS.items()}

_BETWEEN = """
require_commit "$old"; require_commit "$new"
git diff-tree -r -z -M --raw --numstat --relative --no-ext-diff --no-textconv "$old" "$new" -- "$@"
"""


class Change(NamedTuple):
    path: str
    old_path: str | None
    status: Status
    additions: int | None
    """The counts are None for a binary file."""
    deletions: int | None


def status_named(letter: str) -> Status:
    """Return the status that git shows as this letter."""
    return _STATUSES.get(letter, "modified")


async def changes_between(repository: Repository, old: str, new: str) -> list[Change]:
    return parse_changes(await repository.run(_BETWEEN, old=old, new=new))


def parse_changes(output: bytes) -> list[Change]:
    """Parse git's `-z --raw --numstat`, which lists the files in one form and then the other."""
    fields = iter(split_names(output))
    statuses: dict[str, Status] = {}
    changes = []
    for field in fields:
        if field.startswith(":"):
            status = status_named(field.split()[-1][0])
            *_, path = [next(fields) for _ in range(2 if status == "renamed" else 1)]
            statuses[path] = status
        else:
            *counts, path = field.split("\t", 2)
            old_path, path = (None, path) if path else (next(fields), next(fields))
            additions, deletions = (None if count == "-" else int(count) for count in counts)
            changes.append(Change(path, old_path, statuses[path], additions, deletions))
    return changes
