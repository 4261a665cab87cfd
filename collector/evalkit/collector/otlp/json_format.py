"""OTLP/JSON, to and from protobuf.

protobuf's own reader takes hex ids for base64, fails a whole export for one odd number, and is
several times slower.
"""

import base64
from collections.abc import Callable
from functools import cache
from typing import Any

from google.protobuf.descriptor import Descriptor, FieldDescriptor
from google.protobuf.message import Message
from opentelemetry.proto.common.v1.common_pb2 import AnyValue, KeyValue

from evalkit.domain import jsontext
from evalkit.domain.errors import Invalid
from evalkit.domain.jsontext import Json

Convert = Callable[[Any], Any]

_IDS = {"traceId", "spanId", "parentSpanId"}
_INT64 = range(-(2**63), 2**63)
_NOT_FINITE = {"nan": "NaN", "inf": "Infinity", "-inf": "-Infinity"}
_SPECIAL = {KeyValue.DESCRIPTOR, AnyValue.DESCRIPTOR}


def to_protobuf(message_class: type[Message], body: bytes) -> bytes:
    schema: Any = message_class.DESCRIPTOR
    try:
        document = jsontext.loads(body or b"{}")
        arguments = _message(schema)(document)
        # Unknown fields are ignored, but a success for another signal's data would lose it.
        if not arguments and any(
            name.startswith("resource") for name in document if document[name]
        ):
            raise ValueError(f"it has no {schema.fields[0].json_name}")
        return message_class(**arguments).SerializeToString()
    except (ValueError, TypeError, AttributeError, OverflowError, RecursionError) as error:
        raise Invalid(f"the body is not OTLP/JSON: {str(error)[:200]}") from None


def from_protobuf(message: Message) -> bytes:
    return jsontext.dumps(_written(message))


def _written(message: Message) -> Json:
    document = {}
    for field, value in message.ListFields():
        name, write = _writer(field)
        document[name] = write(value)
    return document


@cache
def _writer(field: FieldDescriptor) -> tuple[str, Convert]:
    writers: dict[int, Convert] = {
        field.TYPE_MESSAGE: _written,
        field.TYPE_BYTES: lambda raw: base64.b64encode(raw).decode(),
        field.TYPE_DOUBLE: lambda number: _NOT_FINITE.get(str(number), number),
        field.TYPE_INT64: str,
        field.TYPE_FIXED64: str,
    }
    write = bytes.hex if field.json_name in _IDS else writers.get(field.type, lambda value: value)
    if field.message_type is KeyValue.DESCRIPTOR:
        return field.json_name, _written_attributes
    return field.json_name, (
        lambda values: list(map(write, values))
    ) if field.is_repeated else write


def _written_attributes(attributes: Any) -> list[Json]:
    """They are most of a span, and most of them are text."""
    return [
        {
            "key": attribute.key,
            "value": {"stringValue": text}
            if (text := attribute.value.string_value)
            else _written(attribute.value),
        }
        for attribute in attributes[:]
    ]


@cache
def _message(schema: Descriptor) -> Convert:
    fields: dict[str, tuple[str, Convert]] = {}
    for field in schema.fields:
        fields[field.json_name] = fields[field.name] = (field.name, _field(field))

    def convert(document: Any) -> Json:
        if not isinstance(document, dict):
            raise TypeError(f"a {schema.name} must be an object")
        return {
            found[0]: found[1](value)
            for key, value in document.items()
            if value is not None and (found := fields.get(key))
        }

    return convert


def _field(field: FieldDescriptor) -> Convert:
    convert = _value(field)
    if not field.is_repeated:
        return convert

    def convert_each(values: Any) -> list[Any]:
        if not isinstance(values, list):
            raise TypeError(f"{field.json_name} must be a list")
        return list(map(convert, values))

    return convert_each


def _value(field: FieldDescriptor) -> Convert:
    if (nested := field.message_type) in _SPECIAL:
        return _attribute if nested is KeyValue.DESCRIPTOR else _any_value
    if nested:
        return lambda document: _message(nested)(document)
    if enum := field.enum_type:
        numbers = {value.name: value.number for value in enum.values}
        return lambda value: numbers.get(value, 0) if isinstance(value, str) else int(value)
    if field.json_name in _IDS:
        return _id
    scalars: dict[int, Convert] = {
        field.TYPE_BYTES: lambda text: base64.urlsafe_b64decode(text + "=="),
        field.TYPE_STRING: jsontext.as_text,
        field.TYPE_DOUBLE: float,
        field.TYPE_BOOL: lambda value: value in (True, "true"),
    }
    return scalars.get(field.type, int)


def _id(text: Any) -> bytes:
    try:
        return bytes.fromhex(text)
    except (ValueError, TypeError):
        return b"?"  # of no valid length, so that only this span is rejected


def _attribute(document: Any) -> Json:
    if not isinstance(document, dict):
        raise TypeError("an attribute must be an object")
    return {"key": document.get("key"), "value": _any_value(document.get("value") or {})}


def _any_value(document: Any) -> Json:
    if isinstance(document, dict) and type(text := document.get("stringValue")) is str:
        return {"string_value": text}
    value: Json = _message(AnyValue.DESCRIPTOR)(document)
    if value.get("int_value", 0) not in _INT64:
        # JavaScript calls every whole number an intValue. As text it stays exact.
        return {"string_value": str(value["int_value"])}
    return value
