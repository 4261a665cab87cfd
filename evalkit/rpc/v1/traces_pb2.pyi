from evalkit.rpc.v1 import options_pb2 as _options_pb2
from evalkit.rpc.v1 import sessions_pb2 as _sessions_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from collections.abc import Iterable as _Iterable, Mapping as _Mapping
from typing import ClassVar as _ClassVar, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class Gap(_message.Message):
    __slots__ = ("code", "cause", "mend")
    CODE_FIELD_NUMBER: _ClassVar[int]
    CAUSE_FIELD_NUMBER: _ClassVar[int]
    MEND_FIELD_NUMBER: _ClassVar[int]
    code: str
    cause: str
    mend: str
    def __init__(self, code: _Optional[str] = ..., cause: _Optional[str] = ..., mend: _Optional[str] = ...) -> None: ...

class Refusal(_message.Message):
    __slots__ = ("cause", "count", "last_at", "this_agent", "message", "mend")
    CAUSE_FIELD_NUMBER: _ClassVar[int]
    COUNT_FIELD_NUMBER: _ClassVar[int]
    LAST_AT_FIELD_NUMBER: _ClassVar[int]
    THIS_AGENT_FIELD_NUMBER: _ClassVar[int]
    MESSAGE_FIELD_NUMBER: _ClassVar[int]
    MEND_FIELD_NUMBER: _ClassVar[int]
    cause: str
    count: int
    last_at: int
    this_agent: bool
    message: str
    mend: str
    def __init__(self, cause: _Optional[str] = ..., count: _Optional[int] = ..., last_at: _Optional[int] = ..., this_agent: bool = ..., message: _Optional[str] = ..., mend: _Optional[str] = ...) -> None: ...

class CheckArrivalsRequest(_message.Message):
    __slots__ = ("agent",)
    AGENT_FIELD_NUMBER: _ClassVar[int]
    agent: str
    def __init__(self, agent: _Optional[str] = ...) -> None: ...

class CheckArrivalsResponse(_message.Message):
    __slots__ = ("agent", "sessions", "refusals", "gaps")
    AGENT_FIELD_NUMBER: _ClassVar[int]
    SESSIONS_FIELD_NUMBER: _ClassVar[int]
    REFUSALS_FIELD_NUMBER: _ClassVar[int]
    GAPS_FIELD_NUMBER: _ClassVar[int]
    agent: str
    sessions: _containers.RepeatedCompositeFieldContainer[_sessions_pb2.RunSummary]
    refusals: _containers.RepeatedCompositeFieldContainer[Refusal]
    gaps: _containers.RepeatedCompositeFieldContainer[Gap]
    def __init__(self, agent: _Optional[str] = ..., sessions: _Optional[_Iterable[_Union[_sessions_pb2.RunSummary, _Mapping]]] = ..., refusals: _Optional[_Iterable[_Union[Refusal, _Mapping]]] = ..., gaps: _Optional[_Iterable[_Union[Gap, _Mapping]]] = ...) -> None: ...

class CheckSessionRequest(_message.Message):
    __slots__ = ("agent", "session_id")
    AGENT_FIELD_NUMBER: _ClassVar[int]
    SESSION_ID_FIELD_NUMBER: _ClassVar[int]
    agent: str
    session_id: str
    def __init__(self, agent: _Optional[str] = ..., session_id: _Optional[str] = ...) -> None: ...

class PreviewMappingRequest(_message.Message):
    __slots__ = ("agent", "session_id", "mapping")
    AGENT_FIELD_NUMBER: _ClassVar[int]
    SESSION_ID_FIELD_NUMBER: _ClassVar[int]
    MAPPING_FIELD_NUMBER: _ClassVar[int]
    agent: str
    session_id: str
    mapping: bytes
    def __init__(self, agent: _Optional[str] = ..., session_id: _Optional[str] = ..., mapping: _Optional[bytes] = ...) -> None: ...

