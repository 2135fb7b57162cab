"""A project's own instructions for agents, which are in its AGENTS.md files."""

import asyncio
import posixpath
from typing import NamedTuple

from infra.crypto.blanking import blanked, is_dotenv
from infra.shells.directory import Directory
from infra.shells.project_files import ProjectFile, project_files
from infra.shells.shell import CONTEXT_BYTES

_SHOW = """
for file in "$dir/AGENTS.md" "$dir/AGENTS.override.md"; do [ ! -e "$file" ] || show "$file"; done
"""


class Instructions(NamedTuple):
    path: str
    """The path is relative to the session's directory, or absolute if the file is above that."""
    text: str
    """Credentials in the text are blanked."""


async def instructions_for(directory: Directory) -> list[Instructions]:
    """Return at most one file for each directory from the git root down, deeper ones last."""
    files = await project_files(directory, _SHOW)
    # An override comes after the AGENTS.md beside it, and so takes its place here.
    chosen = {posixpath.dirname(file.path): file for file in files if file.text.strip()}
    return [
        Instructions(file.path, await asyncio.to_thread(_blanked_text, file))
        for file in chosen.values()
    ]


def _blanked_text(file: ProjectFile) -> str:
    dotenv = is_dotenv(file.target)
    if not file.is_cut:
        return blanked(file.text, dotenv=dotenv)
    # The text's end may hold too little of a credential to be recognized, so it is dropped.
    kept = blanked(file.text, stop=len(file.text) - CONTEXT_BYTES, dotenv=dotenv)
    return f"{kept}\n[The rest of this file is left out.]"
