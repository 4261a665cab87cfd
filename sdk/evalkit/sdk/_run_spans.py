"""Gives each SDK run a trace of its own, and counts the spans that the server should hold."""

from collections.abc import Iterator
from contextlib import contextmanager
from weakref import WeakSet

from opentelemetry import trace
from opentelemetry.sdk.trace import ReadableSpan, TracerProvider
from opentelemetry.sdk.trace.sampling import ALWAYS_ON

from evalkit.client.login import Login
from evalkit.domain.runs import Run
from evalkit.domain.terminal import one_line
from evalkit.sdk import _eval_traces, _strays
from evalkit.sdk._sender import encode, sender_for

_watched: WeakSet[TracerProvider] = WeakSet()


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
        if not self._sender.watches_spans and provider not in _watched:
            # Its spans reach the server through an exporter, which learns of them too late.
            _watched.add(provider)
            provider.add_span_processor(_eval_traces.Watcher())
        self._run_ids: set[str] = set()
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
        """Around the experiment."""
        with _strays.no_runs_work(), _strays.following_pools():
            yield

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
        self._run_ids.add(run.run_id)
        try:
            with _eval_traces.under(root), _strays.of_a_run() as strays:
                yield
        finally:
            # Read in this order, a span that ends meanwhile is in one set or the other.
            unended = set(known.open)
            sent = set(known.sent.get(sender, ()))
            if ids.span_id not in sent:
                sender.add([root])
                spans.append(root)
            run.expected_spans, known.spans = len(unended | sent | {ids.span_id}), None
        run.stray_span = one_line(self._unclaimed(run, strays), 100) if strays else ""
        if any(not _strays.keys_holding(spans, [id]) for id in run.session_ids[1:]):
            # The task's session is not in this trace, so at least one more span is owed.
            run.expected_spans += 1
        unseen = sender.is_fed_late or (self._has_provider and not sender.watches_spans)
        run.spans_from_elsewhere |= unseen or bool(unended)

    def _unclaimed(self, run: Run, strays: _strays.Strays) -> str:
        """A trace that names a run's session is that run's. If this run has named its own on such
        a trace, then one that holds another id in the same attribute is another run's too.
        """
        keys = _strays.keys_holding(list(strays.values()), run.session_ids)
        return _strays.first_unclaimed(
            strays,
            lambda span: (
                not keys.isdisjoint(span.attributes or {})
                or bool(_strays.keys_holding([span], self._run_ids))
            ),
        )

    def take(self, run: Run) -> bytes:
        """The spans that ended while the run's task ran, as an OTLP export."""
        return encode(self._ended.pop(run.run_id, ()))

    def flush(self) -> str:
        """Why spans of this experiment were lost; empty if none were."""
        self._sender.flush()
        return self._sender.problem if self.lost else ""
