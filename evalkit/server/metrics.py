"""What is measured. The parts are watched from outside, and cost nothing when nobody watches."""

import logging
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from prometheus_client import (
    CollectorRegistry,
    Counter,
    Gauge,
    Histogram,
    ProcessCollector,
    disable_created_metrics,
    generate_latest,
)

from evalkit.domain.errors import Unavailable

if TYPE_CHECKING:
    from starlette.types import ASGIApp, Message, Receive, Scope, Send

    from evalkit.collector.ingest.receiver import CollectorService
    from evalkit.storage.database import Database

log = logging.getLogger("evalkit.requests")

_SECONDS = (0.005, 0.025, 0.1, 0.25, 1, 2.5, 10)
_METHODS = {"GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS"}

disable_created_metrics()  # type: ignore[no-untyped-call]


def watch_requests(app: "ASGIApp", routes: Sequence[Any]) -> "ASGIApp":
    """A request is named by its route, as its path and query may hold users' text or a secret."""
    labels = ("method", "route", "status")
    seconds = Histogram("evalkit_http_request_seconds", "HTTP requests.", labels, buckets=_SECONDS)

    async def watched(scope: "Scope", receive: "Receive", send: "Send") -> None:
        if scope["type"] != "http":
            return await app(scope, receive, send)
        status, start = 499, time.perf_counter()

        async def noting(message: "Message") -> None:
            nonlocal status
            status = message.get("status", status)
            await send(message)

        try:
            await app(scope, receive, noting)
        finally:
            took = time.perf_counter() - start
            method = scope["method"] if scope["method"] in _METHODS else "other"
            route = next((r.path for r in routes if _served(r, scope)), "none")
            seconds.labels(method, route, status).observe(took)
            if not (route.startswith("/v1/") and status == 200):
                fields = {"method": method, "route": route, "status": status}
                log.info("request", extra={"fields": fields | {"ms": round(took * 1000, 1)}})

    return watched


def _served(route: Any, scope: "Scope") -> bool:
    """The router leaves the endpoint in the scope, and routes may share one."""
    endpoint = getattr(route, "endpoint", None) or route.app
    return endpoint is scope.get("endpoint") and bool(route.path_regex.match(scope["path"]))


def watch_collector(collector: "CollectorService", database: "Database") -> Callable[[], str]:
    """Returns what reads the metrics. Their names differ from those of the parent's process."""
    from sqlalchemy import func, select

    from evalkit.storage.tables.sessions import backlog

    registry = CollectorRegistry()
    ProcessCollector(namespace="evalkit_collector", registry=registry)
    own: dict[str, Any] = {"namespace": "evalkit", "registry": registry}
    seconds = Histogram("export_seconds", "OTLP exports.", ["status"], buckets=_SECONDS, **own)
    spans = Counter("spans", "Spans acknowledged, resends included.", ["agent"], **own)
    size = Counter("export_bytes", "Bytes acknowledged, after inflating.", ["agent"], **own)
    present = Gauge("exports_present", "Exports at work or waiting their turn.", **own)
    deferred = Gauge("assembly_backlog", "Long traces and sessions waiting for assembly.", **own)
    receive = collector.receive

    def timed(*arguments: Any, **options: Any) -> Any:
        status, start = 200, time.perf_counter()
        try:
            with present.track_inprogress():
                return receive(*arguments, **options)
        except Exception as error:
            status = getattr(error, "status", 500)
            raise
        finally:
            seconds.labels(status).observe(time.perf_counter() - start)

    def count(agent: str, its_spans: int, its_bytes: int) -> None:
        spans.labels(agent).inc(its_spans)
        size.labels(agent).inc(its_bytes)

    def read() -> str:
        with suppress(Unavailable), database.read() as connection:
            deferred.set(connection.scalar(select(func.count()).select_from(backlog)) or 0)
        return generate_latest(registry).decode()

    collector.receive = timed  # type: ignore[method-assign]
    collector.on_stored = count
    return read
