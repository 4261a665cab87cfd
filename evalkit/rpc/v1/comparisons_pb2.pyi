from evalkit.rpc.v1 import experiments_pb2 as _experiments_pb2
from evalkit.rpc.v1 import options_pb2 as _options_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from collections.abc import Iterable as _Iterable, Mapping as _Mapping
from typing import ClassVar as _ClassVar, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class CompareExperimentsRequest(_message.Message):
    __slots__ = ("experiment_id", "base", "limit")
    EXPERIMENT_ID_FIELD_NUMBER: _ClassVar[int]
    BASE_FIELD_NUMBER: _ClassVar[int]
    LIMIT_FIELD_NUMBER: _ClassVar[int]
    experiment_id: str
    base: str
    limit: int
    def __init__(self, experiment_id: _Optional[str] = ..., base: _Optional[str] = ..., limit: _Optional[int] = ...) -> None: ...

class Difference(_message.Message):
    __slots__ = ("value", "low", "high")
    VALUE_FIELD_NUMBER: _ClassVar[int]
    LOW_FIELD_NUMBER: _ClassVar[int]
    HIGH_FIELD_NUMBER: _ClassVar[int]
    value: float
    low: float
    high: float
    def __init__(self, value: _Optional[float] = ..., low: _Optional[float] = ..., high: _Optional[float] = ...) -> None: ...

class Needed(_message.Message):
    __slots__ = ("difference", "more_cases", "repetitions")
    DIFFERENCE_FIELD_NUMBER: _ClassVar[int]
    MORE_CASES_FIELD_NUMBER: _ClassVar[int]
    REPETITIONS_FIELD_NUMBER: _ClassVar[int]
    difference: float
    more_cases: int
    repetitions: int
    def __init__(self, difference: _Optional[float] = ..., more_cases: _Optional[int] = ..., repetitions: _Optional[int] = ...) -> None: ...

class LeftOutCases(_message.Message):
    __slots__ = ("reason", "cases", "case_ids")
    REASON_FIELD_NUMBER: _ClassVar[int]
    CASES_FIELD_NUMBER: _ClassVar[int]
    CASE_IDS_FIELD_NUMBER: _ClassVar[int]
    reason: str
    cases: int
    case_ids: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, reason: _Optional[str] = ..., cases: _Optional[int] = ..., case_ids: _Optional[_Iterable[str]] = ...) -> None: ...

class LeftOutEvaluator(_message.Message):
    __slots__ = ("name", "missing_from", "cases")
    NAME_FIELD_NUMBER: _ClassVar[int]
    MISSING_FROM_FIELD_NUMBER: _ClassVar[int]
    CASES_FIELD_NUMBER: _ClassVar[int]
    name: str
    missing_from: str
    cases: int
    def __init__(self, name: _Optional[str] = ..., missing_from: _Optional[str] = ..., cases: _Optional[int] = ...) -> None: ...

class LeftOut(_message.Message):
    __slots__ = ("cases", "evaluators", "base_runs", "new_runs")
    CASES_FIELD_NUMBER: _ClassVar[int]
    EVALUATORS_FIELD_NUMBER: _ClassVar[int]
    BASE_RUNS_FIELD_NUMBER: _ClassVar[int]
    NEW_RUNS_FIELD_NUMBER: _ClassVar[int]
    cases: _containers.RepeatedCompositeFieldContainer[LeftOutCases]
    evaluators: _containers.RepeatedCompositeFieldContainer[LeftOutEvaluator]
    base_runs: int
    new_runs: int
    def __init__(self, cases: _Optional[_Iterable[_Union[LeftOutCases, _Mapping]]] = ..., evaluators: _Optional[_Iterable[_Union[LeftOutEvaluator, _Mapping]]] = ..., base_runs: _Optional[int] = ..., new_runs: _Optional[int] = ...) -> None: ...

