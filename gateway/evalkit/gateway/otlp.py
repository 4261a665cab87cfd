"""OTLP over HTTP. The body goes to the collector as it came."""

from google.protobuf.json_format import MessageToJson
from google.protobuf.message import Message
from google.rpc.error_details_pb2 import BadRequest
from google.rpc.status_pb2 import Status
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.types import Receive, Scope, Send

from evalkit.domain.defaults import MAX_BODY_BYTES
from evalkit.domain.errors import EvalkitError, TooLarge, Unavailable, Unsupported
from evalkit.gateway.problems import headers_for
from evalkit.gateway.requests import read_body, services_of
from evalkit.rpc.otlp_replies import AGENT_HEADER, otlp_reply, token_in
from evalkit.rpc.status import code_of
from evalkit.rpc.v1 import collector_pb2

PATHS = ("/v1/traces", "/v1/logs")

_PROTOBUF, _JSON = "application/x-protobuf", "application/json"
_EXPORT = collector_pb2.DESCRIPTOR.services_by_name["CollectorService"].methods_by_name["Export"]
_MAX_HELD_BYTES = 4 * MAX_BODY_BYTES


class OtlpRoute:
    """An ASGI app, so that it answers every method with OTLP's own kind of error."""

    def __init__(self) -> None:
        self._held_bytes = 0

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request = Request(scope, receive)
        media_type = request.headers.get("content-type", "").partition(";")[0].strip().lower()
        try:
            response = await self._respond(request, media_type)
        except EvalkitError as error:
            response = _refusal(error, media_type)
        except ClientDisconnect:
            return
        await response(scope, receive, send)

    async def _respond(self, request: Request, media_type: str) -> Response:
        if request.method != "POST":
            status = Status(message="OTLP exports are sent with POST")
            return _encoded(status, media_type, 405, {"allow": "POST"})
        if media_type not in (_PROTOBUF, _JSON, "application/protobuf"):
            raise Unsupported(f"send the export as {_PROTOBUF} or {_JSON}")
        export = collector_pb2.ExportRequest(
            token=token_in(request.headers.get("authorization", "")),
            agent=request.headers.get(AGENT_HEADER, ""),
            logs=request.scope["path"] == PATHS[1],
            json=media_type == _JSON,
            content_encoding=request.headers.get("content-encoding", ""),
        )
        held = 0

        def hold(size: int) -> None:
            nonlocal held
            held += size
            self._held_bytes += size
            if self._held_bytes > _MAX_HELD_BYTES:
                raise Unavailable("the collector is overloaded; send the export again shortly")

        try:
            try:
                export.body = await read_body(request, on_part=hold) if export.token else b""
            except TooLarge:
                export.too_large = True
            outcome = await services_of(request).call(_EXPORT, export)
        finally:
            self._held_bytes -= held
        return _encoded(otlp_reply(outcome, export.logs), media_type, 200, {})


def _refusal(error: EvalkitError, media_type: str) -> Response:
    status = Status(code=code_of(error).value[0], message=str(error))
    if error.status == 400:
        status.details.add().Pack(BadRequest(field_violations=[{"description": str(error)}]))
    return _encoded(status, media_type, error.status, headers_for(error.status))


def _encoded(message: Message, media_type: str, status: int, headers: dict[str, str]) -> Response:
    if media_type == _JSON:
        return Response(MessageToJson(message, indent=None), status, headers, _JSON)
    return Response(message.SerializeToString(), status, headers, _PROTOBUF)
