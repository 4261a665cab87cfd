"""Reads chat messages in the shapes that providers and frameworks write them.

The shapes differ in their names for a few things, and are told apart by those names alone.
"""

from typing import Any

import msgspec

from evalkit.collector.mapping.payloads import parse, result_of
from evalkit.domain.jsontext import Json, as_text

SYSTEM, USER, ASSISTANT, TOOL = "system", "user", "assistant", "tool"

_ROLES = {
    name: role
    for role, names in {
        SYSTEM: "system developer systemmessage gen_ai.system.message",
        USER: "user human humanmessage gen_ai.user.message",
        ASSISTANT: "assistant ai model agent chatbot tool-call aimessage aimessagechunk "
        "gen_ai.assistant.message gen_ai.choice",
        TOOL: "tool function tool-response toolmessage gen_ai.tool.message",
    }.items()
    for name in names.split()
}
_CALL_TYPES = {
    *("tool_call", "tool-call", "tool_use", "function_call", "function", "custom_tool_call"),
    *("server_tool_call", "server_tool_use", "mcp_call"),
}
_RESULT_TYPES = {
    *("tool_call_response", "tool-result", "tool_result", "tool-error", "function_call_output"),
    *("server_tool_call_response", "custom_tool_call_output", "tool_call_result"),
}
_REASONING_TYPES = {"reasoning", "thinking", "redacted_thinking", "reasoning_content"}
_REASONING_FIELDS = (
    *("text", "thinking", "content", "summary"),
    *("reasoning", "reasoning_text", "reasoningContent", "reasoningText"),
)
_MEDIA_TYPES = {"image", "image_url", "input_image", "audio", "input_audio", "file", "input_file"}
_MEDIA_TYPES |= {"document", "video", "blob", "uri", "binary", "image_content", "file_content"}
_LISTS = ("messages", "choices", "generations", "candidates", "contents", "output", "input")
_SYSTEM_FIELDS = ("system", "instructions", "system_instruction", "systemInstruction")
_MAX_DEPTH = 12


class Call(msgspec.Struct, gc=False):
    id: str
    name: str
    arguments: Any
    """As sent: an object, JSON text, or None."""


class Result(msgspec.Struct, gc=False):
    call_id: str
    name: str
    content: str
    failed: bool


class Message(msgspec.Struct, gc=False):
    role: str
    text: str = ""
    reasoning: str = ""
    calls: tuple[Call, ...] = ()
    results: tuple[Result, ...] = ()


def read_messages(value: Any, role: str) -> list[Message]:
    """`role` is for content that names none. What is not a message is read as its JSON text."""
    if type(value) is list and len(value) == 1 and type(value[0]) is dict and "role" in value[0]:
        return [_message(value[0], role)]
    found: list[Message] = []
    if value is not None and not _gather(value, role, found, 0):
        return [Message(role, as_text(value))]
    return found


def read_calls(value: Any) -> tuple[Call, ...]:
    items = value if type(value) is list else parse(value)
    items = items if type(items) is list else [items]
    return tuple([call for item in items if type(item) is dict and (call := _call(item)).name])


def as_reply(messages: list[Message]) -> Message:
    """One reply, which some APIs split over several messages."""
    if len(messages) == 1:
        return messages[0]
    reply = Message(ASSISTANT)
    for message in messages:
        _add_text(reply, message.text)
        _add_reasoning(reply, message.reasoning)
        reply.calls += message.calls
        reply.results += message.results
    return reply


def _gather(value: Any, role: str, found: list[Message], depth: int) -> bool:
    """Add the messages in `value`, and return whether it holds any."""
    if depth > _MAX_DEPTH:
        return False
    if type(value) is str:
        found.append(Message(role, value))
        return True
    if type(value) is list:
        if all(map(_is_part, value)) and value:
            found.append(_message({"content": value}, role))
            return True
        return sum(_gather(item, role, found, depth + 1) for item in value) > 0 or not value
    return type(value) is dict and _gather_object(value, role, found, depth + 1)