class CaseSide(_message.Message):
    __slots__ = ("passed", "runs", "run_id", "repetition")
    PASSED_FIELD_NUMBER: _ClassVar[int]
    RUNS_FIELD_NUMBER: _ClassVar[int]
    RUN_ID_FIELD_NUMBER: _ClassVar[int]
    REPETITION_FIELD_NUMBER: _ClassVar[int]
    passed: int
    runs: int
    run_id: str
    repetition: int
    def __init__(self, passed: _Optional[int] = ..., runs: _Optional[int] = ..., run_id: _Optional[str] = ..., repetition: _Optional[int] = ...) -> None: ...

class DivergenceSide(_message.Message):
    __slots__ = ("step_id", "subagent", "text")
    STEP_ID_FIELD_NUMBER: _ClassVar[int]
    SUBAGENT_FIELD_NUMBER: _ClassVar[int]
    TEXT_FIELD_NUMBER: _ClassVar[int]
    step_id: int
    subagent: str
    text: str
    def __init__(self, step_id: _Optional[int] = ..., subagent: _Optional[str] = ..., text: _Optional[str] = ...) -> None: ...

class Divergence(_message.Message):
    __slots__ = ("kind", "base", "new")
    KIND_FIELD_NUMBER: _ClassVar[int]
    BASE_FIELD_NUMBER: _ClassVar[int]
    NEW_FIELD_NUMBER: _ClassVar[int]
    kind: str
    base: DivergenceSide
    new: DivergenceSide
    def __init__(self, kind: _Optional[str] = ..., base: _Optional[_Union[DivergenceSide, _Mapping]] = ..., new: _Optional[_Union[DivergenceSide, _Mapping]] = ...) -> None: ...

class ChangedCase(_message.Message):
    __slots__ = ("case_id", "base", "new", "reasons", "divergences", "beyond_chance")
    CASE_ID_FIELD_NUMBER: _ClassVar[int]
    BASE_FIELD_NUMBER: _ClassVar[int]
    NEW_FIELD_NUMBER: _ClassVar[int]
    REASONS_FIELD_NUMBER: _ClassVar[int]
    DIVERGENCES_FIELD_NUMBER: _ClassVar[int]
    BEYOND_CHANCE_FIELD_NUMBER: _ClassVar[int]
    case_id: str
    base: CaseSide
    new: CaseSide
    reasons: _containers.RepeatedScalarFieldContainer[str]
    divergences: _containers.RepeatedCompositeFieldContainer[Divergence]
    beyond_chance: bool
    def __init__(self, case_id: _Optional[str] = ..., base: _Optional[_Union[CaseSide, _Mapping]] = ..., new: _Optional[_Union[CaseSide, _Mapping]] = ..., reasons: _Optional[_Iterable[str]] = ..., divergences: _Optional[_Iterable[_Union[Divergence, _Mapping]]] = ..., beyond_chance: bool = ...) -> None: ...

class Change(_message.Message):
    __slots__ = ("base", "new", "difference", "cases")
    BASE_FIELD_NUMBER: _ClassVar[int]
    NEW_FIELD_NUMBER: _ClassVar[int]
    DIFFERENCE_FIELD_NUMBER: _ClassVar[int]
    CASES_FIELD_NUMBER: _ClassVar[int]
    base: float
    new: float
    difference: Difference
    cases: int
    def __init__(self, base: _Optional[float] = ..., new: _Optional[float] = ..., difference: _Optional[_Union[Difference, _Mapping]] = ..., cases: _Optional[int] = ...) -> None: ...

