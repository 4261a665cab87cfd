"""The public gRPC port, which serves OTLP and health and nothing else."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

import grpc
from google.rpc.error_details_pb2 import RetryInfo
from google.rpc.status_pb2 import Status
from grpc_health.v1 import health, health_pb2, health_pb2_grpc

from evalkit.collector.ingest.admission import THREADS
from evalkit.collector.ingest.receiver import CollectorService, Sender
from evalkit.domain.defaults import MAX_BODY_BYTES
from evalkit.domain.errors import Invalid, Unavailable
from evalkit.rpc import status
from evalkit.rpc.otlp_replies import AGENT_HEADER, otlp_reply, token_in
from evalkit.rpc.v1.options_pb2 import Empty

_SERVICES = {
    "opentelemetry.proto.collector.trace.v1.TraceService": False,
    "opentelemetry.proto.collector.logs.v1.LogsService": True,
}
_OPTIONS = [
    ("grpc.max_receive_message_length", MAX_BODY_BYTES),
    ("grpc.so_reuseport", 0),
    # gRPC would widen its windows until it held the whole body of every export that waits its turn.
    ("grpc.http2.bdp_probe", 0),
    ("grpc.http2.lookahead_bytes", 128 << 10),
    ("grpc.http2.max_frame_size", 1 << 20),
    # A sender that vanishes in mid-upload would otherwise keep its turn for two hours.
    ("grpc.keepalive_time_ms", 60_000),
]


class GrpcPort:
    def __init__(
        self, collector: CollectorService, address: str, tls: grpc.ServerCredentials | None
    ) -> None:
        self._collector = collector
        self._server = grpc.server(ThreadPoolExecutor(THREADS), options=_OPTIONS)
        for name, logs in _SERVICES.items():
            # The same on the wire as a unary call, but the handler runs before the body is read.
            export: Any = grpc.stream_unary_rpc_method_handler(partial(self._export, logs))
            generic = grpc.method_handlers_generic_handler(name, {"Export": export})
            self._server.add_generic_rpc_handlers([generic])
        self._health = _Health(collector)
        health_pb2_grpc.add_HealthServicer_to_server(self._health, self._server)
        try:
            if tls:
                self.port = self._server.add_secure_port(address, tls)
            else:
                self.port = self._server.add_insecure_port(address)
        except RuntimeError:
            raise Unavailable(
                f"cannot listen on {address}; stop what is using it, or choose another port "
                "with --grpc-port"
            ) from None
        self._server.start()

    def stop(self, grace: float) -> None:
        """Refuse new exports, and give those under way `grace` seconds to be committed."""
        self._health.enter_graceful_shutdown()
        self._server.stop(grace).wait()

    def _export(self, logs: bool, bodies: Iterator[bytes], context: grpc.ServicerContext) -> bytes:
        metadata: dict[str, Any] = dict(context.invocation_metadata())
        sender = Sender(token_in(metadata.get("authorization", "")), metadata.get(AGENT_HEADER, ""))
        try:
            outcome = self._collector.receive(sender, partial(_body, bodies), logs)
        except Exception as error:
            if isinstance(error, Unavailable):
                context.set_trailing_metadata(_retry_hints(str(error)))
            status.abort(context, error)
        return otlp_reply(outcome, logs).SerializeToString()


class _Health(health.HealthServicer):  # type: ignore[misc]
    def __init__(self, collector: CollectorService) -> None:
        super().__init__()
        self._collector = collector

    def Check(self, request: Any, context: grpc.ServicerContext) -> Any:
        try:
            self._collector.check_ready(Empty())
            self.set("", health_pb2.HealthCheckResponse.SERVING)
        except Unavailable:
            self.set("", health_pb2.HealthCheckResponse.NOT_SERVING)
        return super().Check(request, context)


def _body(bodies: Iterator[bytes]) -> bytes:
    try:
        return next(bodies)
    except (StopIteration, grpc.RpcError):
        raise Invalid(
            f"an export was cut off, or was over the limit of {MAX_BODY_BYTES >> 20} MiB"
        ) from None


def _retry_hints(message: str) -> tuple[tuple[str, bytes], ...]:
    """The protocol puts the delay in the status details; Python's exporter reads its own key."""
    retry = RetryInfo(retry_delay={"seconds": 1})
    details = Status(code=grpc.StatusCode.UNAVAILABLE.value[0], message=message)
    details.details.add().Pack(retry)
    return (
        ("google.rpc.retryinfo-bin", retry.SerializeToString()),
        ("grpc-status-details-bin", details.SerializeToString()),
    )
