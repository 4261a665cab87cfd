"""OTLP over HTTP. The body goes to the collector as it came."""

from google.protobuf.json_format import MessageToJson
from google.protobuf.message import Message
from google.rpc.error_details_pb2 import BadRequest
from google.rpc.status_pb2 import Status
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.types import Receive, Scope, Send

from evalkit.domain.errors import EvalkitError, TooLarge, Unsupported
from evalkit.gateway.otlp_bodies import Bodies
from evalkit.gateway.problems import headers_for
from evalkit.gateway.requests import services_of
from evalkit.rpc.otlp_replies import AGENT_HEADER, otlp_reply, token_in
from evalkit.rpc.status import code_of
from evalkit.rpc.v1 import collector_pb2

PATHS = ("/v1/traces", "/v1/logs")

_PROTOBUF, _JSON = "application/x-protobuf", "application/json"
_EXPORT = collector_pb2.DESCRIPTOR.services_by_name["CollectorService"].methods_by_name["Export"]


class OtlpRoute:
    """An ASGI app, so that it answers every method with OTLP's own kind of error."""

    def __init__(self) -> None:
        self._bodies = Bodies()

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
        with self._bodies.room() as body:
            try:
                export.body = await body.read(request) if export.token else b""
            except TooLarge:
                export.too_large = True
            outcome = await services_of(request).call(_EXPORT, export)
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
