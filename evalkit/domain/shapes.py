"""Shapes of users' data, written once as JSON Schema for editors and checked here for people.

A general validator is too slow for thousands of cases, and its messages name schema keywords. This
one knows only the keywords that the builders below write.
"""

import math
import sys
from typing import Any, NamedTuple, TypeAlias

from evalkit.domain.jsontext import Json
from evalkit.domain.names import suggestion

Path: TypeAlias = tuple[str | int, ...]

DIALECT = "https://json-schema.org/draft/2020-12/schema"
ANY: Json = {}
TEXT: Json = {"type": ["string"]}
FLAG: Json = {"type": ["boolean"]}
INTEGER: Json = {"type": ["integer"]}
NUMBER: Json = {"type": ["number"]}
OBJECT: Json = {"type": ["object"]}
NULL: Json = {"type": ["null"]}
COUNT = INTEGER | {"minimum": 0}
AMOUNT = NUMBER | {"minimum": 0}
FRACTION = AMOUNT | {"maximum": 1}
WORDS = TEXT | {"minLength": 1}

_TYPES = {
    str: "string",
    bool: "boolean",
    int: "integer",
    float: "number",
    list: "array",
    tuple: "array",
    dict: "object",
    type(None): "null",
}
_NOUNS = {
    "string": "text",
    "boolean": "true or false",
    "integer": "a whole number",
    "number": "a number",
    "array": "a list",
    "object": "a mapping",
    "null": "nothing",
}


class Problem(NamedTuple):
    path: Path
    """Keys and indices, down to the value or key at fault."""
    message: str


def choice(*words: str) -> Json:
    return TEXT | {"enum": list(words)}


def list_of(item: Json, *, empty: bool = False) -> Json:
    return {"type": ["array"], "items": item} | ({} if empty else {"minItems": 1})


def record(*required: str, closed: bool = True, **fields: Json) -> Json:
    shape = OBJECT | {"properties": fields, "additionalProperties": not closed}
    return shape | ({"required": list(required)} if required else {})


def either(*shapes: Json) -> Json:
    """Shapes of different types. Their keywords merge, since each applies to one type only."""
    merged = {keyword: value for shape in shapes for keyword, value in shape.items()}
    return merged | {"type": [name for shape in shapes for name in shape["type"]]}


def dotted(path: Path) -> str:
    return "".join(f"[{key}]" if isinstance(key, int) else f".{key}" for key in path).lstrip(".")


def problems(shape: Json, value: Any, path: Path = ()) -> list[Problem]:
    found: list[Problem] = []
    _check(shape, value, path, found)
    return found


def _check(shape: Json, value: Any, path: Path, found: list[Problem]) -> None:
    allowed = shape.get("type")
    if allowed is None:
        return
    kind = _TYPES.get(type(value)) or _inherited_kind(value)
    if kind not in allowed and not _is_other_number(value, kind, allowed):
        found.append(Problem(path, _wrong_type(kind, allowed)))
    elif kind == "object":
        _check_fields(shape, value, path, found)
    elif kind == "array":
        if not value and "minItems" in shape:
            found.append(Problem(path, "the list is empty"))
        if item_shape := shape.get("items"):
            for index, item in enumerate(value):
                _check(item_shape, item, (*path, index), found)
    elif message := _out_of_bounds(shape, value, kind):
        found.append(Problem(path, message))


def _inherited_kind(value: Any) -> str:
    kinds = (kind for base, kind in _TYPES.items() if isinstance(value, base))
    return next(kinds, type(value).__name__)


def _is_other_number(value: Any, kind: str, allowed: list[str]) -> bool:
    if kind == "integer":
        return "number" in allowed
    # As in JSON Schema, 3.0 is a whole number; but where text is wanted it has lost its spelling.
    whole = kind == "number" and value.is_integer()
    return whole and "integer" in allowed and "string" not in allowed


def _wrong_type(kind: str, allowed: list[str]) -> str:
    *others, last = [_NOUNS[name] for name in allowed if name != "null"]
    wanted = f"{', '.join(others)} or {last}" if others else last
    quotable = "string" in allowed and kind in ("boolean", "integer", "number")
    mend = "; put it in quotes" if quotable else ""
    return f"expected {wanted}, found {_NOUNS.get(kind, kind)}{mend}"


def _check_fields(shape: Json, value: Json, path: Path, found: list[Problem]) -> None:
    fields = shape.get("properties")
    if fields is None:
        return
    misspelt = ""
    for key, item in value.items():
        if key in fields:
            _check(fields[key], item, (*path, key), found)
        elif not shape["additionalProperties"]:
            mend = suggestion(str(key), fields)
            misspelt += mend
            mend = mend or f"; use one of: {', '.join(fields)}"
            found.append(
                Problem((*path, key), f'unknown {shape.get("title", "key")} "{key}"{mend}')
            )
    for key in shape.get("required", ()):
        if key not in value and f'"{key}"' not in misspelt:
            found.append(Problem(path, f'"{key}" is missing'))
    if not value and "minProperties" in shape:
        found.append(Problem(path, f"give at least one of: {', '.join(fields)}"))


def _out_of_bounds(shape: Json, value: Any, kind: str) -> str:
    if kind == "string":
        if "enum" in shape and value not in shape["enum"]:
            mend = suggestion(value, shape["enum"]) or f"; use one of: {', '.join(shape['enum'])}"
            return f'unknown value "{value}"{mend}'
        if not value and "minLength" in shape:
            return "the text is empty"
    elif kind in ("integer", "number"):
        if kind == "number" and not math.isfinite(value):
            return f"expected a finite number, found {value}"
        if value < shape.get("minimum", value):
            return f"expected at least {shape['minimum']}, found {value}"
        if "minimum" in shape and value > sys.float_info.max:
            return "the number is too large"
        if value > shape.get("maximum", value):
            return f"expected at most {shape['maximum']}, found {value}"
    return ""
