from evalkit.rpc.v1 import options_pb2 as _options_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from collections.abc import Iterable as _Iterable, Mapping as _Mapping
from typing import ClassVar as _ClassVar, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class Selection(_message.Message):
    __slots__ = ("agent", "dataset", "split", "case_ids", "state")
    AGENT_FIELD_NUMBER: _ClassVar[int]
    DATASET_FIELD_NUMBER: _ClassVar[int]
    SPLIT_FIELD_NUMBER: _ClassVar[int]
    CASE_IDS_FIELD_NUMBER: _ClassVar[int]
    STATE_FIELD_NUMBER: _ClassVar[int]
    agent: str
    dataset: str
    split: str
    case_ids: _containers.RepeatedScalarFieldContainer[str]
    state: str
    def __init__(self, agent: _Optional[str] = ..., dataset: _Optional[str] = ..., split: _Optional[str] = ..., case_ids: _Optional[_Iterable[str]] = ..., state: _Optional[str] = ...) -> None: ...

class PlannedCase(_message.Message):
    __slots__ = ("case", "hash")
    CASE_FIELD_NUMBER: _ClassVar[int]
    HASH_FIELD_NUMBER: _ClassVar[int]
    case: bytes
    hash: str
    def __init__(self, case: _Optional[bytes] = ..., hash: _Optional[str] = ...) -> None: ...

class Plan(_message.Message):
    __slots__ = ("agent", "dataset", "cases", "digest", "states", "agent_has_tokens", "kept_case_ids")
    class StatesEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: int
        def __init__(self, key: _Optional[str] = ..., value: _Optional[int] = ...) -> None: ...
    AGENT_FIELD_NUMBER: _ClassVar[int]
    DATASET_FIELD_NUMBER: _ClassVar[int]
    CASES_FIELD_NUMBER: _ClassVar[int]
    DIGEST_FIELD_NUMBER: _ClassVar[int]
    STATES_FIELD_NUMBER: _ClassVar[int]
    AGENT_HAS_TOKENS_FIELD_NUMBER: _ClassVar[int]
    KEPT_CASE_IDS_FIELD_NUMBER: _ClassVar[int]
    agent: str
    dataset: str
    cases: _containers.RepeatedCompositeFieldContainer[PlannedCase]
    digest: str
    states: _containers.ScalarMap[str, int]
    agent_has_tokens: bool
    kept_case_ids: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, agent: _Optional[str] = ..., dataset: _Optional[str] = ..., cases: _Optional[_Iterable[_Union[PlannedCase, _Mapping]]] = ..., digest: _Optional[str] = ..., states: _Optional[_Mapping[str, int]] = ..., agent_has_tokens: bool = ..., kept_case_ids: _Optional[_Iterable[str]] = ...) -> None: ...

class GetPlanRequest(_message.Message):
    __slots__ = ("experiment_id", "current")
    EXPERIMENT_ID_FIELD_NUMBER: _ClassVar[int]
    CURRENT_FIELD_NUMBER: _ClassVar[int]
    experiment_id: str
    current: bool
    def __init__(self, experiment_id: _Optional[str] = ..., current: bool = ...) -> None: ...

class Setup(_message.Message):
    __slots__ = ("driver", "repetitions", "model", "judge", "provides", "python_evaluators", "git_commit", "git_branch", "git_dirty", "concurrency", "timeout", "max_cost", "accepts")
    class ProvidesEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: bool
        def __init__(self, key: _Optional[str] = ..., value: bool = ...) -> None: ...
    class AcceptsEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: bool
        def __init__(self, key: _Optional[str] = ..., value: bool = ...) -> None: ...
    DRIVER_FIELD_NUMBER: _ClassVar[int]
    REPETITIONS_FIELD_NUMBER: _ClassVar[int]
    MODEL_FIELD_NUMBER: _ClassVar[int]
    JUDGE_FIELD_NUMBER: _ClassVar[int]
    PROVIDES_FIELD_NUMBER: _ClassVar[int]
    PYTHON_EVALUATORS_FIELD_NUMBER: _ClassVar[int]
    GIT_COMMIT_FIELD_NUMBER: _ClassVar[int]
    GIT_BRANCH_FIELD_NUMBER: _ClassVar[int]
    GIT_DIRTY_FIELD_NUMBER: _ClassVar[int]
    CONCURRENCY_FIELD_NUMBER: _ClassVar[int]
    TIMEOUT_FIELD_NUMBER: _ClassVar[int]
    MAX_COST_FIELD_NUMBER: _ClassVar[int]
    ACCEPTS_FIELD_NUMBER: _ClassVar[int]
    driver: str
    repetitions: int
    model: str
    judge: bytes
    provides: _containers.ScalarMap[str, bool]
    python_evaluators: _containers.RepeatedScalarFieldContainer[str]
    git_commit: str
    git_branch: str
    git_dirty: bool
    concurrency: int
    timeout: float
    max_cost: float
    accepts: _containers.ScalarMap[str, bool]
    def __init__(self, driver: _Optional[str] = ..., repetitions: _Optional[int] = ..., model: _Optional[str] = ..., judge: _Optional[bytes] = ..., provides: _Optional[_Mapping[str, bool]] = ..., python_evaluators: _Optional[_Iterable[str]] = ..., git_commit: _Optional[str] = ..., git_branch: _Optional[str] = ..., git_dirty: bool = ..., concurrency: _Optional[int] = ..., timeout: _Optional[float] = ..., max_cost: _Optional[float] = ..., accepts: _Optional[_Mapping[str, bool]] = ...) -> None: ...

