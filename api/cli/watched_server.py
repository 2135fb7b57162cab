"""The watcher's requests to a server, and the login that it keeps between checks."""

import os
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import httpx2
import orjson
from pydantic import TypeAdapter

from infra.errors import SetupError
from infra.proofs.notes import from_text
from infra.proofs.watching import Announcement, CannotCheck, Tampered
from infra.runtime.files import write_durably

T = TypeVar("T")

EMAIL, PASSWORD, TOKEN = (f"THREADLOG_WATCH_{name}" for name in ("EMAIL", "PASSWORD", "TOKEN"))
COOKIE = "nessie_refresh"
TIMEOUT_SECONDS = 60
MAX_ANSWER_BYTES = 2**20

_text = TypeAdapter(str).validate_python
_number = TypeAdapter(int).validate_python


class _Refused(CannotCheck):
    def __init__(self, path: str, status: int, body: bytes) -> None:
        self.status, self.code, message = status, "", ""
        with suppress(ValueError, LookupError, TypeError):
            error = orjson.loads(body)["error"]
            self.code, message = str(error["code"]), str(error["message"])
        super().__init__(f"{path} answered {status} {f'{self.code} {message}'[:300]}".strip())


class _Login(NamedTuple):
    url: str
    email: str
    token: str = ""
    cookie: str = ""


class WatchedServer:
    def __init__(
        self, url: str, organization: str | None, login_file: Path, token_file: Path | None
    ) -> None:
        self._url, self._login_file, self._token_file = _checked(url), login_file, token_file
        self._scope = {"organizationId": organization} if organization else {}
        email, self._password = os.environ.get(EMAIL, ""), os.environ.get(PASSWORD, "")
        if not (token_file or os.environ.get(TOKEN) or (email and self._password)):
            raise SetupError(f"set {EMAIL} and {PASSWORD}, or {TOKEN}, or give --token-file")
        self._login = _Login(self._url, email)
        with suppress(FileNotFoundError, ValueError, TypeError):
            saved = _Login(**orjson.loads(login_file.read_bytes()))
            # A login is sent only to the server that gave it.
            if (saved.url, saved.email) == (self._url, email):
                self._login = saved

    def checkpoint(self) -> tuple[str, str]:
        return self._get("checkpoint", lambda it: (_text(it["note"]), _text(it["publicKey"])))

    def consistency(self, size: int) -> tuple[str, list[bytes]] | None:
        try:
            return self._get(
                "consistency",
                lambda it: (_text(it["note"]), list(map(from_text, it["proof"]))),
                {"from": str(size)},
            )
        except _Refused as refused:
            if refused.code == "TREE_SMALLER":
                return None
            raise

    def restores(self) -> list[Announcement]:
        return self._get(
            "restores",
            lambda it: [
                Announcement(_number(one["position"]), _number(one["treeSize"]))
                for one in it["restores"]
            ],
        )

    def _get(self, name: str, read: Callable[[Any], T], query: dict[str, str] | None = None) -> T:
        path, query = f"/api/audit-log/{name}", self._scope | (query or {})

        def get(token: str) -> T:
            headers = {"Authorization": f"Bearer {token}"}
            return self._request("GET", path, read, params=query, headers=headers)[0]

        try:
            if given := self._given_token():
                return get(given)
            return self._signed_in(get)
        except _Refused as refused:
            if refused.code == "LOG_TAMPERED":
                raise Tampered("the server says that its checkpoint is not its own") from None
            raise

    def _given_token(self) -> str | None:
        """The file is read for each request, so that another program can renew the token."""
        if self._token_file is None:
            return os.environ.get(TOKEN, "").strip()
        try:
            token = self._token_file.read_text("utf-8-sig", "replace").strip()
        except OSError as error:
            raise CannotCheck(f"{self._token_file}: {error.strerror}") from None
        if not token:
            raise CannotCheck(f"{self._token_file} is empty")
        return token

    def _signed_in(self, get: Callable[[str], T]) -> T:
        """Use the kept token, or else refresh it. Signing in is last, since it adds a login."""
        if self._login.token:
            try:
                return get(self._login.token)
            except _Refused as refused:
                if refused.status != 401:
                    raise
        try:
            if self._login.cookie:
                self._renew("refresh", headers={"Cookie": f"{COOKIE}={self._login.cookie}"})
                return get(self._login.token)
        except _Refused as refused:
            if refused.status != 401:
                raise
        self._renew("session", json={"email": self._login.email, "password": self._password})
        return get(self._login.token)

    def _renew(self, name: str, **options: Any) -> None:
        path = f"/api/auth/{name}"
        token, cookie = self._request("POST", path, lambda it: _text(it["token"]), **options)
        self._login = self._login._replace(token=token, cookie=cookie)
        # This is saved at once, since using the earlier cookie again would end the login.
        write_durably(self._login_file, orjson.dumps(self._login._asdict()))

    def _request(
        self, method: str, path: str, read: Callable[[Any], T], **options: Any
    ) -> tuple[T, str]:
        """Return what `read` makes of the answer's data, and any refresh cookie that it sets."""
        body, deadline = b"", time.monotonic() + TIMEOUT_SECONDS
        try:
            with httpx2.stream(
                method, self._url + path, timeout=TIMEOUT_SECONDS, **options
            ) as answer:
                for chunk in answer.iter_bytes():
                    body += chunk
                    if len(body) > MAX_ANSWER_BYTES or time.monotonic() > deadline:
                        raise CannotCheck(f"{path} gave an answer that does not end")
            if not answer.is_success:
                raise _Refused(path, answer.status_code, body)
            return read(orjson.loads(body)["data"]), answer.cookies.get(COOKIE) or ""
        except (httpx2.LocalProtocolError, UnicodeEncodeError):
            # The library's message would quote the token.
            raise CannotCheck("the token has characters that no token has") from None
        except (httpx2.HTTPError, httpx2.CookieConflict) as error:
            raise CannotCheck(f"{self._url}: {str(error) or type(error).__name__}") from None
        except (ValueError, LookupError, TypeError):
            raise CannotCheck(f"{path} gave an answer that is not Threadlog's") from None


def _checked(url: str) -> str:
    with suppress(httpx2.InvalidURL):
        parsed = httpx2.URL(url)
        if parsed.userinfo:
            raise SetupError(f"URL must hold no password, since others can see it; set {PASSWORD}")
        if parsed.scheme in ("http", "https") and parsed.host and not parsed.query:
            return url.partition("#")[0].rstrip("/").removesuffix("/api")
    raise SetupError("URL must be the server's address, such as https://chat.example.com")