class Comparison(_message.Message):
    __slots__ = ("base", "new", "verdict", "difference", "cases", "base_pass_rate", "new_pass_rate", "needed", "left_out", "judge_differs", "notes", "regressed_cases", "fixed_cases", "regressed", "fixed", "cost_usd", "tokens", "seconds")
    BASE_FIELD_NUMBER: _ClassVar[int]
    NEW_FIELD_NUMBER: _ClassVar[int]
    VERDICT_FIELD_NUMBER: _ClassVar[int]
    DIFFERENCE_FIELD_NUMBER: _ClassVar[int]
    CASES_FIELD_NUMBER: _ClassVar[int]
    BASE_PASS_RATE_FIELD_NUMBER: _ClassVar[int]
    NEW_PASS_RATE_FIELD_NUMBER: _ClassVar[int]
    NEEDED_FIELD_NUMBER: _ClassVar[int]
    LEFT_OUT_FIELD_NUMBER: _ClassVar[int]
    JUDGE_DIFFERS_FIELD_NUMBER: _ClassVar[int]
    NOTES_FIELD_NUMBER: _ClassVar[int]
    REGRESSED_CASES_FIELD_NUMBER: _ClassVar[int]
    FIXED_CASES_FIELD_NUMBER: _ClassVar[int]
    REGRESSED_FIELD_NUMBER: _ClassVar[int]
    FIXED_FIELD_NUMBER: _ClassVar[int]
    COST_USD_FIELD_NUMBER: _ClassVar[int]
    TOKENS_FIELD_NUMBER: _ClassVar[int]
    SECONDS_FIELD_NUMBER: _ClassVar[int]
    base: _experiments_pb2.Experiment
    new: _experiments_pb2.Experiment
    verdict: str
    difference: Difference
    cases: int
    base_pass_rate: float
    new_pass_rate: float
    needed: Needed
    left_out: LeftOut
    judge_differs: bool
    notes: _containers.RepeatedScalarFieldContainer[str]
    regressed_cases: int
    fixed_cases: int
    regressed: _containers.RepeatedCompositeFieldContainer[ChangedCase]
    fixed: _containers.RepeatedCompositeFieldContainer[ChangedCase]
    cost_usd: Change
    tokens: Change
    seconds: Change
    def __init__(self, base: _Optional[_Union[_experiments_pb2.Experiment, _Mapping]] = ..., new: _Optional[_Union[_experiments_pb2.Experiment, _Mapping]] = ..., verdict: _Optional[str] = ..., difference: _Optional[_Union[Difference, _Mapping]] = ..., cases: _Optional[int] = ..., base_pass_rate: _Optional[float] = ..., new_pass_rate: _Optional[float] = ..., needed: _Optional[_Union[Needed, _Mapping]] = ..., left_out: _Optional[_Union[LeftOut, _Mapping]] = ..., judge_differs: bool = ..., notes: _Optional[_Iterable[str]] = ..., regressed_cases: _Optional[int] = ..., fixed_cases: _Optional[int] = ..., regressed: _Optional[_Iterable[_Union[ChangedCase, _Mapping]]] = ..., fixed: _Optional[_Iterable[_Union[ChangedCase, _Mapping]]] = ..., cost_usd: _Optional[_Union[Change, _Mapping]] = ..., tokens: _Optional[_Union[Change, _Mapping]] = ..., seconds: _Optional[_Union[Change, _Mapping]] = ...) -> None: ...

class CompareRunsRequest(_message.Message):
    __slots__ = ("experiment_id", "run_id", "base_experiment_id", "base_run_id")
    EXPERIMENT_ID_FIELD_NUMBER: _ClassVar[int]
    RUN_ID_FIELD_NUMBER: _ClassVar[int]
    BASE_EXPERIMENT_ID_FIELD_NUMBER: _ClassVar[int]
    BASE_RUN_ID_FIELD_NUMBER: _ClassVar[int]
    experiment_id: str
    run_id: str
    base_experiment_id: str
    base_run_id: str
    def __init__(self, experiment_id: _Optional[str] = ..., run_id: _Optional[str] = ..., base_experiment_id: _Optional[str] = ..., base_run_id: _Optional[str] = ...) -> None: ...

class CompareRunsResponse(_message.Message):
    __slots__ = ("divergences",)
    DIVERGENCES_FIELD_NUMBER: _ClassVar[int]
    divergences: _containers.RepeatedCompositeFieldContainer[Divergence]
    def __init__(self, divergences: _Optional[_Iterable[_Union[Divergence, _Mapping]]] = ...) -> None: ...

