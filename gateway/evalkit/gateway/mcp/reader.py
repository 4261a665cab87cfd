"""All that an MCP tool can reach: the API's GET routes, as one user."""

from collections.abc import AsyncGenerator
from dataclasses import dataclass
from functools import cache
from typing import Any

import orjson
from google.protobuf.descriptor import MethodDescriptor
from google.protobuf.message import Message

from evalkit.domain import jsontext
from evalkit.domain.jsontext import Json
from evalkit.gateway import messages
from evalkit.gateway.routes import api_routes
from evalkit.rpc.channel import Services, message_class
from evalkit.rpc.v1.options_pb2 import Chunk


@dataclass(frozen=True, repr=False)
class Reader:
    _services: Services
    _token: str
    url: str = ""
    """The server's, for links."""

    async def get(self, call: str, **arguments: Any) -> Json:
        """What the call's route would reply. An empty argument is left out."""
        method = _reads()[call]
        reply = await self._services.call(method, _request(method, arguments), self._token)
        document: Json = jsontext.loads(orjson.dumps(messages.writer(method.output_type)(reply)))
        return document

    def download(self, call: str, **arguments: Any) -> AsyncGenerator[Chunk, None]:
        method = _reads()[call]
        return self._services.download(method, _request(method, arguments), self._token)


@cache
def _reads() -> dict[str, MethodDescriptor]:
    return {route.method.name: route.method for route in api_routes() if route.verb == "GET"}


def _request(method: MethodDescriptor, arguments: Json) -> Message:
    given = {name: value for name, value in arguments.items() if value != ""}
    return message_class(method.input_type)(**messages.read(method.input_type, given))