class CreateExperimentRequest(_message.Message):
    __slots__ = ("selection", "digest", "setup")
    SELECTION_FIELD_NUMBER: _ClassVar[int]
    DIGEST_FIELD_NUMBER: _ClassVar[int]
    SETUP_FIELD_NUMBER: _ClassVar[int]
    selection: Selection
    digest: str
    setup: Setup
    def __init__(self, selection: _Optional[_Union[Selection, _Mapping]] = ..., digest: _Optional[str] = ..., setup: _Optional[_Union[Setup, _Mapping]] = ...) -> None: ...

class Outcomes(_message.Message):
    __slots__ = ("passed", "failed", "agent_error", "incomplete", "unscored")
    PASSED_FIELD_NUMBER: _ClassVar[int]
    FAILED_FIELD_NUMBER: _ClassVar[int]
    AGENT_ERROR_FIELD_NUMBER: _ClassVar[int]
    INCOMPLETE_FIELD_NUMBER: _ClassVar[int]
    UNSCORED_FIELD_NUMBER: _ClassVar[int]
    passed: int
    failed: int
    agent_error: int
    incomplete: int
    unscored: int
    def __init__(self, passed: _Optional[int] = ..., failed: _Optional[int] = ..., agent_error: _Optional[int] = ..., incomplete: _Optional[int] = ..., unscored: _Optional[int] = ...) -> None: ...

class Rate(_message.Message):
    __slots__ = ("value", "low", "high")
    VALUE_FIELD_NUMBER: _ClassVar[int]
    LOW_FIELD_NUMBER: _ClassVar[int]
    HIGH_FIELD_NUMBER: _ClassVar[int]
    value: float
    low: float
    high: float
    def __init__(self, value: _Optional[float] = ..., low: _Optional[float] = ..., high: _Optional[float] = ...) -> None: ...

class Experiment(_message.Message):
    __slots__ = ("experiment_id", "agent", "dataset", "status", "stop_reason", "outcomes", "pass_rate", "cases", "planned_runs", "pending", "setup", "split", "dataset_version", "trajectory_source", "mapping_version", "username", "attempt", "created_at", "finished_at")
    EXPERIMENT_ID_FIELD_NUMBER: _ClassVar[int]
    AGENT_FIELD_NUMBER: _ClassVar[int]
    DATASET_FIELD_NUMBER: _ClassVar[int]
    STATUS_FIELD_NUMBER: _ClassVar[int]
    STOP_REASON_FIELD_NUMBER: _ClassVar[int]
    OUTCOMES_FIELD_NUMBER: _ClassVar[int]
    PASS_RATE_FIELD_NUMBER: _ClassVar[int]
    CASES_FIELD_NUMBER: _ClassVar[int]
    PLANNED_RUNS_FIELD_NUMBER: _ClassVar[int]
    PENDING_FIELD_NUMBER: _ClassVar[int]
    SETUP_FIELD_NUMBER: _ClassVar[int]
    SPLIT_FIELD_NUMBER: _ClassVar[int]
    DATASET_VERSION_FIELD_NUMBER: _ClassVar[int]
    TRAJECTORY_SOURCE_FIELD_NUMBER: _ClassVar[int]
    MAPPING_VERSION_FIELD_NUMBER: _ClassVar[int]
    USERNAME_FIELD_NUMBER: _ClassVar[int]
    ATTEMPT_FIELD_NUMBER: _ClassVar[int]
    CREATED_AT_FIELD_NUMBER: _ClassVar[int]
    FINISHED_AT_FIELD_NUMBER: _ClassVar[int]
    experiment_id: str
    agent: str
    dataset: str
    status: str
    stop_reason: str
    outcomes: Outcomes
    pass_rate: Rate
    cases: int
    planned_runs: int
    pending: int
    setup: Setup
    split: str
    dataset_version: int
    trajectory_source: str
    mapping_version: int
    username: str
    attempt: int
    created_at: int
    finished_at: int
    def __init__(self, experiment_id: _Optional[str] = ..., agent: _Optional[str] = ..., dataset: _Optional[str] = ..., status: _Optional[str] = ..., stop_reason: _Optional[str] = ..., outcomes: _Optional[_Union[Outcomes, _Mapping]] = ..., pass_rate: _Optional[_Union[Rate, _Mapping]] = ..., cases: _Optional[int] = ..., planned_runs: _Optional[int] = ..., pending: _Optional[int] = ..., setup: _Optional[_Union[Setup, _Mapping]] = ..., split: _Optional[str] = ..., dataset_version: _Optional[int] = ..., trajectory_source: _Optional[str] = ..., mapping_version: _Optional[int] = ..., username: _Optional[str] = ..., attempt: _Optional[int] = ..., created_at: _Optional[int] = ..., finished_at: _Optional[int] = ...) -> None: ...

