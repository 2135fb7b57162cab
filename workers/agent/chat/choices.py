"""The models of an agent's routing profile."""

from commands.agents.agent import Agent
from commands.agents.inference import inference_of
from commands.sessions.model.session import Session
from infra.crypto.encryption import decrypt
from infra.models.calls import Endpoint, ModelFailure
from infra.net.headers import decrypt_headers
from workers.agent.model import Choice
from workers.agent.strategy import RunServices


async def choices_of(services: RunServices, run: Session) -> list[Choice]:
    aggregates, key = services.log.aggregates, services.store.keys.model_keys
    catalog = await inference_of(aggregates, run.organization)
    agent = await aggregates.find(Agent, run.in_chat.agent_id)
    assert agent
    choices = [
        Choice(
            provider.key,
            Endpoint(
                provider.backend,
                model.model,
                provider.base_url,
                provider.sealed_key and decrypt(key, provider.sealed_key),
                public_only=not provider.may_be_private,
                headers=tuple(decrypt_headers(key, provider.sealed_headers).items()),
                reasoning_effort=model.reasoning_effort,
                max_tokens=model.max_tokens,
            ),
            model.context_window,
        )
        for provider, model in catalog.route(agent.routing_profile_id)
    ]
    if not choices:
        summary = "No model is configured. An admin can set a default routing profile."
        raise ModelFailure("configuration", summary)
    return choices
