"""The traces of eval runs in this process: their root spans, and what they are known to hold."""

import threading
from collections import OrderedDict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

from opentelemetry import context, trace
from opentelemetry.sdk.trace import ReadableSpan, Span, SpanProcessor
from opentelemetry.sdk.trace.sampling import Decision, SamplingResult

from evalkit.domain import run_marks
from evalkit.sdk import _strays

_IN_RUN = context.create_key("evalkit-run")
_REMEMBERED_TRACES = 20_000


@dataclass
class EvalTrace:
    open: set[int] = field(default_factory=set)
    """The ids of spans that have started and not ended."""
    sent: dict[object, set[int]] = field(default_factory=dict)
    """The ids of the spans that went to each sender."""
    spans: list[ReadableSpan] | None = None
    """While the task runs, those spans themselves."""


_traces: OrderedDict[int, EvalTrace] = OrderedDict()
_lock = threading.Lock()


def trace_of(span: ReadableSpan) -> EvalTrace | None:
    return _traces.get(span.context.trace_id) if span.context else None


def remember(trace_id: int) -> EvalTrace:
    """A trace outlives its run here, because a span may end after the task has returned."""
    with _lock:
        if len(_traces) >= _REMEMBERED_TRACES:
            _traces.popitem(last=False)
        return _traces.setdefault(trace_id, EvalTrace())


def start_root(tracer: trace.Tracer, session_id: str, source: str) -> trace.Span:
    """The first span of a new trace, whatever span is current."""
    outer = trace.get_current_span().get_span_context()
    return tracer.start_span(
        "eval run",
        context=context.set_value(_IN_RUN, True, context.Context()),
        attributes={run_marks.SESSION_ID: session_id, run_marks.SOURCE: source},
        links=[trace.Link(outer)] if outer.is_valid else None,
    )


@contextmanager
def under(root: trace.Span) -> Iterator[None]:
    """Make `root` the current span, and end it afterwards."""
    token = context.attach(trace.set_span_in_context(root, context.set_value(_IN_RUN, True)))
    try:
        yield
    finally:
        context.detach(token)
        root.end()


class Watcher(SpanProcessor):
    def on_start(self, span: Span, parent_context: context.Context | None = None) -> None:
        # A run's root starts before its trace is known.
        in_a_run = trace_of(span) or run_marks.SOURCE in (span.attributes or {})
        if not in_a_run or _strays.outlives_its_run():
            _strays.note(span)


def keep_eval_spans(provider: object) -> None:
    """Have the provider's sampler keep the spans of eval runs, and decide the rest as before.

    The sampler is changed in place, since each tracer holds the one that it was made with.
    """
    sampler: Any = getattr(provider, "sampler", None)
    if sampler is None or "should_sample" in vars(sampler):
        return
    decide = sampler.should_sample

    def should_sample(parent_context: Any, trace_id: int, *args: Any, **kwargs: Any) -> Any:
        result = decide(parent_context, trace_id, *args, **kwargs)
        if result.decision.is_sampled():
            return result
        if trace_id in _traces or context.get_value(_IN_RUN, parent_context):
            decision = Decision.RECORD_AND_SAMPLE
        elif _strays.are_watched():
            decision = Decision.RECORD_ONLY  # Processors see it, and export nothing.
        else:
            return result
        # A refusing sampler hands back no attributes, and the span would start without its own.
        attributes = args[2] if len(args) > 2 else kwargs.get("attributes")
        return SamplingResult(decision, attributes, result.trace_state)

    sampler.should_sample = should_sample
