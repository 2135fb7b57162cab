"""A person within one organization: their name there, their role, and what they have joined."""

from enum import StrEnum

from infra.log.model import Aggregate, Event, Reach, private


class Role(StrEnum):
    OWNER = "owner"
    ADMIN = "admin"
    MEMBER = "member"
    VIEWER = "viewer"
    AUDITOR = "auditor"


def membership_id(user_id: str, organization: str) -> str:
    return f"{user_id}:{organization}"


class Membership(Aggregate, kind="user"):
    user_id: str
    display_name: str | None
    role: Role
    active = True
    teams: tuple[str, ...] = ()
    projects: tuple[str, ...] = ()
    channels: frozenset[str] = frozenset()

    def reach(self) -> Reach:
        return Reach(f"organization:{self.organization}", subject=self.user_id)


class UserCreated(Event[Membership], name="user.created"):
    user_id: str
    display_name: str | None = private()
    role: str

    def apply(self, membership: Membership) -> None:
        membership.user_id = self.user_id
        membership.display_name = self.display_name
        membership.role = Role(self.role)


class TeamMemberAdded(Event[Membership], name="team.member_added"):
    team_id: str
    user_id: str

    def apply(self, membership: Membership) -> None:
        membership.teams += (self.team_id,)


class ProjectMemberAdded(Event[Membership], name="project.member_added"):
    project_id: str
    user_id: str

    def apply(self, membership: Membership) -> None:
        membership.projects += (self.project_id,)
