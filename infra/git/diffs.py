"""One file's diff: its uncommitted changes at each stage, or its change between two commits."""

from pathlib import Path
from typing import Literal, NamedTuple

from infra.git.changes import Status, status_named
from infra.git.patches import Patch, parse_patch
from infra.git.reading import COMPARING, INDEX_UNTRACKED, MAX_FILE_BYTES, SET_UP_READING
from infra.git.repository import SECONDS, Repository, open_and_run, split_names
from infra.git.status import STATUS, Version, parse_status
from infra.shells.shell import Shell

Stage = Literal["staged", "unstaged", "untracked"]

_ABSENT, _SUBMODULE = "000000", "160000"
_TOO_LARGE = "too large"

_STATUS_OF_PATH = f'shift; set -- ":(literal)$path" "$@"{STATUS}'
# A rename shows only if both of its paths are compared, so these two look at the whole workspace.
_LIST_STAGED = f'git diff-index --cached -z -M --raw {COMPARING} "$old" -- "$@"'
_LIST_BETWEEN = f"""
require_commit "$old"; require_commit "$new"
git diff-tree -r -z -M --raw {COMPARING} "$old" "$new" -- "$@"
"""
# Sizes are checked first, since git would load a whole file only to call it binary.
_CHECK_SIZES = f"""
check() {{ [ "$1" -le {MAX_FILE_BYTES} ] || {{ printf '{_TOO_LARGE}'; exit; }}; }}
for blob in $blobs; do size=$(git cat-file -s $blob); check $size; done
if [ -n "$on_disk" ] && [ ! -L "./$path" ] && [ -f "./$path" ]; then
  size=$(wc -c <"./$path"); check $size
fi
"""
_PATCH = f'--numstat --patch --unified="$context" {COMPARING}'
# A file may have replaced a folder of the same name, or the reverse. The pathspec then matches the
# folder's files too, and the filter drops them.
_OF_PAIR = '-M --diff-filter="$letter" -- ":(literal)$path" ${old_path:+":(literal)$old_path"}'
_PATCH_BETWEEN = f'git diff-tree -r {_PATCH} "$old" "$new" {_OF_PAIR}'
_PATCH_STAGED = f'git diff-index --cached {_PATCH} "$old" {_OF_PAIR}'
_PATCH_UNSTAGED = f'git diff-files {_PATCH} -- ":(literal)$path"'
_PATCH_CONFLICTED = f'git diff-index {_PATCH} "$old" -- ":(literal)$path"'
_PATCH_UNTRACKED = f"""
set -- "$path"
{INDEX_UNTRACKED}
git diff-index {_PATCH} "$empty_tree" --
"""


class Section(NamedTuple):
    stage: Stage
    status: Status
    old_path: str | None
    old_mode: str | None
    """The modes are None unless the file is on both sides, and its mode has changed."""
    new_mode: str | None
    patch: Patch


class _Pair(NamedTuple):
    """The two versions of a file that a section compares, with git's letter for the change."""

    path: str
    letter: str
    old: Version
    new: Version
    old_path: str | None = None


async def uncommitted_diff(
    shell: Shell, data_dir: Path, path: str, stage: Stage | None, context: int
) -> list[Section]:
    """Return a section for each stage at which the file has changed, or only for `stage`."""
    repository, output = await open_and_run(shell, data_dir, _STATUS_OF_PATH, path=path)
    found, sections = parse_status(repository, output), []
    file = found.tracked.get(path)
    if file and file.staged != "." and stage in (None, "staged"):
        pair = _Pair(path, file.staged, file.committed, file.indexed)
        if file.staged == "A":
            pair = _pair_at(path, await repository.run(_LIST_STAGED, old=found.base)) or pair
        patch = await _patch(repository, _PATCH_STAGED, pair, context, old=found.base)
        sections.append(_section("staged", pair, patch))
    if file and file.unstaged != "." and stage in (None, "unstaged"):
        pair = _Pair(path, file.unstaged, file.indexed, file.working)
        script = _PATCH_CONFLICTED if file.is_conflicted else _PATCH_UNSTAGED
        patch = await _patch(repository, script, pair, context, old=found.base)
        sections.append(_section("unstaged", pair, patch))
    if path in found.untracked and stage in (None, "untracked"):
        pair = _Pair(path, "?", Version(_ABSENT), Version("100644"))
        patch = await _patch(repository, _PATCH_UNTRACKED, pair, context)
        sections.append(_section("untracked", pair, patch))
    return sections


async def diff_between(
    shell: Shell, data_dir: Path, path: str, old: str, new: str, context: int
) -> list[Section]:
    """Return the file's change between two commits as one section, or none if it is the same."""
    repository, output = await open_and_run(shell, data_dir, _LIST_BETWEEN, old=old, new=new)
    if (pair := _pair_at(path, output)) is None:
        return []
    patch = await _patch(repository, _PATCH_BETWEEN, pair, context, old=old, new=new)
    return [_section("unstaged", pair, patch)]


def _pair_at(path: str, output: bytes) -> _Pair | None:
    """Find a file in git's `-z --raw`. Under its old name, a renamed file counts as deleted."""
    fields = iter(split_names(output))
    for field in fields:
        old_mode, new_mode, old_id, new_id, status = field.removeprefix(":").split()
        letter = status[0]
        old_path = next(fields) if letter == "R" else None
        if next(fields) == path:
            old, new = Version(old_mode, old_id), Version(new_mode, new_id)
            return _Pair(path, letter, old, new, old_path)
        if old_path == path:
            return _Pair(path, "D", Version(old_mode, old_id), Version(_ABSENT))
    return None


async def _patch(
    repository: Repository, script: str, pair: _Pair, context: int, **commits: str
) -> Patch:
    files = [side for side in (pair.old, pair.new) if side.mode not in (_ABSENT, _SUBMODULE)]
    values = {
        "path": pair.path,
        "old_path": pair.old_path or "",
        "letter": pair.letter,
        "context": str(context),
        "blobs": " ".join(file.id for file in files),
        "on_disk": "" if all(file.id for file in files) else "yes",
    }
    output = await repository.run(
        SET_UP_READING + _CHECK_SIZES + script,
        feed=None,
        seconds=SECONDS,
        can_fire_hooks=True,
        **values,
        **commits,
    )
    return Patch([], too_large=True) if output == _TOO_LARGE.encode() else parse_patch(output)


def _section(stage: Stage, pair: _Pair, patch: Patch) -> Section:
    status, old, new = status_named(pair.letter), pair.old.mode, pair.new.mode
    if old == new or _ABSENT in (old, new):
        return Section(stage, status, pair.old_path, None, None, patch)
    return Section(stage, status, pair.old_path, old, new, patch)
