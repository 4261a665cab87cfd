from evalkit.rpc.v1 import judges_pb2 as _judges_pb2
from evalkit.rpc.v1 import options_pb2 as _options_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from collections.abc import Iterable as _Iterable, Mapping as _Mapping
from typing import ClassVar as _ClassVar, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class GetScoringKeysRequest(_message.Message):
    __slots__ = ("agent", "evaluators", "judge")
    AGENT_FIELD_NUMBER: _ClassVar[int]
    EVALUATORS_FIELD_NUMBER: _ClassVar[int]
    JUDGE_FIELD_NUMBER: _ClassVar[int]
    agent: str
    evaluators: _containers.RepeatedScalarFieldContainer[str]
    judge: JudgeChoice
    def __init__(self, agent: _Optional[str] = ..., evaluators: _Optional[_Iterable[str]] = ..., judge: _Optional[_Union[JudgeChoice, _Mapping]] = ...) -> None: ...

class JudgeChoice(_message.Message):
    __slots__ = ("model", "base_url", "effort")
    MODEL_FIELD_NUMBER: _ClassVar[int]
    BASE_URL_FIELD_NUMBER: _ClassVar[int]
    EFFORT_FIELD_NUMBER: _ClassVar[int]
    model: str
    base_url: str
    effort: str
    def __init__(self, model: _Optional[str] = ..., base_url: _Optional[str] = ..., effort: _Optional[str] = ...) -> None: ...

class KeyedEvaluator(_message.Message):
    __slots__ = ("name", "endpoint", "api_key")
    NAME_FIELD_NUMBER: _ClassVar[int]
    ENDPOINT_FIELD_NUMBER: _ClassVar[int]
    API_KEY_FIELD_NUMBER: _ClassVar[int]
    name: str
    endpoint: str
    api_key: str
    def __init__(self, name: _Optional[str] = ..., endpoint: _Optional[str] = ..., api_key: _Optional[str] = ...) -> None: ...

class ScoringKeys(_message.Message):
    __slots__ = ("evaluators", "judge", "judge_key")
    EVALUATORS_FIELD_NUMBER: _ClassVar[int]
    JUDGE_FIELD_NUMBER: _ClassVar[int]
    JUDGE_KEY_FIELD_NUMBER: _ClassVar[int]
    evaluators: _containers.RepeatedCompositeFieldContainer[KeyedEvaluator]
    judge: _judges_pb2.Judge
    judge_key: str
    def __init__(self, evaluators: _Optional[_Iterable[_Union[KeyedEvaluator, _Mapping]]] = ..., judge: _Optional[_Union[_judges_pb2.Judge, _Mapping]] = ..., judge_key: _Optional[str] = ...) -> None: ...
