from evalkit.rpc.v1 import options_pb2 as _options_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from collections.abc import Iterable as _Iterable
from typing import ClassVar as _ClassVar, Optional as _Optional

DESCRIPTOR: _descriptor.FileDescriptor

class DataPolicy(_message.Message):
    __slots__ = ("agent", "keys", "patterns", "retention_days")
    AGENT_FIELD_NUMBER: _ClassVar[int]
    KEYS_FIELD_NUMBER: _ClassVar[int]
    PATTERNS_FIELD_NUMBER: _ClassVar[int]
    RETENTION_DAYS_FIELD_NUMBER: _ClassVar[int]
    agent: str
    keys: _containers.RepeatedScalarFieldContainer[str]
    patterns: _containers.RepeatedScalarFieldContainer[str]
    retention_days: int
    def __init__(self, agent: _Optional[str] = ..., keys: _Optional[_Iterable[str]] = ..., patterns: _Optional[_Iterable[str]] = ..., retention_days: _Optional[int] = ...) -> None: ...

class GetDataPolicyRequest(_message.Message):
    __slots__ = ("agent",)
    AGENT_FIELD_NUMBER: _ClassVar[int]
    agent: str
    def __init__(self, agent: _Optional[str] = ...) -> None: ...

class SetRedactionRequest(_message.Message):
    __slots__ = ("agent", "keys", "patterns")
    AGENT_FIELD_NUMBER: _ClassVar[int]
    KEYS_FIELD_NUMBER: _ClassVar[int]
    PATTERNS_FIELD_NUMBER: _ClassVar[int]
    agent: str
    keys: _containers.RepeatedScalarFieldContainer[str]
    patterns: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, agent: _Optional[str] = ..., keys: _Optional[_Iterable[str]] = ..., patterns: _Optional[_Iterable[str]] = ...) -> None: ...

class SetRetentionRequest(_message.Message):
    __slots__ = ("agent", "days")
    AGENT_FIELD_NUMBER: _ClassVar[int]
    DAYS_FIELD_NUMBER: _ClassVar[int]
    agent: str
    days: int
    def __init__(self, agent: _Optional[str] = ..., days: _Optional[int] = ...) -> None: ...

class DeleteRunRequest(_message.Message):
    __slots__ = ("agent", "run_id")
    AGENT_FIELD_NUMBER: _ClassVar[int]
    RUN_ID_FIELD_NUMBER: _ClassVar[int]
    agent: str
    run_id: str
    def __init__(self, agent: _Optional[str] = ..., run_id: _Optional[str] = ...) -> None: ...

class DeleteEndUserRequest(_message.Message):
    __slots__ = ("agent", "end_user")
    AGENT_FIELD_NUMBER: _ClassVar[int]
    END_USER_FIELD_NUMBER: _ClassVar[int]
    agent: str
    end_user: str
    def __init__(self, agent: _Optional[str] = ..., end_user: _Optional[str] = ...) -> None: ...

class Deleted(_message.Message):
    __slots__ = ("runs", "spans", "feedback", "log_cleared")
    RUNS_FIELD_NUMBER: _ClassVar[int]
    SPANS_FIELD_NUMBER: _ClassVar[int]
    FEEDBACK_FIELD_NUMBER: _ClassVar[int]
    LOG_CLEARED_FIELD_NUMBER: _ClassVar[int]
    runs: int
    spans: int
    feedback: int
    log_cleared: bool
    def __init__(self, runs: _Optional[int] = ..., spans: _Optional[int] = ..., feedback: _Optional[int] = ..., log_cleared: bool = ...) -> None: ...