class ExperimentRequest(_message.Message):
    __slots__ = ("experiment_id",)
    EXPERIMENT_ID_FIELD_NUMBER: _ClassVar[int]
    experiment_id: str
    def __init__(self, experiment_id: _Optional[str] = ...) -> None: ...

class ListExperimentsRequest(_message.Message):
    __slots__ = ("agent", "dataset", "git_branch", "status", "limit", "offset")
    AGENT_FIELD_NUMBER: _ClassVar[int]
    DATASET_FIELD_NUMBER: _ClassVar[int]
    GIT_BRANCH_FIELD_NUMBER: _ClassVar[int]
    STATUS_FIELD_NUMBER: _ClassVar[int]
    LIMIT_FIELD_NUMBER: _ClassVar[int]
    OFFSET_FIELD_NUMBER: _ClassVar[int]
    agent: str
    dataset: str
    git_branch: str
    status: str
    limit: int
    offset: int
    def __init__(self, agent: _Optional[str] = ..., dataset: _Optional[str] = ..., git_branch: _Optional[str] = ..., status: _Optional[str] = ..., limit: _Optional[int] = ..., offset: _Optional[int] = ...) -> None: ...

class ListExperimentsResponse(_message.Message):
    __slots__ = ("experiments", "next_offset")
    EXPERIMENTS_FIELD_NUMBER: _ClassVar[int]
    NEXT_OFFSET_FIELD_NUMBER: _ClassVar[int]
    experiments: _containers.RepeatedCompositeFieldContainer[Experiment]
    next_offset: int
    def __init__(self, experiments: _Optional[_Iterable[_Union[Experiment, _Mapping]]] = ..., next_offset: _Optional[int] = ...) -> None: ...

class ClaimExperimentRequest(_message.Message):
    __slots__ = ("experiment_id", "rescore", "digest", "judge", "python_evaluators")
    EXPERIMENT_ID_FIELD_NUMBER: _ClassVar[int]
    RESCORE_FIELD_NUMBER: _ClassVar[int]
    DIGEST_FIELD_NUMBER: _ClassVar[int]
    JUDGE_FIELD_NUMBER: _ClassVar[int]
    PYTHON_EVALUATORS_FIELD_NUMBER: _ClassVar[int]
    experiment_id: str
    rescore: bool
    digest: str
    judge: bytes
    python_evaluators: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, experiment_id: _Optional[str] = ..., rescore: bool = ..., digest: _Optional[str] = ..., judge: _Optional[bytes] = ..., python_evaluators: _Optional[_Iterable[str]] = ...) -> None: ...

class FinishExperimentRequest(_message.Message):
    __slots__ = ("experiment_id", "attempt", "stop_reason")
    EXPERIMENT_ID_FIELD_NUMBER: _ClassVar[int]
    ATTEMPT_FIELD_NUMBER: _ClassVar[int]
    STOP_REASON_FIELD_NUMBER: _ClassVar[int]
    experiment_id: str
    attempt: int
    stop_reason: str
    def __init__(self, experiment_id: _Optional[str] = ..., attempt: _Optional[int] = ..., stop_reason: _Optional[str] = ...) -> None: ...

