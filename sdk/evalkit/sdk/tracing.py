"""Send an agent's OpenTelemetry spans to evalkit, beside wherever else they go.

The server and the token are those of `evalkit login`, or EVALKIT_SERVER_URL and EVALKIT_TOKEN.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any
from weakref import WeakKeyDictionary

from evalkit.client.login import current_login
from evalkit.domain import run_marks
from evalkit.domain.errors import Invalid
from evalkit.domain.names import check_name

try:
    from opentelemetry import context, trace
    from opentelemetry.sdk.trace import (
        ReadableSpan,
        Span,
        SpanLimits,
        SpanProcessor,
        TracerProvider,
    )
    from opentelemetry.sdk.trace.export import SpanExporter, SpanExportResult

    from evalkit.sdk import _eval_traces, _strays
    from evalkit.sdk._sender import Sender, sender_for
except ModuleNotFoundError as error:
    raise ModuleNotFoundError(
        "tracing needs the otel extra; install evalkit again with it, such as "
        '`pip install ".[otel]"` in a clone',
        name=error.name,
    ) from None

__all__ = ["eval_run", "exporter", "is_eval_span", "processor", "register"]

SpanFilter = Callable[[ReadableSpan], bool]

# OpenTelemetry's default of 128 is full after about fifteen rounds of tool calls.
_MAX_ATTRIBUTES = 10_000

_registered: WeakKeyDictionary[object, set[Sender]] = WeakKeyDictionary()


def register(
    agent: str,
    *,
    only: SpanFilter | None = None,
    tracer_provider: trace.TracerProvider | None = None,
) -> trace.TracerProvider:
    """Add evalkit as a destination of the tracer provider, by default the global one.

    Call it after your own OpenTelemetry set-up. If there is none, it installs a provider.
    A second call for the same agent changes nothing.
    """
    sender = _sender(agent)
    provider: Any = tracer_provider or trace.get_tracer_provider()
    if isinstance(provider, trace.ProxyTracerProvider):
        provider = TracerProvider(span_limits=SpanLimits(max_span_attributes=_MAX_ATTRIBUTES))
        trace.set_tracer_provider(provider)
    if not hasattr(provider, "add_span_processor"):
        raise Invalid(
            f"the tracer provider, a {type(provider).__name__}, takes no span processors; pass "
            "an opentelemetry.sdk.trace.TracerProvider as tracer_provider"
        )
    if sender not in _registered.setdefault(provider, set()):
        _registered[provider].add(sender)
        _eval_traces.keep_eval_spans(provider)
        provider.add_span_processor(_Processor(sender, only))
    return provider  # type: ignore[no-any-return]


def processor(agent: str, *, only: SpanFilter | None = None) -> SpanProcessor:
    """A span processor for a provider of your own. `only` picks the spans to send."""
    return _Processor(_sender(agent), only)


def exporter(agent: str, *, only: SpanFilter | None = None) -> SpanExporter:
    """A span exporter for a processor of your own. It succeeds only once the spans are stored."""
    return _Exporter(_sender(agent), only)


def is_eval_span(span: ReadableSpan) -> bool:
    """Whether the span is in a trace that `run_experiment` or `eval_run` began in this process."""
    return _eval_traces.trace_of(span) is not None


@contextmanager
def eval_run(
    metadata: Mapping[str, Any] | None,
    *,
    session_id: str | None = None,
    tracer_provider: trace.TracerProvider | None = None,
) -> Iterator[None]:
    """Put the block's spans in a new trace that belongs to the eval run of `metadata`.

    `metadata` is the task's, or that of a harness's `POST /runs`, which also needs the run's id
    as `session_id`. Without metadata the job is no eval run, and its spans count for none.
    """
    if not metadata or not {"session_id", "experiment_id", "case_id"} & metadata.keys():
        with _strays.no_runs_work():
            yield
        return
    session_id = session_id or metadata.get("session_id")
    if not session_id:
        raise Invalid("the metadata has no session_id; pass the run's id as eval_run's session_id")
    provider = tracer_provider or trace.get_tracer_provider()
    _eval_traces.keep_eval_spans(provider)
    source = run_marks.EVAL if metadata.get("experiment_id", True) else run_marks.DRY_RUN
    root = _eval_traces.start_root(provider.get_tracer("evalkit"), str(session_id), source)
    _eval_traces.remember(root.get_span_context().trace_id)
    with _eval_traces.under(root):
        yield


def _sender(agent: str) -> Sender:
    for part in agent.split("@", 1):
        check_name(part, "agent")
    return sender_for(current_login(), agent)


def _send(sender: Sender, spans: Sequence[ReadableSpan], only: SpanFilter | None) -> None:
    wanted = [span for span in spans if only is None or only(span)]
    for span in wanted:
        if span.context and (known := _eval_traces.trace_of(span)):
            known.sent.setdefault(sender, set()).add(span.context.span_id)
            if (kept := known.spans) is not None:
                kept.append(span)
    sender.add(wanted)


class _Processor(_eval_traces.Watcher):
    def __init__(self, sender: Sender, only: SpanFilter | None) -> None:
        self._sender, self._only = sender, only
        sender.watches_spans = True

    def on_start(self, span: Span, parent_context: context.Context | None = None) -> None:
        if span.context and (known := _eval_traces.trace_of(span)):
            known.open.add(span.context.span_id)
        super().on_start(span)

    def on_end(self, span: ReadableSpan) -> None:
        if span.context and span.context.trace_flags.sampled:
            _send(self._sender, [span], self._only)
        if span.context and (known := _eval_traces.trace_of(span)):
            known.open.discard(span.context.span_id)

    def force_flush(self, timeout_millis: int = 30_000) -> bool:
        return self._sender.flush(timeout_millis / 1000)

    def shutdown(self) -> None:
        self._sender.flush()


class _Exporter(SpanExporter):
    def __init__(self, sender: Sender, only: SpanFilter | None) -> None:
        self._sender, self._only = sender, only
        sender.is_fed_late = True

    def export(self, spans: Sequence[ReadableSpan]) -> SpanExportResult:
        lost = self._sender.lost
        _send(self._sender, spans, self._only)
        stored = self._sender.flush() and self._sender.lost == lost
        return SpanExportResult.SUCCESS if stored else SpanExportResult.FAILURE