def _gather_object(value: Json, role: str, found: list[Message], depth: int) -> bool:
    kind = _name(value.get("type"))
    if kind == "constructor" and type(value.get("kwargs")) is dict:  # a LangChain object
        class_name = _name(path[-1]) if type(path := value.get("id")) is list and path else ""
        return _gather({"type": class_name} | value["kwargs"], role, found, depth)
    if kind in _ROLES and type(value.get("data")) is dict:
        return _gather({"type": kind} | value["data"], role, found, depth)
    if value.get("message") is not None:  # a choice or a generation
        inner = value["message"]
        inner = inner if type(inner) is dict else {"content": _blocks_or_text(inner)}
        return _gather({"tool_calls": value.get("tool_calls")} | inner, role, found, depth)
    if kind in _CALL_TYPES or kind in _REASONING_TYPES or kind in _RESULT_TYPES:
        item_role = TOOL if kind in _RESULT_TYPES else ASSISTANT
        found.append(_message({"content": [value]}, item_role))  # an item of OpenAI's Responses
        return True
    if type(content := value.get("content")) is dict and "parts" in content:  # Gemini
        return _gather(content, role, found, depth)
    if _is_message(value):
        found.append(_message(value, role))
        return True
    return _gather_request(value, role, found, depth)


def _gather_request(value: Json, role: str, found: list[Message], depth: int) -> bool:
    """A whole request or response."""
    for name in (*_LISTS, "prompt") if role == USER else _LISTS:
        if items := value.get(name):
            break
    else:
        if "text" in value and ("index" in value or "generation_info" in value):
            return _gather(value["text"], role, found, depth)  # a completion with no chat
        return False
    if name in ("choices", "candidates") and type(items) is list:
        items = items[0]
    settings = (value["config"] if type(value.get("config")) is dict else {}) | value
    for field in _SYSTEM_FIELDS if role == USER else ():
        if system := settings.get(field):
            found.append(Message(SYSTEM, as_reply(read_messages(system, SYSTEM)).text))
    return _gather(items, role, found, depth)


def _name(value: Any) -> str:
    return value.lower() if type(value) is str else ""


def _is_message(value: Json) -> bool:
    if "role" in value or "event.name" in value or "parts" in value or "tool_calls" in value:
        return True
    return "content" in value and (len(value) == 1 or _name(value.get("type")) in _ROLES)


def _is_part(value: Any) -> bool:
    if type(value) is not dict or "role" in value:
        return False
    kind = _name(value.get("type"))
    if kind:
        return kind in ("text", "input_text", "output_text") or kind in _MEDIA_TYPES
    return len(value) == 1 and not value.keys().isdisjoint(_KEYED_PARTS)


_KEYED_PARTS = {"text", "toolUse", "toolResult", "reasoningContent", "image", "document"}


def _blocks_or_text(content: Any) -> Any:
    """Attributes hold no objects, so a message's list of parts may come as JSON text."""
    if type(content) is str and content.startswith("[{"):
        blocks = parse(content)
        if type(blocks) is list and all(_is_part(b) or _is_typed_part(b) for b in blocks):
            return blocks
    return content


def _is_typed_part(value: Any) -> bool:
    kind = _name(value.get("type")) if type(value) is dict else ""
    return kind in _CALL_TYPES or kind in _RESULT_TYPES or kind in _REASONING_TYPES


def _message(value: Json, role: str) -> Message:
    get = value.get
    named = get("role") or get("event.name") or get("type")
    message = Message(_ROLES.get(named.lower(), role) if type(named) is str else role)
    if content := get("content"):
        content = _blocks_or_text(content)
    parts = get("parts") or get("contents") or get("blocks")
    if message.role == TOOL and not _holds_results(parts or content):
        message.results = _whole_result(value, parts if content is None else content)
        return message
    if parts:
        _add_parts(message, parts)
    # OpenInference may give the same text both ways.
    if content and not (message.text and type(content) is str):
        _add_parts(message, content)
    listed = get("tool_calls") or get("toolCalls") or get("function_call")
    # The same calls may be among the parts too.
    if listed and len(calls := read_calls(listed)) > len(message.calls):
        message.calls = calls
    if len(value) > 2:
        _add_rare_fields(message, value)
    return message


def _whole_result(message: Json, content: Any) -> tuple[Result, ...]:
    """None if the content was left out, or is a tool's definition filed among the messages."""
    call_id = as_text(message.get("tool_call_id") or message.get("id"))
    defines = type(content) is dict and ("function" in content or "input_schema" in content)
    if content is None or (defines and not call_id):
        return ()
    text, failed = result_of(content)
    failed = failed or message.get("status") == "error"
    return (Result(call_id, as_text(message.get("name")), text, failed),)


