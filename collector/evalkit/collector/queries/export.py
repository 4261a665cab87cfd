"""Stored spans and log records as OTLP, a page at a time in order of trace id and span id."""

import base64
import re
from collections.abc import Collection
from itertools import accumulate

from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceRequest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from sqlalchemy import ColumnElement, Connection, func, select

from evalkit.collector.chunks import Contents
from evalkit.collector.otlp import json_format, records
from evalkit.collector.otlp.records import Log, Span
from evalkit.collector.store import Store
from evalkit.domain.errors import Invalid
from evalkit.domain.names import check_choice
from evalkit.rpc.v1 import traces_pb2 as pb
from evalkit.storage.tables.sessions import chunks, sessions, traces

PAGE_TRACES = 1000
PAGE_BYTES = 8 << 20
_PAGE_STORED_BYTES = 1 << 20
_TRACE_ID_BYTES = 16
_PAST_EVERY_SPAN = b"\xff" * 9

_STORED_BYTES = func.sum(
    func.coalesce(chunks.c.moved_bytes, func.length(chunks.c.spans), 0)
    + func.coalesce(func.length(chunks.c.logs), 0)
)


def export_page(
    connection: Connection, store: Store, request: pb.ExportTracesRequest, names: Collection[str]
) -> pb.ExportTracesResponse:
    """Traces go out whole, as a span's session depends on the others in its trace."""
    encoding = check_choice(request.encoding or "json", ("json", "protobuf"), "encoding")
    if not re.fullmatch("|([0-9a-f]{2}){24,25}", request.cursor):
        raise Invalid("cursor: give the next_cursor of the page before")
    cursor = bytes.fromhex(request.cursor)
    trace_ids, more = _next_traces(connection, store.agent_id, request, names, cursor)
    spans: list[Span] = []
    logs: list[Log] = []
    following = trace_ids[-1] + _PAST_EVERY_SPAN if more else None
    size, last = 0, b""
    for key, record in _in_order(store, trace_ids):
        if key < cursor:
            continue
        if size >= PAGE_BYTES and key != last:
            following = key
            break
        size, last = size + len(record.raw), key
        if isinstance(record, Span):
            spans.append(record)
        else:
            logs.append(record)
    page = pb.ExportTracesResponse(
        spans=len(spans), log_records=len(logs), next_cursor=following.hex() if following else None
    )
    for schema, body in (
        (ExportTraceServiceRequest, records.write(spans)),
        (ExportLogsServiceRequest, records.write(logs)),
    ):
        if body and encoding == "json":
            page.json.append(json_format.from_protobuf(schema.FromString(body)))
        elif body:
            page.protobuf.append(base64.b64encode(body).decode())
    return page


def _in_order(store: Store, trace_ids: list[bytes]) -> list[tuple[bytes, Span | Log]]:
    """The sort is stable, so a span's log records keep their order."""
    keyed = [pair for trace in store.contents(trace_ids) for pair in _keyed(trace)]
    return sorted(keyed, key=lambda pair: pair[0])


def _keyed(trace: Contents) -> list[tuple[bytes, Span | Log]]:
    held: list[Span | Log] = [*trace.spans, *trace.logs]
    return [(trace.trace_id + record.otlp.span_id, record) for record in held]


def _next_traces(
    connection: Connection,
    agent_id: int,
    request: pb.ExportTracesRequest,
    names: Collection[str],
    cursor: bytes,
) -> tuple[list[bytes], bool]:
    """As many as make about a page, and whether others may follow."""
    start = cursor[:_TRACE_ID_BYTES]
    done = cursor.endswith(_PAST_EVERY_SPAN) and len(cursor) > _TRACE_ID_BYTES + 8
    # With names, a range of the chunks' ids would draw SQLite into reading all of the agent's.
    id = traces.c.trace_id if names else chunks.c.trace_id
    following = id > start if done else id >= start
    query = select(chunks.c.trace_id, _STORED_BYTES).where(chunks.c.agent_id == agent_id)
    query = query if names else query.where(following)
    if wanted := _conditions(request, names):
        of_session = (sessions.c.agent_id == agent_id) & (
            sessions.c.session_id == traces.c.session_id
        )
        chosen = select(traces.c.trace_id).join(sessions, of_session)
        chosen = chosen.where(following) if names else chosen
        query = query.where(
            chunks.c.trace_id.in_(chosen.where(traces.c.agent_id == agent_id, *wanted))
        )
    query = query.group_by(chunks.c.trace_id).order_by(chunks.c.trace_id).limit(PAGE_TRACES)
    rows = connection.execute(query).all()
    before = accumulate((row[1] for row in rows), initial=0)
    taken = [row[0] for row, size in zip(rows, before, strict=False) if size < _PAGE_STORED_BYTES]
    return taken, len(rows) == PAGE_TRACES or len(taken) < len(rows)


def _conditions(
    request: pb.ExportTracesRequest, names: Collection[str]
) -> list[ColumnElement[bool]]:
    conditions: list[ColumnElement[bool]] = [traces.c.session_id.in_(names)] if names else []
    if request.HasField("since"):
        conditions.append(sessions.c.started_at >= request.since)
    if request.HasField("until"):
        conditions.append(sessions.c.started_at < request.until)
    return conditions
