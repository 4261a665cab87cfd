"""Users' JSON, read and written so that integers stay exact and the output is always strict."""

import json
from typing import Any, TypeAlias

import msgspec

Json: TypeAlias = dict[str, Any]

_decode = msgspec.json.Decoder().decode
_encode = msgspec.json.Encoder().encode
_encode_sorted = msgspec.json.Encoder(order="sorted").encode


def loads(text: str | bytes) -> Any:
    """Raise ValueError unless `text` is JSON.

    Agents in Python write NaN, and those in JavaScript half a surrogate pair. These are read as
    NaN and U+FFFD.
    """
    try:
        try:
            return _decode(text)
        except (msgspec.DecodeError, UnicodeError):
            if isinstance(text, bytes):
                text = text.decode("utf-8-sig", "replace")
            return whole_characters(json.loads(text))
    except RecursionError:
        raise ValueError("it is nested too deeply") from None


def loads_or_text(text: str) -> Any:
    try:
        return loads(text)
    except ValueError:
        return text


def dumps(value: Any, *, sort_keys: bool = False) -> bytes:
    """Compact UTF-8. NaN and infinity become null; TypeError for what JSON cannot hold."""
    encode = _encode_sorted if sort_keys else _encode
    try:
        return encode(value)
    except UnicodeEncodeError:
        return encode(whole_characters(value))


def as_text(value: Any) -> str:
    """A string as it is, nothing as the empty string, and any other value as JSON."""
    if isinstance(value, str):
        return value
    try:
        return "" if value is None else dumps(value).decode()
    except RecursionError:  # It was parsed on a shallower stack.
        return "[nested too deeply]"


def nests_past(value: Any, levels: int) -> bool:
    """Whether some value lies within `levels` lists and mappings.

    Where JSON is kept it needs a limit well below Python's own, or what one stack could parse
    would fail in a deeper one.
    """
    level = [value]
    while level and levels:
        inner: list[Any] = []
        for item in level:
            if isinstance(item, dict):
                inner += item.values()
            elif isinstance(item, list):
                inner += item
        level, levels = inner, levels - 1
    return bool(level)


def storable(text: str) -> str:
    """PostgreSQL's text cannot hold NUL, so both databases get U+FFFD in its place."""
    return text.replace("\0", "\ufffd")


def whole_characters(value: Any) -> Any:
    if isinstance(value, str):
        return value.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    if isinstance(value, dict):
        return {whole_characters(key): whole_characters(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [whole_characters(item) for item in value]
    return value
