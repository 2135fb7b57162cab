"""The envelopes of reverts, compactions, forks and changes to the workspace."""

from commands.sessions.model import transcript_events as transcript
from commands.sessions.model import workspace_events as workspace
from projections.frames.sessions.envelopes import Rendered, if_present, renders
from projections.sessions.transcript_views import turn_view
from projections.sessions.views import reverted_view


@renders(transcript.CompactionRequested)
def _compaction_requested(event: transcript.CompactionRequested) -> Rendered:
    return Rendered("compaction_started", run_id=event.run_id)


@renders(transcript.RevertRequested)
def _revert_requested(event: transcript.RevertRequested) -> Rendered:
    fields = {"message_index": event.message_index, "regenerate": event.regenerate}
    return Rendered("revert_started", fields, event.run_id)


@renders(transcript.TranscriptReverted)
def _reverted(event: transcript.TranscriptReverted) -> Rendered:
    return Rendered("transcript_reverted", reverted_view(event), event.run_id)


@renders(transcript.SessionForked)
def _forked(event: transcript.SessionForked) -> Rendered:
    fields = {"fork_session_id": event.fork_session_id, "message_index": event.message_index}
    return Rendered("session_forked", fields)


@renders(transcript.ForkStarted)
def _fork_started(event: transcript.ForkStarted) -> Rendered:
    fields = {"source_session_id": event.source_session_id, "message_index": event.message_index}
    return Rendered("session_forked_from", fields)


@renders(transcript.WordsCopied)
def _words_copied(event: transcript.WordsCopied) -> Rendered:
    return Rendered("transcript_words_copied", {"user_id": event.user_id})


@renders(transcript.MessageCopied)
def _message_copied(event: transcript.MessageCopied) -> Rendered:
    message = transcript.message_of(event)
    assert message
    fields = {"message_index": event.message_index, "created_at": event.created_at}
    return Rendered("transcript_message_copied", {**fields, "message": turn_view(message)})


@renders(workspace.WorkspaceCheckpointed)
def _checkpointed(event: workspace.WorkspaceCheckpointed) -> Rendered:
    fields = {"commit_sha": event.commit_sha, **if_present(error=event.error)}
    return Rendered("workspace_checkpointed", fields, event.run_id)


@renders(workspace.RevisionRecorded)
def _revision_recorded(event: workspace.RevisionRecorded) -> Rendered:
    fields = {
        "id": event.originator_version,
        "kind": event.kind,
        "base_sha": event.base_sha,
        "commit_sha": event.commit_sha,
        "additions": event.additions,
        "deletions": event.deletions,
        "changed_files": event.changed_files,
        "transcript_len": event.transcript_len,
    }
    return Rendered("workspace_revision_recorded", fields, event.run_id)


@renders(workspace.RevisionRequested)
def _revision_requested(event: workspace.RevisionRequested) -> Rendered:
    return Rendered("workspace_revision_requested", run_id=event.run_id)


@renders(workspace.RevisionFailed)
def _revision_failed(event: workspace.RevisionFailed) -> Rendered:
    return Rendered("workspace_revision_failed", if_present(error=event.error), event.run_id)


@renders(workspace.WorkspaceCommitted)
def _committed(event: workspace.WorkspaceCommitted) -> Rendered:
    fields = {"sha": event.commit_sha, **if_present(branch=event.branch)}
    return Rendered("workspace_committed", fields)


@renders(workspace.BranchSwitched)
def _branch_switched(event: workspace.BranchSwitched) -> Rendered:
    fields = {"created": event.created, **if_present(branch=event.branch)}
    return Rendered("workspace_branch_switched", fields)