def _add_rare_fields(message: Message, value: Json) -> None:
    if name := value.get("function_call_name"):
        message.calls += (Call("", as_text(name), value.get("function_call_arguments_json")),)
    if not message.reasoning:
        _add_reasoning(message, value.get("reasoning_content") or value.get("reasoning"))
    if not message.text:
        _add_text(message, value.get("refusal"))
    if type(extra := value.get("additional_kwargs")) is dict:
        message.calls = message.calls or read_calls(extra.get("tool_calls"))
        _add_rare_fields(message, extra)


def _holds_results(parts: Any) -> bool:
    return type(parts) is list and any(
        type(part) is dict and (_name(part.get("type")) in _RESULT_TYPES or _keyed_result(part))
        for part in parts
    )


def _keyed_result(part: Json) -> Any:
    get = part.get
    gemini = get("function_response") or get("functionResponse")
    return gemini or get("toolResult") or get("tool_call_result")


def _keyed_call(part: Json) -> Any:
    get = part.get
    return get("function_call") or get("functionCall") or get("toolUse") or get("tool_call")


def _add_parts(message: Message, parts: Any) -> None:
    for part in parts if type(parts) is list else [parts]:
        if type(part) is dict:
            _add_part(message, part)
        else:
            _add_text(message, as_text(part))


def _add_part(message: Message, part: Json) -> None:
    get = part.get
    kind = _name(get("type") or get("block_type"))
    keyed_call = None if kind else _keyed_call(part)
    if kind in _CALL_TYPES or keyed_call:
        message.calls += read_calls(keyed_call or part)
    elif kind in _RESULT_TYPES or (not kind and type(_keyed_result(part)) is dict):
        message.results += (_result(part if kind else _keyed_result(part)),)
    elif (
        kind in _REASONING_TYPES
        or get("thought")
        or "reasoningContent" in part
        or "reasoning" in part
    ):
        _add_reasoning(message, part)
    elif kind in _MEDIA_TYPES or (not kind and not part.keys().isdisjoint(_MEDIA_TYPES)):
        medium = as_text(get("modality")) or kind or min(part.keys() & _MEDIA_TYPES)
        _add_text(message, f"[{medium.removeprefix('input_').partition('_')[0]}]")
    elif "text" in part or "content" in part or "refusal" in part:
        _add_text(message, as_text(get("text") or get("content") or get("refusal")))
    elif not kind:
        _add_text(message, as_text(part))


def _add_text(message: Message, text: Any) -> None:
    if text and type(text) is str:
        message.text = f"{message.text}\n{text}" if message.text else text


def _add_reasoning(message: Message, value: Any) -> None:
    if type(value) is list:
        for item in value:
            _add_reasoning(message, item)
    elif type(value) is dict:
        _add_reasoning(message, next(filter(None, map(value.get, _REASONING_FIELDS)), None))
    elif value and type(value) is str:
        message.reasoning = f"{message.reasoning}\n{value}" if message.reasoning else value


def _call(value: Json) -> Call:
    get = value.get
    call_id = get("call_id") or get("id") or get("toolCallId") or get("toolUseId")
    call_id = call_id or get("tool_call_id") or ""
    if type(inner := get("function") or get("server_tool_call")) is dict:
        value, get = inner, inner.get
    name = get("name") or get("toolName") or get("tool_name") or ""
    arguments = get("arguments")
    if arguments is None:
        arguments = get("input") or get("args") or get("tool_kwargs")
    if type(call_id) is str and type(name) is str:
        return Call(call_id, name, arguments)
    return Call(as_text(call_id), as_text(name), arguments)


def _result(part: Json) -> Result:
    get = part.get
    names = ("response", "result", "output", "content", "server_tool_call_response", "error")
    text, failed = result_of(next((part[n] for n in names if get(n) is not None), None))
    call_id = get("tool_use_id") or get("call_id") or get("toolCallId") or get("toolUseId")
    flagged = get("is_error") or get("isError") or get("type") == "tool-error"
    origin = _call(part["origin"] if type(get("origin")) is dict else {})
    return Result(
        as_text(call_id or get("id")) or origin.id,
        as_text(get("name") or get("toolName")) or origin.name,
        text,
        failed or bool(flagged) or get("error") is True or get("status") == "error",
    )