class SpanReading(_message.Message):
    __slots__ = ("trace_id", "span_id", "parent_id", "depth", "name", "started_at", "duration_seconds", "error", "kind", "rule", "session_id", "model", "tool", "prompt_tokens", "completion_tokens", "cached_tokens", "counted", "merged_into", "truncated", "log_records")
    TRACE_ID_FIELD_NUMBER: _ClassVar[int]
    SPAN_ID_FIELD_NUMBER: _ClassVar[int]
    PARENT_ID_FIELD_NUMBER: _ClassVar[int]
    DEPTH_FIELD_NUMBER: _ClassVar[int]
    NAME_FIELD_NUMBER: _ClassVar[int]
    STARTED_AT_FIELD_NUMBER: _ClassVar[int]
    DURATION_SECONDS_FIELD_NUMBER: _ClassVar[int]
    ERROR_FIELD_NUMBER: _ClassVar[int]
    KIND_FIELD_NUMBER: _ClassVar[int]
    RULE_FIELD_NUMBER: _ClassVar[int]
    SESSION_ID_FIELD_NUMBER: _ClassVar[int]
    MODEL_FIELD_NUMBER: _ClassVar[int]
    TOOL_FIELD_NUMBER: _ClassVar[int]
    PROMPT_TOKENS_FIELD_NUMBER: _ClassVar[int]
    COMPLETION_TOKENS_FIELD_NUMBER: _ClassVar[int]
    CACHED_TOKENS_FIELD_NUMBER: _ClassVar[int]
    COUNTED_FIELD_NUMBER: _ClassVar[int]
    MERGED_INTO_FIELD_NUMBER: _ClassVar[int]
    TRUNCATED_FIELD_NUMBER: _ClassVar[int]
    LOG_RECORDS_FIELD_NUMBER: _ClassVar[int]
    trace_id: str
    span_id: str
    parent_id: str
    depth: int
    name: str
    started_at: int
    duration_seconds: float
    error: str
    kind: str
    rule: str
    session_id: str
    model: str
    tool: str
    prompt_tokens: int
    completion_tokens: int
    cached_tokens: int
    counted: bool
    merged_into: str
    truncated: bool
    log_records: int
    def __init__(self, trace_id: _Optional[str] = ..., span_id: _Optional[str] = ..., parent_id: _Optional[str] = ..., depth: _Optional[int] = ..., name: _Optional[str] = ..., started_at: _Optional[int] = ..., duration_seconds: _Optional[float] = ..., error: _Optional[str] = ..., kind: _Optional[str] = ..., rule: _Optional[str] = ..., session_id: _Optional[str] = ..., model: _Optional[str] = ..., tool: _Optional[str] = ..., prompt_tokens: _Optional[int] = ..., completion_tokens: _Optional[int] = ..., cached_tokens: _Optional[int] = ..., counted: bool = ..., merged_into: _Optional[str] = ..., truncated: bool = ..., log_records: _Optional[int] = ...) -> None: ...

class SessionCheck(_message.Message):
    __slots__ = ("agent", "session_id", "moves_to", "mapping_version", "spans", "trajectory", "gaps", "refusals")
    AGENT_FIELD_NUMBER: _ClassVar[int]
    SESSION_ID_FIELD_NUMBER: _ClassVar[int]
    MOVES_TO_FIELD_NUMBER: _ClassVar[int]
    MAPPING_VERSION_FIELD_NUMBER: _ClassVar[int]
    SPANS_FIELD_NUMBER: _ClassVar[int]
    TRAJECTORY_FIELD_NUMBER: _ClassVar[int]
    GAPS_FIELD_NUMBER: _ClassVar[int]
    REFUSALS_FIELD_NUMBER: _ClassVar[int]
    agent: str
    session_id: str
    moves_to: _containers.RepeatedScalarFieldContainer[str]
    mapping_version: int
    spans: _containers.RepeatedCompositeFieldContainer[SpanReading]
    trajectory: bytes
    gaps: _containers.RepeatedCompositeFieldContainer[Gap]
    refusals: _containers.RepeatedCompositeFieldContainer[Refusal]
    def __init__(self, agent: _Optional[str] = ..., session_id: _Optional[str] = ..., moves_to: _Optional[_Iterable[str]] = ..., mapping_version: _Optional[int] = ..., spans: _Optional[_Iterable[_Union[SpanReading, _Mapping]]] = ..., trajectory: _Optional[bytes] = ..., gaps: _Optional[_Iterable[_Union[Gap, _Mapping]]] = ..., refusals: _Optional[_Iterable[_Union[Refusal, _Mapping]]] = ...) -> None: ...

