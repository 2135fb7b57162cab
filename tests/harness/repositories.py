"""Git repositories for a session to work in."""

import os
import re
import stat
import subprocess
from pathlib import Path


def git(folder, *arguments, check=True):
    """Run git without the configuration of whoever runs the tests, and return its output."""
    alone = os.environ | {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}
    done = subprocess.run(["git", *arguments], cwd=folder, env=alone, capture_output=True)
    assert not (check and done.returncode), done.stderr
    return done.stdout.decode(errors="replace")


def write_files(folder, files):
    """Write each file's text or bytes. None deletes the file."""
    for name, content in files.items():
        file = folder / name
        file.parent.mkdir(parents=True, exist_ok=True)
        if content is None:
            file.unlink()
        else:
            file.write_bytes(content if isinstance(content, bytes) else content.encode())


def commit(folder, files):
    write_files(folder, files)
    git(folder, "add", "--all")
    git(folder, "commit", "-qm", "by hand")
    return git(folder, "rev-parse", "HEAD").strip()


def new_repository(folder, files=None, *options):
    """Start a repository on the branch `main`, and commit these files, if there are any."""
    folder.mkdir(exist_ok=True)
    git(folder, "init", "-q", "--initial-branch=main", "--template=", *options)
    configure(folder, "[user]\nname = Ada\nemail = ada@example.com\n[maintenance]\nauto = false\n")
    return commit(folder, files) if files else None


def configure(folder, text):
    with (folder / ".git/config").open("a") as config:
        config.write(text)


def contents(folder, *, leftovers=True):
    """Return the mode and bytes of every file, those in .git included.

    The leftovers are what a failed commit may leave there: objects, and its message.
    """
    return {
        str(file.relative_to(folder)): (file.stat().st_mode, file.read_bytes())
        for file in folder.rglob("*")
        if file.is_file()
        and (leftovers or not re.search("/.git/(objects/|COMMIT_EDITMSG)", str(file)))
    }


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