class Run(_message.Message):
    __slots__ = ("case_id", "repetition", "run_id", "status", "error", "started_at", "duration_seconds", "answer", "output", "model", "artifacts", "session_ids", "traced", "spans_from_elsewhere", "expected_spans", "spans", "mapping_version", "trajectory", "missing_evidence", "case_hash", "scores", "workspace", "doubtful_seconds", "stray_span")
    CASE_ID_FIELD_NUMBER: _ClassVar[int]
    REPETITION_FIELD_NUMBER: _ClassVar[int]
    RUN_ID_FIELD_NUMBER: _ClassVar[int]
    STATUS_FIELD_NUMBER: _ClassVar[int]
    ERROR_FIELD_NUMBER: _ClassVar[int]
    STARTED_AT_FIELD_NUMBER: _ClassVar[int]
    DURATION_SECONDS_FIELD_NUMBER: _ClassVar[int]
    ANSWER_FIELD_NUMBER: _ClassVar[int]
    OUTPUT_FIELD_NUMBER: _ClassVar[int]
    MODEL_FIELD_NUMBER: _ClassVar[int]
    ARTIFACTS_FIELD_NUMBER: _ClassVar[int]
    SESSION_IDS_FIELD_NUMBER: _ClassVar[int]
    TRACED_FIELD_NUMBER: _ClassVar[int]
    SPANS_FROM_ELSEWHERE_FIELD_NUMBER: _ClassVar[int]
    EXPECTED_SPANS_FIELD_NUMBER: _ClassVar[int]
    SPANS_FIELD_NUMBER: _ClassVar[int]
    MAPPING_VERSION_FIELD_NUMBER: _ClassVar[int]
    TRAJECTORY_FIELD_NUMBER: _ClassVar[int]
    MISSING_EVIDENCE_FIELD_NUMBER: _ClassVar[int]
    CASE_HASH_FIELD_NUMBER: _ClassVar[int]
    SCORES_FIELD_NUMBER: _ClassVar[int]
    WORKSPACE_FIELD_NUMBER: _ClassVar[int]
    DOUBTFUL_SECONDS_FIELD_NUMBER: _ClassVar[int]
    STRAY_SPAN_FIELD_NUMBER: _ClassVar[int]
    case_id: str
    repetition: int
    run_id: str
    status: str
    error: str
    started_at: int
    duration_seconds: float
    answer: str
    output: bytes
    model: str
    artifacts: bytes
    session_ids: _containers.RepeatedScalarFieldContainer[str]
    traced: bool
    spans_from_elsewhere: bool
    expected_spans: int
    spans: int
    mapping_version: int
    trajectory: bytes
    missing_evidence: str
    case_hash: str
    scores: bytes
    workspace: bytes
    doubtful_seconds: float
    stray_span: str
    def __init__(self, case_id: _Optional[str] = ..., repetition: _Optional[int] = ..., run_id: _Optional[str] = ..., status: _Optional[str] = ..., error: _Optional[str] = ..., started_at: _Optional[int] = ..., duration_seconds: _Optional[float] = ..., answer: _Optional[str] = ..., output: _Optional[bytes] = ..., model: _Optional[str] = ..., artifacts: _Optional[bytes] = ..., session_ids: _Optional[_Iterable[str]] = ..., traced: bool = ..., spans_from_elsewhere: bool = ..., expected_spans: _Optional[int] = ..., spans: _Optional[int] = ..., mapping_version: _Optional[int] = ..., trajectory: _Optional[bytes] = ..., missing_evidence: _Optional[str] = ..., case_hash: _Optional[str] = ..., scores: _Optional[bytes] = ..., workspace: _Optional[bytes] = ..., doubtful_seconds: _Optional[float] = ..., stray_span: _Optional[str] = ...) -> None: ...

class RecordRunsRequest(_message.Message):
    __slots__ = ("experiment_id", "attempt", "runs")
    EXPERIMENT_ID_FIELD_NUMBER: _ClassVar[int]
    ATTEMPT_FIELD_NUMBER: _ClassVar[int]
    RUNS_FIELD_NUMBER: _ClassVar[int]
    experiment_id: str
    attempt: int
    runs: _containers.RepeatedCompositeFieldContainer[Run]
    def __init__(self, experiment_id: _Optional[str] = ..., attempt: _Optional[int] = ..., runs: _Optional[_Iterable[_Union[Run, _Mapping]]] = ...) -> None: ...

