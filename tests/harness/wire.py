"""Each provider's requests, streams and errors."""

import secrets
from dataclasses import dataclass

MIDWAY = object()


@dataclass
class Asked:
    system: str
    turns: list
    """Each is ("user", text), ("assistant", text), ("call", id) or ("result", id, text)."""
    tools: list

    @property
    def text(self):
        return "\n".join(turn[-1] for turn in self.turns if turn[0] != "call")

    def is_paired(self):
        open_calls = []
        for kind, value, *_ in self.turns:
            if kind == "call":
                open_calls.append(value)
            elif kind == "result" and value in open_calls:
                open_calls.remove(value)
            elif kind == "result" or (kind == "user" and open_calls):
                return False
        return not open_calls


def _text(content):
    return (
        content if isinstance(content, str) else "".join(p.get("text", "") for p in content or ())
    )


def _halves(text):
    return text[: len(text) // 2], text[len(text) // 2 :]


class Chat:
    PINGS = False
    """Whether a ping is an event. Otherwise it is a comment."""

    def complaint(self, asked):
        """Why every provider of this protocol would refuse the request, if they would."""
        if len(asked.tools) > 128:
            return "Invalid 'tools': array too long. Expected an array with maximum length 128."
        return None if asked.is_paired() else "a tool call has no result"

    def call_ids(self, reply):
        """Some servers use one id for every call."""
        return ("call_1",) * len(reply.calls)

    def read(self, body):
        system, *messages = body["messages"]
        turns = []
        for message in messages:
            if message["role"] == "tool":
                turns.append(("result", message["tool_call_id"], _text(message["content"])))
            else:
                turns.append((message["role"], _text(message.get("content"))))
                turns += [("call", call["id"]) for call in message.get("tool_calls", ())]
        return Asked(
            system["content"], turns, [t["function"]["name"] for t in body.get("tools", ())]
        )

    def error(self, fail):
        return {
            "error": {"message": fail.message, "type": fail.type, "param": None, "code": fail.type}
        }

    def stream(self, reply):
        head = {"id": "chatcmpl-1", "object": "chat.completion.chunk", "created": 1, "model": "m"}

        def chunk(delta, finish=None):
            return head | {"choices": [{"index": 0, "delta": delta, "finish_reason": finish}]}

        for half in _halves(reply.reasoning) if reply.reasoning else ():
            yield chunk({"role": "assistant", "reasoning_content": half})
        first, rest = _halves(reply.text)
        yield from (
            chunk({"role": "assistant", "content": first}),
            MIDWAY,
            chunk({"content": rest}),
        )
        for index, (name, arguments) in enumerate(reply.calls):
            begun = {"index": index, "id": reply.call_ids[index], "type": "function"}
            if index == 0 and reply.signature:
                begun["extra_content"] = {"google": {"thought_signature": reply.signature}}
            yield chunk({"tool_calls": [begun | {"function": {"name": name, "arguments": ""}}]})
            yield chunk({"tool_calls": [{"index": index, "function": {"arguments": arguments}}]})
        if reply.refusal:
            yield chunk({"refusal": reply.refusal})
        yield chunk({}, reply.finish or ("tool_calls" if reply.calls else "stop"))
        used = dict(zip(("prompt_tokens", "completion_tokens"), reply.usage, strict=True))
        used["prompt_tokens_details"] = {"cached_tokens": min(reply.cached[0], reply.usage[0])}
        yield from (
            head | {"choices": [], "usage": used | {"total_tokens": sum(reply.usage)}},
            "[DONE]",
        )


class Responses(Chat):
    def call_ids(self, reply):
        return tuple(f"call_{secrets.token_hex(12)}" for _ in reply.calls)

    def read(self, body):
        system, *items = body["input"]
        turns = [
            ("call", item["call_id"])
            if item.get("type") == "function_call"
            else ("result", item["call_id"], _text(item["output"]))
            if item.get("type") == "function_call_output"
            else (item["role"], _text(item["content"]))
            for item in items
            if item.get("type") != "reasoning"
        ]
        return Asked(_text(system["content"]), turns, [t["name"] for t in body.get("tools", ())])

    def stream(self, reply):
        for number, event in enumerate(self._events(reply)):
            yield event if event is MIDWAY else event | {"sequence_number": number}

    def _events(self, reply):
        response = {
            "id": "resp_1",
            "object": "response",
            "created_at": 1,
            "model": "m",
            "output": [],
        }
        yield {"type": "response.created", "response": response | {"status": "in_progress"}}
        if reply.reasoning:
            item = {"type": "reasoning", "id": f"rs_{secrets.token_hex(8)}", "summary": []}
            yield {"type": "response.output_item.added", "output_index": 0, "item": item}
            item = item | {"encrypted_content": reply.signature}
            yield {"type": "response.output_item.done", "output_index": 0, "item": item}
        message = {"type": "message", "id": "msg_1", "role": "assistant", "content": []}
        yield {"type": "response.output_item.added", "output_index": 0, "item": message}
        delta = {
            "type": "response.output_text.delta",
            "item_id": "msg_1",
            "output_index": 0,
            "content_index": 0,
        }
        first, rest = _halves(reply.text)
        yield from (delta | {"delta": first}, MIDWAY, delta | {"delta": rest})
        for index, (name, arguments) in enumerate(reply.calls, 1):
            item = {
                "type": "function_call",
                "id": f"fc_{index}",
                "call_id": reply.call_ids[index - 1],
                "name": name,
            }
            yield {
                "type": "response.output_item.added",
                "output_index": index,
                "item": item | {"arguments": ""},
            }
            where = {"item_id": item["id"], "output_index": index}
            yield {"type": "response.function_call_arguments.delta", "delta": arguments} | where
        if reply.refusal:
            yield delta | {"type": "response.refusal.done", "refusal": reply.refusal}
        used = dict(zip(("input_tokens", "output_tokens"), reply.usage, strict=True))
        used["total_tokens"] = sum(reply.usage)
        used["input_tokens_details"] = {"cached_tokens": min(reply.cached[0], reply.usage[0])}
        yield {
            "type": "response.completed",
            "response": response | {"status": "completed", "usage": used},
        }


class Messages:
    PINGS = True

    def complaint(self, asked):
        if any(
            kind in ("user", "assistant") and not text.strip() for kind, text, *_ in asked.turns
        ):
            return "messages: text content blocks must contain non-whitespace text"
        ids = [turn[1] for turn in asked.turns if turn[0] == "call"]
        if len(set(ids)) < len(ids):
            return "messages: `tool_use` ids must be unique"
        return None if asked.is_paired() else "a tool call has no result"

    def call_ids(self, reply):
        return tuple(f"toolu_{secrets.token_hex(12)}" for _ in reply.calls)

    def read(self, body):
        turns = [
            ("call", block["id"])
            if block["type"] == "tool_use"
            else ("result", block["tool_use_id"], _text(block["content"]))
            if block["type"] == "tool_result"
            else (message["role"], block["text"])
            for message in body["messages"]
            for block in message["content"]
            if block["type"] not in ("thinking", "image")
        ]
        return Asked(_text(body["system"]), turns, [t["name"] for t in body.get("tools", ())])

    def error(self, fail):
        return {"type": "error", "error": {"type": fail.type, "message": fail.message}}

    def stream(self, reply):
        read, written = reply.cached
        used = {
            # Anthropic's input_tokens leaves out what was read from its cache or written to it.
            "input_tokens": reply.usage[0] - read - written,
            "cache_read_input_tokens": read,
            "cache_creation_input_tokens": written,
            "output_tokens": 1,
        }
        message = {"id": "msg_1", "type": "message", "role": "assistant", "model": "m"}
        yield {"type": "message_start", "message": message | {"content": [], "usage": used}}
        for index, (block, *deltas) in enumerate(self._blocks(reply)):
            yield {"type": "content_block_start", "index": index, "content_block": block}
            for delta in deltas:
                event = {"type": "content_block_delta", "index": index, "delta": delta}
                yield MIDWAY if delta is MIDWAY else event
            yield {"type": "content_block_stop", "index": index}
        stop = {"stop_reason": reply.finish or ("tool_use" if reply.calls else "end_turn")}
        if reply.refusal:
            details = {"type": "refusal", "explanation": reply.refusal}
            stop = {"stop_reason": "refusal", "stop_details": details}
        yield {"type": "message_delta", "delta": stop, "usage": {"output_tokens": reply.usage[1]}}
        yield {"type": "message_stop"}

    def _blocks(self, reply):
        """Each block as it starts, and then its deltas."""
        if reply.reasoning:
            yield (
                {"type": "thinking", "thinking": "", "signature": ""},
                *({"type": "thinking_delta", "thinking": h} for h in _halves(reply.reasoning)),
                {"type": "signature_delta", "signature": reply.signature},
            )
        first, rest = ({"type": "text_delta", "text": half} for half in _halves(reply.text))
        yield {"type": "text", "text": ""}, first, MIDWAY, rest
        for id, (name, arguments) in zip(reply.call_ids, reply.calls, strict=True):
            block = {"type": "tool_use", "id": id, "name": name, "input": {}}
            yield block, {"type": "input_json_delta", "partial_json": arguments}


PROTOCOLS = {
    "/v1/chat/completions": Chat(),
    "/v1/responses": Responses(),
    "/v1/messages": Messages(),
}
