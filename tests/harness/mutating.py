"""Seeded damage to files, for fuzzing the programs that read them."""

import copy
import os
import random
from contextlib import contextmanager
from unittest import mock

from api.cli import main

ROUNDS = int(os.environ.get("EXAMPLES", 1))
"""`make fuzz` raises this."""
ODD_VALUES = [
    *(None, True, False, 0, -1, 1, 2**31, 2**63, 10**400, 1.5, 1e308, float("nan")),
    *("", " ", "0", "-1", "NaN", "9" * 30, "\0", "\ud800", "\n", "é", "../x", "/", "A" * 70_000),
    *(
        "<@U1|",
        "<!date^x^{date}>",
        "<#|>",
        "```",
        ":+1::skin-tone-9:",
        "=",
        "AAAA",
        "a\nb\n\n— c d\n",
    ),
    *([], [[]], [None], [""], [1, 2, 3], ["a", "b", "c"], {}, {"": {}}, [{}], {"type": []}),
]


def chances(few):
    """A seeded generator for each case, of which each round has a few."""
    return map(random.Random, range(few * ROUNDS))


def mutated_bytes(chance, content):
    """Flip, drop, repeat or overwrite some bytes, or cut the file off."""
    at, size = chance.randrange(len(content)), chance.choice((1, 1, 2, 4, 8, 64))
    before, piece, after = content[:at], content[at : at + size], content[at + size :]
    flipped = bytes([piece[0] ^ 1 << chance.randrange(8)]) + piece[1:]
    new = chance.choice((flipped, flipped, b"", piece * 2, b"\xff" * size, bytes(size), None))
    return before if new is None else before + new + after


def mutated_json(chance, value):
    """Return a copy in which one value is odd, is another of its values, or is gone."""
    whole = [copy.deepcopy(value)]
    places = list(_places(whole))
    (holder, key), (other, other_key) = chance.choice(places), chance.choice(places)
    how = chance.random()
    if how < 0.15 and holder is not whole:
        del holder[key]
    else:
        holder[key] = copy.deepcopy(other[other_key] if how < 0.35 else chance.choice(ODD_VALUES))
    return whole[0]


def _places(holder):
    for key, value in holder.items() if isinstance(holder, dict) else enumerate(holder):
        yield holder, key
        if isinstance(value, dict | list):
            yield from _places(value)


@contextmanager
def crashes_raised():
    """In this process, a command's unexpected error is raised, and not merely logged."""

    def reraise(_):
        raise

    with mock.patch.object(main, "logger", mock.Mock(exception=reraise)):
        yield
