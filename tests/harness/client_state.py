"""What a client holds, and how it keeps that current from frames, as the manual tells it to."""

# A frame carries only these fields of a channel or a run. For the others, a client reads again.
CHANNEL = ("type", "visibility", "projectId", "teamId", "defaultThreadId", "userIds", "agentIds")
RUN = ("agentId", "channelId", "threadId", "triggerMessageId", "status", "replyMessageId")
INBOX_CHANGE = ("delivery", "status", "target_run_id", "delivered_run_id")


def read_workspace(person):
    """Read all the state that the frames of `/api/events/stream` carry. Each part is by id."""
    state = {"channels": {}, "members": {}, "threads": {}, "messages": {}}
    for channel in person.everything("/api/channels", includeArchived=True):
        id, path = channel["id"], f"/api/channels/{channel['id']}"
        state["channels"][id] = _channel(channel)
        state["members"][id] = {one["userId"] for one in person.everything(f"{path}/members")}
        for thread in person.everything(f"{path}/threads"):
            state["threads"][thread["id"]] = {"channelId": id, "title": thread["title"]}
            state["messages"][thread["id"]] = _read_messages(person, thread["id"])
    state["me"] = person.id
    state["alerts"] = {one["id"]: _alert(one) for one in person.everything("/api/alerts")}
    state["followed"] = {one["rootMessageId"] for one in person.everything("/api/threads/activity")}
    state["runs"] = {run["id"]: _pick(run, RUN) for run in person.everything("/api/runs")}
    state["approvals"] = {one["id"]: one for one in person.everything("/api/approvals")}
    state["handles"] = _Handles(
        (one["id"], one["handle"]) for one in person.everything("/api/users")
    )
    return state


class _Handles(dict):
    """No frame announces a new person, so a fresh read may have more than a client holds."""

    def __eq__(self, fresh):
        return self.items() <= fresh.items()


def _read_messages(person, thread_id, **query):
    """A thread's messages, or one message's replies. Order counts when these are compared."""
    messages = person.everything(f"/api/threads/{thread_id}/messages", order="asc", **query)
    for message in messages:
        given, count = message["reactions"], message.pop("replyCount")
        assert all(one["count"] == len(one["userIds"]) for one in given)
        message["reactions"] = {(one["emoji"], id) for one in given for id in one["userIds"]}
        replies = _read_messages(person, thread_id, rootMessageId=message["id"]) if count else []
        assert len(replies) == count
        message["replies"] = replies
    return messages


def _with_replies(messages):
    return [one for message in messages for one in (message, *message["replies"])]


def _message(state, thread_id, id):
    found = [one for one in _with_replies(state["messages"][thread_id]) if one["id"] == id]
    assert len(found) == 1, f"the client holds message {id} {len(found)} times"
    return found[0]


def _channel(shown):
    # A direct channel has no label of its own. A list shows the other person's name instead.
    label = None if shown["type"] == "dm" else shown["label"]
    unset = {name: shown.get(name) for name in ("archivedAt", "topic", "description")}
    return _pick(shown, CHANNEL) | unset | {"label": label, "muted": shown.get("muted", False)}


def _alert(shown):
    # A client shows the current names, which other frames change.
    return _pick(shown, shown.keys() - {"channelLabel", "actorDisplayName"})


def _drop_alerts(state, **gone):
    state["alerts"] = {id: one for id, one in state["alerts"].items() if gone.items() - one.items()}


def _pick(fields, names):
    return {name: fields[name] for name in names}


