"""Git repositories for tests, and reading a tree exactly as it is on disk."""

import os
import stat
import subprocess
from pathlib import Path

_ALONE = {"GIT_CONFIG_GLOBAL": "/dev/null", "GIT_CONFIG_NOSYSTEM": "1", "GIT_OPTIONAL_LOCKS": "0"}
_IDENTITY = ("-c", "user.name=Test", "-c", "user.email=test@example.com")


def git(folder, *arguments, check=True):
    done = subprocess.run(
        ["git", *_IDENTITY, *arguments], cwd=folder, env=os.environ | _ALONE, capture_output=True
    )
    assert not (check and done.returncode), done.stderr
    return os.fsdecode(done.stdout)


def write_files(folder, files):
    for name, content in files.items():
        (path := folder / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)


def new_repository(folder, files):
    """Make the folder a repository whose one commit has these files."""
    git(folder, "init", "-q", "-b", "main")
    write_files(folder, files)
    git(folder, "add", "-A")
    git(folder, "commit", "-qm", "First")


def tree_of(folder):
    """The mode of everything outside `.git`, with each file's bytes or link's target."""
    found = {}
    for parent, folders, files in os.walk(folder):
        if Path(parent) == folder and ".git" in folders:
            folders.remove(".git")
        for path in (Path(parent, name) for name in folders + files):
            mode = path.lstat().st_mode
            content = path.read_bytes() if stat.S_ISREG(mode) else None
            target = path.readlink() if stat.S_ISLNK(mode) else None
            found[str(path.relative_to(folder))] = (oct(mode), content, target)
    return found


def users_state(folder):
    """The parts of a repository that Threadlog must never change."""
    refs = [line for line in git(folder, "for-each-ref").splitlines() if "/threadlog/" not in line]
    files = (folder / ".git" / name for name in ("index", "HEAD", "config", "logs/HEAD"))
    return refs, [file.read_bytes() for file in files if file.exists()]
