"""A session's model: its settings, its instructions, and passing its words on as they come."""

import os
import time
from collections.abc import Sequence
from contextlib import suppress

from commands.sessions.session import Behavior, Kind, Session
from infra.errors import BadGateway, Invalid
from infra.imports import imported
from infra.models.calls import CHARACTERS_A_TOKEN, Answer, Endpoint, Message, ModelFailure, Tool
from infra.pubsub import PubSub
from infra.sealing import unseal
from infra.settings import Settings
from infra.store.store import Store
from infra.text import storable
from infra.workspace.files import Files
from workers.agent.context import shortened

DEFAULT_WINDOW = 128_000
DELTA_SECONDS = 0.03
SHORTEST_REAL_KEY = 20


_ORCHESTRATOR = (
    "You are an orchestrator of work in {}. You have no files and no shell. Make a plan, and send"
    " each action to a named worker with the thread tool. Dispatch independent actions together."
)
_ROLES: dict[Kind | None, str] = {
    Kind.CHILD: " You are a subagent, and your last message is your report.",
    Kind.WORKER: " You are a worker. Do the one action given. Your last message is its result.",
    Kind.ORCHESTRATOR: " Your last message is your report.",
}


class SessionModel:
    def __init__(self, session: Session, settings: Settings, store: Store, live: PubSub) -> None:
        self._session, self._live = session, live
        self._silence = settings.model_timeout
        variable = session.model.get("api_key_env")
        sealed = session.sealed_key
        self._key = (
            unseal(store.keys.model_keys, sealed) if sealed else os.environ.get(variable or "")
        )
        self.room = (session.model.get("context_window") or DEFAULT_WINDOW) * CHARACTERS_A_TOKEN
        """The window, in characters."""

    def cleaned(self, text: str, *, any_key: bool = False) -> str:
        """Fit to store: without the key, NUL or a lone surrogate."""
        text = storable(text)
        # A short key is a local server's placeholder, and may well be a word in someone's files.
        if self._key and (any_key or len(self._key) >= SHORTEST_REAL_KEY):
            return text.replace(self._key, "[API key]")
        return text

    async def instructions(self, files: Files) -> str:
        text = f"You are a coding agent, working in {files.shell.cwd}. Use your tools to act."
        if self._session.behavior is Behavior.ORCHESTRATOR:
            text = _ORCHESTRATOR.format(files.shell.cwd)
        text += _ROLES.get(self._session.kind, "")
        try:
            with suppress(Invalid):
                rules = shortened(await files.read("AGENTS.md"), self.room // 8)
                text += f"\n\nThe directory's AGENTS.md:\n\n{rules}"
        except BadGateway as unreachable:
            raise ModelFailure("transient", unreachable.message) from None
        return self.cleaned(text)

    async def ask(
        self, instructions: str, messages: Sequence[Message], tools: Sequence[Tool], *, aloud: bool
    ) -> Answer:
        endpoint, unsent, sent_at = self._endpoint(), "", 0.0

        async def on_text(text: str) -> None:
            nonlocal unsent, sent_at
            unsent = self.cleaned(unsent + text) if aloud else ""
            if (
                unsent
                and time.monotonic() > sent_at + DELTA_SECONDS
                and not self._may_end_in_key(unsent)
            ):
                await self._live.publish(self._session.id, unsent)
                unsent, sent_at = "", time.monotonic()

        client = await imported("infra.models.client")
        answer: Answer = await client.ask(
            endpoint, instructions, messages, tools, on_text, self._silence
        )
        if unsent:
            await self._live.publish(self._session.id, unsent)
        return answer

    def _may_end_in_key(self, text: str) -> bool:
        key = self._key or ""
        return any(text.endswith(key[:size]) for size in range(1, len(key)))

    def _endpoint(self) -> Endpoint:
        model = self._session.model
        if not (model.get("model") and model.get("backend")):
            raise ModelFailure(
                "configuration",
                "This session has no model. Create one with model_config_id, or with model and"
                " backend, or in a project that has a default_model_config_id.",
            )
        if not self._key and (variable := model.get("api_key_env")):
            raise ModelFailure("configuration", f"Set {variable} in the worker's environment.")
        return Endpoint(model["backend"], model["model"], model.get("base_url"), self._key)
