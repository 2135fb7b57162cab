"""How a session's workspace is shown: its status, files, diffs, branches and commits."""

from typing_extensions import TypedDict

from infra.git.branches import Branches
from infra.git.changes import LETTERS, Change, Status
from infra.git.committing import Commit
from infra.git.diffs import Section, Stage
from infra.git.files import File, Listing
from infra.git.names import escaped
from infra.git.patches import Hunk, Kind
from infra.git.status import WorkspaceStatus


class ChangedFile(TypedDict):
    path: str
    old_path: str | None
    status: str
    additions: int | None
    deletions: int | None


class ChangedFiles(TypedDict):
    changed_files: list[ChangedFile]
    total_additions: int
    total_deletions: int


class Workspace(ChangedFiles):
    branch: str | None
    truncated: bool
    error: str | None


class WorkspaceFiles(TypedDict):
    files: list[str]
    truncated: bool


class WorkspaceFile(TypedDict):
    path: str
    content: str | None
    size: int
    binary: bool
    too_large: bool
    symlink: bool


class DiffLine(TypedDict):
    kind: Kind
    old_lineno: int | None
    new_lineno: int | None
    content: str
    has_trailing_newline: bool


class DiffHunk(TypedDict):
    old_start: int
    old_lines: int
    new_start: int
    new_lines: int
    lines: list[DiffLine]


class DiffSection(TypedDict):
    stage: Stage
    status: Status
    old_mode: str | None
    new_mode: str | None
    binary: bool
    too_large: bool
    truncated: bool
    additions: int
    deletions: int
    hunks: list[DiffHunk]


class FileDiff(TypedDict):
    path: str
    old_path: str | None
    sections: list[DiffSection]


class Branch(TypedDict):
    name: str
    is_current: bool


class WorkspaceBranches(TypedDict):
    current: str | None
    dirty: bool
    branches: list[Branch]


class WorkspaceCommit(TypedDict):
    sha: str
    branch: str | None
    files_changed: int
    additions: int
    deletions: int


def changes_view(changes: list[Change]) -> ChangedFiles:
    return {
        "changed_files": [
            {
                "path": escaped(change.path),
                "old_path": change.old_path and escaped(change.old_path),
                "status": LETTERS[change.status],
                "additions": change.additions,
                "deletions": change.deletions,
            }
            for change in changes
        ],
        "total_additions": sum(change.additions or 0 for change in changes),
        "total_deletions": sum(change.deletions or 0 for change in changes),
    }


def workspace_view(status: WorkspaceStatus) -> Workspace:
    return {
        "branch": status.branch and escaped(status.branch),
        **changes_view(status.changes),
        "truncated": status.truncated,
        "error": None,
    }


def unreadable_workspace_view(error: str) -> Workspace:
    return {"branch": None, **changes_view([]), "truncated": False, "error": error}


def files_view(listing: Listing) -> WorkspaceFiles:
    return {"files": list(map(escaped, listing.paths)), "truncated": listing.truncated}


def file_view(path: str, file: File) -> WorkspaceFile:
    return {
        "path": escaped(path),
        "content": file.text,
        "size": file.size,
        "binary": file.binary,
        "too_large": file.too_large,
        "symlink": file.symlink,
    }


def diff_view(path: str, sections: list[Section]) -> FileDiff:
    return {
        "path": escaped(path),
        "old_path": next((escaped(one.old_path) for one in sections if one.old_path), None),
        "sections": [
            {
                "stage": section.stage,
                "status": section.status,
                "old_mode": section.old_mode,
                "new_mode": section.new_mode,
                "binary": section.patch.binary,
                "too_large": section.patch.too_large,
                "truncated": section.patch.truncated,
                "additions": section.patch.additions,
                "deletions": section.patch.deletions,
                "hunks": list(map(_hunk_view, section.patch.hunks)),
            }
            for section in sections
        ],
    }


def branches_view(branches: Branches) -> WorkspaceBranches:
    return {
        "current": branches.current and escaped(branches.current),
        "dirty": branches.dirty,
        "branches": [
            {"name": escaped(name), "is_current": name == branches.current}
            for name in branches.names
        ],
    }


def commit_view(commit: Commit) -> WorkspaceCommit:
    return {
        "sha": commit.sha,
        "branch": commit.branch and escaped(commit.branch),
        "files_changed": len(commit.changes),
        "additions": sum(change.additions or 0 for change in commit.changes),
        "deletions": sum(change.deletions or 0 for change in commit.changes),
    }


def _hunk_view(hunk: Hunk) -> DiffHunk:
    return {
        "old_start": hunk.old_start,
        "old_lines": hunk.old_lines,
        "new_start": hunk.new_start,
        "new_lines": hunk.new_lines,
        "lines": [
            {
                "kind": line.kind,
                "old_lineno": line.old_lineno,
                "new_lineno": line.new_lineno,
                "content": line.content,
                "has_trailing_newline": line.has_trailing_newline,
            }
            for line in hunk.lines
        ],
    }
