"""Carries evalkit's errors across gRPC."""

import logging
from typing import NoReturn

import grpc

from evalkit.domain.errors import EvalkitError, Unavailable, error_for

log = logging.getLogger(__name__)

_CODES = {
    400: grpc.StatusCode.INVALID_ARGUMENT,
    401: grpc.StatusCode.UNAUTHENTICATED,
    403: grpc.StatusCode.PERMISSION_DENIED,
    404: grpc.StatusCode.NOT_FOUND,
    409: grpc.StatusCode.FAILED_PRECONDITION,
    413: grpc.StatusCode.OUT_OF_RANGE,
    415: grpc.StatusCode.UNIMPLEMENTED,
    429: grpc.StatusCode.ABORTED,
    503: grpc.StatusCode.UNAVAILABLE,
}
_STATUSES = {code: status for status, code in _CODES.items()}

# The message travels percent-encoded in a header, and may quote the user's input.
_MAX_MESSAGE_BYTES = 2000


def abort(context: grpc.ServicerContext, error: Exception) -> NoReturn:
    """Only the server's own faults are logged, and their text stays out of the reply."""
    if isinstance(error, grpc.RpcError) and not context.is_active():
        error = Unavailable("the caller went away in the middle of a stream")
    if not isinstance(error, EvalkitError):
        log.error("a call failed", exc_info=error)
        error = EvalkitError("the server failed; its log has the cause")
    message, half = str(error).encode(), _MAX_MESSAGE_BYTES // 2
    if len(message) > _MAX_MESSAGE_BYTES:  # Its end names the mend.
        message = message[:half] + b"..." + message[-half:]
    context.abort(code_of(error), message.decode(errors="ignore"))


def code_of(error: EvalkitError) -> grpc.StatusCode:
    return _CODES.get(error.status, grpc.StatusCode.INTERNAL)


def error_from(failure: grpc.aio.AioRpcError) -> EvalkitError:
    if failure.code() in (grpc.StatusCode.RESOURCE_EXHAUSTED, grpc.StatusCode.CANCELLED):
        return Unavailable("the server is busy or stopping; try again shortly")
    if failure.code() == grpc.StatusCode.DEADLINE_EXCEEDED:
        return Unavailable("the transfer took too long; try again on a faster connection")
    return error_for(_STATUSES.get(failure.code(), 500), failure.details() or "")