class TakenSession(_message.Message):
    __slots__ = ("session_id", "run_id", "owner_run_id")
    SESSION_ID_FIELD_NUMBER: _ClassVar[int]
    RUN_ID_FIELD_NUMBER: _ClassVar[int]
    OWNER_RUN_ID_FIELD_NUMBER: _ClassVar[int]
    session_id: str
    run_id: str
    owner_run_id: str
    def __init__(self, session_id: _Optional[str] = ..., run_id: _Optional[str] = ..., owner_run_id: _Optional[str] = ...) -> None: ...

class RecordRunsResponse(_message.Message):
    __slots__ = ("cancelled", "taken")
    CANCELLED_FIELD_NUMBER: _ClassVar[int]
    TAKEN_FIELD_NUMBER: _ClassVar[int]
    cancelled: bool
    taken: _containers.RepeatedCompositeFieldContainer[TakenSession]
    def __init__(self, cancelled: bool = ..., taken: _Optional[_Iterable[_Union[TakenSession, _Mapping]]] = ...) -> None: ...

class RunResult(_message.Message):
    __slots__ = ("case_id", "repetition", "run_id", "case_hash", "outcome", "error", "duration_seconds", "prompt_tokens", "completion_tokens", "cached_tokens", "cost_usd", "scores", "stale", "failed_tool", "doubtful_seconds", "deleted")
    CASE_ID_FIELD_NUMBER: _ClassVar[int]
    REPETITION_FIELD_NUMBER: _ClassVar[int]
    RUN_ID_FIELD_NUMBER: _ClassVar[int]
    CASE_HASH_FIELD_NUMBER: _ClassVar[int]
    OUTCOME_FIELD_NUMBER: _ClassVar[int]
    ERROR_FIELD_NUMBER: _ClassVar[int]
    DURATION_SECONDS_FIELD_NUMBER: _ClassVar[int]
    PROMPT_TOKENS_FIELD_NUMBER: _ClassVar[int]
    COMPLETION_TOKENS_FIELD_NUMBER: _ClassVar[int]
    CACHED_TOKENS_FIELD_NUMBER: _ClassVar[int]
    COST_USD_FIELD_NUMBER: _ClassVar[int]
    SCORES_FIELD_NUMBER: _ClassVar[int]
    STALE_FIELD_NUMBER: _ClassVar[int]
    FAILED_TOOL_FIELD_NUMBER: _ClassVar[int]
    DOUBTFUL_SECONDS_FIELD_NUMBER: _ClassVar[int]
    DELETED_FIELD_NUMBER: _ClassVar[int]
    case_id: str
    repetition: int
    run_id: str
    case_hash: str
    outcome: str
    error: str
    duration_seconds: float
    prompt_tokens: int
    completion_tokens: int
    cached_tokens: int
    cost_usd: float
    scores: bytes
    stale: bool
    failed_tool: str
    doubtful_seconds: float
    deleted: bool
    def __init__(self, case_id: _Optional[str] = ..., repetition: _Optional[int] = ..., run_id: _Optional[str] = ..., case_hash: _Optional[str] = ..., outcome: _Optional[str] = ..., error: _Optional[str] = ..., duration_seconds: _Optional[float] = ..., prompt_tokens: _Optional[int] = ..., completion_tokens: _Optional[int] = ..., cached_tokens: _Optional[int] = ..., cost_usd: _Optional[float] = ..., scores: _Optional[bytes] = ..., stale: bool = ..., failed_tool: _Optional[str] = ..., doubtful_seconds: _Optional[float] = ..., deleted: bool = ...) -> None: ...

class CaseRow(_message.Message):
    __slots__ = ("case_id", "hash", "tags")
    CASE_ID_FIELD_NUMBER: _ClassVar[int]
    HASH_FIELD_NUMBER: _ClassVar[int]
    TAGS_FIELD_NUMBER: _ClassVar[int]
    case_id: str
    hash: str
    tags: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, case_id: _Optional[str] = ..., hash: _Optional[str] = ..., tags: _Optional[_Iterable[str]] = ...) -> None: ...

class ListResultsRequest(_message.Message):
    __slots__ = ("experiment_id", "outcomes", "case_id", "limit", "offset", "brief")
    EXPERIMENT_ID_FIELD_NUMBER: _ClassVar[int]
    OUTCOMES_FIELD_NUMBER: _ClassVar[int]
    CASE_ID_FIELD_NUMBER: _ClassVar[int]
    LIMIT_FIELD_NUMBER: _ClassVar[int]
    OFFSET_FIELD_NUMBER: _ClassVar[int]
    BRIEF_FIELD_NUMBER: _ClassVar[int]
    experiment_id: str
    outcomes: _containers.RepeatedScalarFieldContainer[str]
    case_id: str
    limit: int
    offset: int
    brief: bool
    def __init__(self, experiment_id: _Optional[str] = ..., outcomes: _Optional[_Iterable[str]] = ..., case_id: _Optional[str] = ..., limit: _Optional[int] = ..., offset: _Optional[int] = ..., brief: bool = ...) -> None: ...

