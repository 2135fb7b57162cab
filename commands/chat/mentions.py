"""Finding the people and the agents that a message mentions."""

import re
import unicodedata
from collections.abc import Iterator
from typing import NamedTuple

from markdown_it import MarkdownIt

from commands.agents.agent import roster_of
from commands.identity.handles import (
    MAX_CHARACTERS,
    MAX_WORDS,
    RESERVED,
    WORD,
    person_with_handle,
)
from infra.log.unit import UnitOfWork
from infra.secrets.keys import KeyRing
from infra.text import MARKS, slug

_WIDE_AT = "\N{FULLWIDTH COMMERCIAL AT}"
_MARKDOWN = MarkdownIt("commonmark", {"html": False})
# Most messages have no code, link, escape or emphasis, and then need no parser.
_MARKUP = re.compile(r"[`~\[<&\\*_\t]| {4}")
_LINK = re.compile(r"://|^\W?[\w.-]+\.[a-z]+/")
# This matches a word character, except in scripts such as Thai, Chinese and Korean, where other
# text may touch a name with no space between.
_LETTER = r"[^\W\u0e00-\u0eff\u3040-\u9fff\uac00-\ud7af]"
# People type a hyphen of a name in any of these ways, as in @bob.smith or @O'Brien.
_HYPHEN = re.compile("[ _.'\u2019-]")
_AFTER_AT = re.compile(
    rf"@({WORD.pattern}(?:{_HYPHEN.pattern}{WORD.pattern}){{0,{MAX_WORDS - 1}}})"
)
_MENTION_START = re.compile(rf"(?<!{_LETTER})@")
_MENTION_END = re.compile(rf"(?![./-]?{_LETTER}|[@{MARKS}])")
_NAME_END = re.compile(rf"(?<!{_HYPHEN.pattern})(?:(?!{_LETTER}|[{MARKS}])|(?=_))")


class Mentions(NamedTuple):
    agent_ids: list[str]
    user_ids: list[str]
    everyone: bool = False
    """This is true for `@channel`."""
    is_partial: bool = False
    """This is true if there were too many to look up the people."""


NO_MENTIONS = Mentions([], [])


def has_at_sign(text: str) -> bool:
    return "@" in text or _WIDE_AT in text


async def mentions_in(
    unit: UnitOfWork, keys: KeyRing, organization: str, text: str, most: int | None = None
) -> Mentions:
    if not has_at_sign(text):
        return NO_MENTIONS
    text = text.replace(_WIDE_AT, "@")
    agents = {name: id for id, name in (await roster_of(unit, organization)).slugs.items()}
    is_partial, people = most is not None and text.count("@") > most, {}
    for handle in () if is_partial else set(_possible_handles(text)):
        if user_id := await person_with_handle(unit, keys, organization, handle):
            people[handle] = user_id
    names = mentioned(text, frozenset([*agents, *people, *RESERVED]))
    return Mentions(
        [agents[name] for name in names if name in agents],
        [people[name] for name in names if name in people],
        any(name in RESERVED and name not in agents for name in names),
        is_partial,
    )


def _possible_handles(text: str) -> Iterator[str]:
    """Yield each way to read what follows an @ as a handle, since people are too many to list."""
    for words in _AFTER_AT.findall(unicodedata.normalize("NFKC", text).casefold()):
        if words.partition(" ")[0] != "channel":
            ends = (end.start() for end in _NAME_END.finditer(words))
            yield from (_HYPHEN.sub("-", words[:end]) for end in ends if 0 < end <= MAX_CHARACTERS)


def mentioned(text: str, slugs: frozenset[str]) -> list[str]:
    """Return those of `slugs` that a text mentions with @, in order and without repeats.

    An @ inside code, an e-mail address or a link is not a mention.
    """
    if not slugs:
        return []
    words = re.split(r"(\s)", unicodedata.normalize("NFKC", _prose_of(text)).casefold())
    plain = "".join(word for word in words if not ("@" in word and _LINK.search(word)))
    return list(dict.fromkeys(_names_after_at(plain, slugs)))


def _prose_of(text: str) -> str:
    if not _MARKUP.search(text):
        return text
    spans = (span for block in _MARKDOWN.parse(text) for span in block.children or ())
    return "\n".join(span.content for span in spans if span.type == "text")


def _names_after_at(plain: str, slugs: frozenset[str]) -> Iterator[str]:
    """Yield the longest slug that follows each @.

    One pattern for all the slugs would take milliseconds to compile for each new set of people.
    """
    by_spelling = {_HYPHEN.sub("-", name): name for name in sorted(slugs)}
    lengths, hyphenated = sorted({*map(len, slugs)}, reverse=True), _HYPHEN.sub("-", plain)
    for start in (at.end() for at in _MENTION_START.finditer(plain)):
        for end in (start + length for length in lengths):
            name = by_spelling.get(hyphenated[start:end])
            if name and _MENTION_END.match(plain, end):
                # Two agents' names can differ in only a dot, as gpt-4.1 and gpt-4-1 do.
                yield typed if (typed := slug(plain[start:end])) in slugs else name
                break
