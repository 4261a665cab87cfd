"""Slices a file's records into parts that can be put together as requests of a good size."""

import hashlib
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple, TypeVar

import msgspec

from evalkit.client.traces import wire
from evalkit.client.traces.layouts import CutShort, NotTraces, Record
from evalkit.domain import jsontext, run_marks
from evalkit.domain.atif import read_atif
from evalkit.domain.jsontext import Json
from evalkit.domain.times import from_iso
from evalkit.domain.trajectories import extra

SPANS, LOGS, METRICS, TRAJECTORIES = "spans", "log_records", "metrics", "trajectories"
PART_BYTES = 2 << 20

S = TypeVar("S", bytes, memoryview, msgspec.Raw)
_Fields = dict[str, msgspec.Raw]

# The keys of resources, scopes and records. The Collector also reads snake case.
_KEYS = {
    ("resourceSpans", "scopeSpans", "spans"): SPANS,
    ("resource_spans", "scope_spans", "spans"): SPANS,
    ("resourceLogs", "scopeLogs", "logRecords"): LOGS,
    ("resource_logs", "scope_logs", "log_records"): LOGS,
    ("resourceMetrics", "scopeMetrics", "metrics"): METRICS,
    ("resource_metrics", "scope_metrics", "metrics"): METRICS,
}
_AROUND = {"resource", "schemaUrl", "schema_url"}
_CHILDREN = 2
"""The field number of a resource's scopes and of a scope's records, in every signal."""

_object = msgspec.json.Decoder(_Fields).decode
_objects = msgspec.json.Decoder(list[_Fields] | None).decode
_values = msgspec.json.Decoder(list[msgspec.Raw] | None).decode


class Part(NamedTuple):
    """One resource with one scope. In protobuf it is an export; in JSON, an item of one's list."""

    holds: str
    json: bool
    records: int
    body: bytes


def parts_of(record: Record, written_at: int) -> Iterator[Part]:
    """`written_at` dates an ATIF document that has no times. Raises ValueError or Invalid."""
    if not record.json:
        yield from _protobuf_parts(memoryview(record.body))
        return
    try:
        for text, document in _documents(record):
            yield from _json_parts(text, document, written_at)
    except msgspec.ValidationError as error:
        raise ValueError(f"it is not OTLP/JSON: {error}") from None


def request_body(parts: Sequence[Part]) -> bytes:
    """For parts that are alike in signal and encoding."""
    if not parts[0].json:
        return b"".join(part.body for part in parts)
    key = b"resourceLogs" if parts[0].holds == LOGS else b"resourceSpans"
    return b'{"%b":[%b]}' % (key, b",".join(part.body for part in parts))


def _runs(records: Iterable[S]) -> Iterator[list[S]]:
    run: list[S] = []
    size = 0
    for record in records:
        if run and size + len(record) > PART_BYTES:
            yield run
            run, size = [], 0
        run.append(record)
        size += len(record)
    if run:
        yield run


def _documents(record: Record) -> list[tuple[Any, _Fields]]:
    """A record is an object, or a list of them."""
    try:
        whole = msgspec.json.decode(record.body, type=msgspec.Raw)
    except (msgspec.DecodeError, RecursionError) as strict:
        if record.unfinished and "truncated" in str(strict):
            raise CutShort from None
        try:
            whole = msgspec.Raw(jsontext.dumps(jsontext.loads(bytes(record.body))))
        except ValueError as error:
            raise ValueError(f"not JSON: {error}") from None
    is_list = bytes(memoryview(whole)[:4096]).lstrip().startswith(b"[")
    return [(text, _object(text)) for text in ((_values(whole) or ()) if is_list else [whole])]


def _json_parts(text: Any, document: _Fields, written_at: int) -> Iterator[Part]:
    signals = [keys for keys in _KEYS if keys[0] in document]
    if document and not signals:
        if not _looks_like_atif(document):
            raise NotTraces('it has no "resourceSpans", "resourceLogs" or ATIF "steps"')
        yield _trajectory_part(read_atif(bytes(text)), written_at)
    for keys in signals:
        resources, scopes, records = keys
        for resource in _objects(document[resources]) or ():
            if scopes not in resource and (other := resource.keys() - _AROUND):
                raise ValueError(f'it has "{min(other)}" where OTLP has "{scopes}"')
            for scope in _objects(resource.pop(scopes, b"null")) or ():
                for run in _runs(_values(scope.pop(records, b"null")) or ()):
                    body = jsontext.dumps(resource | {scopes: [scope | {records: run}]})
                    yield Part(_KEYS[keys], True, len(run), body)


def _looks_like_atif(document: _Fields) -> bool:
    """Version 2 too, whose first line is its "meta", so that it is refused by name."""
    return "steps" in document or any(
        b"ATIF" in bytes(document.get(key, b"")) for key in ("schema_version", "meta")
    )


def _trajectory_part(document: Json, written_at: int) -> Part:
    """The ids come from the content, so a second import changes nothing."""
    digest = hashlib.sha256(jsontext.dumps(document, sort_keys=True)).hexdigest()
    times = [from_iso(step["timestamp"]) for step in document["steps"] if "timestamp" in step]
    marks = {
        run_marks.SESSION_ID: document.get("session_id") or document.get("trajectory_id") or "",
        run_marks.SOURCE: run_marks.IMPORTED,
        run_marks.TRAJECTORY: jsontext.as_text(document),
    }
    span = {
        "traceId": digest[:32],
        "spanId": digest[32:48],
        "name": document["agent"]["name"],
        "startTimeUnixNano": str(min(times, default=written_at)),
        "endTimeUnixNano": str(max(times, default=written_at)),
        "attributes": [{"key": k, "value": {"stringValue": v}} for k, v in marks.items()],
        "status": {"code": 2 if extra(document, "error") else 0},
    }
    return Part(TRAJECTORIES, True, 1, jsontext.dumps({"scopeSpans": [{"spans": [span]}]}))


def _protobuf_parts(export: memoryview) -> Iterator[Part]:
    for resource in _split(export, 1)[1]:
        around_scopes, scopes = _split(resource, _CHILDREN)
        for scope in scopes:
            around_records, records = _split(scope, _CHILDREN)
            for run in _runs(records):
                its_scope = around_records + b"".join(wire.sized(_CHILDREN, r) for r in run)
                body = wire.sized(1, around_scopes + wire.sized(_CHILDREN, its_scope))
                yield Part(_signal_of(records[0]), False, len(run), body)


def _split(message: memoryview, wanted: int) -> tuple[bytes, list[memoryview]]:
    """The message without the field `wanted`, and that field's values."""
    others, values = [], []
    for number, kind, value in wire.fields(message):
        if kind != wire.SIZED or number > 3:
            raise ValueError("it is not OTLP protobuf")
        if number == wanted:
            values.append(value)
        else:
            others.append(wire.sized(number, value))
    return b"".join(others), values


def _signal_of(record: memoryview) -> str:
    """Nothing in a file says, but the records' fields differ."""
    found = {(number, kind): value for number, kind, value in wire.fields(record)}
    if (1, wire.SIZED) not in found:  # a span's trace id, or a metric's name
        return LOGS
    has_start = (7, wire.FIXED64) in found
    id_sizes = [len(found.get((number, wire.SIZED), b"")) for number in (1, 2)]
    return SPANS if has_start or id_sizes == [16, 8] else METRICS
