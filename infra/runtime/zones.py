"""Time zones, from the `tzdata` package, so that nodes agree whatever their systems have."""

import re
from functools import cache
from importlib import resources
from zoneinfo import ZoneInfo

from infra.text import MAX_NAME, nearest


@cache
def _zone_names() -> dict[str, str]:
    """Map each zone's name in lower case to the name itself."""
    names = resources.files("tzdata").joinpath("zones").read_text().split()
    return {name.lower(): name for name in names}


@cache
def zone_named(name: str) -> ZoneInfo:
    with resources.files("tzdata").joinpath(f"zoneinfo/{name}").open("rb") as file:
        return ZoneInfo.from_file(file, key=name)


def known_zone(typed: str) -> str:
    """Return a zone's name as it is spelt, or raise `ValueError`."""
    # In a URL, the unescaped + of Etc/GMT+5 arrives as a space.
    names, wanted = _zone_names(), re.sub(r" (?=\d)", "+", typed.strip().lower()).replace(" ", "_")
    if wanted in names:
        return names[wanted]
    # Someone who types only a city is nearest to that city's zone, however long its region is.
    cities = {name.rpartition("/")[2]: name for name in names.values() if "/" in name}
    city = nearest(wanted[:MAX_NAME].rpartition("/")[2], cities) if wanted[-1:].isalpha() else None
    hint = f"Did you mean {cities[city]}?" if city else "Give an IANA name, such as Europe/Berlin."
    raise ValueError(f"{typed[:MAX_NAME]} is not a known time zone. {hint}")