class GetSpanRequest(_message.Message):
    __slots__ = ("agent", "trace_id", "span_id")
    AGENT_FIELD_NUMBER: _ClassVar[int]
    TRACE_ID_FIELD_NUMBER: _ClassVar[int]
    SPAN_ID_FIELD_NUMBER: _ClassVar[int]
    agent: str
    trace_id: str
    span_id: str
    def __init__(self, agent: _Optional[str] = ..., trace_id: _Optional[str] = ..., span_id: _Optional[str] = ...) -> None: ...

class GetSpanResponse(_message.Message):
    __slots__ = ("name", "scope", "attributes", "resource", "events", "log_records")
    NAME_FIELD_NUMBER: _ClassVar[int]
    SCOPE_FIELD_NUMBER: _ClassVar[int]
    ATTRIBUTES_FIELD_NUMBER: _ClassVar[int]
    RESOURCE_FIELD_NUMBER: _ClassVar[int]
    EVENTS_FIELD_NUMBER: _ClassVar[int]
    LOG_RECORDS_FIELD_NUMBER: _ClassVar[int]
    name: str
    scope: str
    attributes: bytes
    resource: bytes
    events: _containers.RepeatedCompositeFieldContainer[SpanEvent]
    log_records: _containers.RepeatedCompositeFieldContainer[SpanEvent]
    def __init__(self, name: _Optional[str] = ..., scope: _Optional[str] = ..., attributes: _Optional[bytes] = ..., resource: _Optional[bytes] = ..., events: _Optional[_Iterable[_Union[SpanEvent, _Mapping]]] = ..., log_records: _Optional[_Iterable[_Union[SpanEvent, _Mapping]]] = ...) -> None: ...

class SpanEvent(_message.Message):
    __slots__ = ("name", "time", "attributes", "body")
    NAME_FIELD_NUMBER: _ClassVar[int]
    TIME_FIELD_NUMBER: _ClassVar[int]
    ATTRIBUTES_FIELD_NUMBER: _ClassVar[int]
    BODY_FIELD_NUMBER: _ClassVar[int]
    name: str
    time: int
    attributes: bytes
    body: bytes
    def __init__(self, name: _Optional[str] = ..., time: _Optional[int] = ..., attributes: _Optional[bytes] = ..., body: _Optional[bytes] = ...) -> None: ...

class ExportTracesRequest(_message.Message):
    __slots__ = ("agent", "session_id", "since", "until", "encoding", "cursor")
    AGENT_FIELD_NUMBER: _ClassVar[int]
    SESSION_ID_FIELD_NUMBER: _ClassVar[int]
    SINCE_FIELD_NUMBER: _ClassVar[int]
    UNTIL_FIELD_NUMBER: _ClassVar[int]
    ENCODING_FIELD_NUMBER: _ClassVar[int]
    CURSOR_FIELD_NUMBER: _ClassVar[int]
    agent: str
    session_id: str
    since: int
    until: int
    encoding: str
    cursor: str
    def __init__(self, agent: _Optional[str] = ..., session_id: _Optional[str] = ..., since: _Optional[int] = ..., until: _Optional[int] = ..., encoding: _Optional[str] = ..., cursor: _Optional[str] = ...) -> None: ...

class ExportTracesResponse(_message.Message):
    __slots__ = ("json", "protobuf", "spans", "log_records", "next_cursor")
    JSON_FIELD_NUMBER: _ClassVar[int]
    PROTOBUF_FIELD_NUMBER: _ClassVar[int]
    SPANS_FIELD_NUMBER: _ClassVar[int]
    LOG_RECORDS_FIELD_NUMBER: _ClassVar[int]
    NEXT_CURSOR_FIELD_NUMBER: _ClassVar[int]
    json: _containers.RepeatedScalarFieldContainer[bytes]
    protobuf: _containers.RepeatedScalarFieldContainer[str]
    spans: int
    log_records: int
    next_cursor: str
    def __init__(self, json: _Optional[_Iterable[bytes]] = ..., protobuf: _Optional[_Iterable[str]] = ..., spans: _Optional[int] = ..., log_records: _Optional[int] = ..., next_cursor: _Optional[str] = ...) -> None: ...

