"""Applies an agent's redaction rules to spans and log records, before anything is read of them."""

from collections.abc import Iterable

from opentelemetry.proto.common.v1.common_pb2 import AnyValue, KeyValue
from opentelemetry.proto.trace.v1.trace_pb2 import ResourceSpans, ScopeSpans, Span

from evalkit.collector.otlp.records import Log, Origin, R
from evalkit.domain import jsontext, run_marks
from evalkit.services.redaction import Redactor


def redact(records: list[R], redactor: Redactor) -> None:
    origins = {origin: _origin(redactor, origin) for origin in {each.origin for each in records}}
    for record in records:
        # What cannot be read cannot be searched.
        record.otlp.DiscardUnknownFields()
        if isinstance(record, Log):
            _attributes(redactor, record.otlp.attributes)
            _value(redactor, record.otlp.body, "")
        else:
            _span(redactor, record.otlp)
        record.raw, record.origin = record.otlp.SerializeToString(), origins[record.origin]


def _origin(redactor: Redactor, origin: Origin) -> Origin:
    sent, scope = ResourceSpans.FromString(origin.resource), ScopeSpans.FromString(origin.scope)
    _attributes(redactor, sent.resource.attributes)
    _attributes(redactor, scope.scope.attributes)
    return Origin(sent.SerializeToString(), scope.SerializeToString())


def _span(redactor: Redactor, span: Span) -> None:
    span.name = redactor.value(span.name)
    if span.status.message:
        span.status.message = redactor.value(span.status.message)
    for event in span.events:
        event.name = redactor.value(event.name)
        _attributes(redactor, event.attributes)
    for link in span.links:
        _attributes(redactor, link.attributes)
    marks = {a.key: a.value for a in span.attributes if a.key.startswith("evalkit.")}
    source = marks.get(run_marks.SOURCE, AnyValue()).string_value
    spared = {run_marks.SOURCE}
    if source in (run_marks.EVAL, run_marks.DRY_RUN):
        # The SDK made it up, and finds the run's spans by it.
        spared.add(run_marks.SESSION_ID)
    if (atif := marks.get(run_marks.TRAJECTORY)) and _trajectory(redactor, atif):
        spared.add(run_marks.TRAJECTORY)
    _attributes(redactor, [pair for pair in span.attributes if pair.key not in spared])


def _trajectory(redactor: Redactor, value: AnyValue) -> bool:
    """Return whether it was JSON: any exporter can set the attribute."""
    try:
        redacted = redactor.trajectory(jsontext.loads(value.string_value))
    except (RecursionError, ValueError):
        return False
    value.string_value = jsontext.dumps(redacted).decode()
    return True


def _attributes(redactor: Redactor, attributes: Iterable[KeyValue], path: str = "") -> None:
    pairs = [(pair.key, pair) for pair in attributes]
    by_key = dict(pairs)
    paired = redactor.paired(path, by_key, lambda key: by_key[key].value.string_value)
    for key, pair in pairs:
        _value(redactor, pair.value, paired.get(key) or redactor.below(path, key))
        if (renamed := redactor.key(key)) != key:
            pair.key = renamed


def _value(redactor: Redactor, value: AnyValue, path: str) -> None:
    kind = value.WhichOneof("value")
    if kind == "kvlist_value":
        _attributes(redactor, value.kvlist_value.values, path)
    elif kind == "array_value":
        for item in value.array_value.values:
            inner = item.array_value.values
            if len(inner) == 2 and (named := redactor.named(path, inner[0].string_value)):
                _value(redactor, inner[1], named)
            _value(redactor, item, path)
    elif kind:
        held = getattr(value, kind)
        held = held.decode(errors="replace") if kind == "bytes_value" else held
        # NaN differs from itself.
        if (redacted := redactor.value(held, path)) != held and type(redacted) is str:
            value.string_value = redacted
