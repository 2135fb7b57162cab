"""Other releases of Threadlog: a copy of the source with a few changes."""

import shutil
import sys
from pathlib import Path

ROOT = Path(__file__).parents[2]
SOURCES = ["api", "commands", "infra", "projections", "workers"]


def copy_sources(target):
    for folder in SOURCES:
        shutil.copytree(
            ROOT / folder, target / folder, ignore=shutil.ignore_patterns("__pycache__")
        )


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
    launch = f'PYTHONPATH="{directory}" exec "{sys.executable}" -P -m api.cli "$@"'
    program.write_text(f"#!/bin/sh\n{launch}\n")
    program.chmod(0o755)
    return [program]