class Thresholds(_message.Message):
    __slots__ = ("min_pass_rate", "min_tag_pass_rate", "min_case_pass_rate", "must_pass", "baseline", "max_cost", "max_cost_per_run", "max_latency")
    class MinTagPassRateEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: float
        def __init__(self, key: _Optional[str] = ..., value: _Optional[float] = ...) -> None: ...
    class MinCasePassRateEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: float
        def __init__(self, key: _Optional[str] = ..., value: _Optional[float] = ...) -> None: ...
    MIN_PASS_RATE_FIELD_NUMBER: _ClassVar[int]
    MIN_TAG_PASS_RATE_FIELD_NUMBER: _ClassVar[int]
    MIN_CASE_PASS_RATE_FIELD_NUMBER: _ClassVar[int]
    MUST_PASS_FIELD_NUMBER: _ClassVar[int]
    BASELINE_FIELD_NUMBER: _ClassVar[int]
    MAX_COST_FIELD_NUMBER: _ClassVar[int]
    MAX_COST_PER_RUN_FIELD_NUMBER: _ClassVar[int]
    MAX_LATENCY_FIELD_NUMBER: _ClassVar[int]
    min_pass_rate: float
    min_tag_pass_rate: _containers.ScalarMap[str, float]
    min_case_pass_rate: _containers.ScalarMap[str, float]
    must_pass: _containers.RepeatedScalarFieldContainer[str]
    baseline: str
    max_cost: float
    max_cost_per_run: float
    max_latency: float
    def __init__(self, min_pass_rate: _Optional[float] = ..., min_tag_pass_rate: _Optional[_Mapping[str, float]] = ..., min_case_pass_rate: _Optional[_Mapping[str, float]] = ..., must_pass: _Optional[_Iterable[str]] = ..., baseline: _Optional[str] = ..., max_cost: _Optional[float] = ..., max_cost_per_run: _Optional[float] = ..., max_latency: _Optional[float] = ...) -> None: ...

class GateExperimentRequest(_message.Message):
    __slots__ = ("experiment_id", "thresholds")
    EXPERIMENT_ID_FIELD_NUMBER: _ClassVar[int]
    THRESHOLDS_FIELD_NUMBER: _ClassVar[int]
    experiment_id: str
    thresholds: Thresholds
    def __init__(self, experiment_id: _Optional[str] = ..., thresholds: _Optional[_Union[Thresholds, _Mapping]] = ...) -> None: ...

class GateCheck(_message.Message):
    __slots__ = ("name", "status", "detail")
    NAME_FIELD_NUMBER: _ClassVar[int]
    STATUS_FIELD_NUMBER: _ClassVar[int]
    DETAIL_FIELD_NUMBER: _ClassVar[int]
    name: str
    status: str
    detail: str
    def __init__(self, name: _Optional[str] = ..., status: _Optional[str] = ..., detail: _Optional[str] = ...) -> None: ...

class Gate(_message.Message):
    __slots__ = ("status", "passed", "checks", "experiment", "failure_groups", "comparison")
    STATUS_FIELD_NUMBER: _ClassVar[int]
    PASSED_FIELD_NUMBER: _ClassVar[int]
    CHECKS_FIELD_NUMBER: _ClassVar[int]
    EXPERIMENT_FIELD_NUMBER: _ClassVar[int]
    FAILURE_GROUPS_FIELD_NUMBER: _ClassVar[int]
    COMPARISON_FIELD_NUMBER: _ClassVar[int]
    status: str
    passed: bool
    checks: _containers.RepeatedCompositeFieldContainer[GateCheck]
    experiment: _experiments_pb2.Experiment
    failure_groups: _containers.RepeatedCompositeFieldContainer[_experiments_pb2.FailureGroup]
    comparison: Comparison
    def __init__(self, status: _Optional[str] = ..., passed: bool = ..., checks: _Optional[_Iterable[_Union[GateCheck, _Mapping]]] = ..., experiment: _Optional[_Union[_experiments_pb2.Experiment, _Mapping]] = ..., failure_groups: _Optional[_Iterable[_Union[_experiments_pb2.FailureGroup, _Mapping]]] = ..., comparison: _Optional[_Union[Comparison, _Mapping]] = ...) -> None: ...
