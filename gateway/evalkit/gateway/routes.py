"""The routes that proto/ declares: each is one call on an internal service."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass

import orjson
from google.protobuf.descriptor import MethodDescriptor
from starlette.requests import Request
from starlette.responses import Response

from evalkit.domain import jsontext
from evalkit.domain.defaults import MAX_BODY_BYTES
from evalkit.domain.errors import Forbidden, Invalid
from evalkit.domain.jsontext import Json
from evalkit.gateway import messages, transfers
from evalkit.gateway.requests import bearer_token, path_values, read_body, services_of
from evalkit.rpc import catalog
from evalkit.rpc.channel import message_class
from evalkit.rpc.v1 import identity_pb2
from evalkit.rpc.v1.options_pb2 import ACCESS_PUBLIC, Empty

_MAX_PUBLIC_BODY = 1 << 20
_WHOAMI = identity_pb2.DESCRIPTOR.services_by_name["IdentityService"].methods_by_name["Whoami"]


@dataclass(frozen=True)
class ApiRoute:
    verb: str
    path: str
    method: MethodDescriptor
    public: bool
    reply_field: str

    @property
    def has_body(self) -> bool:
        """One of JSON. An upload's body is the file."""
        return self.verb not in ("GET", "DELETE") and not self.method.client_streaming

    @property
    def path_fields(self) -> list[str]:
        return re.findall(r"\{(\w+)\}", self.path)

    async def serve(self, request: Request) -> Response:
        token = "" if self.public else bearer_token(request)
        schema = self.method.input_type
        message = message_class(schema)(**messages.read(schema, await self._document(request)))
        if self.method.server_streaming:
            return await transfers.download(request, self.method, message, token)
        if self.method.client_streaming:
            reply = await transfers.upload(request, self.method, message, token)
        else:
            reply = await services_of(request).call(self.method, message, token)
        document = messages.writer(self.method.output_type)(reply)
        body = orjson.dumps(document[self.reply_field] if self.reply_field else document)
        return Response(body, media_type="application/json")

    async def _document(self, request: Request) -> Json:
        fields, query = self.method.input_type.fields_by_name, request.query_params
        texts = {name: query.getlist(name) for name in query}
        texts |= {name: [value] for name, value in path_values(request).items()}
        document = {name: messages.from_text(fields.get(name), t) for name, t in texts.items()}
        if not self.has_body:
            return document
        if not self.public:
            await _vet_large_sender(request)
        body = await read_body(request, _MAX_PUBLIC_BODY if self.public else MAX_BODY_BYTES)
        try:
            sent = jsontext.loads(body or b"{}")
        except ValueError as error:
            raise Invalid(f"the body is not JSON: {error}") from None
        if not isinstance(sent, dict):
            raise Invalid("the body must be a JSON object")
        return sent | document


async def _vet_large_sender(request: Request) -> None:
    """Parsing a large body holds up every other request, so a bad token is refused first."""
    headers = request.headers
    if "transfer-encoding" in headers or int(headers.get("content-length", 0)) > _MAX_PUBLIC_BODY:
        with suppress(Forbidden):  # The token is good, though it may not ask this.
            await services_of(request).call(_WHOAMI, Empty(), bearer_token(request))


def api_routes() -> Iterator[ApiRoute]:
    for method in catalog.all_methods():
        route = catalog.route_of(method)
        if verb := route.WhichOneof("method"):
            public = catalog.access_of(method) == ACCESS_PUBLIC
            yield ApiRoute(verb.upper(), getattr(route, verb), method, public, route.reply_field)
