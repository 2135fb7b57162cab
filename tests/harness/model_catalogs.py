"""How each provider lists its models, and what it says to a wrong key."""

from starlette.responses import JSONResponse


def _error(status, message):
    return JSONResponse({"error": {"type": "invalid_request_error", "message": message}}, status)


class Catalog:
    """OpenAI's. Its pages are short, so that a few models take several."""

    PAGE, CURSOR, PARAMETERS = 2, "after", frozenset({"after", "limit", "order"})

    def __init__(self, key, ids):
        self.key, self.ids, self.requests = key, ids, []

    def answer(self, request, path):
        self.requests.append(request)
        if (request.method, path) != ("GET", "/v1/models"):
            return _error(404, "Not found")
        given = request.headers.get("authorization", "").removeprefix("Bearer ")
        if self.key and given != self.key:
            return self.wrong_key(given)
        if unknown := request.query_params.keys() - self.PARAMETERS:
            return _error(400, f"Unknown parameters: {unknown}")
        return self.listing(request)

    def wrong_key(self, given):
        return _error(401, f"Incorrect API key provided: {given[:8]}***{given[-4:]}.")

    def listing(self, request):
        after = request.query_params.get(self.CURSOR)
        rest = self.ids[self.ids.index(after) + 1 :] if after else self.ids
        ids = rest[: self.PAGE]
        paging = {"has_more": ids != rest, "first_id": ids[0], "last_id": ids[-1]}
        return JSONResponse({"data": [self.entry(id) for id in ids]} | paging)

    def entry(self, id):
        return {"id": id, "object": "model", "created": 1, "owned_by": "system"}


class Anthropic(Catalog):
    CURSOR, PARAMETERS = "after_id", frozenset({"after_id", "before_id", "limit"})

    def wrong_key(self, given):
        return _error(401, "Invalid credentials")

    def listing(self, request):
        if "anthropic-version" not in request.headers:
            return _error(400, "anthropic-version: header is required")
        if not 1 <= int(request.query_params.get("limit", 20)) <= 1000:
            return _error(400, "limit: must be from 1 to 1000")
        return super().listing(request)

    def entry(self, id):
        return {"id": id, "type": "model", "display_name": id.title()}


class Ollama(Catalog):
    """It has one page, and sends null for an empty list."""

    PARAMETERS = frozenset()

    def listing(self, request):
        return JSONResponse({"object": "list", "data": [*map(self.entry, self.ids)] or None})


class Mistral(Ollama):
    def entry(self, id):
        return super().entry(id) | {"name": id.title()}


class Gemini(Ollama):
    def wrong_key(self, given):
        error = {"code": 400, "message": "API key not valid. Please pass a valid API key."}
        return JSONResponse([{"error": error | {"status": "INVALID_ARGUMENT"}}], 400)

    def entry(self, id):
        return super().entry(f"models/{id}") | {"display_name": id.title()}


class Fixed:
    """A server that gives one response to every request."""

    def __init__(self, response):
        self.response = response

    def answer(self, request, path):
        return self.response
