"""The parts of scripts that compare files without changing the repository or running its programs.

Such scripts use git's plumbing. `git diff` itself rewrites the index, even without optional locks,
and much of the user's configuration changes its output.
"""

MAX_FILE_BYTES = 2 * 1024 * 1024
"""The size of the largest file that is shown, compared, or has its lines counted."""

# Git has no switch that turns filters off, so each one's settings are overridden with nothing. An
# older git would ignore the overrides.
SET_UP_READING = f"""
if [ -n "$filter_settings" ]; then
  while IFS= read -r setting; do [ -z "$setting" ] || configure "$setting" ''; done <<END
$filter_settings
END
  configure threadlog.configured true
  git config threadlog.configured >/dev/null || fail 'A repository with filters needs git 2.31.'
fi
configure core.bigFileThreshold {MAX_FILE_BYTES}
configure diff.orderFile /dev/null
"""

# A submodule is compared only by its commit. Looking at its files would run its own configuration.
COMPARING = "--relative --no-ext-diff --no-textconv --ignore-submodules=dirty"

# Git compares only files that are in an index, so this enters "$@" in a temporary one. Later
# commands use that index, and read the files themselves, so the entries can have any id.
INDEX_UNTRACKED = """
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
export GIT_INDEX_FILE="$scratch/index"
for file; do printf '100644 %s\\t%s\\0' "$empty_tree" "$prefix$file"; done |
  git -c core.splitIndex=false -c core.ignoreStat=false -c core.sparseCheckout=false \\
    update-index -z --index-info
"""
