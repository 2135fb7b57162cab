"""The membership aggregate: a person's name, role, teams and channels in one organization."""

from collections.abc import Mapping
from enum import StrEnum

from infra.log.model import Aggregate, Event, EventScope, private


class Role(StrEnum):
    OWNER = "owner"
    ADMIN = "admin"
    MEMBER = "member"
    VIEWER = "viewer"
    AUDITOR = "auditor"

    @property
    def writes(self) -> bool:
        return self not in (Role.VIEWER, Role.AUDITOR)


def membership_id(user_id: str, organization: str) -> str:
    return f"{user_id}:{organization}"


class Membership(Aggregate, kind="user"):
    user_id: str
    display_name: str | None
    role: Role
    own_role: Role
    """The last role that did not come from an identity provider's claims."""
    active = True
    erased = False
    erased_at_position = 0
    by_claims: bool
    """True if a provider's claims created it.

    Single sign-on then allows it only while the claims name the organization.
    """
    created_at: str
    teams: tuple[str, ...] = ()
    projects: tuple[str, ...] = ()
    channels: Mapping[str, int] = {}
    """Maps each channel's id to the log position at which the person joined it.

    The position is 0 for someone who has been a member since the channel was created.
    """

    def event_scope(self) -> EventScope:
        return EventScope(f"organization:{self.organization}", subject=self.user_id)


class UserCreated(Event[Membership], name="user.created"):
    user_id: str
    display_name: str | None = private()
    role: str
    by_claims: bool

    def apply(self, membership: Membership) -> None:
        membership.user_id = self.user_id
        membership.display_name = self.display_name
        membership.role = Role(self.role)
        membership.own_role = Role.MEMBER if self.by_claims else membership.role
        membership.by_claims = self.by_claims
        membership.created_at = self.at


class UserRenamed(Event[Membership], name="user.renamed"):
    user_id: str
    display_name: str | None = private()

    def apply(self, membership: Membership) -> None:
        membership.display_name = self.display_name


class UserEmailChanged(Event[Membership], name="user.email_changed"):
    """An account's events belong to no organization, so this shows the change to its auditors."""

    user_id: str


class RoleChanged(Event[Membership], name="user.role_changed"):
    user_id: str
    role: str
    by_claims: bool

    def apply(self, membership: Membership) -> None:
        membership.role = Role(self.role)
        if not self.by_claims:
            membership.own_role = membership.role


class UserDeactivated(Event[Membership], name="user.deactivated"):
    user_id: str

    def apply(self, membership: Membership) -> None:
        membership.active = False


class UserReactivated(Event[Membership], name="user.reactivated"):
    user_id: str

    def apply(self, membership: Membership) -> None:
        membership.active = True


class UserErased(Event[Membership], name="user.erased"):
    user_id: str

    def apply(self, membership: Membership) -> None:
        membership.display_name, membership.erased = None, True
        membership.erased_at_position = self.position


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


class TeamMemberRemoved(Event[Membership], name="team.member_removed"):
    team_id: str
    user_id: str

    def apply(self, membership: Membership) -> None:
        membership.teams = tuple(id for id in membership.teams if id != self.team_id)


class ProjectMemberRemoved(Event[Membership], name="project.member_removed"):
    project_id: str
    user_id: str

    def apply(self, membership: Membership) -> None:
        membership.projects = tuple(id for id in membership.projects if id != self.project_id)
