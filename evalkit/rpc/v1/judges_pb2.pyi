from evalkit.rpc.v1 import options_pb2 as _options_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from collections.abc import Iterable as _Iterable, Mapping as _Mapping
from typing import ClassVar as _ClassVar, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class Judge(_message.Message):
    __slots__ = ("model", "base_url", "effort")
    MODEL_FIELD_NUMBER: _ClassVar[int]
    BASE_URL_FIELD_NUMBER: _ClassVar[int]
    EFFORT_FIELD_NUMBER: _ClassVar[int]
    model: str
    base_url: str
    effort: str
    def __init__(self, model: _Optional[str] = ..., base_url: _Optional[str] = ..., effort: _Optional[str] = ...) -> None: ...

class DefaultJudge(_message.Message):
    __slots__ = ("judge",)
    JUDGE_FIELD_NUMBER: _ClassVar[int]
    judge: Judge
    def __init__(self, judge: _Optional[_Union[Judge, _Mapping]] = ...) -> None: ...

class Provider(_message.Message):
    __slots__ = ("base_url", "has_key", "updated_at")
    BASE_URL_FIELD_NUMBER: _ClassVar[int]
    HAS_KEY_FIELD_NUMBER: _ClassVar[int]
    UPDATED_AT_FIELD_NUMBER: _ClassVar[int]
    base_url: str
    has_key: bool
    updated_at: int
    def __init__(self, base_url: _Optional[str] = ..., has_key: bool = ..., updated_at: _Optional[int] = ...) -> None: ...

class ListProvidersResponse(_message.Message):
    __slots__ = ("providers",)
    PROVIDERS_FIELD_NUMBER: _ClassVar[int]
    providers: _containers.RepeatedCompositeFieldContainer[Provider]
    def __init__(self, providers: _Optional[_Iterable[_Union[Provider, _Mapping]]] = ...) -> None: ...

class AddProviderRequest(_message.Message):
    __slots__ = ("base_url", "api_key")
    BASE_URL_FIELD_NUMBER: _ClassVar[int]
    API_KEY_FIELD_NUMBER: _ClassVar[int]
    base_url: str
    api_key: str
    def __init__(self, base_url: _Optional[str] = ..., api_key: _Optional[str] = ...) -> None: ...

class RemoveProviderRequest(_message.Message):
    __slots__ = ("base_url",)
    BASE_URL_FIELD_NUMBER: _ClassVar[int]
    base_url: str
    def __init__(self, base_url: _Optional[str] = ...) -> None: ...

class Verdict(_message.Message):
    __slots__ = ("passed", "reason")
    PASSED_FIELD_NUMBER: _ClassVar[int]
    REASON_FIELD_NUMBER: _ClassVar[int]
    passed: bool
    reason: str
    def __init__(self, passed: bool = ..., reason: _Optional[str] = ...) -> None: ...

class FindVerdictRequest(_message.Message):
    __slots__ = ("agent", "key")
    AGENT_FIELD_NUMBER: _ClassVar[int]
    KEY_FIELD_NUMBER: _ClassVar[int]
    agent: str
    key: str
    def __init__(self, agent: _Optional[str] = ..., key: _Optional[str] = ...) -> None: ...

class FindVerdictResponse(_message.Message):
    __slots__ = ("verdict",)
    VERDICT_FIELD_NUMBER: _ClassVar[int]
    verdict: Verdict
    def __init__(self, verdict: _Optional[_Union[Verdict, _Mapping]] = ...) -> None: ...

class JudgeCall(_message.Message):
    __slots__ = ("prompt_tokens", "completion_tokens", "cached_tokens")
    PROMPT_TOKENS_FIELD_NUMBER: _ClassVar[int]
    COMPLETION_TOKENS_FIELD_NUMBER: _ClassVar[int]
    CACHED_TOKENS_FIELD_NUMBER: _ClassVar[int]
    prompt_tokens: int
    completion_tokens: int
    cached_tokens: int
    def __init__(self, prompt_tokens: _Optional[int] = ..., completion_tokens: _Optional[int] = ..., cached_tokens: _Optional[int] = ...) -> None: ...

class RecordVerdictRequest(_message.Message):
    __slots__ = ("agent", "key", "run_id", "verdict", "model", "calls", "material")
    AGENT_FIELD_NUMBER: _ClassVar[int]
    KEY_FIELD_NUMBER: _ClassVar[int]
    RUN_ID_FIELD_NUMBER: _ClassVar[int]
    VERDICT_FIELD_NUMBER: _ClassVar[int]
    MODEL_FIELD_NUMBER: _ClassVar[int]
    CALLS_FIELD_NUMBER: _ClassVar[int]
    MATERIAL_FIELD_NUMBER: _ClassVar[int]
    agent: str
    key: str
    run_id: str
    verdict: Verdict
    model: str
    calls: _containers.RepeatedCompositeFieldContainer[JudgeCall]
    material: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, agent: _Optional[str] = ..., key: _Optional[str] = ..., run_id: _Optional[str] = ..., verdict: _Optional[_Union[Verdict, _Mapping]] = ..., model: _Optional[str] = ..., calls: _Optional[_Iterable[_Union[JudgeCall, _Mapping]]] = ..., material: _Optional[_Iterable[str]] = ...) -> None: ...

class RecordVerdictResponse(_message.Message):
    __slots__ = ("cost_usd",)
    COST_USD_FIELD_NUMBER: _ClassVar[int]
    cost_usd: float
    def __init__(self, cost_usd: _Optional[float] = ...) -> None: ...

class ClearVerdictsRequest(_message.Message):
    __slots__ = ("agent", "run_id")
    AGENT_FIELD_NUMBER: _ClassVar[int]
    RUN_ID_FIELD_NUMBER: _ClassVar[int]
    agent: str
    run_id: str
    def __init__(self, agent: _Optional[str] = ..., run_id: _Optional[str] = ...) -> None: ...

class ClearVerdictsResponse(_message.Message):
    __slots__ = ("deleted",)
    DELETED_FIELD_NUMBER: _ClassVar[int]
    deleted: int
    def __init__(self, deleted: _Optional[int] = ...) -> None: ...
