"""Calls internal services from asyncio."""

import asyncio
import copy
import itertools
import logging
from collections.abc import AsyncGenerator, AsyncIterator, Mapping
from contextlib import suppress
from typing import TYPE_CHECKING, Any

import grpc
from google.protobuf.descriptor import Descriptor, MethodDescriptor
from google.protobuf.message import Message
from google.protobuf.message_factory import GetMessageClass

from evalkit.domain.errors import EvalkitError, Unavailable
from evalkit.rpc import status
from evalkit.rpc.catalog import path_of

if TYPE_CHECKING:
    from evalkit.rpc.tls import InternalTls

log = logging.getLogger(__name__)

SECRET_KEY = "x-evalkit-secret"
TOKEN_KEY = "x-evalkit-token-bin"
SERVER_KEY = "x-evalkit-as-server"
GO_AHEAD = "x-evalkit-go-ahead"
REFUSED = "x-evalkit-refused"

_TRANSFER_SECONDS = 3600

# Sizes are limited where requests enter; a trajectory may be far larger than gRPC's 4 MB default.
CHANNEL_OPTIONS = [
    ("grpc.max_receive_message_length", -1),
    ("grpc.max_send_message_length", -1),
    ("grpc.enable_http_proxy", 0),
    ("grpc.enable_retries", 0),
    ("grpc.so_reuseport", 0),
]

_REPLICA_OPTIONS = [
    # A name may stand for many replicas, as a headless service's does in Kubernetes.
    ("grpc.lb_policy_name", "round_robin"),
    ("grpc.dns_min_time_between_resolutions_ms", 2000),
    ("grpc.max_reconnect_backoff_ms", 2000),
    # A machine that vanishes closes no connection.
    ("grpc.keepalive_time_ms", 10_000),
    ("grpc.keepalive_timeout_ms", 10_000),
    ("grpc.http2.max_pings_without_data", 0),
]


def message_class(descriptor: Descriptor) -> type[Message]:
    return GetMessageClass(descriptor)


class _Replicas:
    """Takes turns among the hosts that are up."""

    def __init__(self, addresses: str, tls: "InternalTls | None") -> None:
        self.channels = [
            grpc.aio.secure_channel(
                address, tls.client, [*CHANNEL_OPTIONS, *_REPLICA_OPTIONS, *tls.client_options]
            )
            if tls
            else grpc.aio.insecure_channel(address, CHANNEL_OPTIONS)
            for address in addresses.split(",")
        ]
        self._turns = itertools.count()
        self.choose()

    def choose(self) -> grpc.aio.Channel:
        if len(self.channels) == 1:
            return self.channels[0]
        ready = grpc.ChannelConnectivity.READY
        up = [c for c in self.channels if c.get_state(try_to_connect=True) is ready]
        return (up or self.channels)[next(self._turns) % len(up or self.channels)]


class Services:
    """Create it inside the event loop that will use it."""

    def __init__(
        self, addresses: Mapping[str, str], secret: str, tls: "InternalTls | None" = None
    ) -> None:
        """`addresses` says where each service is hosted, by its full name; commas part replicas."""
        self._addresses = addresses
        self._secret = secret
        self._hosts = {where: _Replicas(where, tls) for where in set(addresses.values())}
        self._stubs: dict[tuple[str, grpc.aio.Channel], Any] = {}
        self._as_server = False

    def as_server(self) -> "Services":
        """The same channels, for background work: calls take no token, and may do anything.

        It is marked beside the token, so nothing that an HTTP caller sends can pass for it.
        """
        own = copy.copy(self)
        own._as_server = True
        return own

    async def call(self, method: MethodDescriptor, request: Message, token: str = "") -> Any:
        """Call as the owner of `token`. A refusal is raised as the service's own error."""
        try:
            return await self._stub(method, "unary_unary")(request, metadata=self._metadata(token))
        except grpc.aio.AioRpcError as failure:
            raise _error(failure) from None

    async def upload(
        self, method: MethodDescriptor, requests: AsyncIterator[Message], token: str = ""
    ) -> Any:
        stub = self._stub(method, "stream_unary")
        call = stub(metadata=self._metadata(token), timeout=_TRANSFER_SECONDS)

        async def feed() -> None:
            # A write fails once the service has refused, and the reply then says why.
            with suppress(asyncio.InvalidStateError, grpc.aio.AioRpcError):
                await call.write(await anext(requests))
                # gRPC loses a refusal that crosses a write, so the body waits to be asked for.
                if GO_AHEAD not in await call.initial_metadata():
                    return
                async for request in requests:
                    await call.write(request)
                await call.done_writing()

        feeding, reply = asyncio.create_task(feed()), asyncio.ensure_future(call)
        try:
            # A refusal need not wait for the rest of the body.
            await asyncio.wait((feeding, reply), return_when=asyncio.FIRST_COMPLETED)
            if feeding.done():
                feeding.result()
            return await reply
        except grpc.aio.AioRpcError as failure:
            raise _error(failure) from None
        finally:
            for unfinished in (feeding, reply, call):
                unfinished.cancel()

    async def download(
        self, method: MethodDescriptor, request: Message, token: str = ""
    ) -> AsyncGenerator[Any, None]:
        stub = self._stub(method, "unary_stream")
        call = stub(request, metadata=self._metadata(token), timeout=_TRANSFER_SECONDS)
        try:
            async for reply in call:
                yield reply
        except grpc.aio.AioRpcError as failure:
            raise _error(failure) from None
        finally:
            call.cancel()

    def _stub(self, method: MethodDescriptor, kind: str) -> Any:
        channel = self._hosts[self._addresses[method.containing_service.full_name]].choose()
        if (stub := self._stubs.get((method.full_name, channel))) is None:
            stub = self._stubs[method.full_name, channel] = getattr(channel, kind)(
                path_of(method),
                message_class(method.input_type).SerializeToString,
                message_class(method.output_type).FromString,
            )
        return stub

    def _metadata(self, token: str) -> tuple[tuple[str, str | bytes], ...]:
        if self._as_server:
            return (SECRET_KEY, self._secret), (SERVER_KEY, "1")
        return (SECRET_KEY, self._secret), (TOKEN_KEY, token.encode())

    async def close(self) -> None:
        for replicas in self._hosts.values():
            for channel in replicas.channels:
                await channel.close()


def _error(failure: grpc.aio.AioRpcError) -> EvalkitError:
    if failure.code() is grpc.StatusCode.UNAVAILABLE and REFUSED not in failure.trailing_metadata():
        log.warning("cannot reach a part; is it up, with this secret key? %s", failure.details())
        return Unavailable("a part of the server cannot be reached; try again shortly")
    return status.error_from(failure)
