"""The OpenAPI document, built from the same descriptors as the routes."""

from collections.abc import Iterable
from functools import cache
from importlib import resources

from google.protobuf.descriptor import Descriptor, FieldDescriptor

from evalkit.domain import jsontext
from evalkit.domain.jsontext import Json
from evalkit.domain.version import VERSION
from evalkit.gateway import problems, transfers
from evalkit.gateway.messages import INTEGER_RANGES, map_value
from evalkit.gateway.routes import ApiRoute, api_routes
from evalkit.rpc.catalog import format_of
from evalkit.rpc.v1.options_pb2 import FORMAT_JSON, FORMAT_TIME

_TYPES = {
    FieldDescriptor.TYPE_STRING: "string",
    FieldDescriptor.TYPE_BOOL: "boolean",
    FieldDescriptor.TYPE_DOUBLE: "number",
}
_FILE: Json = {transfers.MEDIA_TYPE: {}}
_PROBLEM = {
    "type": "object",
    "properties": {
        "title": {"type": "string"},
        "status": {"type": "integer"},
        "detail": {"type": "string"},
    },
}


def _by_hand(description: str, **more: object) -> Json:
    return {"description": description, "responses": {"200": {"description": "Done"}}, **more}


_OTLP_BODY: Json = {"content": {"application/x-protobuf": {}, "application/json": {}}}
# The routes that app.py adds itself.
_BY_HAND = {
    "/api/health": {"get": _by_hand("200 once every part is ready.", security=[])},
    "/api/cli": {"get": _by_hand("The server's version, and its client's wheel.", security=[])},
    "/api/openapi.json": {"get": _by_hand("This document.", security=[])},
    "/mcp": {"post": _by_hand("The read-only MCP server, over Streamable HTTP.")},
    "/.well-known/oauth-protected-resource/mcp": {
        "get": _by_hand("Where MCP clients sign in, if OAuth is set up.", security=[])
    },
    "/v1/traces": {"post": _by_hand("Export spans over OTLP.", requestBody=_OTLP_BODY)},
    "/v1/logs": {"post": _by_hand("Export log records over OTLP.", requestBody=_OTLP_BODY)},
}


@cache
def openapi() -> Json:
    builder = _Builder()
    paths: dict[str, Json] = {path: dict(verbs) for path, verbs in _BY_HAND.items()}
    for route in api_routes():
        paths.setdefault(route.path, {})[route.verb.lower()] = builder.operation(route)
    return {
        "openapi": "3.1.0",
        "info": {"title": "evalkit", "version": VERSION},
        "security": [{"login": []}],
        "paths": dict(sorted(paths.items())),
        "components": {
            "securitySchemes": {"login": {"type": "http", "scheme": "bearer"}},
            "schemas": dict(sorted(builder.schemas.items())),
        },
    }


class _Builder:
    def __init__(self) -> None:
        self.schemas: dict[str, Json] = {"Problem": _PROBLEM}
        comments = resources.files("evalkit.rpc.v1").joinpath("comments.json")
        self._comments: dict[str, str] = jsontext.loads(comments.read_bytes())

    def operation(self, route: ApiRoute) -> Json:
        method = route.method
        in_path = [f for f in method.input_type.fields if f.name in route.path_fields]
        others = [f for f in method.input_type.fields if f not in in_path]
        refusal = {problems.MEDIA_TYPE: {"schema": {"$ref": "#/components/schemas/Problem"}}}
        operation: Json = {
            "operationId": method.name,
            "tags": [method.containing_service.name.removesuffix("Service")],
            **self._description(method.full_name),
            "parameters": [self._parameter(field, "path") for field in in_path],
            "responses": {
                "200": {"description": "Done", "content": self._reply(route)},
                "default": {"description": "Refused or failed", "content": refusal},
            },
        }
        if method.client_streaming:
            operation["requestBody"] = {"content": _FILE}
            others = [field for field in others if field.name != "chunk"]
        if route.has_body:
            body = self._object(others) | {"additionalProperties": False}
            operation["requestBody"] = {"content": {"application/json": {"schema": body}}}
        else:
            operation["parameters"] += [self._parameter(field, "query") for field in others]
        return operation | ({"security": []} if route.public else {})

    def _reply(self, route: ApiRoute) -> Json:
        output = route.method.output_type
        if route.method.server_streaming:
            return _FILE
        field = output.fields_by_name.get(route.reply_field)
        return {
            "application/json": {"schema": self._field(field) if field else self._reference(output)}
        }

    def _description(self, name: str) -> Json:
        return {"description": self._comments[name]} if name in self._comments else {}

    def _parameter(self, field: FieldDescriptor, place: str) -> Json:
        schema = self._field(field, nullable=False)
        return {"name": field.name, "in": place, "required": place == "path", "schema": schema}

    def _object(self, fields: Iterable[FieldDescriptor]) -> Json:
        return {"type": "object", "properties": {f.name: self._field(f) for f in fields}}

    def _reference(self, message: Descriptor) -> Json:
        if message.name not in self.schemas:
            # Entered before its fields are, since a message may contain itself.
            schema = self.schemas[message.name] = self._description(message.full_name)
            schema |= self._object(message.fields)
        return {"$ref": f"#/components/schemas/{message.name}"}

    def _field(self, field: FieldDescriptor, nullable: bool = True) -> Json:
        if value_field := map_value(field):
            schema: Json = {"type": "object", "additionalProperties": self._value(value_field)}
        elif field.is_repeated:
            schema = {"type": "array", "items": self._value(field)}
        elif field.has_presence and nullable:
            schema = {"anyOf": [self._value(field), {"type": "null"}]}
        else:
            schema = self._value(field)
        return schema | self._description(field.full_name)

    def _value(self, field: FieldDescriptor) -> Json:
        if field.message_type:
            return self._reference(field.message_type)
        if format_of(field) == FORMAT_JSON:
            return {}
        if format_of(field) == FORMAT_TIME:
            return {"type": "string", "format": "date-time"}
        if allowed := INTEGER_RANGES.get(field.type):
            return {"type": "integer"} | ({"minimum": 0} if allowed.start == 0 else {})
        return {"type": _TYPES[field.type]}
