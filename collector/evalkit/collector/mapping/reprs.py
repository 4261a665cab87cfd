"""Reads the repr of a Python object as data. Nothing in it is run.

Instrumentations write one wherever they meet an object that is not JSON. It is no Python either,
since it may hold `<function f at 0x10>`, so `ast` cannot read it.
"""

import re
from functools import lru_cache
from typing import Any

from evalkit.domain import jsontext
from evalkit.domain.names import snake_case

MAX_VALUES = 200_000
MAX_DEPTH = 64

_ESCAPE = r"""\\(?:[\\'"nrt]|x[0-9a-f]{2}|u[0-9a-f]{4}|U[0-9a-f]{8})"""
_TEXT = rf"""'(?:[^'\\]++|{_ESCAPE})*+'|"(?:[^"\\]++|{_ESCAPE})*+\""""
_TOKEN = re.compile(
    rf"""[\s,:]*+(?:(?P<field>\w++)=)?(?:
        b?(?P<text>{_TEXT})
      | (?P<open>[\w.]*+\(|[\[{{])
      | (?P<close>[)\]}}])
      | (?P<word>[\w.+-]++)
      | <[\w.]++:\ (?P<member>{_TEXT})>
      | (?P<opaque><(?:[^<>]++|<[^<>]*+>)*+>)
    )""",
    re.VERBOSE,
)
_STARTS_AS_REPR = re.compile(r"\[?(?:\{'|[A-Z]\w*+\(\s*+\w++=)")
_WORDS = {"None": None, "True": True, "False": False}

_Items = list[tuple[str | None, Any]]


def with_reprs_read(value: Any, depth: int = 0) -> Any:
    """Decoded JSON in which each text that is a whole repr has become data."""
    if type(value) is str:
        return _read(value) if _STARTS_AS_REPR.match(value) else value
    if type(value) is list and depth < MAX_DEPTH:
        return [with_reprs_read(item, depth + 1) for item in value]
    if type(value) is dict and depth < MAX_DEPTH:
        return {key: with_reprs_read(item, depth + 1) for key, item in value.items()}
    return value


@lru_cache(maxsize=4)  # a rule reads several fields from one repr
def _read(text: str) -> Any:
    try:
        return _parse(text)
    except ValueError:
        return text


def _parse(text: str) -> Any:
    items: _Items = []
    outer: list[tuple[_Items, str | None, str]] = []
    place = 0
    for _ in range(MAX_VALUES):
        if not (token := _TOKEN.match(text, place)) or len(outer) > MAX_DEPTH:
            break
        place, kind = token.end(), token.lastgroup or ""
        if kind == "open":
            outer.append((items, token["field"], token[kind]))
            items = []
        elif kind == "close":
            around, field, opening = outer.pop()
            around.append((field, _container(opening, items)))
            items = around
            if not outer:
                break
        else:
            items.append((token["field"], _scalar(kind, token[kind])))
    if outer or place < len(text):
        raise ValueError("not a whole repr")
    return items[0][1]


def _scalar(kind: str, text: str) -> Any:
    if kind == "word":
        if text in _WORDS:
            return _WORDS[text]
        return jsontext.loads_or_text(text) if text.lstrip("-")[:1].isdecimal() else text
    if kind == "opaque":
        return text
    if "\\" not in text:
        return text[1:-1]
    escaped = text[1:-1].encode("latin-1", "backslashreplace")
    return jsontext.whole_characters(escaped.decode("unicode_escape"))


def _container(opening: str, items: _Items) -> Any:
    """`ToolCall(_id=1)` is `{"type": "tool_call", "id": 1}`, unless it has a type of its own."""
    if fields := {field.lstrip("_"): value for field, value in items if field}:
        return {"type": snake_case(opening[:-1])} | fields
    values = [value for _, value in items]
    if opening == "{":
        return dict(zip(map(jsontext.as_text, values[::2]), values[1::2], strict=True))
    return values
