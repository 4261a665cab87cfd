"""Every call of every internal service, as proto/ declares it."""

import importlib
import pkgutil
from collections.abc import Iterator
from functools import cache
from typing import Any

from google.protobuf.descriptor import FieldDescriptor, MethodDescriptor

from evalkit.domain.names import snake_case
from evalkit.rpc import v1
from evalkit.rpc.v1 import options_pb2


def all_methods() -> Iterator[MethodDescriptor]:
    for module in pkgutil.iter_modules(v1.__path__, f"{v1.__name__}."):
        for service in importlib.import_module(module.name).DESCRIPTOR.services_by_name.values():
            yield from service.methods


def path_of(method: MethodDescriptor) -> str:
    return f"/{method.containing_service.full_name}/{method.name}"


def handler_name(method: MethodDescriptor) -> str:
    return snake_case(method.name)


def route_of(method: MethodDescriptor) -> options_pb2.Route:
    route: options_pb2.Route = _option(method, options_pb2.route)
    return route


def access_of(method: MethodDescriptor) -> int:
    return int(_option(method, options_pb2.access))


@cache
def format_of(field: FieldDescriptor) -> int:
    return int(_option(field, options_pb2.format))


def _option(descriptor: Any, extension: Any) -> Any:
    return descriptor.GetOptions().Extensions[extension]
