"""Rescues an export that protobuf refuses whole because one string in it is not UTF-8."""

from functools import cache

from google.protobuf.descriptor import Descriptor, FileDescriptor
from google.protobuf.descriptor_pb2 import FieldDescriptorProto, FileDescriptorProto
from google.protobuf.descriptor_pool import DescriptorPool
from google.protobuf.message import Message
from google.protobuf.message_factory import GetMessageClass


def salvage(schema: Descriptor, body: bytes) -> bytes:
    """The same export with U+FFFD for its bad bytes. DecodeError if more than text is wrong."""
    message = _with_bytes_for_text(schema).FromString(body)
    _repair(message, schema)
    return message.SerializeToString()


@cache
def _with_bytes_for_text(schema: Descriptor) -> type[Message]:
    pool = DescriptorPool()
    _add(pool, schema.file, set())
    return GetMessageClass(pool.FindMessageTypeByName(schema.full_name))


def _add(pool: DescriptorPool, file: FileDescriptor, added: set[str]) -> None:
    if file.name in added:
        return
    added.add(file.name)
    for dependency in file.dependencies:
        _add(pool, dependency, added)
    proto = FileDescriptorProto.FromString(file.serialized_pb)
    messages = list(proto.message_type)
    while messages:
        message = messages.pop()
        messages += message.nested_type
        for field in message.field:
            if field.type == FieldDescriptorProto.TYPE_STRING:
                field.type = FieldDescriptorProto.TYPE_BYTES
    pool.Add(proto)


def _repair(message: Message, schema: Descriptor) -> None:
    for present, value in message.ListFields():
        field = schema.fields_by_number[present.number]
        if field.message_type:
            for child in value if field.is_repeated else [value]:
                _repair(child, field.message_type)
        elif field.type == field.TYPE_STRING and field.is_repeated:
            value[:] = map(_valid, value)
        elif field.type == field.TYPE_STRING:
            setattr(message, field.name, _valid(value))


def _valid(text: bytes) -> bytes:
    return text.decode(errors="replace").encode()
