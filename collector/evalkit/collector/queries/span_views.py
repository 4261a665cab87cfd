"""Spans for people to look at: what each was read as, and what one holds."""

from collections.abc import Iterator

from opentelemetry.proto.common.v1.common_pb2 import InstrumentationScope

from evalkit.collector.mapping.engine import KIND_NAMES, TOOL
from evalkit.collector.otlp.records import Span
from evalkit.collector.otlp.values import plain, plain_attributes
from evalkit.collector.sessions.digest import Facts
from evalkit.collector.sessions.outline import Outline
from evalkit.collector.sessions.tree import top_down
from evalkit.collector.trajectory.session import Session
from evalkit.collector.trajectory.spans import error_of, is_truncated
from evalkit.domain import jsontext, run_marks
from evalkit.domain.times import LATEST, SECOND
from evalkit.rpc.v1 import traces_pb2 as pb
from evalkit.rpc.v1.wire_pb2 import SlicedScope


def span_readings(session: Session, outline: Outline) -> Iterator[pb.SpanReading]:
    """A flat list with depths, since JSON readers give up on deep nesting."""
    counted_as: dict[Facts, Facts] = {}
    for item in outline.calls + outline.tools:
        spans = outline.spans_of(item)
        counted_as |= dict.fromkeys(spans, spans[0])
    for turn in session.turns:
        depths: dict[Facts | None, int] = {None: -1}
        for facts, parent in top_down(turn.facts):
            depths[facts] = depths[parent] + 1
            reader, span = session.read(facts)
            first = counted_as.get(facts)
            yield pb.SpanReading(
                trace_id=turn.trace.id.hex(),
                span_id=facts.id.hex(),
                parent_id=facts.parent.hex() or None,
                depth=depths[facts],
                name=span.otlp.name,
                started_at=facts.start,
                duration_seconds=(facts.end - facts.start) / SECOND,
                error=error_of(session, facts),
                kind=run_marks.IMPORTED if facts.imported else KIND_NAMES[facts.kind],
                rule=reader.rule.name or None,
                session_id=facts.session or None,
                model=facts.model or None,
                tool=facts.name if facts.kind == TOOL else None,
                prompt_tokens=facts.prompt_tokens,
                completion_tokens=facts.completion_tokens,
                cached_tokens=facts.cached_tokens,
                counted=first is facts,
                merged_into=first.id.hex() if first and first is not facts else None,
                truncated=is_truncated(session, facts),
                log_records=len(span.logs),
            )


def span_contents(span: Span) -> pb.GetSpanResponse:
    scope = InstrumentationScope.FromString(SlicedScope.FromString(span.origin.scope).scope)
    return pb.GetSpanResponse(
        name=span.otlp.name,
        scope=f"{scope.name} {scope.version}".strip(),
        attributes=jsontext.dumps(plain_attributes(span.otlp.attributes)),
        resource=jsontext.dumps(span.origin.resource_attributes()),
        events=[
            pb.SpanEvent(
                name=event.name,
                time=min(event.time_unix_nano, LATEST),
                attributes=jsontext.dumps(plain_attributes(event.attributes)),
            )
            for event in span.otlp.events
        ],
        log_records=[
            pb.SpanEvent(
                name=record.event_name,
                time=min(record.time_unix_nano or record.observed_time_unix_nano, LATEST),
                attributes=jsontext.dumps(plain_attributes(record.attributes)),
                body=jsontext.dumps(plain(record.body)),
            )
            for record in (log.otlp for log in span.logs)
        ],
    )
