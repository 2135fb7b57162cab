"""The lists of model providers, models and routing profiles, in the `governance` read model."""

from collections.abc import Iterator

from sqlalchemy import (
    Index,
    Table,
)

from commands.agents.inference import InferenceItemDeleted, ModelSaved, ProfileSaved, ProviderSaved
from infra.readmodels.pager import Page, Pager
from infra.readmodels.projection import Change, Delete, Insert
from infra.readmodels.query import Query
from projections.governance.read_model import governance
from projections.listing import (
    by_age,
    listed_columns,
    listed_row,
    of_organization,
)

PROVIDERS = Table(
    "providers",
    governance.tables,
    *listed_columns(),
    Index("providers_by_age", "organization", "position"),
)
MODELS = Table(
    "models",
    governance.tables,
    *listed_columns(),
    Index("models_by_age", "organization", "position"),
)
PROFILES = Table(
    "routing_profiles",
    governance.tables,
    *listed_columns(),
    Index("routing_profiles_by_age", "organization", "position"),
)


@governance.on(ProviderSaved)
def _provider_saved(event: ProviderSaved) -> Iterator[Change]:
    if event.is_new:
        yield Insert(PROVIDERS, listed_row(event.item_id, event))


@governance.on(ModelSaved)
def _model_saved(event: ModelSaved) -> Iterator[Change]:
    if event.is_new:
        yield Insert(MODELS, listed_row(event.item_id, event))


@governance.on(ProfileSaved)
def _profile_saved(event: ProfileSaved) -> Iterator[Change]:
    if event.is_new:
        yield Insert(PROFILES, listed_row(event.item_id, event))


@governance.on(InferenceItemDeleted)
def _deleted(event: InferenceItemDeleted) -> Iterator[Change]:
    # The event does not say what kind of item it was, but only one table has its id.
    for table in (PROVIDERS, MODELS, PROFILES):
        yield Delete(table, event.item_id)


_PROVIDERS, _MODELS, _PROFILES = (by_age(of_organization(t)) for t in (PROVIDERS, MODELS, PROFILES))


def list_providers(pager: Pager, organization: str) -> Query[Page]:
    return pager.page(_PROVIDERS, organization=organization)


def list_models(pager: Pager, organization: str) -> Query[Page]:
    return pager.page(_MODELS, organization=organization)


def list_profiles(pager: Pager, organization: str) -> Query[Page]:
    return pager.page(_PROFILES, organization=organization)
