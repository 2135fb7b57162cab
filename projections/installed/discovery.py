"""Finding and importing the read models that are registered under our entry point."""

import sys
from collections import Counter
from collections.abc import Collection
from contextlib import redirect_stdout
from importlib.metadata import EntryPoint, entry_points
from typing import NamedTuple

from projections.installed.adapter import InstalledProjection, fault_in
from threadlog import ReadModel, ReadModelError
from threadlog._tables import check_name
from threadlog_main import PACKAGES

GROUP = "threadlog.projections"


class Installed(NamedTuple):
    projections: dict[str, InstalledProjection]
    faults: dict[str, str]
    """Why each of the others cannot be used, by its name."""


def discover(reserved: Collection[str]) -> Installed:
    """Import every registered read model. Nothing that a package does makes this raise."""
    found = Installed({}, {})
    try:
        points = sorted(entry_points(group=GROUP), key=lambda point: point.name)
    except Exception as error:
        found.faults[GROUP] = f"some package's entry points cannot be read: {error}"
        return found
    claims = Counter(point.name for point in points)
    for point in points:
        name = point.name
        if name in reserved or claims[name] > 1:
            owner = "Threadlog" if name in reserved else "another package"
            package = point.dist.name if point.dist else point.module
            found.faults[f"{name} ({package})"] = f"{owner} has a read model named {name}"
            continue
        try:
            found.projections[name] = _load(point)
        except KeyboardInterrupt:
            raise
        except BaseException as error:
            # No event has been read yet, so the error's own message holds nothing of a user's.
            found.faults[name] = f"cannot load {point.value}: {fault_in(error, quote=True)}"
    return found


def _load(point: EntryPoint) -> InstalledProjection:
    check_name("read model", point.name)
    if (package := point.module.partition(".")[0]) in PACKAGES:
        raise ReadModelError(f"the server has a package named {package}, so rename yours")
    # Programs parse what our commands print, so a package's own output goes elsewhere.
    with redirect_stdout(sys.stderr):
        model = point.load()
    if not isinstance(model, ReadModel):
        raise ReadModelError(f"it is a {type(model).__name__}, not a threadlog.ReadModel")
    return InstalledProjection(point.name, model)
