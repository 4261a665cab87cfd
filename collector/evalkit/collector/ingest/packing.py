"""From an export's bytes to chunks that are ready to store. No I/O, so any process can do it."""

import msgspec
from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceRequest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from evalkit.collector.chunks import Chunk, Contents, distinct, pack
from evalkit.collector.mapping.engine import compile_mapping
from evalkit.collector.otlp import json_format, records

_NO_TRACE, _NO_SPAN = bytes(16), bytes(8)


class Job(msgspec.Struct):
    """All that is needed to pack an export, but for its body."""

    mapping: bytes
    logs: bool
    json: bool


class Packed(msgspec.Struct):
    chunks: list[Chunk]
    rejected: int
    """The records that had no valid ids."""


def pack_export(job: Job, body: bytes) -> Packed:
    if job.json:
        schema = ExportLogsServiceRequest if job.logs else ExportTraceServiceRequest
        body = json_format.to_protobuf(schema, body)
    shares, rejected = _log_shares(body) if job.logs else _span_shares(body)
    return Packed(pack(shares, compile_mapping(job.mapping)), rejected)


def _span_shares(body: bytes) -> tuple[list[Contents], int]:
    spans = records.read_spans(body)
    records.mask_spans(spans)
    by_trace, rejected = _by_trace(spans)
    return [Contents(trace_id, distinct(some), []) for trace_id, some in by_trace.items()], rejected


def _log_shares(body: bytes) -> tuple[list[Contents], int]:
    logs = records.read_logs(body)
    records.mask_logs(logs)
    by_trace, rejected = _by_trace(logs)
    return [Contents(trace_id, [], some) for trace_id, some in by_trace.items()], rejected


def _by_trace(sent: list[records.R]) -> tuple[dict[bytes, list[records.R]], int]:
    """The records that have valid ids, and the number that do not."""
    by_trace: dict[bytes, list[records.R]] = {}
    for record in sent:
        span_id = record.otlp.span_id
        valid = len(span_id) == 8 and span_id != _NO_SPAN
        by_trace.setdefault(record.otlp.trace_id if valid else b"", []).append(record)
    invalid = [trace_id for trace_id in by_trace if len(trace_id) != 16 or trace_id == _NO_TRACE]
    return by_trace, sum(len(by_trace.pop(trace_id)) for trace_id in invalid)
