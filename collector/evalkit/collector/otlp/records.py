"""An export's spans and log records, each both parsed and as the bytes that were sent."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import lru_cache, partial
from itertools import groupby
from operator import attrgetter
from typing import Any, NamedTuple, TypeVar

import msgspec
from google.protobuf.message import DecodeError, Message
from opentelemetry.proto.logs.v1.logs_pb2 import LogRecord
from opentelemetry.proto.resource.v1.resource_pb2 import Resource
from opentelemetry.proto.trace.v1.trace_pb2 import ResourceSpans, ScopeSpans, Status
from opentelemetry.proto.trace.v1.trace_pb2 import Span as OtlpSpan

from evalkit.collector.otlp import masking
from evalkit.collector.otlp.salvage import salvage
from evalkit.collector.otlp.values import plain_attributes
from evalkit.domain.errors import Invalid, TooLarge
from evalkit.domain.jsontext import Json
from evalkit.rpc.v1.wire_pb2 import KeysScope, SlicedExport, SlicedResource, SlicedScope, SpanKeys

M = TypeVar("M", bound=Message)
T = TypeVar("T")

_MAX_CACHED_BYTES = 16_384
_ORIGIN_BYTES = 4000
"""For each record of an export that holds as many as it may."""
# It puts a call's headers in `input.value`, which is too costly to search on everyone's spans.
_RECORDS_HEADERS = b"openinference.instrumentation.anthropic"
UNDECODABLE = "the body is not OTLP in protobuf; check the exporter's protocol and compression"
_PIECE = 48
_ORIGIN, _RAW = attrgetter("origin"), attrgetter("raw")


class Origin(NamedTuple):
    """The resource and the instrumentation scope that a record was sent under."""

    resource: bytes
    """A `SlicedResource` with no scopes."""
    scope: bytes
    """A `SlicedScope` with no records."""

    def resource_attributes(self) -> Json:
        sliced = SlicedResource.FromString(self.resource)
        return plain_attributes(Resource.FromString(sliced.resource).attributes)


class Shape:
    """A span less its values. Spans repeat a few shapes, so work on keys is done once for each."""

    def __init__(self, serialised: bytes) -> None:
        span = SpanKeys.FromString(serialised)
        self.has_events = span.HasField("events")
        self.failed = span.status.code == Status.STATUS_CODE_ERROR
        keys = list(span.attributes.keys)
        self.size = len(keys)
        self.places = {key: place for place, key in enumerate(keys)}
        self.sensitive = [
            i for i, key in enumerate(keys) if masking.may_hold_credentials(key[-40:])
        ]
        self.tools = [i for i, key in enumerate(keys) if key.endswith(masking.TOOL_DEFINITIONS)]
        self.plans: dict[object, Any] = {}
        """What each mapping has worked out for this shape."""


def _cached_if_short(work: Callable[..., T]) -> Callable[..., T]:
    """For what an exporter repeats in every export."""
    cached = lru_cache(maxsize=512)(work)
    return lambda *sent: (cached if sum(map(len, sent)) <= _MAX_CACHED_BYTES else work)(*sent)


_cached_shape = lru_cache(maxsize=512)(Shape)


class Log(msgspec.Struct, eq=False, gc=False):
    otlp: LogRecord
    raw: bytes
    origin: Origin


class Span(msgspec.Struct, eq=False, gc=False):
    otlp: OtlpSpan
    attributes: Any
    raw: bytes
    origin: Origin
    shape: Shape
    logs: tuple[Log, ...] = ()
    cut: bool = False
    """Set once a value is found to be JSON that a length limit cut short."""


R = TypeVar("R", Span, Log)


def read_spans(body: bytes) -> list[Span]:
    return [span for piece in read_spans_in_pieces(body) for span in piece]


def read_spans_in_pieces(body: bytes, limit: float = math.inf) -> Iterator[list[Span]]:
    """Whole traces, few enough at a time to stay in the processor's cache while they are used."""
    by_trace: dict[bytes, list[tuple[bytes, Origin]]] = {}
    for origin, raws in _scopes(body, limit):
        for raw in raws:
            # Encoders write the trace id first. For one that does not, this only groups less well.
            by_trace.setdefault(raw[:18], []).append((raw, origin))
    piece: list[tuple[bytes, Origin]] = []
    for sent in by_trace.values():
        piece += sent
        if len(piece) >= _PIECE:
            yield _parse_spans(piece)
            piece = []
    if piece:
        yield _parse_spans(piece)


def _parse_spans(sent: list[tuple[bytes, Origin]]) -> list[Span]:
    raws, origins = zip(*sent, strict=True)
    scope, body = _parse(ScopeSpans, framed := b"".join(_framed(raws)))
    if body is not framed:
        raws = tuple(SlicedScope.FromString(body).records)
    keys = KeysScope.FromString(body)
    keys.DiscardUnknownFields()
    shapes = SlicedScope.FromString(keys.SerializeToString()).records[:]
    spans = []
    for span, raw, origin, serialised in zip(scope.spans[:], raws, origins, shapes, strict=True):
        shape = (_cached_shape if len(serialised) <= _MAX_CACHED_BYTES else Shape)(serialised)
        if len(attributes := span.attributes) != shape.size:
            shape = _shape_in_full(span)
        spans.append(Span(span, attributes, raw, origin, shape))
    return spans