class Rereading(_message.Message):
    __slots__ = ("finished", "traces_done", "traces_total")
    FINISHED_FIELD_NUMBER: _ClassVar[int]
    TRACES_DONE_FIELD_NUMBER: _ClassVar[int]
    TRACES_TOTAL_FIELD_NUMBER: _ClassVar[int]
    finished: bool
    traces_done: int
    traces_total: int
    def __init__(self, finished: bool = ..., traces_done: _Optional[int] = ..., traces_total: _Optional[int] = ...) -> None: ...

class PushMappingRequest(_message.Message):
    __slots__ = ("agent", "mapping")
    AGENT_FIELD_NUMBER: _ClassVar[int]
    MAPPING_FIELD_NUMBER: _ClassVar[int]
    agent: str
    mapping: bytes
    def __init__(self, agent: _Optional[str] = ..., mapping: _Optional[bytes] = ...) -> None: ...

class PushMappingResponse(_message.Message):
    __slots__ = ("agent", "version", "created", "rereading")
    AGENT_FIELD_NUMBER: _ClassVar[int]
    VERSION_FIELD_NUMBER: _ClassVar[int]
    CREATED_FIELD_NUMBER: _ClassVar[int]
    REREADING_FIELD_NUMBER: _ClassVar[int]
    agent: str
    version: int
    created: bool
    rereading: Rereading
    def __init__(self, agent: _Optional[str] = ..., version: _Optional[int] = ..., created: bool = ..., rereading: _Optional[_Union[Rereading, _Mapping]] = ...) -> None: ...

class ListMappingsRequest(_message.Message):
    __slots__ = ("agent",)
    AGENT_FIELD_NUMBER: _ClassVar[int]
    agent: str
    def __init__(self, agent: _Optional[str] = ...) -> None: ...

class MappingVersion(_message.Message):
    __slots__ = ("version", "active", "description", "extends", "rules", "created_by", "created_at")
    VERSION_FIELD_NUMBER: _ClassVar[int]
    ACTIVE_FIELD_NUMBER: _ClassVar[int]
    DESCRIPTION_FIELD_NUMBER: _ClassVar[int]
    EXTENDS_FIELD_NUMBER: _ClassVar[int]
    RULES_FIELD_NUMBER: _ClassVar[int]
    CREATED_BY_FIELD_NUMBER: _ClassVar[int]
    CREATED_AT_FIELD_NUMBER: _ClassVar[int]
    version: int
    active: bool
    description: str
    extends: _containers.RepeatedScalarFieldContainer[str]
    rules: int
    created_by: str
    created_at: int
    def __init__(self, version: _Optional[int] = ..., active: bool = ..., description: _Optional[str] = ..., extends: _Optional[_Iterable[str]] = ..., rules: _Optional[int] = ..., created_by: _Optional[str] = ..., created_at: _Optional[int] = ...) -> None: ...

class ListMappingsResponse(_message.Message):
    __slots__ = ("versions", "rereading", "presets")
    VERSIONS_FIELD_NUMBER: _ClassVar[int]
    REREADING_FIELD_NUMBER: _ClassVar[int]
    PRESETS_FIELD_NUMBER: _ClassVar[int]
    versions: _containers.RepeatedCompositeFieldContainer[MappingVersion]
    rereading: Rereading
    presets: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, versions: _Optional[_Iterable[_Union[MappingVersion, _Mapping]]] = ..., rereading: _Optional[_Union[Rereading, _Mapping]] = ..., presets: _Optional[_Iterable[str]] = ...) -> None: ...

class GetMappingRequest(_message.Message):
    __slots__ = ("agent", "version")
    AGENT_FIELD_NUMBER: _ClassVar[int]
    VERSION_FIELD_NUMBER: _ClassVar[int]
    agent: str
    version: int
    def __init__(self, agent: _Optional[str] = ..., version: _Optional[int] = ...) -> None: ...

class GetPresetRequest(_message.Message):
    __slots__ = ("name",)
    NAME_FIELD_NUMBER: _ClassVar[int]
    name: str
    def __init__(self, name: _Optional[str] = ...) -> None: ...

class MappingDocument(_message.Message):
    __slots__ = ("mapping",)
    MAPPING_FIELD_NUMBER: _ClassVar[int]
    mapping: bytes
    def __init__(self, mapping: _Optional[bytes] = ...) -> None: ...
