"""Parsing Markdown into elements that a client can show without building HTML from text."""

import re
from collections.abc import Iterable
from typing import NotRequired

from markdown_it import MarkdownIt
from markdown_it.token import Token
from typing_extensions import TypedDict

MAX_DEPTH = 24
"""Anything deeper keeps its text and loses its markup."""

_WEB_OR_MAIL = re.compile("https?://|mailto:", re.IGNORECASE)


class MarkdownElement(TypedDict):
    tag: str
    children: list["MarkdownElement | str"]
    href: NotRequired[str]
    start: NotRequired[int]


class _Parser(MarkdownIt):
    def validateLink(self, url: str) -> bool:
        return bool(_WEB_OR_MAIL.match(url))


# In chat a line's end is meant, and "setup.py" is a file and not a host.
_PARSER = _Parser("gfm-like", {"html": False})
assert _PARSER.linkify
_PARSER.linkify.set({"fuzzy_link": False, "fuzzy_email": False})
# A definition shows nothing, and a line of dashes would make the line above it a heading.
_PARSER.disable(["reference", "lheading"])


def elements_of(text: str) -> list[MarkdownElement]:
    root = MarkdownElement(tag="", children=[])
    _add(_PARSER.parse(text), [root])
    return [child for child in root["children"] if not isinstance(child, str)]


def _add(tokens: Iterable[Token], opened: list[MarkdownElement]) -> None:
    for token in tokens:
        siblings = opened[-1]["children"]
        if token.nesting == -1:
            opened.pop()
        elif token.nesting == 1:
            is_left_out = token.hidden or len(opened) > MAX_DEPTH
            opened.append(opened[-1] if is_left_out else _opening(token))
            siblings += [] if is_left_out else opened[-1:]
        elif token.type == "inline":
            _add(token.children or (), opened)
        elif token.type != "text" or token.content:
            siblings.append(_leaf(token))


def _opening(token: Token) -> MarkdownElement:
    element = MarkdownElement(tag=token.tag, children=[])
    if "href" in token.attrs:
        element["href"] = str(token.attrs["href"])
    if "start" in token.attrs:
        element["start"] = int(token.attrs["start"])
    return element


def _leaf(token: Token) -> MarkdownElement | str:
    match token.type:
        case "fence" | "code_block":
            return MarkdownElement(tag="pre", children=[token.content.removesuffix("\n")])
        case "code_inline":
            return MarkdownElement(tag="code", children=[token.content])
        case "softbreak" | "hardbreak" | "hr":
            return MarkdownElement(tag=token.tag, children=[])
        case "image":
            source = str(token.attrs["src"])
            return MarkdownElement(tag="a", href=source, children=[token.content or source])
    return token.content
