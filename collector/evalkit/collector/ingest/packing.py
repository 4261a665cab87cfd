"""From an export's bytes to chunks that are ready to store. No I/O, so any process can do it."""

from collections.abc import Iterator

import msgspec
from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceRequest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from evalkit.collector.chunks import Chunk, Contents, distinct, pack
from evalkit.collector.mapping.engine import compile_mapping
from evalkit.collector.otlp import json_format, records
from evalkit.collector.otlp.redacting import redact
from evalkit.services.redaction import Redactor

MAX_RECORDS = 200_000
_NO_TRACE, _NO_SPAN = bytes(16), bytes(8)


class Job(msgspec.Struct):
    """All that is needed to pack an export, but for its body."""

    mapping: bytes
    logs: bool
    json: bool
    redaction: bytes | None = None


class Packed(msgspec.Struct):
    chunks: list[Chunk]
    spans: int = 0
    rejected: int = 0
    """The records that had no valid ids."""


class Screened(msgspec.Struct):
    """An export with only what may be stored, as protobuf."""

    body: bytes
    spans: int = 0
    rejected: int = 0


def pack_export(job: Job, body: bytes) -> Packed:
    mapping, packed = compile_mapping(job.mapping), Packed([])
    packed.chunks = [pack(share, mapping) for share in _shares(job, body, packed)]
    return packed


def screen_export(job: Job, body: bytes) -> Screened:
    screened = Screened(b"")
    spans = [span for share in _shares(job, body, screened) for span in share.spans]
    screened.body = records.write(spans)
    return screened


def _shares(job: Job, body: bytes, counts: Packed | Screened) -> Iterator[Contents]:
    """Each trace's share of the export, masked and redacted."""
    if job.json:
        schema = ExportLogsServiceRequest if job.logs else ExportTraceServiceRequest
        body = json_format.to_protobuf(schema, body)
    redactor = Redactor(job.redaction) if job.redaction else None
    if job.logs:
        records.mask_logs(logs := records.read_logs(body, MAX_RECORDS))
        if redactor:
            redact(logs, redactor)
        for trace_id, its_logs in _by_trace(logs, counts).items():
            yield Contents(trace_id, [], its_logs)
        return
    for spans in records.read_spans_in_pieces(body, MAX_RECORDS):
        records.mask_spans(spans)
        if redactor:
            redact(spans, redactor)
        for trace_id, its_spans in _by_trace(spans, counts).items():
            counts.spans += len(kept := distinct(its_spans))
            yield Contents(trace_id, kept, [])


def _by_trace(sent: list[records.R], counts: Packed | Screened) -> dict[bytes, list[records.R]]:
    """The records that have valid ids. The others are counted as rejected."""
    by_trace: dict[bytes, list[records.R]] = {}
    for record in sent:
        span_id = record.otlp.span_id
        valid = len(span_id) == 8 and span_id != _NO_SPAN
        by_trace.setdefault(record.otlp.trace_id if valid else b"", []).append(record)
    invalid = [trace_id for trace_id in by_trace if len(trace_id) != 16 or trace_id == _NO_TRACE]
    counts.rejected += sum(len(by_trace.pop(trace_id)) for trace_id in invalid)
    return by_trace
