"""Turns a mapping's sources into functions that read spans of one shape."""

import math
import re
from collections.abc import Callable
from functools import lru_cache
from typing import Any

import jmespath
import msgspec
from jmespath.exceptions import JMESPathError

from evalkit.collector.mapping import payloads
from evalkit.collector.mapping.document import SPAN_NAME, Source, Sources, as_list
from evalkit.collector.mapping.reprs import with_reprs_read
from evalkit.collector.otlp.records import Log, Shape, Span
from evalkit.collector.otlp.values import plain, plain_attributes
from evalkit.domain.jsontext import Json

Read = Callable[[Span], Any]
"""Returns None where the span has no such value."""

_MAX_COUNT = 10**12
_MAX_SEGMENTS = 16
_FIELD = re.compile(r"[A-Za-z_]\w*")


def bind(
    sources: Sources, shape: Shape, convert: Callable[[Any], Any] | None = None
) -> Read | None:
    """Reads the first source whose value `convert` accepts; None if the shape can have none."""
    reads = [read for source in as_list(sources) if (read := _bind(source, shape, convert))]
    if len(reads) <= 1:
        return reads[0] if reads else None

    def first(span: Span) -> Any:
        for read in reads:
            if (value := read(span)) is not None:
                return value
        return None

    return first


def to_name(value: Any) -> str | None:
    """An id or a name. Some senders JSON-encode them, and some send numbers."""
    if type(value) is str:
        name = payloads.plain_text(value) if value.startswith('"') else value
        return name if name and name != payloads.HIDDEN else None
    if type(value) is list and value:
        return to_name(value[0])
    return str(value) if type(value) is int else None


def to_count(value: Any) -> int | None:
    number = to_number(value)
    return None if number is None else int(number)


def to_number(value: Any) -> float | None:
    number = payloads.parse(value)
    if type(number) in (int, float) and 0 <= number <= _MAX_COUNT and not math.isnan(number):
        return float(number)
    return None


def _bind(source: str | Source, shape: Shape, convert: Callable[[Any], Any] | None) -> Read | None:
    if isinstance(source, str):
        return _attribute(source, shape, convert)
    if source.event:
        read: Read | None = _events(set(as_list(source.event)), source.attribute)
    elif source.prefix:
        read = _flattened(source.prefix, source.skip, shape)
    elif source.resource:
        read = _resource(source.resource)
    elif source.path and _FIELD.fullmatch(source.path) and source.decode in (None, "json"):
        return _json_field(source.attribute or "", source.path, shape, convert)
    else:
        read = _attribute(source.attribute or "", shape, None)
    if read and source.decode == "text":
        read = _then(read, payloads.plain_text)
    elif read and source.decode == "repr":
        read = _then(_json(read), with_reprs_read)
    elif read and (source.decode == "json" or source.path) and not source.prefix:
        read = _json(read)
    if read and source.path:
        read = _then(read, _search(source.path))
    return _then(read, convert) if read and convert else read


def _then(read: Read, convert: Callable[[Any], Any]) -> Read:
    return lambda span: None if (value := read(span)) is None else convert(value)


def _span_name(span: Span) -> str | None:
    return span.otlp.name or None


def _attribute(key: str, shape: Shape, convert: Callable[[Any], Any] | None) -> Read | None:
    if key == SPAN_NAME:
        return _span_name if convert is None or convert is to_name else _then(_span_name, convert)
    if (place := shape.places.get(key)) is None:
        return None

    # These run several times for each span, so each tries its usual type before anything else.
    def count(span: Span) -> int | None:
        value = span.attributes[place].value
        return number if 0 < (number := value.int_value) <= _MAX_COUNT else to_count(plain(value))

    def name(span: Span) -> str | None:
        value = span.attributes[place].value
        text: str = value.string_value
        return text if text and text[0] not in '"_' else to_name(plain(value))

    def anything(span: Span) -> Any:
        value = span.attributes[place].value
        found = value.string_value or plain(value)
        return None if found == payloads.HIDDEN else found

    if convert is to_count:
        return count
    if convert is to_name:
        return name
    return _then(anything, convert) if convert else anything


