"""An agent session, as a client uses one."""

from tests.harness.model import ROLES
from tests.harness.people import Stream
from tests.harness.waiting import wait_for

CHAT = "openai-chat-completions"
QUICK_SNAPSHOT = {"message_limit": 0, "include_workspace": False}
ENDINGS = ("run_completed", "run_failed", "run_cancelled")


def body(response, status=None):
    assert response.status_code == status if status else response.is_success, response.text
    return response.json() if response.content else None


def new_agent(person, server, cwd, *steps, auto=True, **config):
    """A session, direct by default, whose model follows these steps."""
    scripted = {key: config.pop(key) for key in (*ROLES, "like") if key in config}
    model = server.script(*steps, **scripted)
    own = {key: config.pop(key) for key in ("behavior", "sandbox", "ssh_host") if key in config}
    config = {"name": "test", "backend": CHAT, "model": model, "base_url": server.url} | config
    config_id = body(person.post("/model-configs", json=config), 201)["config_id"]
    wanted = {"behavior": "direct", "cwd": str(cwd), "model_config_id": config_id} | own
    agent = Agent(
        person, body(person.post("/sessions", json=wanted), 201)["metadata"]["session_id"]
    )
    agent.asked = server.requests[model]
    if auto:
        body(agent.send("PUT", "/permissions/mode", mode="auto_approve"))
    return agent


def listed_sessions(person):
    """The summary of each top-level session that is not pinned, by id and in order."""
    summaries = (one["summary"] for one in body(person.get("/sessions")) if not one["lineage"])
    return {summary["session_id"]: summary for summary in summaries if not summary["pinned"]}


def reorder_sessions(person, ids):
    versions = {id: one["presentation_version"] for id, one in listed_sessions(person).items()}
    wanted = {"pinned": False, "session_ids": ids, "expected_versions": versions}
    return person.put("/sessions/order", json=wanted)


class Agent:
    def __init__(self, person, id):
        self.person, self.id, self.path = person, id, f"/sessions/{id}"

    def on(self, server):
        return Agent(self.person.on(server), self.id)

    def send(self, method, path="", **fields):
        return self.person.request(method, self.path + path, json=fields or None)

    def get(self, path="", /, **query):
        return body(self.person.get(self.path + path, params=query))

    def prompt(self, prompt="go"):
        return body(self.send("POST", "/runs", prompt=prompt), 202)["run_id"]

    def run(self, prompt="go"):
        """The event that the run ends with."""
        self.prompt(prompt)
        return self.settled()

    def settled(self, seconds=60):
        wait_for(
            lambda: not self.get(**QUICK_SNAPSHOT)["active_run"], seconds, "the session to go idle"
        )
        return self.events(*ENDINGS)[-1]

    def envelopes(self):
        found, query = [], {}
        while True:
            page = self.get("/events", **query)
            found += page["events"]
            if len(found) == page["boundary"]["sequence_id"]:
                assert [e["sequence_id"] for e in found] == list(range(1, len(found) + 1))
                return found
            query = {
                "after_epoch_id": page["boundary"]["epoch_id"],
                "after_sequence_id": len(found),
            }

    def events(self, *types):
        events = (
            envelope["event"].get("event", envelope["event"]) for envelope in self.envelopes()
        )
        return [event for event in events if event["type"] in types]

    def usage(self):
        return [event["usage"] for event in self.events("token_usage_updated")]

    def next_request(self):
        """Wait until the run has stopped to ask for permission."""
        (request,) = wait_for(lambda: self.get("/permissions")["requests"])
        return request

    def answer(self, request, reply):
        return body(self.send("POST", f"/permissions/{request['id']}", reply=reply))

    def texts(self):
        return [message["content"] for message in self.get("/messages")["messages"]]

    def fork(self, index):
        return Agent(self.person, body(self.send("POST", "/fork", message_idx=index))["session_id"])

    def summary(self):
        return listed_sessions(self.person)[self.id]

    def results(self):
        """Checks on the way that each tool call has exactly one."""
        messages = self.get("/messages")["messages"]
        results = [message for message in messages if message["role"] == "tool"]
        calls = [call["id"] for message in messages for call in message.get("tool_calls", ())]
        results.sort(key=lambda result: calls.index(result["tool_call_id"]))
        assert [result["tool_call_id"] for result in results] == calls
        return [("Error: " * result["is_error"]) + result["content"] for result in results]

    def follow(self, last_id=None, **query):
        headers = {} if last_id is None else {"Last-Event-ID": str(last_id)}
        request = self.person.build_request(
            "GET", f"{self.path}/events/stream", headers=headers, params=query
        )
        return Stream(self.person.send(request, stream=True))

    def delegate(self, **fields):
        return self.send(
            "POST", "/children", **{"description": "helper", "prompt": "help"} | fields
        )

    def child(self, found):
        return Agent(self.person, found["child_session_id"])
