"""What OTLP's two transports say alike."""

from google.protobuf.message import Message
from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceResponse
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceResponse

from evalkit.rpc.v1.collector_pb2 import ExportResponse

AGENT_HEADER = "x-evalkit-agent"


def token_in(authorization: str) -> str:
    scheme, _, token = authorization.strip().partition(" ")
    return token.strip() if scheme.lower() == "bearer" else ""


def otlp_reply(outcome: ExportResponse, logs: bool) -> Message:
    """`partial_success` must be unset when all was accepted."""
    reply = ExportLogsServiceResponse() if logs else ExportTraceServiceResponse()
    if outcome.rejected:
        count = "rejected_log_records" if logs else "rejected_spans"
        setattr(reply.partial_success, count, outcome.rejected)
        reply.partial_success.error_message = outcome.reason
    return reply
