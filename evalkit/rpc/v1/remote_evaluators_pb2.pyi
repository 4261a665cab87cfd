from evalkit.rpc.v1 import options_pb2 as _options_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from collections.abc import Iterable as _Iterable, Mapping as _Mapping
from typing import ClassVar as _ClassVar, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class RemoteEvaluator(_message.Message):
    __slots__ = ("ref", "name", "workspace", "endpoint", "has_api_key", "created_at", "archived_at")
    REF_FIELD_NUMBER: _ClassVar[int]
    NAME_FIELD_NUMBER: _ClassVar[int]
    WORKSPACE_FIELD_NUMBER: _ClassVar[int]
    ENDPOINT_FIELD_NUMBER: _ClassVar[int]
    HAS_API_KEY_FIELD_NUMBER: _ClassVar[int]
    CREATED_AT_FIELD_NUMBER: _ClassVar[int]
    ARCHIVED_AT_FIELD_NUMBER: _ClassVar[int]
    ref: str
    name: str
    workspace: str
    endpoint: str
    has_api_key: bool
    created_at: int
    archived_at: int
    def __init__(self, ref: _Optional[str] = ..., name: _Optional[str] = ..., workspace: _Optional[str] = ..., endpoint: _Optional[str] = ..., has_api_key: bool = ..., created_at: _Optional[int] = ..., archived_at: _Optional[int] = ...) -> None: ...

class EvaluatorRequest(_message.Message):
    __slots__ = ("evaluator",)
    EVALUATOR_FIELD_NUMBER: _ClassVar[int]
    evaluator: str
    def __init__(self, evaluator: _Optional[str] = ...) -> None: ...

class CreateEvaluatorRequest(_message.Message):
    __slots__ = ("name", "workspace", "endpoint", "api_key")
    NAME_FIELD_NUMBER: _ClassVar[int]
    WORKSPACE_FIELD_NUMBER: _ClassVar[int]
    ENDPOINT_FIELD_NUMBER: _ClassVar[int]
    API_KEY_FIELD_NUMBER: _ClassVar[int]
    name: str
    workspace: str
    endpoint: str
    api_key: str
    def __init__(self, name: _Optional[str] = ..., workspace: _Optional[str] = ..., endpoint: _Optional[str] = ..., api_key: _Optional[str] = ...) -> None: ...

class EditEvaluatorRequest(_message.Message):
    __slots__ = ("evaluator", "endpoint", "api_key")
    EVALUATOR_FIELD_NUMBER: _ClassVar[int]
    ENDPOINT_FIELD_NUMBER: _ClassVar[int]
    API_KEY_FIELD_NUMBER: _ClassVar[int]
    evaluator: str
    endpoint: str
    api_key: str
    def __init__(self, evaluator: _Optional[str] = ..., endpoint: _Optional[str] = ..., api_key: _Optional[str] = ...) -> None: ...

class ListEvaluatorsRequest(_message.Message):
    __slots__ = ("workspace", "archived")
    WORKSPACE_FIELD_NUMBER: _ClassVar[int]
    ARCHIVED_FIELD_NUMBER: _ClassVar[int]
    workspace: str
    archived: bool
    def __init__(self, workspace: _Optional[str] = ..., archived: bool = ...) -> None: ...

class ListEvaluatorsResponse(_message.Message):
    __slots__ = ("evaluators",)
    EVALUATORS_FIELD_NUMBER: _ClassVar[int]
    evaluators: _containers.RepeatedCompositeFieldContainer[RemoteEvaluator]
    def __init__(self, evaluators: _Optional[_Iterable[_Union[RemoteEvaluator, _Mapping]]] = ...) -> None: ...
