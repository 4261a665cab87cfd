from evalkit.rpc.v1 import options_pb2 as _options_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from collections.abc import Iterable as _Iterable, Mapping as _Mapping
from typing import ClassVar as _ClassVar, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class Agent(_message.Message):
    __slots__ = ("ref", "name", "workspace", "trajectory_source", "harness_url", "mapping_version", "provides", "created_at", "archived_at", "has_api_key")
    class ProvidesEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: bool
        def __init__(self, key: _Optional[str] = ..., value: bool = ...) -> None: ...
    REF_FIELD_NUMBER: _ClassVar[int]
    NAME_FIELD_NUMBER: _ClassVar[int]
    WORKSPACE_FIELD_NUMBER: _ClassVar[int]
    TRAJECTORY_SOURCE_FIELD_NUMBER: _ClassVar[int]
    HARNESS_URL_FIELD_NUMBER: _ClassVar[int]
    MAPPING_VERSION_FIELD_NUMBER: _ClassVar[int]
    PROVIDES_FIELD_NUMBER: _ClassVar[int]
    CREATED_AT_FIELD_NUMBER: _ClassVar[int]
    ARCHIVED_AT_FIELD_NUMBER: _ClassVar[int]
    HAS_API_KEY_FIELD_NUMBER: _ClassVar[int]
    ref: str
    name: str
    workspace: str
    trajectory_source: str
    harness_url: str
    mapping_version: int
    provides: _containers.ScalarMap[str, bool]
    created_at: int
    archived_at: int
    has_api_key: bool
    def __init__(self, ref: _Optional[str] = ..., name: _Optional[str] = ..., workspace: _Optional[str] = ..., trajectory_source: _Optional[str] = ..., harness_url: _Optional[str] = ..., mapping_version: _Optional[int] = ..., provides: _Optional[_Mapping[str, bool]] = ..., created_at: _Optional[int] = ..., archived_at: _Optional[int] = ..., has_api_key: bool = ...) -> None: ...

class HarnessCapabilities(_message.Message):
    __slots__ = ("document",)
    DOCUMENT_FIELD_NUMBER: _ClassVar[int]
    document: bytes
    def __init__(self, document: _Optional[bytes] = ...) -> None: ...

class AgentRequest(_message.Message):
    __slots__ = ("agent",)
    AGENT_FIELD_NUMBER: _ClassVar[int]
    agent: str
    def __init__(self, agent: _Optional[str] = ...) -> None: ...

class CreateAgentRequest(_message.Message):
    __slots__ = ("name", "workspace", "trajectory_source", "harness_url", "mapping", "provides", "api_key")
    class ProvidesEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: bool
        def __init__(self, key: _Optional[str] = ..., value: bool = ...) -> None: ...
    NAME_FIELD_NUMBER: _ClassVar[int]
    WORKSPACE_FIELD_NUMBER: _ClassVar[int]
    TRAJECTORY_SOURCE_FIELD_NUMBER: _ClassVar[int]
    HARNESS_URL_FIELD_NUMBER: _ClassVar[int]
    MAPPING_FIELD_NUMBER: _ClassVar[int]
    PROVIDES_FIELD_NUMBER: _ClassVar[int]
    API_KEY_FIELD_NUMBER: _ClassVar[int]
    name: str
    workspace: str
    trajectory_source: str
    harness_url: str
    mapping: bytes
    provides: _containers.ScalarMap[str, bool]
    api_key: str
    def __init__(self, name: _Optional[str] = ..., workspace: _Optional[str] = ..., trajectory_source: _Optional[str] = ..., harness_url: _Optional[str] = ..., mapping: _Optional[bytes] = ..., provides: _Optional[_Mapping[str, bool]] = ..., api_key: _Optional[str] = ...) -> None: ...

class EditAgentRequest(_message.Message):
    __slots__ = ("agent", "trajectory_source", "harness_url", "mapping", "provides", "api_key")
    class ProvidesEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: bool
        def __init__(self, key: _Optional[str] = ..., value: bool = ...) -> None: ...
    AGENT_FIELD_NUMBER: _ClassVar[int]
    TRAJECTORY_SOURCE_FIELD_NUMBER: _ClassVar[int]
    HARNESS_URL_FIELD_NUMBER: _ClassVar[int]
    MAPPING_FIELD_NUMBER: _ClassVar[int]
    PROVIDES_FIELD_NUMBER: _ClassVar[int]
    API_KEY_FIELD_NUMBER: _ClassVar[int]
    agent: str
    trajectory_source: str
    harness_url: str
    mapping: bytes
    provides: _containers.ScalarMap[str, bool]
    api_key: str
    def __init__(self, agent: _Optional[str] = ..., trajectory_source: _Optional[str] = ..., harness_url: _Optional[str] = ..., mapping: _Optional[bytes] = ..., provides: _Optional[_Mapping[str, bool]] = ..., api_key: _Optional[str] = ...) -> None: ...

class ListAgentsRequest(_message.Message):
    __slots__ = ("workspace", "archived")
    WORKSPACE_FIELD_NUMBER: _ClassVar[int]
    ARCHIVED_FIELD_NUMBER: _ClassVar[int]
    workspace: str
    archived: bool
    def __init__(self, workspace: _Optional[str] = ..., archived: bool = ...) -> None: ...

class ListAgentsResponse(_message.Message):
    __slots__ = ("agents",)
    AGENTS_FIELD_NUMBER: _ClassVar[int]
    agents: _containers.RepeatedCompositeFieldContainer[Agent]
    def __init__(self, agents: _Optional[_Iterable[_Union[Agent, _Mapping]]] = ...) -> None: ...

class AgentToken(_message.Message):
    __slots__ = ("id", "agent", "name", "created_at", "token")
    ID_FIELD_NUMBER: _ClassVar[int]
    AGENT_FIELD_NUMBER: _ClassVar[int]
    NAME_FIELD_NUMBER: _ClassVar[int]
    CREATED_AT_FIELD_NUMBER: _ClassVar[int]
    TOKEN_FIELD_NUMBER: _ClassVar[int]
    id: str
    agent: str
    name: str
    created_at: int
    token: str
    def __init__(self, id: _Optional[str] = ..., agent: _Optional[str] = ..., name: _Optional[str] = ..., created_at: _Optional[int] = ..., token: _Optional[str] = ...) -> None: ...

class CreateTokenRequest(_message.Message):
    __slots__ = ("agent", "name")
    AGENT_FIELD_NUMBER: _ClassVar[int]
    NAME_FIELD_NUMBER: _ClassVar[int]
    agent: str
    name: str
    def __init__(self, agent: _Optional[str] = ..., name: _Optional[str] = ...) -> None: ...

class ListTokensRequest(_message.Message):
    __slots__ = ("agent",)
    AGENT_FIELD_NUMBER: _ClassVar[int]
    agent: str
    def __init__(self, agent: _Optional[str] = ...) -> None: ...

class ListTokensResponse(_message.Message):
    __slots__ = ("tokens",)
    TOKENS_FIELD_NUMBER: _ClassVar[int]
    tokens: _containers.RepeatedCompositeFieldContainer[AgentToken]
    def __init__(self, tokens: _Optional[_Iterable[_Union[AgentToken, _Mapping]]] = ...) -> None: ...

class RevokeTokenRequest(_message.Message):
    __slots__ = ("id",)
    ID_FIELD_NUMBER: _ClassVar[int]
    id: str
    def __init__(self, id: _Optional[str] = ...) -> None: ...
