from evalkit.rpc.v1 import experiments_pb2 as _experiments_pb2
from evalkit.rpc.v1 import options_pb2 as _options_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from collections.abc import Iterable as _Iterable, Mapping as _Mapping
from typing import ClassVar as _ClassVar, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class SetRuleRequest(_message.Message):
    __slots__ = ("agent", "name", "evaluators", "sample", "daily_cap_usd", "settle_seconds", "since")
    AGENT_FIELD_NUMBER: _ClassVar[int]
    NAME_FIELD_NUMBER: _ClassVar[int]
    EVALUATORS_FIELD_NUMBER: _ClassVar[int]
    SAMPLE_FIELD_NUMBER: _ClassVar[int]
    DAILY_CAP_USD_FIELD_NUMBER: _ClassVar[int]
    SETTLE_SECONDS_FIELD_NUMBER: _ClassVar[int]
    SINCE_FIELD_NUMBER: _ClassVar[int]
    agent: str
    name: str
    evaluators: bytes
    sample: float
    daily_cap_usd: float
    settle_seconds: float
    since: int
    def __init__(self, agent: _Optional[str] = ..., name: _Optional[str] = ..., evaluators: _Optional[bytes] = ..., sample: _Optional[float] = ..., daily_cap_usd: _Optional[float] = ..., settle_seconds: _Optional[float] = ..., since: _Optional[int] = ...) -> None: ...

class Rule(_message.Message):
    __slots__ = ("agent", "name", "evaluators", "sample", "daily_cap_usd", "settle_seconds", "spent_today_usd", "problem", "outcomes", "created_at")
    AGENT_FIELD_NUMBER: _ClassVar[int]
    NAME_FIELD_NUMBER: _ClassVar[int]
    EVALUATORS_FIELD_NUMBER: _ClassVar[int]
    SAMPLE_FIELD_NUMBER: _ClassVar[int]
    DAILY_CAP_USD_FIELD_NUMBER: _ClassVar[int]
    SETTLE_SECONDS_FIELD_NUMBER: _ClassVar[int]
    SPENT_TODAY_USD_FIELD_NUMBER: _ClassVar[int]
    PROBLEM_FIELD_NUMBER: _ClassVar[int]
    OUTCOMES_FIELD_NUMBER: _ClassVar[int]
    CREATED_AT_FIELD_NUMBER: _ClassVar[int]
    agent: str
    name: str
    evaluators: bytes
    sample: float
    daily_cap_usd: float
    settle_seconds: float
    spent_today_usd: float
    problem: str
    outcomes: _experiments_pb2.Outcomes
    created_at: int
    def __init__(self, agent: _Optional[str] = ..., name: _Optional[str] = ..., evaluators: _Optional[bytes] = ..., sample: _Optional[float] = ..., daily_cap_usd: _Optional[float] = ..., settle_seconds: _Optional[float] = ..., spent_today_usd: _Optional[float] = ..., problem: _Optional[str] = ..., outcomes: _Optional[_Union[_experiments_pb2.Outcomes, _Mapping]] = ..., created_at: _Optional[int] = ...) -> None: ...

class ListRulesRequest(_message.Message):
    __slots__ = ("agent",)
    AGENT_FIELD_NUMBER: _ClassVar[int]
    agent: str
    def __init__(self, agent: _Optional[str] = ...) -> None: ...

class ListRulesResponse(_message.Message):
    __slots__ = ("rules",)
    RULES_FIELD_NUMBER: _ClassVar[int]
    rules: _containers.RepeatedCompositeFieldContainer[Rule]
    def __init__(self, rules: _Optional[_Iterable[_Union[Rule, _Mapping]]] = ...) -> None: ...

class DeleteRuleRequest(_message.Message):
    __slots__ = ("agent", "name")
    AGENT_FIELD_NUMBER: _ClassVar[int]
    NAME_FIELD_NUMBER: _ClassVar[int]
    agent: str
    name: str
    def __init__(self, agent: _Optional[str] = ..., name: _Optional[str] = ...) -> None: ...

