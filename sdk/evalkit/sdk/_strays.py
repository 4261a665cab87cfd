"""Spans that begin in this process while a run is going, but outside its trace.

No evaluator sees them, so a check for the absence of a call would pass on nothing. Jobs of thread
pools are given their run's context. For the rest, the run gets no verdict on its trajectory.
"""

import threading
from collections import defaultdict
from collections.abc import Callable, Container, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from functools import partial, wraps
from typing import Any

from opentelemetry import context
from opentelemetry.sdk.trace import ReadableSpan
from opentelemetry.trace import SpanKind

Strays = dict[int, ReadableSpan]
"""By span id."""

_PLUMBING = frozenset(
    {"http", "url", "user_agent", "net", "network", "server", "client", "peer"}
    | {"db", "rpc", "messaging", "error", "thread", "code"}
)
"""OpenTelemetry's namespaces for requests, none of which says that a model or a tool was called."""

_owner: ContextVar[Strays | None] = ContextVar("evalkit-strays", default=None)
"""Where the current work's strays go. None where nothing says whose work it is."""
_pooled = ContextVar("evalkit-pooled", default=False)
_NOBODY: Strays = {}
_going: dict[int, Strays] = {}
_lock = threading.Lock()
_experiments = 0
_ours: Any = None
"""The `submit` that we last put in place."""


def are_watched() -> bool:
    return bool(_going) and _owner.get() is not _NOBODY


def outlives_its_run() -> bool:
    """Whether this is a pool's job whose run has ended, which may now be serving other runs."""
    return _pooled.get() and id(_owner.get()) not in _going


def note(span: ReadableSpan) -> None:
    """A span that is in no run's trace is starting. With no owner, it may be any run's."""
    if span.context and are_watched():
        owner = None if outlives_its_run() else _owner.get()
        for strays in list(_going.values()):
            if owner is None or owner is strays:
                strays[span.context.span_id] = span


@contextmanager
def _owned_by(owner: Strays) -> Iterator[None]:
    token = _owner.set(owner)
    try:
        yield
    finally:
        _owner.reset(token)


no_runs_work = partial(_owned_by, _NOBODY)
"""Around work whose spans belong to no run, such as a call to the judge."""


@contextmanager
def of_a_run() -> Iterator[Strays]:
    strays: Strays = {}
    _going[id(strays)] = strays
    try:
        with _owned_by(strays):
            yield strays
    finally:
        del _going[id(strays)]


def first_unclaimed(strays: Strays, claims: Callable[[ReadableSpan], bool]) -> str:
    """The name of one that could be a model or tool call, in a trace with no claimed span."""
    traces = defaultdict(list)
    for span in list(strays.values()):
        traces[span.context and span.context.trace_id].append(span)
    unclaimed = (span for spans in traces.values() if not any(map(claims, spans)) for span in spans)
    return next((span.name or "unnamed" for span in unclaimed if not _is_plumbing(span)), "")


def keys_holding(spans: Iterable[ReadableSpan], session_ids: Container[str]) -> set[str]:
    """A mapping may take the session's id from any attribute."""
    return {
        key
        for span in spans
        for key, value in dict(span.attributes or {}).items()
        if isinstance(value, str | int) and str(value) in session_ids
    }


def _is_plumbing(span: ReadableSpan) -> bool:
    namespaces = {key.partition(".")[0] for key in span.attributes or {}}
    return span.kind is not SpanKind.INTERNAL and bool(namespaces) and namespaces <= _PLUMBING


@contextmanager
def following_pools() -> Iterator[None]:
    """Within it, a pool's job has the trace context of the run that submitted it.

    A thread of its own is not followed, since it may go on to serve other runs.
    """
    global _experiments, _ours
    pool: Any = ThreadPoolExecutor
    with _lock:
        if not _experiments:
            pool.submit = _ours = _following(pool.submit)
        _experiments += 1
    try:
        yield
    finally:
        with _lock:
            _experiments -= 1
            # Another library may have wrapped it since.
            if not _experiments and pool.submit is _ours:
                pool.submit = pool.submit.__wrapped__


def _following(submit: Callable[..., Any]) -> Callable[..., Any]:
    @wraps(submit)
    def following(pool: Any, job: Any, /, *args: Any, **kwargs: Any) -> Any:
        if (owner := _owner.get()) is None:
            return submit(pool, job, *args, **kwargs)
        current = context.get_current()

        def within() -> Any:
            token, pooled = context.attach(current), _pooled.set(True)
            try:
                with _owned_by(owner):
                    return job(*args, **kwargs)
            finally:
                _pooled.reset(pooled)
                context.detach(token)

        return submit(pool, within)

    return following
