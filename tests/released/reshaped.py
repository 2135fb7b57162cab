"""Release 0.1.0's session answers, in the shapes that the changelog says they have now."""

from infra import clock


def reshaped(old):
    """Return one JSON object with its facts under their new names. Any other stays as it is."""
    match old:
        case {"type": "permission_mode_changed"}:
            return old | {"type": "permission_approval_mode_changed"}
        case {"type": "permission_asked"}:
            return {"type": old["type"], "request": _request(old)}
        case {"type": "tool_call_started" | "tool_call_finished", "tool_call_id": id, **rest}:
            return rest | {"call_id": id}
        case {"type": "token_usage_updated", "input_tokens": read, "output_tokens": wrote, **rest}:
            usage = {"input_tokens": read, "output_tokens": wrote, "total_tokens": read + wrote}
            return rest | {"usage": usage}
        case {"run_id": _, "started_at": at, **rest}:
            return rest | {
                "run_id": old["run_id"],
                "started_at_epoch_ms": clock.to_milliseconds(at),
            }
        case {"approval_mode": _, "requests": requests, "grants": grants}:
            return old | {
                "requests": [*map(_request, requests)],
                "grants": [*map(_resource, grants)],
            }
    return old


def _request(old):
    same = {name: old[name] for name in ("session_id", "tool")}
    return same | {"id": old["request_id"], "resources": [_resource(old)]}


def _resource(old):
    return {"action": old["tool"], "resource": old["command"]}