def apply_to_workspace(state, frame):
    """Change what `read_workspace` returned. A frame that is unknown or out of place fails."""
    shown = frame.data
    match frame.event:
        case "channel.created":
            id = shown["channelId"]
            assert id not in state["channels"], frame
            state["channels"][id], state["members"][id] = _channel(shown), set()
            _add_thread(state, id, shown["defaultThreadId"], None)
        case "channel.updated" if "thread" in shown:
            _add_thread(state, shown["channelId"], shown["thread"]["id"], shown["thread"]["title"])
        case "channel.updated" if "leftUserId" in shown:
            state["members"][shown["channelId"]].remove(shown["leftUserId"])
        case "channel.updated":
            state["channels"][shown["channelId"]] |= _pick(shown, shown.keys() - {"channelId"})
        case "channel.joined":
            state["members"][shown["channelId"]].add(shown["userId"])
        case "channel.removed":
            _drop_channel(state, shown["channelId"])
        case "message.new":
            thread_id, root_id = shown["threadId"], shown["rootMessageId"]
            root = root_id and _message(state, thread_id, root_id)
            siblings = root["replies"] if root else state["messages"][thread_id]
            siblings.append(shown | {"reactions": set(), "replies": []})
            if root:
                wrote_root = root["userId"] == state["me"] and len(siblings) == 1
                if shown["userId"] == state["me"] or wrote_root:
                    state["followed"].add(root_id)
        case "message.updated":
            _message(state, shown["threadId"], shown["id"]).update(shown)
        case "message.deleted":
            _message(state, shown["threadId"], shown["id"]).update(shown, reactions=set())
            _drop_alerts(state, id=shown["id"])
        case "alert.created":
            assert shown["id"] not in state["alerts"], frame
            state["alerts"][shown["id"]] = _alert(shown)
        case "alert.read":
            for alert in state["alerts"].values():
                if shown["all"] or alert["id"] in shown["ids"]:
                    alert["readAt"] = alert["readAt"] or shown["readAt"]
        case "thread.followed":
            change = state["followed"].add if shown["following"] else state["followed"].discard
            change(shown["rootMessageId"])
        case "message.reaction":
            reactions = _message(state, shown["threadId"], shown["messageId"])["reactions"]
            change = reactions.add if shown["added"] else reactions.remove
            change((shown["emoji"], shown["userId"]))
        case "run.updated":
            state["runs"][shown["runId"]] = _pick(shown, RUN)
        case "approval.needed" | "approval.resolved" | "approval.erased":
            assert (shown["id"] in state["approvals"]) == (frame.event != "approval.needed")
            state["approvals"][shown["approvalId"]] = _pick(shown, shown.keys() - {"approvalId"})
            if frame.event == "approval.resolved":
                _drop_alerts(state, approvalId=shown["approvalId"])
        case "user.updated" | "user.erased":
            state["handles"][shown["userId"]] = shown["handle"]
            if frame.event == "user.erased":
                del state["handles"][shown["userId"]]
            author = {"id": shown["userId"], "displayName": shown["displayName"]}
            for messages in state["messages"].values():
                for message in _with_replies(messages):
                    if message["author"]["id"] == author["id"]:
                        message["author"] = author
        case "thread.read":
            pass  # No list shows a read marker.
        case _:
            raise AssertionError(f"this client does not know what to do with {frame}")


def _add_thread(state, channel_id, id, title):
    assert id not in state["threads"]
    state["threads"][id], state["messages"][id] = {"channelId": channel_id, "title": title}, []


def _drop_channel(state, channel_id):
    del state["channels"][channel_id], state["members"][channel_id]
    for thread_id, thread in state["threads"].items():
        if thread["channelId"] == channel_id:
            state["followed"] -= {message["id"] for message in state["messages"][thread_id]}
    for part in ("threads", "runs", "approvals", "alerts"):
        state[part] = {id: its for id, its in state[part].items() if its["channelId"] != channel_id}
    state["messages"] = {id: state["messages"][id] for id in state["threads"]}


def new_session_state():
    return {"sequence_id": 0, "transcript": [], "inbox": {}}


def read_session(session):
    """Read the state that a session's frames carry. The session must not be changing."""
    snapshot = session.get(message_limit=0)
    # An orchestrator has no inbox, and a delegate's is not shown.
    has_inbox = snapshot["metadata"]["behavior"] != "orchestrator" and not snapshot["lineage"]
    return {
        "sequence_id": snapshot["thread_event_boundary"]["sequence_id"],
        "transcript": session.get("/messages")["messages"],
        "inbox": {item["id"]: item for item in session.get("/inbox")} if has_inbox else {},
    }


def apply_to_session(state, envelope):
    """Change what `read_session` returned. An envelope that is repeated or missed fails."""
    state["sequence_id"] += 1
    assert envelope["sequence_id"] == state["sequence_id"], envelope
    event = envelope["event"].get("event", envelope["event"])
    match event["type"]:
        case "run_started" | "run_steered":
            state["transcript"].append({"role": "user", "content": event["prompt"]})
        case "assistant_message":
            said = _pick(event, event.keys() & {"tool_calls", "reasoning"})
            state["transcript"].append(
                {"role": "assistant", "content": event["content"] or "", **said}
            )
        case "tool_call_finished":
            result = _pick(event, event.keys() & {"content", "is_error", "diff"})
            state["transcript"].append({"role": "tool", "tool_call_id": event["call_id"], **result})
        case "transcript_message_copied":
            state["transcript"].append(event["message"])
        case "transcript_reverted":
            del state["transcript"][event["transcript_len"] :]
        case "inbox_added":
            state["inbox"][event["item_id"]] = {
                **_pick(event, ("delivery", "prompt", "origin", "target_run_id")),
                "session_id": envelope["session_id"],
                "id": event["item_id"],
                "status": "pending",
                "delivered_run_id": None,
                "version": 0,
                "created_at": envelope["at"],
                "updated_at": envelope["at"],
            }
        case "inbox_updated":
            changed = {"version": event["item_version"], "updated_at": envelope["at"]}
            state["inbox"][event["item_id"]] |= _pick(event, INBOX_CHANGE) | changed
