"""Delivers spans to the collector, and says so when it cannot.

OpenTelemetry's own batch processor and exporter drop spans when their queue is full, count a
redirect as success, never read a partial refusal, and report a failed flush as done.
"""

import atexit
import logging
import multiprocessing.util
import os
import threading
import time
from collections.abc import Sequence

from google.protobuf.message import DecodeError
from opentelemetry import context
from opentelemetry.exporter.otlp.proto.common.trace_encoder import encode_spans
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import (
    ExportTracePartialSuccess,
    ExportTraceServiceResponse,
)
from opentelemetry.sdk.trace import ReadableSpan
from opentelemetry.trace import Status

from evalkit.client.light_httpx import httpx
from evalkit.client.login import Login, call_timeout
from evalkit.domain import jsontext
from evalkit.domain.defaults import MAX_BODY_BYTES
from evalkit.domain.errors import EvalkitError, TooLarge, Unavailable, error_for
from evalkit.domain.terminal import printable

log = logging.getLogger("evalkit")

BATCH_SPANS = 512
BATCH_SECONDS = 1.0
MAX_QUEUED_SPANS = 65_536
RETRY_SECONDS = 30.0

_REPEAT_ERROR_SECONDS = 10.0


class Sender:
    """One agent's queue of spans. Adding to it never blocks the agent."""

    def __init__(self, login: Login, agent: str) -> None:
        self.login, self.agent = login, agent
        self.watches_spans = False
        """A processor feeds it, so it learns of each span at once."""
        self.is_fed_late = False
        """An exporter feeds it, from a batch processor that may hold spans back."""
        self.lost = 0
        self.problem = ""
        """Why spans were last lost."""
        self._logged_at = -_REPEAT_ERROR_SECONDS
        self._reset()
        # Now, because no thread can be started once Python has begun to exit.
        self._start()
        atexit.register(self.flush)
        if hasattr(os, "register_at_fork"):
            os.register_at_fork(after_in_child=self._reset)

    def _reset(self) -> None:
        self._changed = threading.Condition()
        self._queue: list[ReadableSpan] = []
        self._added = self._done = self._wanted = 0
        self._started = False

    def _start(self) -> None:
        self._started = True
        # Made here because it imports modules, and a fork during an import deadlocks the child.
        http = httpx.Client(verify=self.login.url.startswith("https"))
        threading.Thread(target=self._work, args=(http,), name="evalkit", daemon=True).start()
        # A child of multiprocessing may exit without running atexit's functions.
        if multiprocessing.parent_process():
            multiprocessing.util.Finalize(None, self.flush, exitpriority=0)

    def add(self, spans: Sequence[ReadableSpan]) -> None:
        with self._changed:
            if len(self._queue) >= MAX_QUEUED_SPANS:
                self._lose(len(spans), f"{MAX_QUEUED_SPANS:,} spans are already waiting")
                return
            self._queue += spans
            self._added += len(spans)
            if not self._started:
                self._start()
            if len(self._queue) >= BATCH_SPANS:
                self._changed.notify_all()

    def flush(self, seconds: float = RETRY_SECONDS + 5) -> bool:
        """Whether every span that was waiting is now stored on the server."""
        with self._changed:
            lost, wanted = self.lost, self._added
            self._wanted = wanted
            self._changed.notify_all()
            if not self._changed.wait_for(lambda: self._done >= wanted, seconds):
                log.error("evalkit: %d spans are not delivered yet", wanted - self._done)
                return False
            return self.lost == lost

    def _work(self, http: httpx.Client) -> None:
        # An instrumented httpx would otherwise trace each export, and export that.
        context.attach(context.set_value(context._SUPPRESS_INSTRUMENTATION_KEY, True))
        while True:
            with self._changed:
                self._changed.wait_for(self._is_due, BATCH_SECONDS)
                batch, self._queue = self._queue[:BATCH_SPANS], self._queue[BATCH_SPANS:]
            if batch:
                self._deliver(http, batch)
            with self._changed:
                self._done += len(batch)
                self._changed.notify_all()

    def _is_due(self) -> bool:
        return self._done < self._wanted or len(self._queue) >= BATCH_SPANS

    def _deliver(self, http: httpx.Client, spans: Sequence[ReadableSpan]) -> None:
        try:
            refused = self._post_patiently(http, encode(spans))
        except Exception as error:
            # Halving finds the span that is too large or cannot be encoded, and spares the rest.
            spans_at_fault = isinstance(error, TooLarge) or not isinstance(error, EvalkitError)
            if spans_at_fault and len(spans) > 1:
                self._deliver(http, spans[: len(spans) // 2])
                self._deliver(http, spans[len(spans) // 2 :])
            else:
                self._lose(len(spans), str(error))
        else:
            if refused.rejected_spans:
                self._lose(refused.rejected_spans, refused.error_message)

    def _post_patiently(self, http: httpx.Client, body: bytes) -> ExportTracePartialSuccess:
        if len(body) > MAX_BODY_BYTES:
            raise TooLarge(f"a span is over the limit of {MAX_BODY_BYTES >> 20} MiB")
        deadline, pause = time.monotonic() + RETRY_SECONDS, 0.25
        while True:
            try:
                return self._post(http, body)
            except Unavailable:
                if time.monotonic() + pause > deadline:
                    raise
            time.sleep(pause)
            pause = min(pause * 2, 4)

    def _post(self, http: httpx.Client, body: bytes) -> ExportTracePartialSuccess:
        url = f"{self.login.url}/v1/traces"
        headers = {
            "authorization": f"Bearer {self.login.token}",
            "content-type": "application/x-protobuf",
            "x-evalkit-agent": self.agent,
        }
        try:
            reply = http.post(url, content=body, headers=headers, timeout=call_timeout())
        except httpx.HTTPError as error:
            raise Unavailable(f"cannot reach {url} ({error})") from error
        reason = "check that it is an evalkit server"
        try:
            if reply.is_success:
                return ExportTraceServiceResponse.FromString(reply.content).partial_success
            # The body is a google.rpc.Status, whose message has the same field number.
            reason = ExportTracePartialSuccess.FromString(reply.content).error_message or reason
        except DecodeError:
            pass
        status = 503 if reply.status_code in (429, 502, 504) else reply.status_code
        raise error_for(status, f"{url} answered {reply.status_code}: {reason}")

    def _lose(self, count: int, reason: str) -> None:
        self.lost += count
        self.problem = printable(reason)
        if time.monotonic() - self._logged_at >= _REPEAT_ERROR_SECONDS:
            self._logged_at = time.monotonic()
            log.error(
                "evalkit lost spans of %s (%d so far): %s", self.agent, self.lost, self.problem
            )


def encode(spans: Sequence[ReadableSpan]) -> bytes:
    return encode_spans([_encodable(span) for span in spans]).SerializeToString()


def _encodable(span: ReadableSpan) -> ReadableSpan:
    """Protobuf refuses half a surrogate pair, and the encoder would drop the text that has one."""
    attributes = dict(span.attributes or {})
    try:
        for text in (span.name, span.status.description, *attributes.values()):
            if isinstance(text, str) and not text.isascii():
                text.encode()
    except UnicodeEncodeError:
        mend = jsontext.whole_characters
        return ReadableSpan(
            mend(span.name),
            span.context,
            span.parent,
            span.resource,
            mend(attributes),
            span.events,
            span.links,
            span.kind,
            status=Status(span.status.status_code, mend(span.status.description)),
            start_time=span.start_time,
            end_time=span.end_time,
            instrumentation_scope=span.instrumentation_scope,
        )
    return span


_senders: dict[tuple[Login, str], Sender] = {}
_lock = threading.Lock()


def sender_for(login: Login, agent: str, *aliases: str) -> Sender:
    """The process's one sender for an agent, which may have been named by any of `aliases`."""
    with _lock:
        for name in (*aliases, agent):
            for (known, known_agent), sender in _senders.items():
                same_login = known == login or (aliases and known.url == login.url)
                if same_login and known_agent == name:
                    return sender
        return _senders.setdefault((login, agent), Sender(login, agent))
