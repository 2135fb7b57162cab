"""A real OpenID Connect server on loopback, with a few ways to make it misbehave."""

import base64
import hashlib
import json
import secrets
import threading
import warnings
from collections import Counter

import flask
import httpx
import jwt
from werkzeug.serving import WSGIRequestHandler, make_server

from tests.harness.people import data

with warnings.catch_warnings(record=True):
    import oidc_provider_mock

CLAIMS = {"organizationClaim": "orgs", "rolesClaim": "realm.roles", "teamsClaim": "groups"}


class _Quiet(WSGIRequestHandler):
    def log(self, *_):
        pass


class IdentityProvider:
    def __init__(self):
        self.calls, self.down, self.forge = Counter(), False, None
        self._counting = threading.Lock()
        self.answering = threading.Event()
        self.answering.set()
        app = oidc_provider_mock.app(require_nonce=True)
        app.before_request(self._before)
        app.after_request(self._after)
        self._server = make_server("127.0.0.1", 0, app, threaded=True, request_handler=_Quiet)
        self.url = f"http://localhost:{self._server.port}"
        threading.Thread(target=self._server.serve_forever, daemon=True).start()
        self._http = httpx.Client(base_url=self.url, trust_env=False)

    def setting(self, **more):
        ours = {
            "providerId": "idp",
            "label": "Company",
            "issuer": self.url,
            "clientId": "threadlog",
        }
        return json.dumps([ours | {"clientSecret": "client secret"} | more])

    def describe(self, subject, **claims):
        self._http.put(f"/users/{subject}", json=claims).raise_for_status()

    def revoke(self, subject):
        self._http.post(f"/users/{subject}/revoke-tokens").raise_for_status()

    def expire_access_tokens(self):
        for token in list(self.storage.access_tokens()):
            self.storage.remove_access_token(token.token)

    def rotate_key(self):
        self.storage.jwk = type(self.storage.jwk).generate_key(is_private=True)

    def sign(self, claims):
        key = self.storage.jwk
        return jwt.encode(claims, key.get_private_key(), "RS256", {"kid": key.thumbprint()})

    def begin(self, browser, subject, redirect_uri=None):
        """What a browser does, up to holding the body for POST /api/auth/session."""
        verifier, state = secrets.token_urlsafe(32), secrets.token_hex(4)
        challenge = base64.urlsafe_b64encode(hashlib.sha256(verifier.encode()).digest())
        redirect_uri = redirect_uri or str(browser.base_url.join("/callback"))
        query = {
            "codeChallenge": challenge.decode().rstrip("="),
            "redirectUri": redirect_uri,
            "state": state,
        }
        url = data(browser.get("/api/auth/providers/idp/authorize", params=query))["authorizeUrl"]
        asked = httpx.URL(url).params
        assert (asked["code_challenge"], asked["code_challenge_method"]) == (
            query["codeChallenge"],
            "S256",
        )
        back = httpx.URL(self._http.post(url, data={"sub": subject}).headers["location"]).params
        assert back["state"] == state
        return {
            "providerId": "idp",
            "code": back["code"],
            "codeVerifier": verifier,
            "redirectUri": redirect_uri,
        }

    def try_sign_in(self, server, subject, **more):
        browser = server.stranger()
        return browser.post("/api/auth/session", json=self.begin(browser, subject) | more)

    def sign_in(self, server, subject, **more):
        browser = server.stranger()
        return browser.adopt(
            browser.post("/api/auth/session", json=self.begin(browser, subject) | more)
        )

    def _before(self):
        self.storage, form = flask.g.oidc_provider_mock_storage, flask.request.form
        with self._counting:
            self.calls[form.get("grant_type") or flask.request.path] += 1
        assert "code" not in form or "code_verifier" in form
        assert self.answering.wait(30)
        return ("down for maintenance", 502) if self.down else None

    def _after(self, response):
        if self.forge and response.is_json and "id_token" in response.json:
            claims = jwt.decode(response.json["id_token"], options={"verify_signature": False})
            response.data = json.dumps(response.json | {"id_token": self.forge(claims)})
        return response

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.answering.set()
        self._server.shutdown()
