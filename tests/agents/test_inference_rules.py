"""The rules for model providers, models and routing profiles."""

import pytest

from commands.agents import agents, inference, models, providers, routing_profiles
from infra.errors import Refusal
from tests.harness.world import refused_with


def catalog(world):
    return world.aggregates[f"inference:{world.owner.organization}"]


def save_provider(world, id=None, **changes):
    def save(unit, caller):
        return providers.save_provider(unit, world.keys, caller, id, **changes)

    return world.by(world.owner, save)


def by_owner(world, command, *arguments, **changes):
    return world.by(world.owner, lambda unit, caller: command(unit, caller, *arguments, **changes))


def refusal_of(action, *arguments, **changes):
    with pytest.raises(Refusal) as raised:
        action(*arguments, **changes)
    return raised.value


@pytest.fixture
def provider_id(world):
    return save_provider(
        world,
        provider_key="first",
        backend="openai-responses",
        api_key="a key",
        extra_headers={"X-Gateway": "another key"},
    )


@pytest.fixture
def model_id(world, provider_id):
    return by_owner(world, models.save_model, None, provider_id=provider_id, model="small")


@pytest.mark.parametrize(
    ("changes", "has_key", "has_headers"),
    [
        ({"provider_key": "renamed"}, True, True),
        ({"backend": "openai-responses", "base_url": None}, True, True),
        ({"api_key": None}, False, True),
        ({"extra_headers": None}, True, False),
        ({"backend": "anthropic-messages"}, False, False),
        ({"base_url": "http://127.0.0.1/v1"}, False, False),
        ({"base_url": "http://127.0.0.1/v1", "api_key": "a new key"}, True, False),
    ],
)
def test_credentials_are_kept_until_they_are_cleared_or_the_provider_moves(
    world, provider_id, changes, has_key, has_headers
):
    save_provider(world, provider_id, **changes)
    saved = catalog(world).providers[provider_id]
    assert (bool(saved.sealed_key), bool(saved.sealed_headers)) == (has_key, has_headers)


def test_a_required_field_can_be_neither_left_out_nor_cleared(world, provider_id):
    left_out = refusal_of(save_provider, world, provider_key="second")
    cleared = refusal_of(save_provider, world, provider_id, provider_key=None)
    assert left_out.details["fieldErrors"] == {"backend": ["Field required"]}
    assert cleared.details["fieldErrors"] == {"providerKey": ["Field required"]}


def test_only_the_first_profile_becomes_the_default_by_itself(world, model_id):
    def save(id=None, **changes):
        return by_owner(world, routing_profiles.save_profile, id, **changes)

    first = save(label="First", model_ids=[model_id, model_id])
    second = save(label="Second", model_ids=[model_id])
    save(first, label="Renamed")
    assert catalog(world).default_profile_id == first
    assert catalog(world).profiles[first] == ("Renamed", (model_id,))
    save(second, default=True)
    save(first, label="Renamed again")
    assert catalog(world).default_profile_id == second


def test_an_item_is_deleted_only_as_its_own_kind_and_once_nothing_uses_it(
    world, provider_id, model_id
):
    profile_id = by_owner(
        world, routing_profiles.save_profile, None, label="Only", model_ids=[model_id]
    )
    agent = world.by(
        world.owner,
        lambda unit, by: agents.create_agent(unit, world.keys, by, "Ada", None, profile_id),
    )
    deletions = [
        (routing_profiles.delete_profile, profile_id),
        (models.delete_model, model_id),
        (providers.delete_provider, provider_id),
    ]
    assert [refusal_of(by_owner, world, *deletion).code for deletion in deletions] == ["IN_USE"] * 3
    assert refusal_of(by_owner, world, models.delete_model, profile_id).code == "NOT_FOUND"

    world.when(lambda unit: agents.change_agent(unit, world.keys, agent, routing_profile_id=None))
    for deletion in deletions:
        by_owner(world, *deletion)
    assert (catalog(world).providers, catalog(world).models, catalog(world).profiles) == ({},) * 3


def test_an_item_refers_only_to_items_of_the_right_kind(world, provider_id, model_id):
    with refused_with("VALIDATION_ERROR", "providerId: is not a provider"):
        by_owner(world, models.save_model, None, provider_id=model_id, model="large")
    with refused_with("VALIDATION_ERROR", "modelIds: holds one that is not a model"):
        wanted = {"label": "Mixed", "model_ids": [model_id, provider_id]}
        by_owner(world, routing_profiles.save_profile, None, **wanted)
    with refused_with("NOT_FOUND"):
        save_provider(world, model_id, provider_key="renamed")


def test_a_provider_cannot_be_renamed_to_anothers_key(world, provider_id):
    second_id = save_provider(world, provider_key="second", backend="openai-responses")
    with refused_with("PROVIDER_KEY_CONFLICT"):
        save_provider(world, second_id, provider_key="first")


@pytest.mark.parametrize("kind", ["providers", "models", "profiles"])
def test_a_full_catalog_takes_changes_but_no_new_item(world, provider_id, model_id, kind):
    def save(id, name):
        if kind == "providers":
            return save_provider(world, id, provider_key=name, backend="openai-responses")
        if kind == "models":
            return by_owner(world, models.save_model, id, provider_id=provider_id, model=name)
        return by_owner(world, routing_profiles.save_profile, id, label=name, model_ids=[model_id])

    for number in range(len(getattr(catalog(world), kind)), inference.MAX_EACH):
        last_id = save(None, f"item-{number}")
    with refused_with("CONFLICT", "at most 200"):
        save(None, "another")
    assert save(last_id, "renamed") == last_id