def _shape_in_full(span: OtlpSpan) -> Shape:
    """An empty key is not sent at all, which would put the keys after it in the wrong places."""
    keys = SpanKeys(
        attributes={"keys": [attribute.key for attribute in span.attributes]},
        events={} if span.events else None,
        status={"code": span.status.code},
    )
    return Shape(keys.SerializeToString())


def read_logs(body: bytes, limit: float = math.inf) -> list[Log]:
    return [
        Log(*_parse(LogRecord, raw), origin)
        for origin, raws in _scopes(body, limit)
        for raw in raws
    ]


def write(records: Iterable[Span | Log]) -> bytes:
    """An OTLP export of `records`, framed by hand so that their bytes are copied only once."""
    parts: list[bytes] = []
    for origin, same in groupby(records, _ORIGIN):
        framed = _framed(list(map(_RAW, same)))
        scope_size = len(origin.scope) + sum(map(len, framed))
        resource = origin.resource + _header(2, scope_size)
        parts += (_header(1, len(resource) + scope_size), resource, origin.scope, *framed)
    return b"".join(parts)


def _framed(raws: Sequence[bytes]) -> list[bytes]:
    parts = [b""] * (2 * len(raws))
    parts[::2], parts[1::2] = map(_second_field, map(len, raws)), raws
    return parts


def _header(field: int, size: int) -> bytes:
    """What protobuf puts before `size` bytes of a field: its tag, and the size as a varint."""
    header = [field << 3 | 2]
    while size > 127:
        header.append(size & 127 | 128)
        size >>= 7
    return bytes([*header, size])


_second_field = lru_cache(maxsize=16_384)(partial(_header, 2))


def mask_spans(spans: list[Span]) -> None:
    origins = set(map(_ORIGIN, spans))
    if any(_RECORDS_HEADERS in origin.scope for origin in origins):
        _mask_requests(spans)
    _mask_resources(spans, origins)
    for span in spans:
        changed = False
        for place in span.shape.sensitive:
            changed |= masking.mask_attribute(span.attributes[place])
        for place in span.shape.tools:
            if masking.REMOTE_TOOL in span.attributes[place].value.string_value:
                changed |= masking.mask_remote_tools(span.attributes)
                break
        if span.shape.has_events:
            for event in span.otlp.events:
                changed |= masking.mask_attributes(event.attributes)
        if changed:
            span.raw = span.otlp.SerializeToString()


def mask_logs(logs: list[Log]) -> None:
    _mask_resources(logs, set(map(_ORIGIN, logs)))
    for log in logs:
        in_body = masking.mask_attributes(log.otlp.body.kvlist_value.values)
        if masking.mask_attributes(log.otlp.attributes) or in_body:
            log.raw = log.otlp.SerializeToString()


def _mask_requests(spans: list[Span]) -> None:
    for span in spans:
        place = span.shape.places.get("input.value")
        if place is not None and masking.mask_request(span.attributes[place].value):
            span.raw = span.otlp.SerializeToString()


def _mask_resources(records: list[R], origins: set[Origin]) -> None:
    masked = {}
    for origin in origins:
        if (resource := _masked_resource(origin.resource)) != origin.resource:
            masked[origin] = origin._replace(resource=resource)
    for record in records if masked else ():
        record.origin = masked.get(record.origin, record.origin)


@_cached_if_short
def _masked_resource(sent: bytes) -> bytes:
    sliced = SlicedResource.FromString(sent)
    if not masking.mask_attributes((resource := Resource.FromString(sliced.resource)).attributes):
        return sent
    sliced.resource = resource.SerializeToString()
    return sliced.SerializeToString()


def _parse(message_class: type[M], body: bytes) -> tuple[M, bytes]:
    """The message, and its bytes with any bad text repaired."""
    try:
        return message_class.FromString(body), body
    except DecodeError:
        schema: Any = message_class.DESCRIPTOR
        try:
            body = salvage(schema, body)
            return message_class.FromString(body), body
        except DecodeError:
            raise Invalid(UNDECODABLE) from None


@_cached_if_short
def _bare_resource(resource: bytes, schema_url: bytes) -> bytes:
    bare = SlicedResource(resource=resource, schema_url=schema_url)
    return _parse(ResourceSpans, bare.SerializeToString())[1]


@_cached_if_short
def _bare_scope(scope: bytes, schema_url: bytes) -> bytes:
    bare = SlicedScope(scope=scope, schema_url=schema_url)
    return _parse(ScopeSpans, bare.SerializeToString())[1]


def _scopes(body: bytes, limit: float) -> Iterator[tuple[Origin, Iterable[bytes]]]:
    """Spans and log records have their resources and scopes in the same form."""
    resources, count, copied = _parse(SlicedExport, body)[0].resources, 0, 0
    for sent in resources:
        if not sent.scopes:
            continue
        resource = _bare_resource(sent.resource, sent.schema_url)
        for scope in sent.scopes:
            count += len(scope.records) or 1
            if max(count, len(resources)) > limit:
                raise TooLarge(
                    f"an export may hold {limit:,} records at most; "
                    "lower OTEL_BSP_MAX_EXPORT_BATCH_SIZE"
                )
            origin = Origin(resource, _bare_scope(scope.scope, scope.schema_url))
            # Each trace is stored with its own copy of these.
            copied += (len(resource) + len(origin.scope)) * len(scope.records)
            if copied > limit * _ORIGIN_BYTES:
                raise TooLarge(
                    "the resource attributes are too large for an export of so many records; "
                    "shorten them, or lower OTEL_BSP_MAX_EXPORT_BATCH_SIZE"
                )
            yield origin, scope.records[:]