class ListResultsResponse(_message.Message):
    __slots__ = ("cases", "runs", "total")
    CASES_FIELD_NUMBER: _ClassVar[int]
    RUNS_FIELD_NUMBER: _ClassVar[int]
    TOTAL_FIELD_NUMBER: _ClassVar[int]
    cases: _containers.RepeatedCompositeFieldContainer[CaseRow]
    runs: _containers.RepeatedCompositeFieldContainer[RunResult]
    total: int
    def __init__(self, cases: _Optional[_Iterable[_Union[CaseRow, _Mapping]]] = ..., runs: _Optional[_Iterable[_Union[RunResult, _Mapping]]] = ..., total: _Optional[int] = ...) -> None: ...

class Slot(_message.Message):
    __slots__ = ("case_id", "repetition")
    CASE_ID_FIELD_NUMBER: _ClassVar[int]
    REPETITION_FIELD_NUMBER: _ClassVar[int]
    case_id: str
    repetition: int
    def __init__(self, case_id: _Optional[str] = ..., repetition: _Optional[int] = ...) -> None: ...

class ReadRunsRequest(_message.Message):
    __slots__ = ("experiment_id", "slots")
    EXPERIMENT_ID_FIELD_NUMBER: _ClassVar[int]
    SLOTS_FIELD_NUMBER: _ClassVar[int]
    experiment_id: str
    slots: _containers.RepeatedCompositeFieldContainer[Slot]
    def __init__(self, experiment_id: _Optional[str] = ..., slots: _Optional[_Iterable[_Union[Slot, _Mapping]]] = ...) -> None: ...

class ReadRunsResponse(_message.Message):
    __slots__ = ("runs",)
    RUNS_FIELD_NUMBER: _ClassVar[int]
    runs: _containers.RepeatedCompositeFieldContainer[Run]
    def __init__(self, runs: _Optional[_Iterable[_Union[Run, _Mapping]]] = ...) -> None: ...

class GetRunRequest(_message.Message):
    __slots__ = ("experiment_id", "run_id")
    EXPERIMENT_ID_FIELD_NUMBER: _ClassVar[int]
    RUN_ID_FIELD_NUMBER: _ClassVar[int]
    experiment_id: str
    run_id: str
    def __init__(self, experiment_id: _Optional[str] = ..., run_id: _Optional[str] = ...) -> None: ...

class EarlierScores(_message.Message):
    __slots__ = ("case_hash", "outcome", "scores", "replaced_at")
    CASE_HASH_FIELD_NUMBER: _ClassVar[int]
    OUTCOME_FIELD_NUMBER: _ClassVar[int]
    SCORES_FIELD_NUMBER: _ClassVar[int]
    REPLACED_AT_FIELD_NUMBER: _ClassVar[int]
    case_hash: str
    outcome: str
    scores: bytes
    replaced_at: int
    def __init__(self, case_hash: _Optional[str] = ..., outcome: _Optional[str] = ..., scores: _Optional[bytes] = ..., replaced_at: _Optional[int] = ...) -> None: ...

class RunDetail(_message.Message):
    __slots__ = ("run", "result", "case", "earlier_scores")
    RUN_FIELD_NUMBER: _ClassVar[int]
    RESULT_FIELD_NUMBER: _ClassVar[int]
    CASE_FIELD_NUMBER: _ClassVar[int]
    EARLIER_SCORES_FIELD_NUMBER: _ClassVar[int]
    run: Run
    result: RunResult
    case: bytes
    earlier_scores: _containers.RepeatedCompositeFieldContainer[EarlierScores]
    def __init__(self, run: _Optional[_Union[Run, _Mapping]] = ..., result: _Optional[_Union[RunResult, _Mapping]] = ..., case: _Optional[bytes] = ..., earlier_scores: _Optional[_Iterable[_Union[EarlierScores, _Mapping]]] = ...) -> None: ...

