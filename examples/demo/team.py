"""The demo's server and its people."""

import secrets
from contextlib import contextmanager

from examples.demo import agents, history, today
from tests.harness.deployment import Deployment
from tests.harness.model import ModelServer
from tests.harness.people import Channel, data

ROLES = {"bob": "admin", "carol": "member", "dave": "member", "erin": "auditor"}


class Team:
    def __init__(self, deployment, server):
        self.deployment, self.server = deployment, server
        # The owner can run commands on this machine, so the password must not be a known one.
        self.password = secrets.token_hex(6)
        first = self._account("alice") | {"bootstrapToken": deployment.settings["bootstrap_token"]}
        self.alice = server.stranger()
        self.alice.adopt(self.alice.post("/api/auth/bootstrap", json=first))
        data(self.alice.patch("/api/organizations/current", json={"name": "Sample shop"}))
        self.bob, self.carol, self.dave, self.erin = map(self._add, ROLES)

    def _account(self, name):
        email = f"{name}@example.com"
        return {"email": email, "displayName": name.title(), "password": self.password}

    def _add(self, name):
        data(self.alice.post("/api/users", json=self._account(name) | {"role": ROLES[name]}))
        return self.server.stranger().sign_in(f"{name}@example.com", self.password)

    def channel(self, label):
        (found,) = self.alice.everything("/api/channels", q=label)
        return Channel(found["id"], found["defaultThreadId"])


@contextmanager
def demo(directory, port=0):
    settings = {"defaults": True, "bootstrap_token": secrets.token_hex(16)}
    with Deployment(directory, **settings) as deployment, ModelServer() as model:
        team = Team(deployment, deployment.serve(port=port))
        deployment.run("import", "slack", history.export().zipped(deployment.directory))
        helper = agents.add_helper(team, model)
        today.talk(team, helper)
        agents.finish_a_session(team, model)
        yield team
