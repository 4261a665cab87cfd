"""An export's spans and log records, each both parsed and as the bytes that were sent."""

from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import Any, NamedTuple, TypeVar

import msgspec
from google.protobuf.message import DecodeError, Message
from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceRequest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from opentelemetry.proto.logs.v1.logs_pb2 import LogRecord
from opentelemetry.proto.resource.v1.resource_pb2 import Resource
from opentelemetry.proto.trace.v1.trace_pb2 import Span as OtlpSpan

from evalkit.collector.otlp import masking
from evalkit.collector.otlp.salvage import salvage
from evalkit.domain.errors import Invalid
from evalkit.rpc.v1.wire_pb2 import KeysExport, SlicedExport, SpanKeys

M = TypeVar("M", bound=Message)

MAX_CACHED_SHAPE_BYTES = 16_384


class Origin(NamedTuple):
    """The resource and the instrumentation scope that a record was sent under."""

    resource: bytes
    resource_schema_url: bytes
    scope: bytes
    scope_schema_url: bytes


class Shape:
    """A span's attribute keys. Spans repeat a few shapes, so work on keys is done once for each."""

    def __init__(self, serialised: bytes) -> None:
        keys = [attribute.key for attribute in SpanKeys.FromString(serialised).attributes]
        self.places = {key: place for place, key in enumerate(keys)}
        self.sensitive = [
            i for i, key in enumerate(keys) if masking.may_hold_credentials(key[-40:])
        ]
        self.plans: dict[object, Any] = {}
        """What each mapping has worked out for this shape."""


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
    request, body = _parse(ExportTraceServiceRequest, body)
    keys = KeysExport.FromString(body)
    keys.DiscardUnknownFields()
    parsed = (scope for resource in request.resource_spans for scope in resource.scope_spans)
    scopes = zip(parsed, _scopes(body), _scopes(keys.SerializeToString()), strict=True)
    return [
        Span(
            span,
            span.attributes,
            raw,
            origin,
            _cached_shape(shape) if len(shape) <= MAX_CACHED_SHAPE_BYTES else Shape(shape),
        )
        for scope, (origin, raws), (_, shapes) in scopes
        for span, raw, shape in zip(scope.spans, raws, shapes, strict=True)
    ]


def read_logs(body: bytes) -> list[Log]:
    request, body = _parse(ExportLogsServiceRequest, body)
    parsed = (scope for resource in request.resource_logs for scope in resource.scope_logs)
    return [
        Log(record, raw, origin)
        for scope, (origin, raws) in zip(parsed, _scopes(body), strict=True)
        for record, raw in zip(scope.log_records, raws, strict=True)
    ]


def write(records: Iterable[Span | Log]) -> bytes:
    """An OTLP export of `records`."""
    by_origin: dict[Origin, list[bytes]] = {}
    for record in records:
        by_origin.setdefault(record.origin, []).append(record.raw)
    export = SlicedExport()
    for origin, raws in by_origin.items():
        resource = export.resources.add(
            resource=origin.resource, schema_url=origin.resource_schema_url
        )
        resource.scopes.add(scope=origin.scope, schema_url=origin.scope_schema_url, records=raws)
    return export.SerializeToString()


def mask_spans(spans: list[Span]) -> None:
    _mask_resources(spans)
    for span in spans:
        changed = False
        for place in span.shape.sensitive:
            changed |= masking.mask_attribute(span.attributes[place])
        if events := span.otlp.events:
            for event in events:
                changed |= masking.mask_attributes(event.attributes)
        if changed:
            span.raw = span.otlp.SerializeToString()


def mask_logs(logs: list[Log]) -> None:
    _mask_resources(logs)
    for log in logs:
        in_body = masking.mask_attributes(log.otlp.body.kvlist_value.values)
        if masking.mask_attributes(log.otlp.attributes) or in_body:
            log.raw = log.otlp.SerializeToString()


def _mask_resources(records: list[R]) -> None:
    masked = {}
    for origin in {record.origin for record in records}:
        resource = Resource.FromString(origin.resource)
        if masking.mask_attributes(resource.attributes):
            masked[origin] = origin._replace(resource=resource.SerializeToString())
    for record in records if masked else ():
        record.origin = masked.get(record.origin, record.origin)


def _parse(message_class: type[M], body: bytes) -> tuple[M, bytes]:
    try:
        return message_class.FromString(body), body
    except DecodeError:
        schema: Any = message_class.DESCRIPTOR
        try:
            body = salvage(schema, body)
            return message_class.FromString(body), body
        except DecodeError:
            raise Invalid(
                f"the body is not an OTLP {schema.name} in protobuf; "
                "check the exporter's protocol and compression"
            ) from None


def _scopes(body: bytes) -> Iterator[tuple[Origin, Iterable[bytes]]]:
    for sent in SlicedExport.FromString(body).resources:
        for scope in sent.scopes:
            origin = Origin(sent.resource, sent.schema_url, scope.scope, scope.schema_url)
            yield origin, scope.records
