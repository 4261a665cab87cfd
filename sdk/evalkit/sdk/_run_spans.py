"""Gives each SDK run a trace of its own, and counts the spans that the server should hold."""

from collections.abc import Iterator
from contextlib import contextmanager

from opentelemetry import trace
from opentelemetry.sdk.trace import ReadableSpan, TracerProvider
from opentelemetry.sdk.trace.sampling import ALWAYS_ON

from evalkit.client.login import Login
from evalkit.domain.runs import Run
from evalkit.domain.terminal import counted
from evalkit.runs.progress import say
from evalkit.sdk import _eval_traces
from evalkit.sdk._sender import encode, sender_for


class RunSpans:
    def __init__(self, login: Login, agent: str, username: str, source: str) -> None:
        name, _, workspace = agent.partition("@")
        self._sender = sender_for(login, agent, name if workspace == username else agent)
        self._source, self._lost_before = source, self._sender.lost
        # The user's other destinations get the root too, or they would show a headless trace.
        provider = trace.get_tracer_provider()
        self._has_provider = not isinstance(provider, trace.ProxyTracerProvider)
        if not isinstance(provider, TracerProvider):
            provider = TracerProvider(ALWAYS_ON, shutdown_on_exit=False)
        _eval_traces.keep_eval_spans(provider)
        self._ended: dict[str, list[ReadableSpan]] = {}
        self._tracer = provider.get_tracer("evalkit")

    @property
    def is_connected(self) -> bool:
        return self._sender.watches_spans or self._sender.is_fed_late

    @property
    def lost(self) -> int:
        return self._sender.lost - self._lost_before

    @contextmanager
    def watching(self) -> Iterator[None]:
        """Around the experiment. A tool call that is in no run's trace escapes every check."""
        before = self._sender.strays
        with _eval_traces.in_experiment():
            yield
        if strays := self._sender.strays - before:
            say(
                f"warning: {counted(strays, 'span')} began on a thread that has no trace context, "
                "and no evaluator saw any that lacks a run's session id. If the agent starts "
                "threads, run their work with contextvars.copy_context().run"
            )

    @contextmanager
    def around(self, run: Run) -> Iterator[None]:
        sender = self._sender
        root = _eval_traces.start_root(self._tracer, run.run_id, self._source)
        if not isinstance(root, ReadableSpan):  # OTEL_SDK_DISABLED is set.
            yield
            return
        ids = root.get_span_context()
        known = _eval_traces.remember(ids.trace_id)
        spans = known.spans = self._ended[run.run_id] = []
        try:
            with _eval_traces.under(root):
                yield
        finally:
            # Read in this order, a span that ends meanwhile is in one set or the other.
            unended = set(known.open)
            sent = set(known.sent.get(sender, ()))
            if ids.span_id not in sent:
                sender.add([root])
                spans.append(root)
            run.expected_spans, known.spans = len(unended | sent | {ids.span_id}), None
        if any(not _mentions(spans, session_id) for session_id in run.session_ids[1:]):
            # The task's session is not in this trace, so at least one more span is owed.
            run.expected_spans += 1
        unseen = sender.is_fed_late or (self._has_provider and not sender.watches_spans)
        run.spans_from_elsewhere |= unseen or bool(unended)

    def take(self, run: Run) -> bytes:
        """The spans that ended while the run's task ran, as an OTLP export."""
        return encode(self._ended.pop(run.run_id, ()))

    def flush(self) -> str:
        """Why spans of this experiment were lost; empty if none were."""
        self._sender.flush()
        return self._sender.problem if self.lost else ""


def _mentions(spans: list[ReadableSpan], session_id: str) -> bool:
    """A mapping may take the session's id from any attribute."""
    values = (value for span in spans for value in (span.attributes or {}).values())
    return any(isinstance(value, str | int) and str(value) == session_id for value in values)