class RuleLease(_message.Message):
    __slots__ = ("agent_id", "rule", "key")
    AGENT_ID_FIELD_NUMBER: _ClassVar[int]
    RULE_FIELD_NUMBER: _ClassVar[int]
    KEY_FIELD_NUMBER: _ClassVar[int]
    agent_id: int
    rule: str
    key: str
    def __init__(self, agent_id: _Optional[int] = ..., rule: _Optional[str] = ..., key: _Optional[str] = ...) -> None: ...

class SettledRun(_message.Message):
    __slots__ = ("run_id", "failed", "duration_seconds")
    RUN_ID_FIELD_NUMBER: _ClassVar[int]
    FAILED_FIELD_NUMBER: _ClassVar[int]
    DURATION_SECONDS_FIELD_NUMBER: _ClassVar[int]
    run_id: str
    failed: bool
    duration_seconds: float
    def __init__(self, run_id: _Optional[str] = ..., failed: bool = ..., duration_seconds: _Optional[float] = ...) -> None: ...

class RuleBatch(_message.Message):
    __slots__ = ("lease", "agent", "evaluators", "no_judge", "runs", "cursor")
    LEASE_FIELD_NUMBER: _ClassVar[int]
    AGENT_FIELD_NUMBER: _ClassVar[int]
    EVALUATORS_FIELD_NUMBER: _ClassVar[int]
    NO_JUDGE_FIELD_NUMBER: _ClassVar[int]
    RUNS_FIELD_NUMBER: _ClassVar[int]
    CURSOR_FIELD_NUMBER: _ClassVar[int]
    lease: RuleLease
    agent: str
    evaluators: bytes
    no_judge: str
    runs: _containers.RepeatedCompositeFieldContainer[SettledRun]
    cursor: int
    def __init__(self, lease: _Optional[_Union[RuleLease, _Mapping]] = ..., agent: _Optional[str] = ..., evaluators: _Optional[bytes] = ..., no_judge: _Optional[str] = ..., runs: _Optional[_Iterable[_Union[SettledRun, _Mapping]]] = ..., cursor: _Optional[int] = ...) -> None: ...

class ClaimBatchResponse(_message.Message):
    __slots__ = ("batch",)
    BATCH_FIELD_NUMBER: _ClassVar[int]
    batch: RuleBatch
    def __init__(self, batch: _Optional[_Union[RuleBatch, _Mapping]] = ...) -> None: ...

class ScoredRun(_message.Message):
    __slots__ = ("run_id", "failed", "scores", "spans")
    RUN_ID_FIELD_NUMBER: _ClassVar[int]
    FAILED_FIELD_NUMBER: _ClassVar[int]
    SCORES_FIELD_NUMBER: _ClassVar[int]
    SPANS_FIELD_NUMBER: _ClassVar[int]
    run_id: str
    failed: bool
    scores: bytes
    spans: int
    def __init__(self, run_id: _Optional[str] = ..., failed: bool = ..., scores: _Optional[bytes] = ..., spans: _Optional[int] = ...) -> None: ...

class FinishBatchRequest(_message.Message):
    __slots__ = ("lease", "cursor", "runs", "problem")
    LEASE_FIELD_NUMBER: _ClassVar[int]
    CURSOR_FIELD_NUMBER: _ClassVar[int]
    RUNS_FIELD_NUMBER: _ClassVar[int]
    PROBLEM_FIELD_NUMBER: _ClassVar[int]
    lease: RuleLease
    cursor: int
    runs: _containers.RepeatedCompositeFieldContainer[ScoredRun]
    problem: str
    def __init__(self, lease: _Optional[_Union[RuleLease, _Mapping]] = ..., cursor: _Optional[int] = ..., runs: _Optional[_Iterable[_Union[ScoredRun, _Mapping]]] = ..., problem: _Optional[str] = ...) -> None: ...
