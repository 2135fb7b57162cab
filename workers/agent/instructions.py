"""What a coding agent is told: its role, and the project's own instructions and skills."""

from typing import NamedTuple

from commands.sessions.model.session import Behavior, Kind, Session
from infra.errors import BadGateway, Invalid
from infra.models.calls import ModelFailure
from infra.shells.directory import Directory
from infra.shells.instructions import Instructions, instructions_for
from infra.shells.skills import Skill, load_skills
from infra.text import storable
from workers.agent.context import shortened

_ORCHESTRATOR = (
    "You are an orchestrator of work in {}. You have no files and no shell. Make a plan, and send"
    " each action to a named worker with the thread tool. Dispatch independent actions together."
)
_ROLES: dict[Kind | None, str] = {
    Kind.CHILD: " You are a subagent, and your last message is your report.",
    Kind.WORKER: " You are a worker. Do the one action given. Your last message is its result.",
    Kind.ORCHESTRATOR: " Your last message is your report.",
}


class ProjectTexts(NamedTuple):
    instructions: list[Instructions]
    skills: list[Skill]


async def read_project(directory: Directory) -> ProjectTexts:
    try:
        instructions, skills = await instructions_for(directory), await load_skills(directory)
    except Invalid:
        return ProjectTexts([], [])  # The tools will say what is wrong with the directory.
    except BadGateway as unreachable:
        raise ModelFailure("transient", unreachable.message) from None
    return ProjectTexts(instructions, skills.usable)


def system_prompt(session: Session, cwd: str, project: ProjectTexts, room: int) -> str:
    role = f"You are a coding agent, working in {cwd}. Use your tools to act."
    if session.behavior is Behavior.ORCHESTRATOR:
        role = _ORCHESTRATOR.format(cwd)
    fitted = _fitted(project.instructions, room // 8)
    parts = [f"Instructions from {path}:\n\n{fitted[path]}" for path, _ in project.instructions]
    if project.skills:
        listed = "\n".join(
            f"${s.name} ({s.path}/SKILL.md): {s.description}" for s in project.skills
        )
        heading = "The project's skills. A prompt that names one is followed by its text."
        parts.append(f"{heading}\n\n{shortened(listed, room // 16)}")
    return "\n\n".join([role + _ROLES.get(session.kind, ""), *parts])


def skill_text(skill: Skill, room: int) -> str:
    body = shortened(skill.body, room // 4)
    return storable(f"The skill {skill.name}, whose files are in {skill.path}:\n\n{body}")


def _fitted(files: list[Instructions], room: int) -> dict[str, str]:
    """Share the room among the files, shortest first, so that a long one crowds out no other."""
    fitted = {}
    for number, (path, text) in enumerate(sorted(files, key=lambda file: len(file.text))):
        share = max(room // (len(files) - number), 2)
        fitted[path], room = shortened(text, share), room - min(len(text), share)
    return fitted
