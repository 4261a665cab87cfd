"""A quick way to what a digest needs of a reply that is flattened into attributes.

Spans of one shape have their text and tool calls in the same places. The ordinary reader is run
once on a span whose values are markers, and where the markers come out tells which places to read.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import msgspec
from opentelemetry.proto.common.v1.common_pb2 import AnyValue, KeyValue

from evalkit.collector.mapping.messages import Message
from evalkit.collector.otlp.records import Shape, Span

Brief = tuple[str, tuple[tuple[str, str], ...]]
"""A reply's text, and the id and name of each of its tool calls."""

_MAX_LAYOUTS = 16
# No text, or the start of something that the ordinary reader would look into.
_NOT_PLAIN = ("", "[", "{", "_")


class _Layout(NamedTuple):
    text: int | None
    calls: list[tuple[int, int]]


class _Overlay(dict[int, KeyValue]):
    """Some attributes in place of a span's own, of which a long chat has thousands."""

    def __init__(self, attributes: Sequence[KeyValue]) -> None:
        self._attributes = attributes

    def __missing__(self, place: int) -> KeyValue:
        return self._attributes[place]


class FlatReplies:
    def __init__(self, prefix: str, shape: Shape, read: Callable[[Span], Message | None]) -> None:
        places = {key: place for key, place in shape.places.items() if key.startswith(prefix)}
        self._kinds = [place for key, place in places.items() if key.endswith((".role", ".type"))]
        self._markers = {f"<{p}>": p for p in places.values() if p not in self._kinds}
        self._read = read
        self._layouts: dict[tuple[str, ...], _Layout | None] = {}

    def brief(self, span: Span) -> Brief | None:
        """None if this span needs the ordinary reader."""
        values = span.attributes
        kinds = tuple([values[place].value.string_value for place in self._kinds])
        if kinds not in self._layouts and len(self._layouts) < _MAX_LAYOUTS:
            self._layouts[kinds] = self._layout(span)
        if (layout := self._layouts.get(kinds)) is None:
            return None
        text, calls = "", []
        if layout.text is not None:
            text = values[layout.text].value.string_value
            if text[:1] in _NOT_PLAIN:
                return None
        for id_place, name_place in layout.calls:
            call_id, name = (
                values[id_place].value.string_value,
                values[name_place].value.string_value,
            )
            if call_id[:1] in _NOT_PLAIN or name[:1] in _NOT_PLAIN:
                return None
            calls.append((call_id, name))
        return text, tuple(calls)

    def _layout(self, span: Span) -> _Layout | None:
        marked = _Overlay(span.attributes)
        for marker, place in self._markers.items():
            marked[place] = KeyValue(value=AnyValue(string_value=marker))
        reply = self._read(msgspec.structs.replace(span, attributes=marked))
        if reply is None or not (reply.text or reply.calls):
            return None
        places = self._markers
        try:
            text = places[reply.text] if reply.text else None
            return _Layout(text, [(places[call.id], places[call.name]) for call in reply.calls])
        except KeyError:
            return None
