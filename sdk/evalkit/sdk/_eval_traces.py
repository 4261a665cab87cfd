"""The traces of eval runs in this process: their root spans, and what they are known to hold."""

import threading
from collections import OrderedDict
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any

from opentelemetry import context, trace
from opentelemetry.sdk.trace import ReadableSpan
from opentelemetry.sdk.trace.sampling import Decision, SamplingResult

from evalkit.domain import run_marks

_IN_RUN = context.create_key("evalkit-run")
_in_experiment = ContextVar("evalkit-experiment", default=False)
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


@contextmanager
def in_experiment() -> Iterator[None]:
    """Marks evalkit's own work, such as a call to the judge, whose spans belong to no run."""
    token = _in_experiment.set(True)
    try:
        yield
    finally:
        _in_experiment.reset(token)


def is_stray(span: ReadableSpan, parent_context: context.Context | None) -> bool:
    """Whether a span that is starting begins a trace where no experiment's context has reached."""
    return not (span.parent or _in_experiment.get() or context.get_value(_IN_RUN, parent_context))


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
        if trace_id not in _traces and not context.get_value(_IN_RUN, parent_context):
            return result
        # A refusing sampler hands back no attributes, and the span would start without its own.
        attributes = args[2] if len(args) > 2 else kwargs.get("attributes")
        return SamplingResult(Decision.RECORD_AND_SAMPLE, attributes, result.trace_state)

    sampler.should_sample = should_sample
