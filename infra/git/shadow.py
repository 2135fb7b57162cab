"""A temporary git directory beside the user's, which shares its objects and its working tree.

It has an index of its own, none of the user's configuration, and attributes that turn off every
conversion. Git therefore stores and restores a file's exact bytes there, and runs no filter. Git
only ever runs in a new one, since a sandboxed command could have put configuration in an old one.
"""

from hashlib import sha256
from typing import Any

from infra.git.repository import Repository
from infra.ids import new_id

# A linked worktree has the path of the main git directory in `commondir`.
_SHADOW = """
common=.; [ ! -f "$git_dir/commondir" ] || IFS= read -r common <"$git_dir/commondir"
case $common in /*) ;; *) common=$git_dir/$common ;; esac
shadow() (
  export GIT_DIR="$shadow" GIT_WORK_TREE="$top" GIT_OBJECT_DIRECTORY="$common/objects" \\
    GIT_CONFIG_GLOBAL=/dev/null GIT_CONFIG_NOSYSTEM=1
  git "$@"
)
"""
# With a split index, a change rewrites only a small file.
CREATE = """
mkdir -p "$shadow/refs" "$shadow/info"
echo 'ref: refs/heads/none' >"$shadow/HEAD"
echo '* -text -eol -filter -ident -working-tree-encoding' >"$shadow/info/attributes"
printf '%s\\n' '[core]' 'repositoryFormatVersion = 1' 'protectNTFS = false' \\
  'splitIndex = true' '[splitIndex]' 'sharedIndexExpire = now' \\
  '[extensions]' "objectFormat = $object_format" \\
  '[user]' 'name = Threadlog' 'email = threadlog@localhost' >"$shadow/config"
"""
REMOVE = '\nrm -rf "$shadow"\n'


class Shadow:
    def __init__(self, repository: Repository) -> None:
        self._repository, folder = repository, f"{repository.git_dir}/threadlog"
        key = sha256(repr((repository.prefix, repository.hidden)).encode()).hexdigest()[:16]
        self._values: dict[str, Any] = {
            "shadow": f"{folder}/shadow-{new_id()}",
            "cache": f"{folder}/cache-{key}",
            "object_format": repository.object_format,
        }

    async def run(self, script: str, can_fire_hooks: bool = False, **options: Any) -> bytes:
        """Run a script as `Repository.run` does, in which the command `shadow` is git in here.

        The first script must begin with `CREATE`, and `REMOVE` removes the shadow.
        `$cache` is a file that outlasts the shadow, one for each workspace.
        """
        return await self._repository.run(
            _SHADOW + script, can_fire_hooks=can_fire_hooks, **self._values, **options
        )
