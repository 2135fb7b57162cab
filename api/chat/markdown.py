"""The route that parses Markdown, so that a client shows it without a parser or any HTML."""

from typing import Annotated

from pydantic import AfterValidator, Field

from api.http.call import Call
from api.http.inputs import Input
from api.http.replies import Data, Reply, ok
from api.http.route import Routes
from commands.access.resources import Resource
from commands.access.rules import Action
from infra.markdown import MarkdownElement, elements_of

routes = Routes("Messages")

MAX_TEXTS, MAX_CHARACTERS = 100, 100_000


def _within_limit(texts: list[str]) -> list[str]:
    if sum(map(len, texts)) > MAX_CHARACTERS:
        raise ValueError(f"may have at most {MAX_CHARACTERS:,} characters in all")
    return texts


class MarkdownTexts(Input):
    texts: Annotated[list[str], Field(max_length=MAX_TEXTS), AfterValidator(_within_limit)]


@routes("POST /api/markdown", Action.PARSE_MARKDOWN)
async def parse_markdown(
    call: Call[Resource], body: MarkdownTexts
) -> Reply[Data[list[list[MarkdownElement]]]]:
    """Parse each text into a tree of elements. Nothing is stored.

    HTML stays text, a picture becomes a link to it, and a link leads only to the web or to mail.
    """
    threads = call.share_of(call.node.searches)
    return ok(await threads.run(lambda: list(map(elements_of, body.texts))))
