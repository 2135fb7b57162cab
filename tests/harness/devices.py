"""Clients that hold a credential other than a login's."""

from tests.harness.people import data


class Device:
    """An MCP client, in the device flow."""

    def __init__(self, server, **form):
        self.http = server.stranger()
        self.asked = self.http.post("/mcp/auth/device", data={"client_id": "tests"} | form).json()

    def approved_by(self, person, **more):
        decision = {"userCode": self.asked["user_code"], "approve": True} | more
        return data(person.post("/api/mcp/agent-access/decide", json=decision))

    def poll(self):
        grant = {"grant_type": "urn:ietf:params:oauth:grant-type:device_code"}
        return self.http.post(
            "/mcp/auth/token", data=grant | {"device_code": self.asked["device_code"]}
        ).json()

    def token(self):
        return self.poll()["access_token"]


def new_installation(person):
    return data(person.post("/api/voice/installations", json={"platform": "iOS"}), 201)["id"]


def voice_token(person):
    wanted = {"installationId": new_installation(person)}
    return data(person.post("/api/voice/device-token", json=wanted))["token"]
