"""The skills that a session's project offers, and those that it has but that cannot be used."""

from typing_extensions import TypedDict

from api.http.call import PublicCall
from api.http.replies import Reply
from api.http.route import Routes
from api.sessions.common import SESSION, session_of
from commands.access.rules import Action
from infra.shells.directory import Directory
from infra.shells.location import shell_for
from infra.shells.skills import Skills, load_skills

routes = Routes("Agent sessions")


class SkillSummary(TypedDict):
    name: str
    description: str


class SkippedSkill(TypedDict):
    path: str
    reason: str


@routes(f"GET {SESSION}/skills", Action.USE_AGENTS)
async def list_skills(call: PublicCall) -> Reply[list[SkillSummary]]:
    """List the skills that a prompt can ask for with `$name`."""
    skills = (await _skills(call)).usable
    return Reply([{"name": skill.name, "description": skill.description} for skill in skills])


@routes(f"GET {SESSION}/skills/skipped", Action.USE_AGENTS)
async def list_skipped_skills(call: PublicCall) -> Reply[list[SkippedSkill]]:
    """List the skills that cannot be used, each with the reason."""
    skipped = (await _skills(call)).skipped
    return Reply([{"path": skill.path, "reason": skill.reason} for skill in skipped])


async def _skills(call: PublicCall) -> Skills:
    session, settings = await session_of(call), call.node.settings
    directory = Directory(shell_for(session.place, settings), settings.data_dir)
    return await call.request.once("skills", lambda: load_skills(directory))
