"""What a form that launches a session needs: local directories, and a provider's models."""

import os
import socket
from pathlib import Path

import pytest
from starlette.responses import HTMLResponse, JSONResponse, RedirectResponse

from tests.harness import model_catalogs as catalogs
from tests.harness.agents import CHAT, body
from tests.harness.people import refused

pytestmark = [pytest.mark.sqlite_only, pytest.mark.usefixtures("processes")]

KEY = "sk-right-0123456789"
IDS = ["gemini-c", "gemini-a", "gemini-b"]


def models(person, base_url, **fields):
    wanted = {"backend": CHAT, "base_url": base_url, "api_key": KEY} | fields
    return person.post("/providers/models", json=wanted)


def test_browsing_local_directories(owner, member, work):
    def browse(**query):
        return owner.get("/fs/browse", params=query)

    names = ["-rf", "a b", "two\nlines"]
    for name in (*names, ".dot"):
        (work / name).mkdir()
    (work / "file").touch()
    assert body(browse(path=f"{work}/a b/..")) == {
        "path": str(work),
        "parent": str(work.parent),
        "entries": [{"name": name, "path": f"{work}/{name}"} for name in names],
    }
    with_hidden = body(browse(path=str(work), hidden="true"))["entries"]
    assert [entry["name"] for entry in with_hidden] == sorted([*names, ".dot"])
    assert body(browse())["path"] == str(Path.home().resolve())
    assert refused(browse(path=f"{work}/none")) == (404, "NOT_FOUND")
    for path in (f"{work}/file", f"{work}\0"):
        assert refused(browse(path=path)) == (400, "VALIDATION_ERROR")
    assert refused(member.get("/fs/browse")) == (403, "FORBIDDEN")


@pytest.mark.parametrize(
    ("kind", "backend", "display"),
    [
        (catalogs.Catalog, "openai-responses", str),
        (catalogs.Anthropic, "anthropic-messages", str.title),
        (catalogs.Gemini, CHAT, str.title),
        (catalogs.Mistral, CHAT, str.title),
    ],
)
def test_a_right_key_lists_every_model_and_a_wrong_one_says_so(
    owner, model, kind, backend, display
):
    url = model.catalog(kind(KEY, IDS))
    assert body(models(owner, url, backend=backend)) == {
        "base_url": url,
        "models": [{"id": id, "display_name": display(id)} for id in IDS],
    }
    for key, words in (("sk-wrong-9876", "refused the API key"), (None, "needs an API key")):
        answer = models(owner, url, backend=backend, api_key=key)
        assert refused(answer) == (400, "API_KEY_REFUSED")
        assert (words in answer.text, "9876" in answer.text) == (True, False)


def test_a_key_from_the_environment_and_extra_headers(owner, member, model):
    url = model.catalog(catalog := catalogs.Ollama(None, []))
    for variable in ("THREADLOG_DATA_DIR", "threadlog_data_dir", "NO_SUCH_VARIABLE"):
        answer = models(owner, url, api_key=None, api_key_env=variable)
        assert refused(answer) == (400, "VALIDATION_ERROR")
    assert (refused(models(member, url)), catalog.requests) == ((403, "FORBIDDEN"), [])
    answer = models(owner, url, api_key=None, api_key_env="HOME", extra_headers={"X-Team": "blue"})
    (request,) = catalog.requests
    assert (body(answer)["models"], request.headers["x-team"]) == ([], "blue")
    assert request.headers["authorization"] == f"Bearer {os.environ['HOME']}"


@pytest.mark.parametrize("backend", [CHAT, "anthropic-messages"])
def test_a_server_that_lists_no_models_gets_a_clear_error(owner, model, backend):
    def fixed(response):
        return model.catalog(catalogs.Fixed(response))

    real = model.catalog(elsewhere := catalogs.Catalog(KEY, IDS))
    endless = {"data": [{"id": "a"}], "has_more": True, "last_id": "a"}
    other, failed = "NOT_A_MODEL_PROVIDER", "MODEL_PROVIDER_FAILED"
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        for url, code, cause in [
            (fixed(HTMLResponse("<h1>Welcome</h1>")), other, "something else"),
            (fixed(JSONResponse({"ok": True})), other, "something else"),
            (fixed(HTMLResponse("Not found", 404)), other, "answered 404"),
            (fixed(RedirectResponse(f"{real}/models")), other, "answered 307"),
            (fixed(JSONResponse({"error": f"{KEY} is busy"}, 429)), failed, "[credential] is busy"),
            (fixed(JSONResponse(endless)), failed, "more than 20 pages"),
            (f"http://127.0.0.1:{closed.getsockname()[1]}/v1", failed, "could not be reached"),
        ]:
            answer = models(owner, url, backend=backend)
            assert refused(answer) == (502, code), answer.text
            assert (cause in answer.text, KEY in answer.text) == (True, False), answer.text
    assert elsewhere.requests == []
