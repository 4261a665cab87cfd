"""Replies that suit a model's context: at most `MAX_BYTES` of JSON, and open about what is gone."""

from itertools import islice
from typing import Any

from evalkit.domain import jsontext
from evalkit.domain.jsontext import Json
from evalkit.domain.transcript import shorten

MAX_BYTES = 32_000

_ROOM = MAX_BYTES - 500  # The rest is for `cut` and `next_offset`.
_SHORTENED = "Long values were shortened where they say so."
_LISTED_WIDTH = 400
_DEEPEST = 32


def whole(document: Json, note: str = "") -> Json:
    """`note` says what the document already lacks."""
    fitted = _fit(document, _ROOM, _ROOM)
    return {**fitted, "cut": _cut(note, "" if fitted == document else _SHORTENED)}


def page(name: str, entries: list[Json], offset: int, more: bool, head: Json | None = None) -> Json:
    """As many of `entries` as fit after `head`, with their long texts shortened.

    The first is at `offset`, and `more` says whether others follow the last.
    """
    top = _fit(head or {}, _ROOM // 2, _ROOM)
    room, taken = _ROOM - _size(top), []
    for entry in entries:
        fitted = _fit(entry, _ROOM // 2 - 1, _LISTED_WIDTH)
        if (room := room - _size(fitted) - 1) < 0:
            break
        taken.append(fitted)
    shortened = _SHORTENED if top != (head or {}) or taken != entries[: len(taken)] else ""
    next_offset = offset + len(taken) if more or len(taken) < len(entries) else None
    goes_on = f"There are more {name}: call again with offset={next_offset}." if next_offset else ""
    return {**top, name: taken, "next_offset": next_offset, "cut": _cut(shortened, goes_on)}


def page_of_all(
    name: str, entries: list[Json], offset: int, limit: int, head: Json | None = None
) -> Json:
    """For a list that is at hand whole."""
    end = offset + limit
    head = {**(head or {}), "total": len(entries)}
    return page(name, entries[offset:end], offset, end < len(entries), head)


def text_page(name: str, rest: str, offset: int, head: Json, note: str = "") -> Json:
    """As much as fits of `rest`, which starts `offset` characters into a text."""
    top = _fit(head, _ROOM // 4, _ROOM)
    room = _ROOM - _size(top)
    text = rest[:room]
    while (size := _size(text)) > room:
        text = text[: len(text) * room // size]
    if len(text) == len(rest):
        return {**top, name: text, "next_offset": None, "cut": _cut(note)}
    text = text[: text.rfind("\n", len(text) // 2) + 1] or text
    end = offset + len(text)
    cut = _cut(note, f"The {name} goes on: call again with offset={end}.")
    return {**top, name: text, "next_offset": end, "cut": cut}


def _cut(*notes: str) -> str | None:
    return " ".join(filter(None, notes)) or None


def _size(value: Any) -> int:
    return len(jsontext.dumps(value))


def _fit(document: Json, room: int, width: int) -> Json:
    fitted: Json = _trimmed(document, width, room, _DEEPEST)
    # Texts give way first, then lists, and last of all depth.
    for narrower, most, depth in (
        *((each, room, _DEEPEST) for each in (8000, 4000, 2000, 1000, 500)),
        *((300, each, _DEEPEST) for each in (100, 50, 20, 10)),
        *((100, 10, each) for each in (4, 3, 2, 1, 0)),
    ):
        if _size(fitted) <= room:
            break
        limits = min(width, narrower), most, depth
        fitted = {key: _trimmed(value, *limits) for key, value in document.items()}
    return fitted


def _trimmed(value: Any, width: int, most: int, depth: int) -> Any:
    if isinstance(value, str):
        return shorten(value, width)
    if not (isinstance(value, list | dict) and value):
        return value
    most = most if depth else 0
    gone = f"[… {len(value) - most:,} entries left out …]" if len(value) > most else ""
    if isinstance(value, list):
        kept = [_trimmed(item, width, most, depth - 1) for item in value[:most]]
        return [*kept, gone] if gone else kept
    fields = {
        shorten(key, width): _trimmed(item, width, most, depth - 1)
        for key, item in islice(value.items(), most)
    }
    return fields | {"…": gone} if gone else fields
