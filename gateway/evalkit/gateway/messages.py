"""Between protobuf messages and the HTTP API's JSON.

Unlike protobuf's own JSON, integers are numbers, every field is present, and an unset optional
field is null.
"""

import math
import time
from collections.abc import Callable
from functools import cache
from typing import Any

import orjson
from google.protobuf.descriptor import Descriptor, FieldDescriptor

from evalkit.domain import jsontext, times
from evalkit.domain.errors import Invalid, TooLarge
from evalkit.domain.jsontext import Json
from evalkit.domain.names import suggestion
from evalkit.rpc.catalog import format_of
from evalkit.rpc.v1.options_pb2 import FORMAT_JSON, FORMAT_TIME, Chunk

Convert = Callable[[Any], Any]

_MAX_DEPTH = 250

INTEGER_RANGES = {
    FieldDescriptor.TYPE_INT32: range(-(2**31), 2**31),
    FieldDescriptor.TYPE_UINT32: range(2**32),
    FieldDescriptor.TYPE_INT64: range(-(2**63), 2**63),
}


class _Misfit(Exception):
    """Collects the path of the field at fault as it passes outwards."""

    def __init__(self, problem: str) -> None:
        self.problem = problem
        self.path = ""


def map_value(field: FieldDescriptor) -> FieldDescriptor | None:
    """The field that describes a map's values; None unless `field` is a map."""
    entry = field.message_type
    return entry.fields_by_name["value"] if entry and entry.GetOptions().map_entry else None


@cache
def writer(descriptor: Descriptor) -> Callable[[Any], Json]:
    """A function from a message to what orjson serialises."""
    fields = [(f.name, f.has_presence, _field_writer(f)) for f in descriptor.fields]

    def write(message: Any) -> Json:
        document: Json = {}
        for name, optional, convert in fields:
            if optional and not message.HasField(name):
                document[name] = None
            else:
                value = getattr(message, name)
                document[name] = convert(value) if convert else value
        return document

    return write


def _field_writer(field: FieldDescriptor) -> Convert | None:
    if value_field := map_value(field):
        each = _value_writer(value_field) or (lambda value: value)
        return lambda entries: {key: each(entries[key]) for key in sorted(entries)}
    convert = _value_writer(field)
    if field.is_repeated:
        return (lambda values: [convert(value) for value in values]) if convert else list
    return convert


def _value_writer(field: FieldDescriptor) -> Convert | None:
    if nested := field.message_type:
        return lambda message: writer(nested)(message)
    if format_of(field) == FORMAT_JSON:
        return lambda raw: orjson.Fragment(raw) if raw else None
    return times.to_iso if format_of(field) == FORMAT_TIME else None


def read(descriptor: Descriptor, document: Any) -> Json:
    """The arguments that build a message from `document`. Raises `Invalid`, naming the field."""
    try:
        arguments: Json = _message_reader(descriptor)(document)
    except _Misfit as misfit:
        raise Invalid(f"{misfit.path.lstrip('.') or 'the request'}: {misfit.problem}") from None
    return arguments


def from_text(field: FieldDescriptor | None, texts: list[str]) -> Any:
    """What a query parameter would be in a JSON body. `read` refuses whatever does not fit."""
    values: list[Any] = texts
    if field and field.type != field.TYPE_STRING and format_of(field) != FORMAT_TIME:
        values = [jsontext.loads_or_text(text) for text in texts]
    return values if field and field.is_repeated else values[-1]


def _at(step: str, convert: Convert, value: Any) -> Any:
    try:
        return convert(value)
    except _Misfit as misfit:
        misfit.path = step + misfit.path
        raise


def _expect(value: Any, kind: type, wanted: str) -> Any:
    if type(value) is not kind:
        raise _Misfit(f"expected {wanted}")
    return value


@cache
def _message_reader(descriptor: Descriptor) -> Convert:
    # An upload's `chunk` is its body, which no query may set.
    given = [field for field in descriptor.fields if field.message_type != Chunk.DESCRIPTOR]
    fields = {field.name: _field_reader(field) for field in given}

    def read_message(document: Any) -> Json:
        arguments = {}
        for name, value in _expect(document, dict, "an object").items():
            if name not in fields:
                raise _Misfit(f'unknown field "{name}"{suggestion(name, fields)}')
            if value is not None:
                arguments[name] = _at(f".{name}", fields[name], value)
        return arguments

    return read_message


def _field_reader(field: FieldDescriptor) -> Convert:
    if value_field := map_value(field):
        each = _value_reader(value_field)
        return lambda entries: {
            jsontext.storable(key): _at(f".{key}", each, value)
            for key, value in _expect(entries, dict, "an object").items()
        }
    convert = _value_reader(field)
    if field.is_repeated:
        return lambda values: [
            _at(f"[{i}]", convert, value) for i, value in enumerate(_expect(values, list, "a list"))
        ]
    return convert


def _value_reader(field: FieldDescriptor) -> Convert:
    if nested := field.message_type:
        return lambda document: _message_reader(nested)(document)
    if format_of(field) == FORMAT_JSON:
        return _json
    if format_of(field) == FORMAT_TIME:
        return _time
    if field.type in INTEGER_RANGES:
        return lambda value: _integer(value, INTEGER_RANGES[field.type])
    readers: dict[int, Convert] = {
        field.TYPE_STRING: lambda value: jsontext.storable(_expect(value, str, "text")),
        field.TYPE_BOOL: lambda value: _expect(value, bool, "true or false"),
        field.TYPE_DOUBLE: _number,
    }
    return readers[field.type]


def _json(value: Any) -> bytes:
    if jsontext.nests_past(value, _MAX_DEPTH):
        raise TooLarge(f"a value is nested {_MAX_DEPTH} levels deep or more; flatten it")
    return jsontext.dumps(value)


def _integer(value: Any, allowed: range) -> Any:
    if _expect(value, int, "a whole number") not in allowed:
        raise _Misfit(f"expected a whole number from {allowed.start} to {allowed.stop - 1}")
    return value


def _number(value: Any) -> Any:
    if type(value) not in (int, float) or abs(value) > 1e308 or math.isnan(value):
        raise _Misfit("expected a finite number")
    return value


def _time(value: Any) -> int:
    try:
        return times.from_typed(_expect(value, str, "a date or time, as text"), time.time_ns())
    except ValueError:
        raise _Misfit(
            "expected a date or time such as 2027-01-31 or 2027-01-31T09:30Z, "
            "or an age such as 2h or 7d"
        ) from None
