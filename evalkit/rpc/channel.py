"""Calls internal services from asyncio."""

import asyncio
import copy
from collections.abc import AsyncGenerator, AsyncIterator, Mapping
from contextlib import suppress
from typing import Any

import grpc
from google.protobuf.descriptor import Descriptor, MethodDescriptor
from google.protobuf.message import Message
from google.protobuf.message_factory import GetMessageClass

from evalkit.rpc import status
from evalkit.rpc.catalog import path_of

SECRET_KEY = "x-evalkit-secret"
TOKEN_KEY = "x-evalkit-token-bin"
SERVER_KEY = "x-evalkit-as-server"
GO_AHEAD = "x-evalkit-go-ahead"

_TRANSFER_SECONDS = 3600

# Sizes are limited where requests enter; a trajectory may be far larger than gRPC's 4 MB default.
CHANNEL_OPTIONS = [
    ("grpc.max_receive_message_length", -1),
    ("grpc.max_send_message_length", -1),
    ("grpc.enable_http_proxy", 0),
    ("grpc.enable_retries", 0),
    ("grpc.so_reuseport", 0),
]


def message_class(descriptor: Descriptor) -> type[Message]:
    return GetMessageClass(descriptor)


class Services:
    """Create it inside the event loop that will use it."""

    def __init__(self, addresses: Mapping[str, str], secret: str) -> None:
        """`addresses` says where each service is hosted, by its full name."""
        self._addresses = addresses
        self._secret = secret
        self._channels = {
            address: grpc.aio.insecure_channel(address, CHANNEL_OPTIONS)
            for address in set(addresses.values())
        }
        self._stubs: dict[str, Any] = {}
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
            raise status.error_from(failure) from None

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
            raise status.error_from(failure) from None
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
            raise status.error_from(failure) from None
        finally:
            call.cancel()

    def _stub(self, method: MethodDescriptor, kind: str) -> Any:
        if (stub := self._stubs.get(method.full_name)) is None:
            channel = self._channels[self._addresses[method.containing_service.full_name]]
            stub = self._stubs[method.full_name] = getattr(channel, kind)(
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
        for channel in self._channels.values():
            await channel.close()
