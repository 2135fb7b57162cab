"""The envelopes of a run's steps."""

from commands.sessions.model import run_events as run
from infra import clock
from infra.text import preview
from projections.frames.sessions.envelopes import Rendered, agent_event, if_present, renders
from projections.sessions.transcript_views import reasoning_of, tool_call_views
from projections.sessions.views import usage_view


@renders(run.RunStarted)
def _run_started(event: run.RunStarted) -> Rendered:
    fields = {
        "origin": event.origin,
        "message_index": event.message_index,
        "prompt_preview": preview(event.prompt),
        "started_at_epoch_ms": clock.to_milliseconds(event.at),
    }
    return Rendered("run_started", fields | if_present(prompt=event.prompt), event.run_id)


@renders(run.RunSteered)
def _run_steered(event: run.RunSteered) -> Rendered:
    fields = {"message_index": event.message_index, **if_present(prompt=event.prompt)}
    return Rendered("run_steered", fields, event.run_id)


@renders(run.SkillLoaded)
def _skill_loaded(event: run.SkillLoaded) -> Rendered:
    fields = {"prompt_index": event.prompt_index, **if_present(name=event.name)}
    return Rendered("run_skill_loaded", fields, event.run_id)


@renders(run.RunClaimed)
def _run_claimed(event: run.RunClaimed) -> Rendered:
    return Rendered("run_claimed", {"worker": event.worker}, event.run_id)


@renders(run.RunSuspended)
def _run_suspended(event: run.RunSuspended) -> Rendered:
    return Rendered("run_suspended", run_id=event.run_id)


@renders(run.RunResumed)
def _run_resumed(event: run.RunResumed) -> Rendered:
    return Rendered("run_resumed", {"verdict": event.verdict}, event.run_id)


@renders(run.AssistantReplied)
def _assistant_replied(event: run.AssistantReplied) -> Rendered:
    fields = {
        "message_index": event.message_index,
        "tool_calls": tool_call_views(event.tool_calls),
        **if_present(content=event.content, reasoning=reasoning_of(event.original)),
    }
    return agent_event("assistant_message", fields, event.run_id)


@renders(run.ToolStarted)
def _tool_started(event: run.ToolStarted) -> Rendered:
    fields = {
        "call_id": event.tool_call_id,
        "name": event.name or "",
        "args_preview": event.args_preview or "",
    }
    return agent_event("tool_call_started", fields, event.run_id)


@renders(run.ToolFinished)
def _tool_finished(event: run.ToolFinished) -> Rendered:
    fields = {
        "call_id": event.tool_call_id,
        "name": event.name or "",
        "content_preview": preview(event.content),
        "is_error": event.is_error,
        "message_index": event.message_index,
        **if_present(content=event.content, diff=event.diff),
        **if_present(exit_code=event.exit_code, command_status=event.command_status),
    }
    return agent_event("tool_call_finished", fields, event.run_id)


@renders(run.ThreadsPlanned)
def _threads_planned(event: run.ThreadsPlanned) -> Rendered:
    return Rendered("run_threads_planned", if_present(plan=event.plan), event.run_id)


@renders(run.ModelCalled)
def _model_called(event: run.ModelCalled) -> Rendered:
    fields = {
        "provider": event.provider,
        "model": event.model,
        "input_estimate": event.input_estimate,
    }
    return Rendered("run_model_called", fields, event.run_id)


@renders(run.ModelCallFailed)
def _model_call_failed(event: run.ModelCallFailed) -> Rendered:
    fields = {"retry_at": event.retry_at, **if_present(message=event.message)}
    return Rendered("run_model_call_failed", fields, event.run_id)


@renders(run.UsageCounted)
def _usage_counted(event: run.UsageCounted) -> Rendered:
    fields = {
        "provider": event.provider,
        "model": event.model,
        "agent_id": event.agent_id,
        "user_id": event.user_id,
        "usage": usage_view(event.tokens),
        "estimated": event.estimated,
        "cost": event.cost,
    }
    return agent_event("token_usage_updated", fields, event.run_id)


@renders(run.TranscriptSummarized)
def _transcript_summarized(event: run.TranscriptSummarized) -> Rendered:
    fields = {
        "covers_upto": event.covers_upto,
        **if_present(summary=event.summary, prompt=event.prompt),
    }
    return Rendered("run_summarized", fields, event.run_id)


@renders(run.RunCompleted)
def _run_completed(event: run.RunCompleted) -> Rendered:
    return Rendered("run_completed", if_present(response=event.response), event.run_id)


@renders(run.RunFailed)
def _run_failed(event: run.RunFailed) -> Rendered:
    fields = {"failure": event.failure, **if_present(message=event.message)}
    return Rendered("run_failed", fields, event.run_id)


@renders(run.RunCancelled)
def _run_cancelled(event: run.RunCancelled) -> Rendered:
    return Rendered("run_cancelled", run_id=event.run_id)
