"""A project's sessions, replayed from the log, so that deleting it does not need a worker."""

from itertools import islice

from commands.sessions.workdirs import Workdir, WorkdirSessionsChanged
from infra.log.codec import decode
from infra.log.recorder import Recorder
from projections.audit.revisions import rows_of


def session_ids_of(recorder: Recorder, workdir: Workdir) -> list[str]:
    """Return the ids of the project's sessions at its version, oldest first. This blocks.

    A deleted project still has those that it has released.
    """
    ids: dict[str, None] = {}
    for event in map(decode, islice(rows_of(recorder, workdir.key), workdir.version)):
        if isinstance(event, WorkdirSessionsChanged):
            ids.pop(event.session_id, None)
            if event.attached:
                ids[event.session_id] = None
    return list(ids)
