"""Calls internal services from asyncio."""

from collections.abc import Mapping
from typing import Any

import grpc
from google.protobuf.descriptor import Descriptor, MethodDescriptor
from google.protobuf.message import Message
from google.protobuf.message_factory import GetMessageClass

from evalkit.rpc import status
from evalkit.rpc.catalog import path_of

SECRET_KEY = "x-evalkit-secret"
TOKEN_KEY = "x-evalkit-token-bin"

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

    async def call(self, method: MethodDescriptor, request: Message, token: str = "") -> Any:
        """Call as the owner of `token`. A refusal is raised as the service's own error."""
        if (stub := self._stubs.get(method.full_name)) is None:
            channel = self._channels[self._addresses[method.containing_service.full_name]]
            stub = self._stubs[method.full_name] = channel.unary_unary(
                path_of(method),
                message_class(method.input_type).SerializeToString,
                message_class(method.output_type).FromString,
            )
        metadata = ((SECRET_KEY, self._secret), (TOKEN_KEY, token.encode()))
        try:
            return await stub(request, metadata=metadata)
        except grpc.aio.AioRpcError as failure:
            raise status.error_from(failure) from None

    async def close(self) -> None:
        for channel in self._channels.values():
            await channel.close()
