"""A strict, scripted server for Anthropic's Messages API. It takes the same scripts as `WireServer`."""

import json
import re

from tests.support.wire import Raw, WireServer, halves, whole, words

FIELDS = {
    *("model", "messages", "max_tokens", "system", "tools", "tool_choice", "stream", "thinking", "metadata"),
    *("temperature", "top_p", "top_k", "stop_sequences", "output_config", "cache_control"),
}
BLOCK_FIELDS = {
    "text": {"text"},
    "image": {"source"},
    "document": {"source", "title"},
    "thinking": {"thinking", "signature"},
    "redacted_thinking": {"data"},
    "tool_use": {"id", "name", "input"},
    "tool_result": {"tool_use_id", "content", "is_error"},
}
USAGE = {"input_tokens": 3, "cache_read_input_tokens": 40, "cache_creation_input_tokens": 7}


def signature(thinking):
    return f"signed{len(thinking)}=="


def event(kind, **fields):
    data = json.dumps({"type": kind, **fields}, ensure_ascii=False)
    return f"event: {kind}\ndata: {data}\n\n".encode(errors="backslashreplace")


def block(index, start, *deltas):
    pieces = [event("content_block_delta", index=index, delta=delta) for delta in deltas]
    opening = event("content_block_start", index=index, content_block=start)
    return [opening, *pieces, event("content_block_stop", index=index)]


def message(content=(), stop=None):
    head = {"id": "msg_1", "type": "message", "role": "assistant", "model": "claude", "content": content}
    return {**head, "stop_reason": stop, "stop_sequence": None, "usage": {**USAGE, "output_tokens": 5}}


def ending(stop):
    return event("message_delta", delta={"stop_reason": stop}, usage={"output_tokens": 5})


class AnthropicServer(WireServer):
    chat_path = "/v1/messages"
    api_type = "anthropic"
    model = "claude-sonnet-4-6"
    cut = staticmethod(words)
    """How streamed text is divided."""

    def backend(self, **fields):
        return super().backend(**{"api_type": self.api_type, "models": [self.model], **fields})

    def refusal(self, status, text):
        return whole({"type": "error", "error": {"type": "invalid_request_error", "message": text}}, status)

    def request_fault(self, request, path, headers):
        if "anthropic-version" not in headers or "max_tokens" not in request:
            return "anthropic-version and max_tokens are required."
        if extra := request.keys() - FIELDS:
            return f"Extra inputs are not permitted: {extra}"
        if json.dumps(request).count('"cache_control"') > 4:
            return "A maximum of 4 blocks with cache_control may be provided."
        if any(tool["input_schema"].get("type") != "object" for tool in request.get("tools", ())):
            return "A tool's input_schema must be an object."
        seen, unanswered = set(), set()
        for turn in request["messages"]:
            content = turn["content"]
            blocks = [{"type": "text", "text": content}] if isinstance(content, str) else content
            if turn.keys() != {"role", "content"} or turn["role"] not in ("user", "assistant") or not blocks:
                return f"The message is empty or malformed: {turn}"
            if fault := next(filter(None, map(_block_fault, blocks)), None):
                return fault
            results = [item["tool_use_id"] for item in blocks if item["type"] == "tool_result"]
            leading = [item.get("tool_use_id") for item in blocks[: len(results)]]
            if sorted(results) != sorted(unanswered) or leading != results:
                return "Each tool_use needs one tool_result at the start of the next message."
            ids = [item["id"] for item in blocks if item["type"] == "tool_use"]
            if len(unanswered := set(ids)) < len(ids) or seen & unanswered:
                return "tool_use ids must be unique."
            seen |= unanswered
        return "The last tool_use has no tool_result." if unanswered else None

    def render(self, turn, request, path):
        stop = {"length": "max_tokens", "content_filter": "refusal", "stop": "end_turn"}.get(turn.finish)
        stop = stop or ("tool_use" if turn.calls else "end_turn")
        content, streamed = [], []
        if thinking := turn.reasoning:
            content.append({"type": "thinking", "thinking": thinking, "signature": signature(thinking)})
            deltas = [{"type": "thinking_delta", "thinking": part} for part in self.cut(thinking)]
            deltas.append({"type": "signature_delta", "signature": signature(thinking)})
            streamed.append(({"type": "thinking", "thinking": "", "signature": ""}, *deltas))
            content.append({"type": "redacted_thinking", "data": "hidden=="})
            streamed.append((content[-1],))
        if turn.text:
            content.append({"type": "text", "text": turn.text})
            deltas = [{"type": "text_delta", "text": part} for part in self.cut(turn.text)]
            streamed.append(({"type": "text", "text": ""}, *deltas))
        for item in map(self.render_call, turn.calls):
            name, arguments = item["function"].values()
            start = {"type": "tool_use", "id": item["id"], "name": name, "input": {}}
            if not request.get("stream"):
                content.append({**start, "input": json.loads(arguments)})
            parts = ["", *halves(arguments)]
            streamed.append((start, *[{"type": "input_json_delta", "partial_json": part} for part in parts]))
        if not request.get("stream"):
            return whole(message(content, stop))
        chunks = [event("message_start", message=message()), event("ping")]
        for index, parts in enumerate(streamed):
            chunks += block(index, *parts)
        return Raw([*chunks, ending(stop), event("message_stop")])


def _block_fault(item):
    kind = item["type"]
    if extra := item.keys() - BLOCK_FIELDS.get(kind, set()) - {"type", "cache_control"}:
        return f"Extra inputs are not permitted in {kind}: {extra}"
    if kind == "text" and not item["text"].strip():
        return "Text content blocks must contain non-whitespace text."
    if kind == "thinking" and (
        item.get("signature") != signature(item["thinking"]) or "cache_control" in item
    ):
        return "Invalid `signature` in `thinking` block."
    if kind == "tool_use" and not (re.fullmatch(r"[\w-]+", item["id"]) and isinstance(item["input"], dict)):
        return "A tool_use needs a plain id, and an object as its input."
    return None