def _resource(key: str) -> Read:
    return lambda span: span.origin.resource_attributes().get(key)


def _json(read: Read) -> Read:
    def decoded(span: Span) -> Any:
        value, cut = payloads.parse_whole_or_cut(read(span))
        if cut:
            span.cut = True
        return value

    return decoded


def _json_field(
    key: str, field: str, shape: Shape, convert: Callable[[Any], Any] | None
) -> Read | None:
    """The commonest path, for which JMESPath would take longer than the rest of a span."""
    if (read := _attribute(key, shape, None)) is None:
        return None
    decode, in_full = _field_decoder(field), _then(_json(read), _search(field))

    def read_field(span: Span) -> Any:
        try:
            value = decode(read(span)).value
        except (ValueError, TypeError, RecursionError):
            value = in_full(span)
        return convert(value) if convert and value is not None else value

    return read_field


@lru_cache(maxsize=256)
def _field_decoder(field: str) -> Callable[[str], Any]:
    only = msgspec.defstruct("Only", [("value", Any, None)], rename={"value": field})
    return msgspec.json.Decoder(only).decode


def _search(path: str) -> Callable[[Any], Any]:
    expression = jmespath.compile(path)

    def search(value: Any) -> Any:
        try:
            return expression.search(value)
        except (JMESPathError, TypeError, ValueError):
            return None

    return search


def _events(names: set[str], key: str | None) -> Read:
    """The span's events and log records of these names, or one attribute of each."""

    def read(span: Span) -> Any:
        events = [
            {"event.name": event.name} | plain_attributes(event.attributes)
            for event in span.otlp.events
            if event.name in names
        ]
        events += [fields for log in span.logs if (fields := _fields(log))["event.name"] in names]
        if key is None:
            return [_with_content(event) for event in events] or None
        values = [event[key] for event in events if event.get(key) is not None]
        return [payloads.parse(v) for v in values] if len(values) > 1 else next(iter(values), None)

    return read


def _fields(log: Log) -> Json:
    fields = plain_attributes(log.otlp.attributes)
    fields["event.name"] = log.otlp.event_name or str(fields.get("event.name"))
    body = plain(log.otlp.body)
    if isinstance(parsed := payloads.parse(body), dict):
        return parsed | fields
    return fields if body is None else fields | {"content": body}


def _with_content(event: Json) -> Json:
    """A span event has no body, so some senders put it in this attribute."""
    body = payloads.parse(event.get("gen_ai.event.content"))
    return event | body if isinstance(body, dict) else event


def _flattened(prefix: str, skip: list[str], shape: Shape) -> Read | None:
    """Rebuilds `prefix.0.role`, `prefix.0.content`, `prefix.1.role` as a list of objects."""
    start = prefix.removesuffix(".") + "."
    tree: Json = {}
    for key, place in shape.places.items():
        if key.startswith(start):
            segments = key[len(start) :].split(".", _MAX_SEGMENTS)
            node = tree
            for segment in segments[:-1]:
                if segment not in skip:
                    if not isinstance(node.get(segment), dict):
                        node[segment] = {}
                    node = node[segment]
            node.setdefault(segments[-1], place)
    return _builder(tree) if tree else None


def _builder(node: Json | int) -> Read:
    if isinstance(node, int):
        return lambda span: plain(span.attributes[node].value)
    if all(key.isdecimal() and len(key) < 10 for key in node):
        items = [_builder(node[key]) for key in sorted(node, key=int)]
        if len(items) == 1:
            only = items[0]
            return lambda span: [only(span)]
        return lambda span: [item(span) for item in items]
    leaves = [(key, place) for key, place in node.items() if isinstance(place, int)]
    branches = [(key, _builder(child)) for key, child in node.items() if isinstance(child, dict)]

    def build(span: Span) -> Json:
        built = {}
        attributes = span.attributes
        for key, place in leaves:
            value = attributes[place].value
            if (found := value.string_value or plain(value)) != payloads.HIDDEN:
                built[key] = found
        for key, branch in branches:
            built[key] = branch(span)
        return built

    return build
