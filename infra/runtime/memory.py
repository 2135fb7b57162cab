"""How much memory a value holds, so that a cache can be bounded in bytes."""

import gc
import sys
from enum import Enum
from types import NoneType

MAX_DEPTH, MAX_PARTS = 12, 64
_SHARED = (NoneType, bool, type, Enum)


def bytes_held(value: object, depth: int = MAX_DEPTH) -> int:
    """Estimate the size of a value and all that is in it. A long collection is only sampled."""
    if type(value) is str or not depth:
        return sys.getsizeof(value)
    if isinstance(value, _SHARED):
        return 0
    parts = gc.get_referents(value)
    step = len(parts) // MAX_PARTS + 1
    return sys.getsizeof(value) + step * sum([bytes_held(one, depth - 1) for one in parts[::step]])
