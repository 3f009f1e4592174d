"""The wire formats of the three model APIs: what a request holds, and how to answer it."""

import json
from dataclasses import dataclass
from typing import Any, Iterator, Protocol
from uuid import uuid4

Json = dict[str, Any]


@dataclass(frozen=True)
class Call:
    """A tool call. Its input is plain text for OpenAI's custom tools."""

    tool: str
    input: Json | str


# The model either calls a tool, or says something and so ends its turn.
Answer = Call | str


@dataclass(frozen=True)
class Message:
    """One entry of the conversation that an agent sends."""

    from_model: bool
    text: str


def text_in(value: Any) -> str:
    """Joins every string in a JSON value, so that text is found wherever an agent puts it."""

    def strings(value: Any) -> Iterator[str]:
        if isinstance(value, str):
            yield value
        elif isinstance(value, list):
            for item in value:
                yield from strings(item)
        elif isinstance(value, dict):
            yield from strings([item for key, item in value.items() if key not in LABELS])

    return "\n".join(strings(value))


LABELS = {"type", "role", "id", "call_id", "tool_use_id", "cache_control"}


class Api(Protocol):
    """A model API."""

    def messages(self, body: Json) -> list[Message]:
        """Returns the conversation, with the system prompt first."""

    def tools(self, body: Json) -> Any:
        """Returns the definitions of the tools on offer."""

    def whole(self, body: Json, answer: Answer) -> Json:
        """Returns the response to a request that is not streamed."""

    def events(self, body: Json, answer: Answer) -> list[Json]:
        """Returns the events of a streamed response."""


class Anthropic:
    """Anthropic's Messages API."""

    def messages(self, body: Json) -> list[Message]:
        conversation = [Message(item["role"] == "assistant", text_in(item)) for item in body["messages"]]
        return [Message(False, text_in(body.get("system"))), *conversation]

    def tools(self, body: Json) -> Any:
        return body.get("tools", [])

    def whole(self, body: Json, answer: Answer) -> Json:
        block: Json = {"type": "text", "text": answer}
        if isinstance(answer, Call):
            block = {"type": "tool_use", "id": f"toolu_{uuid4().hex}", "name": answer.tool, "input": answer.input}
        return {
            "type": "message",
            "id": f"msg_{uuid4().hex}",
            "role": "assistant",
            "model": body["model"],
            "content": [block],
            "stop_reason": "tool_use" if isinstance(answer, Call) else "end_turn",
            "usage": {"input_tokens": 1, "output_tokens": 1},
        }

    def events(self, body: Json, answer: Answer) -> list[Json]:
        message = self.whole(body, answer)
        if isinstance(answer, Call):
            empty: Json = {"input": {}}
            delta = {"type": "input_json_delta", "partial_json": json.dumps(answer.input)}
        else:
            empty, delta = {"text": ""}, {"type": "text_delta", "text": answer}
        return [
            {"type": "message_start", "message": message | {"content": [], "stop_reason": None}},
            {"type": "content_block_start", "index": 0, "content_block": message["content"][0] | empty},
            {"type": "content_block_delta", "index": 0, "delta": delta},
            {"type": "content_block_stop", "index": 0},
            {"type": "message_delta", "delta": {"stop_reason": message["stop_reason"]}, "usage": message["usage"]},
            {"type": "message_stop"},
        ]


class OpenAi:
    """OpenAI's Responses API. A tool in a namespace is named `NAMESPACE.TOOL` here."""

    def messages(self, body: Json) -> list[Message]:
        conversation = [
            Message(item.get("role") == "assistant" or item.get("type", "").endswith("_call"), text_in(item))
            for item in body["input"]
            if "tools" not in item
        ]
        return [Message(False, text_in(body.get("instructions"))), *conversation]

    def tools(self, body: Json) -> Any:
        # Codex offers its tools even when it only wants a title, in a format of its own.
        if "format" in body.get("text", {}):
            return []
        return [tool for holder in [body, *body["input"]] for tool in holder.get("tools", [])]

    def whole(self, body: Json, answer: Answer) -> Json:
        item: Json = {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": answer}]}
        if isinstance(answer, Call):
            namespace, _, name = answer.tool.rpartition(".")
            item = {"call_id": uuid4().hex, "name": name, "namespace": namespace or None}
            if isinstance(answer.input, str):
                item |= {"type": "custom_tool_call", "input": answer.input}
            else:
                item |= {"type": "function_call", "arguments": json.dumps(answer.input)}
        usage = {"input_tokens": 1, "output_tokens": 1, "total_tokens": 2}
        return {"id": uuid4().hex, "output": [item], "usage": usage}

    def events(self, body: Json, answer: Answer) -> list[Json]:
        response = self.whole(body, answer)
        return [
            {"type": "response.created", "response": {"id": response["id"]}},
            {"type": "response.output_item.done", "item": response["output"][0]},
            {"type": "response.completed", "response": response},
        ]


class Google:
    """The Gemini API."""

    # Gemini CLI asks for JSON to choose a model and to learn who speaks next. This answers both.
    VERDICT = {"complexity_reasoning": "-", "complexity_score": 1, "reasoning": "-", "next_speaker": "user"}

    def messages(self, body: Json) -> list[Message]:
        conversation = [Message(item.get("role") == "model", text_in(item)) for item in body["contents"]]
        return [Message(False, text_in(body.get("systemInstruction"))), *conversation]

    def tools(self, body: Json) -> Any:
        return body.get("tools", [])

    def whole(self, body: Json, answer: Answer) -> Json:
        part: Json = {"text": answer}
        if isinstance(answer, Call):
            part = {"functionCall": {"name": answer.tool, "args": answer.input}}
        elif body.get("generationConfig", {}).get("responseMimeType") == "application/json":
            part = {"text": json.dumps(self.VERDICT)}
        return {
            "candidates": [{"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}],
            # Gemini CLI keeps a summary only if its own estimate of that is below this count.
            "usageMetadata": {"promptTokenCount": len(json.dumps(body)) // 2},
        }

    def events(self, body: Json, answer: Answer) -> list[Json]:
        return [self.whole(body, answer)]


# Each API is known by how its path ends.
ENDPOINTS: dict[str, Api] = {
    "/messages": Anthropic(),
    "/responses": OpenAi(),
    ":generateContent": Google(),
    ":streamGenerateContent": Google(),
}
