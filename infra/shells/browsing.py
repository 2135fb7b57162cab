"""Listing the directories in a directory, on this host or over SSH, for a person to choose one."""

from infra.errors import Forbidden, Invalid, NotFound
from infra.shells.shell import Shell

SECONDS = 15
MAX_LISTING_BYTES = 4 * 1024 * 1024

_BROWSE = """
for path in "$typed" "$trimmed"; do
  case $path in
    '~' | '~/'*) path=$HOME${path#?} ;;
    /*) ;;
    *) path=$HOME/$path ;;
  esac
  [ ! -e "$path" ] || break
done
known=$path
while [ ! -e "${known:-/}" ]; do known=${known%/*}; done
[ -d "${known:-/}" ] || exit 40
[ -x "${known:-/}" ] || exit 43
[ "$known" = "$path" ] || exit 44
[ -r "$path" ] && cd -P -- "$path" || exit 43
printf %s "$PWD"
for name in * .[!.]* ..?*; do [ ! -d "./$name" ] || printf '\\0%s' "$name"; done
"""


async def browse(shell: Shell, host: str, path: str) -> tuple[str, list[str]]:
    """Return a directory's canonical path, and the names of the directories in it.

    A relative or empty path starts from the home directory. `host` names the shell's host in
    errors.
    """
    values = {"typed": path, "trimmed": path.strip()}
    done = await shell.run(_BROWSE, values, SECONDS, keep=MAX_LISTING_BYTES)
    match done.status:
        case 0:
            canonical, *names = done.text.split("\0")
            return canonical, sorted(names)
        case 40:
            raise Invalid(f"{path} is not a directory on {host}.")
        case 43:
            raise Forbidden(f"{path} cannot be read on {host}.")
        case 44:
            raise NotFound(f"There is no directory {path} on {host}.")
    raise shell.failure("the listing did not finish")
