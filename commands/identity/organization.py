"""A tenant. It owns its set of owners, so that a race cannot leave it with none."""

from infra.log.model import Aggregate, Event


class Organization(Aggregate, kind="organization"):
    name: str
    general_channel: str
    owners: frozenset[str] = frozenset()


class OrganizationCreated(Event[Organization], name="organization.created"):
    name: str
    general_channel_id: str

    def apply(self, organization: Organization) -> None:
        organization.name = self.name
        organization.general_channel = self.general_channel_id


class OwnerAdded(Event[Organization], name="organization.owner_added"):
    user_id: str

    def apply(self, organization: Organization) -> None:
        organization.owners |= {self.user_id}
