"""Chat to post: a corpus in JSON lines, or generated messages."""

import gzip
import json
import random
from pathlib import Path
from typing import NamedTuple

_WORDS = [
    "the",
    "build",
    "is",
    "green",
    "again",
    "did",
    "you",
    "try",
    "a",
    "restart",
    "log",
    "shows",
    "nothing",
    "odd",
    "sudo",
    "apt",
    "update",
    "https://example.com/a?b=c",
    "naïve",
    "日本語",
    "привет",
    "🙂",
    '"quoted"',
    "back\\slash",
    "<b>",
    ";",
    "tab\there",
    "thanks",
]


class Line(NamedTuple):
    channel: str
    author: str
    content: str


def load_chat(corpus=None, count=6000):
    """Each line of a corpus is `{"channel", "author", "content"}`. It may be gzipped."""
    if corpus is None:
        return generated_chat(count)
    opener = gzip.open if Path(corpus).suffix == ".gz" else open
    with opener(corpus, "rt", encoding="utf-8-sig") as file:
        found = [json.loads(line) for line in file if line.strip()]
    return [Line(line["channel"], line["author"], line["content"]) for line in found]


def generated_chat(count):
    rng = random.Random(1)
    return [
        Line(
            f"room-{number * 4 // count}",
            f"user{rng.randrange(12)}",
            " ".join(rng.choices(_WORDS, k=rng.randint(1, 24))),
        )
        for number in range(count)
    ]
