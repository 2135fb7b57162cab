"""A scripted model server on loopback, which speaks three providers' streaming protocols."""

import asyncio
import json
import secrets
import socket
import threading
import time
from collections import defaultdict
from dataclasses import dataclass, field, replace

import uvicorn
from starlette.requests import Request
from starlette.responses import JSONResponse, StreamingResponse

from tests.harness import model_rules, wire
from tests.harness.stand_ins import run_quietly

ROLES = {
    "child": "You are a subagent",
    "worker": "You are a worker",
    "orchestrator": "You are an orchestrator",
}


@dataclass
class Say:
    text: str = ""
    calls: list = field(default_factory=list)
    usage: tuple = (10, 5)
    gate: threading.Event | None = None
    """It stops after its first words until this is set."""
    breaks_off: bool = False
    finish: str | None = None
    reasoning: str | None = None
    refusal: str | None = None
    pings: int = 0
    """It sends this many after its first words, a tenth of a second apart."""
    cached: tuple = (0, 0)
    """The tokens read from the cache, and those written to it."""
    signature: str | None = None
    call_ids: tuple = ()
    """The server sets these two."""


@dataclass
class Fail:
    status: int
    type: str
    message: str = "scripted"
    headers: dict = field(default_factory=dict)


def call(name, /, **arguments):
    return Say(calls=[(name, json.dumps(arguments))])


class ModelServer:
    def __init__(self):
        self.scripts, self.requests = {}, defaultdict(list)
        self.providers, self.catalogs = {}, {}
        listener = socket.create_server(("127.0.0.1", 0), backlog=1024)
        self.url = f"http://127.0.0.1:{listener.getsockname()[1]}/v1"
        config = uvicorn.Config(self._serve, interface="asgi3", lifespan="off", log_config=None)
        self._server = run_quietly(config, listener)

    def script(self, *steps, like="scripted", name=None, **by_role):
        """A new model's name. Each step is a reply, or a function of the request that gives one.

        The last step repeats. Delegates, which share the model, may have steps of their own.
        A model that is `like` a real one, by its name, is held to the rules of that one's provider.
        """
        name = name or f"{like}-{secrets.token_hex(4)}"
        self.scripts[name] = {"": list(steps)} | {
            ROLES[role]: list(own) for role, own in by_role.items()
        }
        self.providers[name] = model_rules.provider_of(like)
        return name

    def catalog(self, catalog):
        """Return a base URL at which this `Catalog` lists its models."""
        self.catalogs[name := secrets.token_hex(4)] = catalog
        return self.url.replace("/v1", f"/{name}/v1")

    async def _serve(self, scope, receive, send):
        name, _, path = scope["path"][1:].partition("/")
        if catalog := self.catalogs.get(name):
            return await catalog.answer(Request(scope), f"/{path}")(scope, receive, send)
        if scope["method"] == "GET":
            return await JSONResponse({"models": self._loaded_in_ollama()})(scope, receive, send)
        http = Request(scope, receive)
        body, protocol = await http.json(), wire.PROTOCOLS[scope["path"]]
        asked = protocol.read(body)
        asked.path, asked.headers, asked.body = scope["path"], http.headers, body
        asked.at = time.time()
        self.requests[body["model"]].append(asked)
        provider = self.providers[body["model"]]
        provider.truncate(asked)
        complaint = protocol.complaint(asked) or provider.complaint(asked)
        step = (
            Fail(400, "invalid_request_error", complaint) if complaint else self._next_step(asked)
        )
        if isinstance(step, Fail):
            response = JSONResponse(protocol.error(step), step.status, step.headers)
        else:
            reply = replace(step, call_ids=protocol.call_ids(step), signature=secrets.token_hex(16))
            events = _streamed(protocol, provider.issue(asked, reply))
            response = StreamingResponse(events, media_type="text/event-stream")
        return await response(scope, receive, send)

    def _loaded_in_ollama(self):
        return [
            {"name": f"{name}:latest", "context_length": provider.WINDOW}
            for name, provider in list(self.providers.items())
            if isinstance(provider, model_rules.Ollama) and self.requests[name]
        ]

    def _next_step(self, asked):
        script = self.scripts[asked.body["model"]]
        steps = script[max((role for role in script if role in asked.system), key=len)]
        step = steps.pop(0) if len(steps) > 1 else steps[0]
        step = step(asked) if callable(step) else step
        return Say(step) if isinstance(step, str) else step

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._server.should_exit = self._server.force_exit = True


async def _streamed(protocol, reply):
    for event in protocol.stream(reply):
        if event is wire.MIDWAY:
            pause = 0.01
            while reply.gate and not reply.gate.is_set():
                await asyncio.sleep(pause)
                pause = min(pause * 1.1, 0.5)  # Many gates never open.
            for _ in range(reply.pings):
                await asyncio.sleep(0.1)
                yield 'event: ping\ndata: {"type": "ping"}\n\n' if protocol.PINGS else ": ping\n\n"
            if reply.breaks_off:
                return
        elif isinstance(event, str):
            yield f"data: {event}\n\n"
        else:
            named = f"event: {event['type']}\n" if "type" in event else ""
            yield f"{named}data: {json.dumps(event)}\n\n"
