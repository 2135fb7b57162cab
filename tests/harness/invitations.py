"""Making and using links over HTTP."""

import secrets

from tests.harness.people import PASSWORD, data

ACCEPT, RESET = "/api/invitations/accept", "/api/auth/password-reset"


def new_address():
    return f"{secrets.token_hex(6)}@example.com"


def token_in(link):
    return link["url"].partition("#")[2].split("/")[2]


def invite(admin, emails, **more):
    (result,) = data(admin.post("/api/invitations", json={"emails": emails} | more))["results"]
    return result


def try_link(server, link, path=ACCEPT, **more):
    return server.stranger().post(path, json={"token": token_in(link), "password": PASSWORD} | more)
