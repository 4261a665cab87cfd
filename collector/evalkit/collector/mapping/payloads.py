"""JSON inside attributes, and tools' arguments and results inside frameworks' wrappings."""

import re
from typing import Any

from pydantic_core import from_json

from evalkit.domain import jsontext
from evalkit.domain.atif import MAX_ARGUMENT_DEPTH
from evalkit.domain.jsontext import Json

HIDDEN = "__REDACTED__"
"""What OpenInference writes for content that it was told to hide."""

_STARTS_AS_JSON = re.compile(r'\s*(?:\[\s*)*(?:\{\s*(?:"|\}\s*\]*\s*$)|\[\s*(?:"|\]\s*$))')
_STARTS_AS_OBJECT = re.compile(
    rf"{_STARTS_AS_JSON.pattern}|\[?(?:\{{'|[A-Z]\w+\(\w+=|<[\w.]+ object )"
)


def parse(value: Any) -> Any:
    """Text that is JSON, decoded; anything else as it is."""
    if type(value) is not str:
        return value
    try:
        return jsontext.loads(value)
    except ValueError:
        return value


def parse_whole_or_cut(value: Any) -> tuple[Any, bool]:
    """Like `parse`, but reads what is there of JSON that ends early, and then says so."""
    parsed = parse(value)
    if parsed is not value or type(value) is not str or not _STARTS_AS_JSON.match(value):
        return parsed, False
    try:
        from_json(value)
    except ValueError as error:
        if str(error).startswith("EOF"):
            return _what_is_there(value), True
    return value, False


def _what_is_there(text: str) -> Any:
    try:
        return from_json(text, allow_partial="trailing-strings")
    except ValueError:
        return text


def plain_text(value: Any) -> str | None:
    """A string that is not a serialised object, without the quotes if it was JSON-encoded."""
    if type(value) is not str or _STARTS_AS_JSON.match(value):
        return None
    if value.startswith('"') and type(unquoted := parse(value)) is str:
        return unquoted
    return value


def prose(value: Any) -> str | None:
    """Like `plain_text`, but not the repr of a Python object either."""
    if type(value) is not str or _STARTS_AS_OBJECT.match(value):
        return None
    return plain_text(value) if value.startswith('"') else value


def is_hollow(value: Any) -> bool:
    """Whether it is an object with nothing in it, as some write for a function that raised."""
    parsed = parse(value)
    return parsed is None or (type(parsed) is dict and all(v is None for v in parsed.values()))


def arguments_of(value: Any) -> Json:
    """ATIF wants an object. Anything else is kept under `input`."""
    parsed = parse(parse(value)) if type(value) is str else value
    if jsontext.nests_past(parsed, MAX_ARGUMENT_DEPTH):
        return {"input": f"[nested {MAX_ARGUMENT_DEPTH} levels deep or more]"}
    if isinstance(parsed, dict):
        if "kwargs" in parsed and parsed.keys() <= {"args", "kwargs", "sanitize_inputs_outputs"}:
            return _python_arguments(parsed.get("args"), parsed["kwargs"])
        return parsed
    return {} if parsed in (None, "") else {"input": parsed}


def _python_arguments(positional: Any, named: Any) -> Json:
    keywords: Json = named if isinstance(named, dict) else {"kwargs": named}
    if isinstance(positional, list) and len(positional) == 1 and not keywords:
        return arguments_of(positional[0])
    return ({"args": positional} if positional else {}) | keywords


def result_of(value: Any) -> tuple[str, bool]:
    """What a tool returned, and whether its wrapping marks it as an error."""
    parsed = parse(value) if type(value) is str and value[:1] in '"{[' else value
    if type(parsed) is str:
        return parsed, False
    if (unwrapped := _unwrap(parsed)) is not None:
        return unwrapped
    return jsontext.as_text(value), False


def _unwrap(value: Any) -> tuple[str, bool] | None:
    """None unless `value` is plainly a framework's wrapping: a tool's own JSON is left alone."""
    if isinstance(value, list):
        blocks = [_block(item) for item in value]
        texts = [block for block in blocks if block is not None]
        return ("\n".join(texts), False) if value and len(texts) == len(value) else None
    if not isinstance(value, dict):
        return None
    kind = value.get("type")
    if kind in ("tool", "constructor") and isinstance(
        inner := value.get("data") or value.get("kwargs") or value, dict
    ):
        if "tool_call_id" in inner and "content" in inner:  # a LangChain message
            return _inner_text(inner["content"]), inner.get("status") == "error"
    elif kind in ("text", "json", "content", "error-text", "error-json") and "value" in value:
        if value.keys() <= {"type", "value", "providerOptions"}:  # Vercel AI
            return _inner_text(value["value"]), kind.startswith("error")
    elif isinstance(value.get("content"), list) and value.keys() <= _RESULT_ENVELOPE:
        if blocks_text := _unwrap(value["content"]):  # MCP and Bedrock
            return blocks_text[0], bool(value.get("isError")) or value.get("status") == "error"
    elif "response" in value and {"id", "name"} <= value.keys() <= _FUNCTION_RESPONSE:
        return jsontext.as_text(value["response"]), False  # Gemini
    elif value.keys() >= _TOOL_OUTPUT:  # LlamaIndex
        return _inner_text(value.get("blocks") or value.get("content")), bool(value["is_error"])
    return None


_RESULT_ENVELOPE = {
    "content",
    "isError",
    "structuredContent",
    "_meta",
    "meta",
    "status",
    "toolUseId",
}
_TEXT_BLOCK = {
    *("type", "block_type", "text", "content", "id", "index", "annotations", "citations"),
    *("_meta", "meta", "extras", "logprobs", "cache_control", "providerOptions"),
    *("additional_properties", "continuation"),
}
_TOOL_OUTPUT = {"tool_name", "raw_input", "raw_output", "is_error"}
_FUNCTION_RESPONSE = {"id", "name", "response", "will_continue", "scheduling", "parts"}


def _inner_text(content: Any) -> str:
    blocks = _unwrap(content) if isinstance(content, list) else None
    return blocks[0] if blocks else jsontext.as_text(content)


def _block(item: Any) -> str | None:
    if not isinstance(item, dict):
        return None
    kind = item.get("type") or item.get("block_type")
    if kind in ("text", "input_text", "output_text") or item.keys() == {"text"}:
        text = item.get("text", item.get("content"))
        return text if isinstance(text, str) and item.keys() <= _TEXT_BLOCK else None
    if item.keys() == {"json"}:
        return jsontext.as_text(item["json"])
    return "[image]" if kind == "image" and ("data" in item or "source" in item) else None
