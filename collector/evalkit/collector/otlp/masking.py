"""Masks credential headers among attributes, so that they are never stored."""

import re
from collections.abc import Iterable
from functools import lru_cache

from opentelemetry.proto.common.v1.common_pb2 import AnyValue, KeyValue

MASK = "[masked]"
TOOL_DEFINITIONS = (".tool.json_schema", "gen_ai.tool.definitions")
REMOTE_TOOL = '"server_label"'

_NAMES = (
    r"authorization|-auth|cookie|(?:api|subscription|secret[-_]access)[-_]?key|client[-_]secret"
    r"|(?:auth|authorization|access|security|session)[-_]token"
)
_CREDENTIAL = re.compile(rf"(?:{_NAMES})$", re.IGNORECASE)
# Attributes that hold a set of headers, or a call's options with headers among them.
_CARRIER = re.compile(r"(?:headers|invocation_parameters|model[._]parameters)$", re.IGNORECASE)
_HINTS = ("auth", "cookie", "key", "secret", "-token", "_token")
# A name and its quoted value as JSON or Python writes them, or a line of an HTTP message.
_QUOTED = re.compile(
    rf"""((?:{_NAMES})["']\s{{0,9}}[:,]\s{{0,9}}\[?\s{{0,9}}b?(["']))(?:\\.|(?!\2)[^\\])*+""",
    re.IGNORECASE,
)
_LINE = re.compile(rf"^([\w-]{{0,40}}(?:{_NAMES}): ?).+", re.IGNORECASE | re.MULTILINE)


@lru_cache(maxsize=4096)
def may_hold_credentials(key: str) -> bool:
    tail = key[-40:]
    return bool(_CREDENTIAL.search(tail) or _CARRIER.search(tail))


def mask_attributes(attributes: Iterable[KeyValue]) -> bool:
    """Return whether anything changed."""
    changed = [mask_attribute(pair) for pair in attributes if may_hold_credentials(pair.key[-40:])]
    return any(changed)


def mask_attribute(attribute: KeyValue) -> bool:
    if _is_credential(attribute.key[-40:]):
        attribute.value.string_value = MASK
        return True
    return _mask_inside(attribute.value)


def mask_request(value: AnyValue) -> bool:
    """For a call's arguments in full. Most hold only messages, which are left as they are."""
    text = value.string_value
    return ('"extra_headers"' in text or '"authorization_token"' in text) and _mask_inside(value)


def mask_remote_tools(attributes: Iterable[KeyValue]) -> bool:
    """The definition of a tool on an MCP server holds the headers to reach it with."""
    changed = [_mask_inside(a.value) for a in attributes if REMOTE_TOOL in a.value.string_value]
    return any(changed)


@lru_cache(maxsize=4096)
def _is_credential(key: str) -> bool:
    return bool(_CREDENTIAL.search(key))


def _mask_inside(value: AnyValue) -> bool:
    if text := value.string_value:
        masked = _masked_before(text) if len(text) < 4096 else _masked(text)
        if masked != text:
            value.string_value = masked
        return masked != text
    changed = [_mask_inside(item) for item in value.array_value.values]
    return mask_attributes(value.kvlist_value.values) or any(changed)


def _masked(text: str) -> str:
    if not any(map(text.lower().__contains__, _HINTS)):
        return text
    return _LINE.sub(rf"\1{MASK}", _QUOTED.sub(rf"\1{MASK}", text))


# An agent sends the same options with every call.
_masked_before = lru_cache(maxsize=256)(_masked)
