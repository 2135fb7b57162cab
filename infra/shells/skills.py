"""A project's skills: instructions in `.agents/skills/` that a prompt asks for as `$name`."""

import asyncio
import posixpath
import re
from typing import NamedTuple

import yaml

from infra.crypto.blanking import blanked, is_dotenv
from infra.shells.directory import Directory
from infra.shells.project_files import MAX_FILE_BYTES, ProjectFile, project_files
from infra.text import storable

MAX_SKILLS = 200
"""The most that are read from one directory."""
MAX_NAME = 64
MAX_DESCRIPTION = 1024
MAX_FRONT_MATTER = 16_000

_SHOW = f"""
count=0
for folder in "$dir"/.agents/skills/*; do
  [ -d "$folder" ] || [ -L "$folder" ] || continue
  count=$((count + 1))
  [ $count -le {MAX_SKILLS} ] || {{ entry "$folder/SKILL.md" too-many; break; }}
  show "$folder/SKILL.md"
done
"""
_NAME = re.compile(r"(?!\d+(?![\w-]))\w+(?:-\w+)*")
_MENTION = re.compile(rf"(?<![\w$\\])\$({_NAME.pattern})")
_FENCE = re.compile(r"^---[ \t]*$", re.MULTILINE)
_UNQUOTED = re.compile(
    r"""^(?!name:)([\w-]+):[ \t]+(?![|>]|(["']).*\2[ \t]*$)(?=\S)""", re.MULTILINE
)


class Skill(NamedTuple):
    name: str
    description: str
    path: str
    """The skill's folder: relative to the session's directory, or absolute if it is above that."""
    body: str
    """Credentials are blanked here and in the description."""


class SkippedSkill(NamedTuple):
    path: str
    """The path of its SKILL.md."""
    reason: str


class Skills(NamedTuple):
    usable: list[Skill]
    skipped: list[SkippedSkill]


async def load_skills(directory: Directory) -> Skills:
    """Return the skills from the git root down to a directory, in order of name."""
    return await asyncio.to_thread(_sorted_out, await project_files(directory, _SHOW))


def mentioned(prompt: str, skills: list[Skill]) -> list[Skill]:
    """Return each skill that the prompt names as `$name`, once, in the prompt's order."""
    by_name = {skill.name: skill for skill in skills}
    return [by_name[name] for name in dict.fromkeys(_MENTION.findall(prompt)) if name in by_name]


def _sorted_out(files: list[ProjectFile]) -> Skills:
    by_name: dict[str, Skill] = {}
    skipped = []
    # The deepest directory comes last, and its skills win.
    for file in reversed(files):
        try:
            skill = _parsed(file)
        except ValueError as fault:
            skipped.append(SkippedSkill(file.path, str(fault)))
            continue
        if (winner := by_name.setdefault(skill.name, skill)) is not skill:
            skipped.append(SkippedSkill(file.path, f"The skill in {winner.path} has its name."))
    return Skills(sorted(by_name.values()), sorted(skipped))


def _parsed(file: ProjectFile) -> Skill:
    """Raise `ValueError`, with a message for the skill's author, if the file is not a skill."""
    if file.problem:
        raise ValueError(file.problem)
    if file.is_cut:
        raise ValueError(f"It is larger than {MAX_FILE_BYTES // 1024} KiB.")
    before, *parts = _FENCE.split(file.text, maxsplit=2)
    if before.strip() or len(parts) < 2:
        raise ValueError("It must begin with front matter, between two lines of ---.")
    fields, folder = _fields(before + parts[0]), posixpath.dirname(file.path)
    name, description = fields.get("name") or posixpath.basename(folder), fields.get("description")
    if not (isinstance(name, str) and len(name) <= MAX_NAME and _NAME.fullmatch(name)):
        raise ValueError(
            f"Its name must be up to {MAX_NAME} letters, digits, underscores and single hyphens,"
            " and not a number."
        )
    if not (isinstance(description, str) and description.strip()):
        raise ValueError("Its front matter needs a description, as text.")
    dotenv = is_dotenv(file.target)
    description = storable(" ".join(blanked(description, dotenv=dotenv).split()))
    body = blanked(parts[1], dotenv=dotenv).strip("\n")
    return Skill(name, description[:MAX_DESCRIPTION], folder, body)


def _fields(front_matter: str) -> dict[str, object]:
    """Parse the YAML with every value left as text, so that the name `on` is not a boolean."""
    if len(front_matter) > MAX_FRONT_MATTER:
        raise ValueError(f"Its front matter is longer than {MAX_FRONT_MATTER:,} characters.")
    place = ""
    # People write `description: Use when: ...`, which YAML forbids. So the second attempt turns
    # each unquoted value into a block of text.
    for text in (front_matter, _UNQUOTED.sub(r"\1: >-\n ", front_matter)):
        try:
            fields = yaml.load(text, yaml.BaseLoader)
        except (yaml.YAMLError, RecursionError, ValueError) as error:
            if not place and (mark := getattr(error, "problem_mark", None)):
                place = f", at line {mark.line + 1}"
        else:
            return fields if isinstance(fields, dict) else {}
    raise ValueError(f"Its front matter is not valid YAML{place}.")
