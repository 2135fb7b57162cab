"""Each provider's requests, streams and errors."""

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

        first, rest = _halves(reply.text)
        yield from (
            chunk({"role": "assistant", "content": first}),
            MIDWAY,
            chunk({"content": rest}),
        )
        for index, (name, arguments) in enumerate(reply.calls):
            begun = {"index": index, "id": "call_1", "type": "function"}
            yield chunk({"tool_calls": [begun | {"function": {"name": name, "arguments": ""}}]})
            yield chunk({"tool_calls": [{"index": index, "function": {"arguments": arguments}}]})
        yield chunk({}, reply.finish or ("tool_calls" if reply.calls else "stop"))
        used = dict(zip(("prompt_tokens", "completion_tokens"), reply.usage, strict=True))
        yield from (
            head | {"choices": [], "usage": used | {"total_tokens": sum(reply.usage)}},
            "[DONE]",
        )


class Responses(Chat):
    def read(self, body):
        system, *items = body["input"]
        turns = [
            ("call", item["call_id"])
            if item.get("type") == "function_call"
            else ("result", item["call_id"], _text(item["output"]))
            if item.get("type") == "function_call_output"
            else (item["role"], _text(item["content"]))
            for item in items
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
                "call_id": f"call_{index}",
                "name": name,
            }
            yield {
                "type": "response.output_item.added",
                "output_index": index,
                "item": item | {"arguments": ""},
            }
            where = {"item_id": item["id"], "output_index": index}
            yield {"type": "response.function_call_arguments.delta", "delta": arguments} | where
        used = dict(zip(("input_tokens", "output_tokens"), reply.usage, strict=True))
        used |= {"total_tokens": sum(reply.usage), "input_tokens_details": {"cached_tokens": 2}}
        yield {
            "type": "response.completed",
            "response": response | {"status": "completed", "usage": used},
        }


class Messages:
    def read(self, body):
        turns = [
            ("call", block["id"])
            if block["type"] == "tool_use"
            else ("result", block["tool_use_id"], _text(block["content"]))
            if block["type"] == "tool_result"
            else (message["role"], block["text"])
            for message in body["messages"]
            for block in message["content"]
        ]
        return Asked(_text(body["system"]), turns, [t["name"] for t in body.get("tools", ())])

    def error(self, fail):
        return {"type": "error", "error": {"type": fail.type, "message": fail.message}}

    def stream(self, reply):
        # Anthropic's input_tokens leaves out what was read from its cache.
        used = {
            "input_tokens": reply.usage[0] - 2,
            "cache_read_input_tokens": 2,
            "output_tokens": 1,
        }
        message = {
            "id": "msg_1",
            "type": "message",
            "role": "assistant",
            "model": "m",
            "content": [],
        }
        yield {"type": "message_start", "message": message | {"usage": used}}
        yield {
            "type": "content_block_start",
            "index": 0,
            "content_block": {"type": "text", "text": ""},
        }
        first, rest = (
            {
                "type": "content_block_delta",
                "index": 0,
                "delta": {"type": "text_delta", "text": half},
            }
            for half in _halves(reply.text)
        )
        yield from (first, MIDWAY, rest, {"type": "content_block_stop", "index": 0})
        for index, (name, arguments) in enumerate(reply.calls, 1):
            block = {"type": "tool_use", "id": f"toolu_{index}", "name": name, "input": {}}
            yield {"type": "content_block_start", "index": index, "content_block": block}
            delta = {"type": "input_json_delta", "partial_json": arguments}
            yield {"type": "content_block_delta", "index": index, "delta": delta}
            yield {"type": "content_block_stop", "index": index}
        stop = {"stop_reason": "tool_use" if reply.calls else "end_turn"}
        yield {"type": "message_delta", "delta": stop, "usage": {"output_tokens": reply.usage[1]}}
        yield {"type": "message_stop"}


PROTOCOLS = {
    "/v1/chat/completions": Chat(),
    "/v1/responses": Responses(),
    "/v1/messages": Messages(),
}