class EvaluatorRow(_message.Message):
    __slots__ = ("name", "passed", "failed", "skipped", "no_verdict", "pass_rate", "mean_score")
    NAME_FIELD_NUMBER: _ClassVar[int]
    PASSED_FIELD_NUMBER: _ClassVar[int]
    FAILED_FIELD_NUMBER: _ClassVar[int]
    SKIPPED_FIELD_NUMBER: _ClassVar[int]
    NO_VERDICT_FIELD_NUMBER: _ClassVar[int]
    PASS_RATE_FIELD_NUMBER: _ClassVar[int]
    MEAN_SCORE_FIELD_NUMBER: _ClassVar[int]
    name: str
    passed: int
    failed: int
    skipped: int
    no_verdict: int
    pass_rate: Rate
    mean_score: float
    def __init__(self, name: _Optional[str] = ..., passed: _Optional[int] = ..., failed: _Optional[int] = ..., skipped: _Optional[int] = ..., no_verdict: _Optional[int] = ..., pass_rate: _Optional[_Union[Rate, _Mapping]] = ..., mean_score: _Optional[float] = ...) -> None: ...

class TagRow(_message.Message):
    __slots__ = ("tag", "outcomes", "pass_rate")
    TAG_FIELD_NUMBER: _ClassVar[int]
    OUTCOMES_FIELD_NUMBER: _ClassVar[int]
    PASS_RATE_FIELD_NUMBER: _ClassVar[int]
    tag: str
    outcomes: Outcomes
    pass_rate: Rate
    def __init__(self, tag: _Optional[str] = ..., outcomes: _Optional[_Union[Outcomes, _Mapping]] = ..., pass_rate: _Optional[_Union[Rate, _Mapping]] = ...) -> None: ...

class Spending(_message.Message):
    __slots__ = ("prompt_tokens", "completion_tokens", "cached_tokens", "cost_usd", "unpriced", "uncounted")
    PROMPT_TOKENS_FIELD_NUMBER: _ClassVar[int]
    COMPLETION_TOKENS_FIELD_NUMBER: _ClassVar[int]
    CACHED_TOKENS_FIELD_NUMBER: _ClassVar[int]
    COST_USD_FIELD_NUMBER: _ClassVar[int]
    UNPRICED_FIELD_NUMBER: _ClassVar[int]
    UNCOUNTED_FIELD_NUMBER: _ClassVar[int]
    prompt_tokens: int
    completion_tokens: int
    cached_tokens: int
    cost_usd: float
    unpriced: int
    uncounted: int
    def __init__(self, prompt_tokens: _Optional[int] = ..., completion_tokens: _Optional[int] = ..., cached_tokens: _Optional[int] = ..., cost_usd: _Optional[float] = ..., unpriced: _Optional[int] = ..., uncounted: _Optional[int] = ...) -> None: ...

class Latency(_message.Message):
    __slots__ = ("median", "p95", "max")
    MEDIAN_FIELD_NUMBER: _ClassVar[int]
    P95_FIELD_NUMBER: _ClassVar[int]
    MAX_FIELD_NUMBER: _ClassVar[int]
    median: float
    p95: float
    max: float
    def __init__(self, median: _Optional[float] = ..., p95: _Optional[float] = ..., max: _Optional[float] = ...) -> None: ...

class ProblemRun(_message.Message):
    __slots__ = ("case_id", "repetition", "run_id", "outcome", "reasons")
    CASE_ID_FIELD_NUMBER: _ClassVar[int]
    REPETITION_FIELD_NUMBER: _ClassVar[int]
    RUN_ID_FIELD_NUMBER: _ClassVar[int]
    OUTCOME_FIELD_NUMBER: _ClassVar[int]
    REASONS_FIELD_NUMBER: _ClassVar[int]
    case_id: str
    repetition: int
    run_id: str
    outcome: str
    reasons: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, case_id: _Optional[str] = ..., repetition: _Optional[int] = ..., run_id: _Optional[str] = ..., outcome: _Optional[str] = ..., reasons: _Optional[_Iterable[str]] = ...) -> None: ...

class FailureGroup(_message.Message):
    __slots__ = ("outcome", "evaluator", "reason", "tool", "runs", "cases", "examples")
    OUTCOME_FIELD_NUMBER: _ClassVar[int]
    EVALUATOR_FIELD_NUMBER: _ClassVar[int]
    REASON_FIELD_NUMBER: _ClassVar[int]
    TOOL_FIELD_NUMBER: _ClassVar[int]
    RUNS_FIELD_NUMBER: _ClassVar[int]
    CASES_FIELD_NUMBER: _ClassVar[int]
    EXAMPLES_FIELD_NUMBER: _ClassVar[int]
    outcome: str
    evaluator: str
    reason: str
    tool: str
    runs: int
    cases: int
    examples: _containers.RepeatedCompositeFieldContainer[ProblemRun]
    def __init__(self, outcome: _Optional[str] = ..., evaluator: _Optional[str] = ..., reason: _Optional[str] = ..., tool: _Optional[str] = ..., runs: _Optional[int] = ..., cases: _Optional[int] = ..., examples: _Optional[_Iterable[_Union[ProblemRun, _Mapping]]] = ...) -> None: ...

