"""Other releases of Threadlog: a copy of the source with a few changes."""

import shutil
import subprocess
import sys
from pathlib import Path

from tests.harness.forks import Forkable, Nursery
from tests.harness.services import find_program

ROOT = Path(__file__).parents[2]
SOURCES = ["api", "commands", "infra", "projections", "threadlog", "workers"]
ENTRY_POINT = "threadlog_main.py"


def run(*command, cwd=None):
    done = subprocess.run(list(map(str, command)), cwd=cwd, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout.strip()


def commit_all(directory):
    """Gives the revision."""
    git = [find_program("git"), "-c", "user.name=test", "-c", "user.email=test@example.com"]
    for step in (["init"], ["add", "."], ["commit", "--no-gpg-sign", "-m", "all"]):
        run(*git, *step, cwd=directory)
    return run(*git, "rev-parse", "HEAD", cwd=directory)


def copy_sources(target):
    target.mkdir(parents=True, exist_ok=True)
    shutil.copy(ROOT / ENTRY_POINT, target)
    for folder in (*SOURCES, "client"):
        # The bytecode comes too, so that only a file that is then changed is compiled again.
        unfinished = shutil.ignore_patterns("*.pyc.*")
        shutil.copytree(ROOT / folder, target / folder, symlinks=True, ignore=unfinished)


def make_release(directory, changes):
    """Each change is a file, text in it and that text's replacement. No text means append."""
    copy_sources(directory)
    for name, old, new in changes:
        file = directory / name
        text = file.read_text() if file.exists() else ""
        assert old is None or old in text, (name, old)
        file.write_text(text + new if old is None else text.replace(old, new, 1))
    program = directory / "bin" / "threadlog"
    program.parent.mkdir()
    launch = f'exec "{sys.executable}" -P "{directory / ENTRY_POINT}" "$@"'
    program.write_text(f"#!/bin/sh\n{launch}\n")
    program.chmod(0o755)
    return Forkable([program], Nursery(directory))
