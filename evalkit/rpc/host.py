"""Serves internal services on a private port."""

import hmac
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import TYPE_CHECKING, Any, NoReturn

import grpc
from google.protobuf.descriptor import MethodDescriptor, ServiceDescriptor

from evalkit.domain.errors import Forbidden
from evalkit.rpc import status
from evalkit.rpc.catalog import access_of, handler_name
from evalkit.rpc.channel import (
    CHANNEL_OPTIONS,
    GO_AHEAD,
    REFUSED,
    SECRET_KEY,
    SERVER_KEY,
    TOKEN_KEY,
    message_class,
)
from evalkit.rpc.v1.options_pb2 import ACCESS_PUBLIC, ACCESS_SERVER

if TYPE_CHECKING:
    from evalkit.rpc.tls import InternalTls

Authenticate = Callable[[str | None, int], object]
"""From a token (None for the server), and the call's `Access`, to the caller."""

_REPLICA_OPTIONS = [
    # A caller looks its name up again only when a connection ends, and so finds new replicas.
    ("grpc.max_connection_age_ms", 60_000),
    ("grpc.http2.min_ping_interval_without_data_ms", 5000),
]


class Host:
    """The call `CreateAgent` is served by a method `create_agent(request, caller)`.

    A method raises an `EvalkitError` to refuse. A public call's method is given no caller.
    A stream is an iterator, taken or returned.
    """

    def __init__(
        self,
        services: Mapping[ServiceDescriptor, object],
        authenticate: Authenticate,
        secret: str,
        threads: int = 32,
        address: str = "127.0.0.1:0",
        tls: "InternalTls | None" = None,
    ) -> None:
        """Raises `RuntimeError` if it cannot listen on `address`."""
        self._authenticate = authenticate
        self._secret = secret.encode()
        self._transfers = ThreadPoolExecutor(threads)
        self._server = grpc.server(
            ThreadPoolExecutor(threads),
            options=[*CHANNEL_OPTIONS, *(_REPLICA_OPTIONS if tls else ())],
            maximum_concurrent_rpcs=2048,
        )
        for descriptor, service in services.items():
            handlers = {m.name: self._handler(m, service) for m in descriptor.methods}
            generic = grpc.method_handlers_generic_handler(descriptor.full_name, handlers)
            self._server.add_generic_rpc_handlers([generic])
        if tls:
            port = self._server.add_secure_port(address, tls.server)
        else:
            port = self._server.add_insecure_port(address)
        self.address = f"{address.rpartition(':')[0]}:{port}"
        self._server.start()

    def stop(self, grace: float) -> None:
        """Refuse new calls, and give those under way `grace` seconds to finish."""
        self._server.stop(grace).wait()

    def _handler(self, method: MethodDescriptor, service: object) -> Any:
        serve = getattr(service, handler_name(method))
        access = access_of(method)

        def start(request: Any, context: grpc.ServicerContext) -> Any:
            metadata: dict[str, Any] = dict(context.invocation_metadata())
            if not hmac.compare_digest(metadata.get(SECRET_KEY, "").encode(), self._secret):
                raise Forbidden("this port is internal; use the HTTP API")
            if access == ACCESS_PUBLIC:
                return serve(request)
            token = None if SERVER_KEY in metadata else metadata.get(TOKEN_KEY, b"").decode()
            if access == ACCESS_SERVER and token is not None:
                raise Forbidden("only the server itself may do this")
            return serve(request, self._authenticate(token, access))

        def handle(request: Any, context: grpc.ServicerContext) -> Any:
            try:
                return start(request, context)
            except Exception as error:
                _refuse(context, error)

        def handle_upload(requests: Iterator[Any], context: grpc.ServicerContext) -> Any:
            upload = _Upload(requests, context)
            try:
                return start(iter(upload), context)
            except Exception as error:
                upload.discard_rest()
                _refuse(context, error)

        def handle_download(request: Any, context: grpc.ServicerContext) -> Iterator[Any]:
            try:
                yield from start(request, context)
            except Exception as error:
                _refuse(context, error)

        codecs: Any = (
            message_class(method.input_type).FromString,
            message_class(method.output_type).SerializeToString,
        )
        if method.server_streaming:
            return grpc.unary_stream_rpc_method_handler(self._apart(handle_download), *codecs)
        if method.client_streaming:
            return grpc.stream_unary_rpc_method_handler(self._apart(handle_upload), *codecs)
        return grpc.unary_unary_rpc_method_handler(handle, *codecs)

    def _apart(self, handle: Any) -> Any:
        """A transfer holds its thread for as long as a slow client takes, so it has other ones."""
        handle.experimental_thread_pool = self._transfers
        return handle


def _refuse(context: grpc.ServicerContext, error: Exception) -> NoReturn:
    """The mark tells a service's own "unavailable" from that of a broken connection."""
    context.set_trailing_metadata(((REFUSED, "1"),))
    status.abort(context, error)


class _Upload:
    """gRPC loses a refusal that crosses a write, so one is sent only before or after the body."""

    def __init__(self, requests: Iterator[Any], context: grpc.ServicerContext) -> None:
        self._requests, self._context = requests, context
        self._first = next(requests, None)
        self._begun = False

    def __iter__(self) -> Iterator[Any]:
        """The caller sends the rest only once the service has accepted the first message."""
        yield self._first
        self._context.send_initial_metadata(((GO_AHEAD, "1"),))
        self._begun = True
        yield from self._requests

    def discard_rest(self) -> None:
        with suppress(grpc.RpcError):
            for _ in self._requests if self._begun else ():
                pass