class PassK(_message.Message):
    __slots__ = ("k", "cases", "pass_at_k", "pass_all_k")
    K_FIELD_NUMBER: _ClassVar[int]
    CASES_FIELD_NUMBER: _ClassVar[int]
    PASS_AT_K_FIELD_NUMBER: _ClassVar[int]
    PASS_ALL_K_FIELD_NUMBER: _ClassVar[int]
    k: int
    cases: int
    pass_at_k: float
    pass_all_k: float
    def __init__(self, k: _Optional[int] = ..., cases: _Optional[int] = ..., pass_at_k: _Optional[float] = ..., pass_all_k: _Optional[float] = ...) -> None: ...

class FlakyCase(_message.Message):
    __slots__ = ("case_id", "passed", "runs")
    CASE_ID_FIELD_NUMBER: _ClassVar[int]
    PASSED_FIELD_NUMBER: _ClassVar[int]
    RUNS_FIELD_NUMBER: _ClassVar[int]
    case_id: str
    passed: int
    runs: int
    def __init__(self, case_id: _Optional[str] = ..., passed: _Optional[int] = ..., runs: _Optional[int] = ...) -> None: ...

class Scorecard(_message.Message):
    __slots__ = ("experiment", "stale", "evaluators", "tags", "usage", "judge_usage", "latency", "problems", "failure_groups", "pass_k", "flaky_cases", "flaky")
    EXPERIMENT_FIELD_NUMBER: _ClassVar[int]
    STALE_FIELD_NUMBER: _ClassVar[int]
    EVALUATORS_FIELD_NUMBER: _ClassVar[int]
    TAGS_FIELD_NUMBER: _ClassVar[int]
    USAGE_FIELD_NUMBER: _ClassVar[int]
    JUDGE_USAGE_FIELD_NUMBER: _ClassVar[int]
    LATENCY_FIELD_NUMBER: _ClassVar[int]
    PROBLEMS_FIELD_NUMBER: _ClassVar[int]
    FAILURE_GROUPS_FIELD_NUMBER: _ClassVar[int]
    PASS_K_FIELD_NUMBER: _ClassVar[int]
    FLAKY_CASES_FIELD_NUMBER: _ClassVar[int]
    FLAKY_FIELD_NUMBER: _ClassVar[int]
    experiment: Experiment
    stale: int
    evaluators: _containers.RepeatedCompositeFieldContainer[EvaluatorRow]
    tags: _containers.RepeatedCompositeFieldContainer[TagRow]
    usage: Spending
    judge_usage: Spending
    latency: Latency
    problems: _containers.RepeatedCompositeFieldContainer[ProblemRun]
    failure_groups: _containers.RepeatedCompositeFieldContainer[FailureGroup]
    pass_k: _containers.RepeatedCompositeFieldContainer[PassK]
    flaky_cases: int
    flaky: _containers.RepeatedCompositeFieldContainer[FlakyCase]
    def __init__(self, experiment: _Optional[_Union[Experiment, _Mapping]] = ..., stale: _Optional[int] = ..., evaluators: _Optional[_Iterable[_Union[EvaluatorRow, _Mapping]]] = ..., tags: _Optional[_Iterable[_Union[TagRow, _Mapping]]] = ..., usage: _Optional[_Union[Spending, _Mapping]] = ..., judge_usage: _Optional[_Union[Spending, _Mapping]] = ..., latency: _Optional[_Union[Latency, _Mapping]] = ..., problems: _Optional[_Iterable[_Union[ProblemRun, _Mapping]]] = ..., failure_groups: _Optional[_Iterable[_Union[FailureGroup, _Mapping]]] = ..., pass_k: _Optional[_Iterable[_Union[PassK, _Mapping]]] = ..., flaky_cases: _Optional[int] = ..., flaky: _Optional[_Iterable[_Union[FlakyCase, _Mapping]]] = ...) -> None: ...

class HideSessionsRequest(_message.Message):
    __slots__ = ("agent", "session_ids")
    AGENT_FIELD_NUMBER: _ClassVar[int]
    SESSION_IDS_FIELD_NUMBER: _ClassVar[int]
    agent: str
    session_ids: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, agent: _Optional[str] = ..., session_ids: _Optional[_Iterable[str]] = ...) -> None: ...
