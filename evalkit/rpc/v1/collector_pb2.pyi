from evalkit.rpc.v1 import options_pb2 as _options_pb2
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from typing import ClassVar as _ClassVar, Optional as _Optional

DESCRIPTOR: _descriptor.FileDescriptor

class ExportRequest(_message.Message):
    __slots__ = ("token", "agent", "logs", "json", "content_encoding", "body", "too_large")
    TOKEN_FIELD_NUMBER: _ClassVar[int]
    AGENT_FIELD_NUMBER: _ClassVar[int]
    LOGS_FIELD_NUMBER: _ClassVar[int]
    JSON_FIELD_NUMBER: _ClassVar[int]
    CONTENT_ENCODING_FIELD_NUMBER: _ClassVar[int]
    BODY_FIELD_NUMBER: _ClassVar[int]
    TOO_LARGE_FIELD_NUMBER: _ClassVar[int]
    token: str
    agent: str
    logs: bool
    json: bool
    content_encoding: str
    body: bytes
    too_large: bool
    def __init__(self, token: _Optional[str] = ..., agent: _Optional[str] = ..., logs: bool = ..., json: bool = ..., content_encoding: _Optional[str] = ..., body: _Optional[bytes] = ..., too_large: bool = ...) -> None: ...

class ExportResponse(_message.Message):
    __slots__ = ("rejected", "reason")
    REJECTED_FIELD_NUMBER: _ClassVar[int]
    REASON_FIELD_NUMBER: _ClassVar[int]
    rejected: int
    reason: str
    def __init__(self, rejected: _Optional[int] = ..., reason: _Optional[str] = ...) -> None: ...
