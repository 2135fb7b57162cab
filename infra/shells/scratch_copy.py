"""Copying a sandbox's own folder for a fork, since that folder is removed with its session."""

import subprocess

from infra.errors import Conflict
from infra.ids import new_id
from infra.settings import Settings
from infra.shells.location import WorkLocation
from infra.shells.sandbox import remove_scratch, scratch_path


def with_own_scratch(location: WorkLocation, settings: Settings) -> WorkLocation:
    """Return the location for a fork. This blocks."""
    if not location.scratch:
        return location
    copy = str(scratch_path(settings.data_dir, new_id()))
    # Unlike `shutil`, `cp` copies a pipe or a socket as what it is.
    command = ["cp", "-a", "--", location.scratch, copy]
    done = subprocess.run(command, capture_output=True, errors="replace", check=False)
    if done.returncode:
        remove_scratch(copy)
        raise Conflict(f"The sandbox's folder could not be copied: {done.stderr[-500:].strip()}")
    return location._replace(scratch=copy)
