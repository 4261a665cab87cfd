from evalkit.rpc.v1 import options_pb2 as _options_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from collections.abc import Iterable as _Iterable, Mapping as _Mapping
from typing import ClassVar as _ClassVar, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class SendFeedbackRequest(_message.Message):
    __slots__ = ("session_id", "rating", "comment", "user", "key", "agent")
    SESSION_ID_FIELD_NUMBER: _ClassVar[int]
    RATING_FIELD_NUMBER: _ClassVar[int]
    COMMENT_FIELD_NUMBER: _ClassVar[int]
    USER_FIELD_NUMBER: _ClassVar[int]
    KEY_FIELD_NUMBER: _ClassVar[int]
    AGENT_FIELD_NUMBER: _ClassVar[int]
    session_id: str
    rating: float
    comment: str
    user: str
    key: str
    agent: str
    def __init__(self, session_id: _Optional[str] = ..., rating: _Optional[float] = ..., comment: _Optional[str] = ..., user: _Optional[str] = ..., key: _Optional[str] = ..., agent: _Optional[str] = ...) -> None: ...

class RunSummary(_message.Message):
    __slots__ = ("run_id", "source", "started_at", "duration_seconds", "status", "user", "question", "answer", "spans", "llm_calls", "tool_calls", "tool_errors", "prompt_tokens", "completion_tokens", "cached_tokens", "cost_usd", "models", "experiment_id", "case_id", "repetition", "tools", "score", "feedback", "rating", "calls_without_tokens")
    RUN_ID_FIELD_NUMBER: _ClassVar[int]
    SOURCE_FIELD_NUMBER: _ClassVar[int]
    STARTED_AT_FIELD_NUMBER: _ClassVar[int]
    DURATION_SECONDS_FIELD_NUMBER: _ClassVar[int]
    STATUS_FIELD_NUMBER: _ClassVar[int]
    USER_FIELD_NUMBER: _ClassVar[int]
    QUESTION_FIELD_NUMBER: _ClassVar[int]
    ANSWER_FIELD_NUMBER: _ClassVar[int]
    SPANS_FIELD_NUMBER: _ClassVar[int]
    LLM_CALLS_FIELD_NUMBER: _ClassVar[int]
    TOOL_CALLS_FIELD_NUMBER: _ClassVar[int]
    TOOL_ERRORS_FIELD_NUMBER: _ClassVar[int]
    PROMPT_TOKENS_FIELD_NUMBER: _ClassVar[int]
    COMPLETION_TOKENS_FIELD_NUMBER: _ClassVar[int]
    CACHED_TOKENS_FIELD_NUMBER: _ClassVar[int]
    COST_USD_FIELD_NUMBER: _ClassVar[int]
    MODELS_FIELD_NUMBER: _ClassVar[int]
    EXPERIMENT_ID_FIELD_NUMBER: _ClassVar[int]
    CASE_ID_FIELD_NUMBER: _ClassVar[int]
    REPETITION_FIELD_NUMBER: _ClassVar[int]
    TOOLS_FIELD_NUMBER: _ClassVar[int]
    SCORE_FIELD_NUMBER: _ClassVar[int]
    FEEDBACK_FIELD_NUMBER: _ClassVar[int]
    RATING_FIELD_NUMBER: _ClassVar[int]
    CALLS_WITHOUT_TOKENS_FIELD_NUMBER: _ClassVar[int]
    run_id: str
    source: str
    started_at: int
    duration_seconds: float
    status: str
    user: str
    question: str
    answer: str
    spans: int
    llm_calls: int
    tool_calls: int
    tool_errors: int
    prompt_tokens: int
    completion_tokens: int
    cached_tokens: int
    cost_usd: float
    models: _containers.RepeatedScalarFieldContainer[str]
    experiment_id: str
    case_id: str
    repetition: int
    tools: _containers.RepeatedScalarFieldContainer[str]
    score: str
    feedback: int
    rating: float
    calls_without_tokens: int
    def __init__(self, run_id: _Optional[str] = ..., source: _Optional[str] = ..., started_at: _Optional[int] = ..., duration_seconds: _Optional[float] = ..., status: _Optional[str] = ..., user: _Optional[str] = ..., question: _Optional[str] = ..., answer: _Optional[str] = ..., spans: _Optional[int] = ..., llm_calls: _Optional[int] = ..., tool_calls: _Optional[int] = ..., tool_errors: _Optional[int] = ..., prompt_tokens: _Optional[int] = ..., completion_tokens: _Optional[int] = ..., cached_tokens: _Optional[int] = ..., cost_usd: _Optional[float] = ..., models: _Optional[_Iterable[str]] = ..., experiment_id: _Optional[str] = ..., case_id: _Optional[str] = ..., repetition: _Optional[int] = ..., tools: _Optional[_Iterable[str]] = ..., score: _Optional[str] = ..., feedback: _Optional[int] = ..., rating: _Optional[float] = ..., calls_without_tokens: _Optional[int] = ...) -> None: ...

class ListRunsRequest(_message.Message):
    __slots__ = ("agent", "source", "since", "until", "q", "limit", "offset", "status", "user", "tool", "model", "score", "evaluator", "feedback", "experiment_id")
    AGENT_FIELD_NUMBER: _ClassVar[int]
    SOURCE_FIELD_NUMBER: _ClassVar[int]
    SINCE_FIELD_NUMBER: _ClassVar[int]
    UNTIL_FIELD_NUMBER: _ClassVar[int]
    Q_FIELD_NUMBER: _ClassVar[int]
    LIMIT_FIELD_NUMBER: _ClassVar[int]
    OFFSET_FIELD_NUMBER: _ClassVar[int]
    STATUS_FIELD_NUMBER: _ClassVar[int]
    USER_FIELD_NUMBER: _ClassVar[int]
    TOOL_FIELD_NUMBER: _ClassVar[int]
    MODEL_FIELD_NUMBER: _ClassVar[int]
    SCORE_FIELD_NUMBER: _ClassVar[int]
    EVALUATOR_FIELD_NUMBER: _ClassVar[int]
    FEEDBACK_FIELD_NUMBER: _ClassVar[int]
    EXPERIMENT_ID_FIELD_NUMBER: _ClassVar[int]
    agent: str
    source: str
    since: int
    until: int
    q: str
    limit: int
    offset: int
    status: str
    user: str
    tool: str
    model: str
    score: str
    evaluator: str
    feedback: str
    experiment_id: str
    def __init__(self, agent: _Optional[str] = ..., source: _Optional[str] = ..., since: _Optional[int] = ..., until: _Optional[int] = ..., q: _Optional[str] = ..., limit: _Optional[int] = ..., offset: _Optional[int] = ..., status: _Optional[str] = ..., user: _Optional[str] = ..., tool: _Optional[str] = ..., model: _Optional[str] = ..., score: _Optional[str] = ..., evaluator: _Optional[str] = ..., feedback: _Optional[str] = ..., experiment_id: _Optional[str] = ...) -> None: ...

class ListRunsResponse(_message.Message):
    __slots__ = ("runs", "next_offset", "harness_problem")
    RUNS_FIELD_NUMBER: _ClassVar[int]
    NEXT_OFFSET_FIELD_NUMBER: _ClassVar[int]
    HARNESS_PROBLEM_FIELD_NUMBER: _ClassVar[int]
    runs: _containers.RepeatedCompositeFieldContainer[RunSummary]
    next_offset: int
    harness_problem: str
    def __init__(self, runs: _Optional[_Iterable[_Union[RunSummary, _Mapping]]] = ..., next_offset: _Optional[int] = ..., harness_problem: _Optional[str] = ...) -> None: ...

class HarnessRun(_message.Message):
    __slots__ = ("run_id", "status", "created_at")
    RUN_ID_FIELD_NUMBER: _ClassVar[int]
    STATUS_FIELD_NUMBER: _ClassVar[int]
    CREATED_AT_FIELD_NUMBER: _ClassVar[int]
    run_id: str
    status: str
    created_at: int
    def __init__(self, run_id: _Optional[str] = ..., status: _Optional[str] = ..., created_at: _Optional[int] = ...) -> None: ...

class MergeRunsRequest(_message.Message):
    __slots__ = ("agent", "query", "listed")
    AGENT_FIELD_NUMBER: _ClassVar[int]
    QUERY_FIELD_NUMBER: _ClassVar[int]
    LISTED_FIELD_NUMBER: _ClassVar[int]
    agent: str
    query: ListRunsRequest
    listed: _containers.RepeatedCompositeFieldContainer[HarnessRun]
    def __init__(self, agent: _Optional[str] = ..., query: _Optional[_Union[ListRunsRequest, _Mapping]] = ..., listed: _Optional[_Iterable[_Union[HarnessRun, _Mapping]]] = ...) -> None: ...

class ShowRunRequest(_message.Message):
    __slots__ = ("agent", "run_id", "with_trajectory")
    AGENT_FIELD_NUMBER: _ClassVar[int]
    RUN_ID_FIELD_NUMBER: _ClassVar[int]
    WITH_TRAJECTORY_FIELD_NUMBER: _ClassVar[int]
    agent: str
    run_id: str
    with_trajectory: bool
    def __init__(self, agent: _Optional[str] = ..., run_id: _Optional[str] = ..., with_trajectory: bool = ...) -> None: ...

class ShowRunsRequest(_message.Message):
    __slots__ = ("agent", "run_ids", "without_trajectories")
    AGENT_FIELD_NUMBER: _ClassVar[int]
    RUN_IDS_FIELD_NUMBER: _ClassVar[int]
    WITHOUT_TRAJECTORIES_FIELD_NUMBER: _ClassVar[int]
    agent: str
    run_ids: _containers.RepeatedScalarFieldContainer[str]
    without_trajectories: bool
    def __init__(self, agent: _Optional[str] = ..., run_ids: _Optional[_Iterable[str]] = ..., without_trajectories: bool = ...) -> None: ...

class ShowRunsResponse(_message.Message):
    __slots__ = ("runs", "answered")
    RUNS_FIELD_NUMBER: _ClassVar[int]
    ANSWERED_FIELD_NUMBER: _ClassVar[int]
    runs: _containers.RepeatedCompositeFieldContainer[AgentRun]
    answered: int
    def __init__(self, runs: _Optional[_Iterable[_Union[AgentRun, _Mapping]]] = ..., answered: _Optional[int] = ...) -> None: ...

class Feedback(_message.Message):
    __slots__ = ("session_id", "rating", "comment", "user", "key", "created_at")
    SESSION_ID_FIELD_NUMBER: _ClassVar[int]
    RATING_FIELD_NUMBER: _ClassVar[int]
    COMMENT_FIELD_NUMBER: _ClassVar[int]
    USER_FIELD_NUMBER: _ClassVar[int]
    KEY_FIELD_NUMBER: _ClassVar[int]
    CREATED_AT_FIELD_NUMBER: _ClassVar[int]
    session_id: str
    rating: float
    comment: str
    user: str
    key: str
    created_at: int
    def __init__(self, session_id: _Optional[str] = ..., rating: _Optional[float] = ..., comment: _Optional[str] = ..., user: _Optional[str] = ..., key: _Optional[str] = ..., created_at: _Optional[int] = ...) -> None: ...

class RuleScores(_message.Message):
    __slots__ = ("rule", "outcome", "scores", "scored_at", "stale")
    RULE_FIELD_NUMBER: _ClassVar[int]
    OUTCOME_FIELD_NUMBER: _ClassVar[int]
    SCORES_FIELD_NUMBER: _ClassVar[int]
    SCORED_AT_FIELD_NUMBER: _ClassVar[int]
    STALE_FIELD_NUMBER: _ClassVar[int]
    rule: str
    outcome: str
    scores: bytes
    scored_at: int
    stale: bool
    def __init__(self, rule: _Optional[str] = ..., outcome: _Optional[str] = ..., scores: _Optional[bytes] = ..., scored_at: _Optional[int] = ..., stale: bool = ...) -> None: ...

class AgentRun(_message.Message):
    __slots__ = ("summary", "session_ids", "feedback", "online_scores", "case", "case_hash", "scores", "answer", "output", "error", "trajectory", "agent", "mapping_version")
    SUMMARY_FIELD_NUMBER: _ClassVar[int]
    SESSION_IDS_FIELD_NUMBER: _ClassVar[int]
    FEEDBACK_FIELD_NUMBER: _ClassVar[int]
    ONLINE_SCORES_FIELD_NUMBER: _ClassVar[int]
    CASE_FIELD_NUMBER: _ClassVar[int]
    CASE_HASH_FIELD_NUMBER: _ClassVar[int]
    SCORES_FIELD_NUMBER: _ClassVar[int]
    ANSWER_FIELD_NUMBER: _ClassVar[int]
    OUTPUT_FIELD_NUMBER: _ClassVar[int]
    ERROR_FIELD_NUMBER: _ClassVar[int]
    TRAJECTORY_FIELD_NUMBER: _ClassVar[int]
    AGENT_FIELD_NUMBER: _ClassVar[int]
    MAPPING_VERSION_FIELD_NUMBER: _ClassVar[int]
    summary: RunSummary
    session_ids: _containers.RepeatedScalarFieldContainer[str]
    feedback: _containers.RepeatedCompositeFieldContainer[Feedback]
    online_scores: _containers.RepeatedCompositeFieldContainer[RuleScores]
    case: bytes
    case_hash: str
    scores: bytes
    answer: str
    output: bytes
    error: str
    trajectory: bytes
    agent: str
    mapping_version: int
    def __init__(self, summary: _Optional[_Union[RunSummary, _Mapping]] = ..., session_ids: _Optional[_Iterable[str]] = ..., feedback: _Optional[_Iterable[_Union[Feedback, _Mapping]]] = ..., online_scores: _Optional[_Iterable[_Union[RuleScores, _Mapping]]] = ..., case: _Optional[bytes] = ..., case_hash: _Optional[str] = ..., scores: _Optional[bytes] = ..., answer: _Optional[str] = ..., output: _Optional[bytes] = ..., error: _Optional[str] = ..., trajectory: _Optional[bytes] = ..., agent: _Optional[str] = ..., mapping_version: _Optional[int] = ...) -> None: ...

class GetTrajectoryRequest(_message.Message):
    __slots__ = ("agent", "run_id")
    AGENT_FIELD_NUMBER: _ClassVar[int]
    RUN_ID_FIELD_NUMBER: _ClassVar[int]
    agent: str
    run_id: str
    def __init__(self, agent: _Optional[str] = ..., run_id: _Optional[str] = ...) -> None: ...

class GetTrajectoryResponse(_message.Message):
    __slots__ = ("trajectory",)
    TRAJECTORY_FIELD_NUMBER: _ClassVar[int]
    trajectory: bytes
    def __init__(self, trajectory: _Optional[bytes] = ...) -> None: ...

class SessionGroup(_message.Message):
    __slots__ = ("session_ids",)
    SESSION_IDS_FIELD_NUMBER: _ClassVar[int]
    session_ids: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, session_ids: _Optional[_Iterable[str]] = ...) -> None: ...

class ReadSessionsRequest(_message.Message):
    __slots__ = ("agent", "runs", "counts_only")
    AGENT_FIELD_NUMBER: _ClassVar[int]
    RUNS_FIELD_NUMBER: _ClassVar[int]
    COUNTS_ONLY_FIELD_NUMBER: _ClassVar[int]
    agent: str
    runs: _containers.RepeatedCompositeFieldContainer[SessionGroup]
    counts_only: bool
    def __init__(self, agent: _Optional[str] = ..., runs: _Optional[_Iterable[_Union[SessionGroup, _Mapping]]] = ..., counts_only: bool = ...) -> None: ...

class SessionReading(_message.Message):
    __slots__ = ("spans", "pending", "trajectory", "missing_evidence")
    SPANS_FIELD_NUMBER: _ClassVar[int]
    PENDING_FIELD_NUMBER: _ClassVar[int]
    TRAJECTORY_FIELD_NUMBER: _ClassVar[int]
    MISSING_EVIDENCE_FIELD_NUMBER: _ClassVar[int]
    spans: int
    pending: bool
    trajectory: bytes
    missing_evidence: str
    def __init__(self, spans: _Optional[int] = ..., pending: bool = ..., trajectory: _Optional[bytes] = ..., missing_evidence: _Optional[str] = ...) -> None: ...

class ReadSessionsResponse(_message.Message):
    __slots__ = ("runs", "mapping_version")
    RUNS_FIELD_NUMBER: _ClassVar[int]
    MAPPING_VERSION_FIELD_NUMBER: _ClassVar[int]
    runs: _containers.RepeatedCompositeFieldContainer[SessionReading]
    mapping_version: int
    def __init__(self, runs: _Optional[_Iterable[_Union[SessionReading, _Mapping]]] = ..., mapping_version: _Optional[int] = ...) -> None: ...

class GetUsageRequest(_message.Message):
    __slots__ = ("agent", "by", "since", "until", "source", "limit")
    AGENT_FIELD_NUMBER: _ClassVar[int]
    BY_FIELD_NUMBER: _ClassVar[int]
    SINCE_FIELD_NUMBER: _ClassVar[int]
    UNTIL_FIELD_NUMBER: _ClassVar[int]
    SOURCE_FIELD_NUMBER: _ClassVar[int]
    LIMIT_FIELD_NUMBER: _ClassVar[int]
    agent: str
    by: str
    since: int
    until: int
    source: str
    limit: int
    def __init__(self, agent: _Optional[str] = ..., by: _Optional[str] = ..., since: _Optional[int] = ..., until: _Optional[int] = ..., source: _Optional[str] = ..., limit: _Optional[int] = ...) -> None: ...

class OnlineScoreTotals(_message.Message):
    __slots__ = ("rule", "evaluator", "passed", "failed", "no_verdict", "mean_score")
    RULE_FIELD_NUMBER: _ClassVar[int]
    EVALUATOR_FIELD_NUMBER: _ClassVar[int]
    PASSED_FIELD_NUMBER: _ClassVar[int]
    FAILED_FIELD_NUMBER: _ClassVar[int]
    NO_VERDICT_FIELD_NUMBER: _ClassVar[int]
    MEAN_SCORE_FIELD_NUMBER: _ClassVar[int]
    rule: str
    evaluator: str
    passed: int
    failed: int
    no_verdict: int
    mean_score: float
    def __init__(self, rule: _Optional[str] = ..., evaluator: _Optional[str] = ..., passed: _Optional[int] = ..., failed: _Optional[int] = ..., no_verdict: _Optional[int] = ..., mean_score: _Optional[float] = ...) -> None: ...

class Usage(_message.Message):
    __slots__ = ("key", "runs", "spans", "llm_calls", "tool_calls", "tool_errors", "prompt_tokens", "completion_tokens", "cached_tokens", "cost_usd", "unpriced_runs", "errors", "passed", "failed", "positive_feedback", "negative_feedback", "median_seconds", "p95_seconds", "online_scores", "calls_without_tokens")
    KEY_FIELD_NUMBER: _ClassVar[int]
    RUNS_FIELD_NUMBER: _ClassVar[int]
    SPANS_FIELD_NUMBER: _ClassVar[int]
    LLM_CALLS_FIELD_NUMBER: _ClassVar[int]
    TOOL_CALLS_FIELD_NUMBER: _ClassVar[int]
    TOOL_ERRORS_FIELD_NUMBER: _ClassVar[int]
    PROMPT_TOKENS_FIELD_NUMBER: _ClassVar[int]
    COMPLETION_TOKENS_FIELD_NUMBER: _ClassVar[int]
    CACHED_TOKENS_FIELD_NUMBER: _ClassVar[int]
    COST_USD_FIELD_NUMBER: _ClassVar[int]
    UNPRICED_RUNS_FIELD_NUMBER: _ClassVar[int]
    ERRORS_FIELD_NUMBER: _ClassVar[int]
    PASSED_FIELD_NUMBER: _ClassVar[int]
    FAILED_FIELD_NUMBER: _ClassVar[int]
    POSITIVE_FEEDBACK_FIELD_NUMBER: _ClassVar[int]
    NEGATIVE_FEEDBACK_FIELD_NUMBER: _ClassVar[int]
    MEDIAN_SECONDS_FIELD_NUMBER: _ClassVar[int]
    P95_SECONDS_FIELD_NUMBER: _ClassVar[int]
    ONLINE_SCORES_FIELD_NUMBER: _ClassVar[int]
    CALLS_WITHOUT_TOKENS_FIELD_NUMBER: _ClassVar[int]
    key: str
    runs: int
    spans: int
    llm_calls: int
    tool_calls: int
    tool_errors: int
    prompt_tokens: int
    completion_tokens: int
    cached_tokens: int
    cost_usd: float
    unpriced_runs: int
    errors: int
    passed: int
    failed: int
    positive_feedback: int
    negative_feedback: int
    median_seconds: float
    p95_seconds: float
    online_scores: _containers.RepeatedCompositeFieldContainer[OnlineScoreTotals]
    calls_without_tokens: int
    def __init__(self, key: _Optional[str] = ..., runs: _Optional[int] = ..., spans: _Optional[int] = ..., llm_calls: _Optional[int] = ..., tool_calls: _Optional[int] = ..., tool_errors: _Optional[int] = ..., prompt_tokens: _Optional[int] = ..., completion_tokens: _Optional[int] = ..., cached_tokens: _Optional[int] = ..., cost_usd: _Optional[float] = ..., unpriced_runs: _Optional[int] = ..., errors: _Optional[int] = ..., passed: _Optional[int] = ..., failed: _Optional[int] = ..., positive_feedback: _Optional[int] = ..., negative_feedback: _Optional[int] = ..., median_seconds: _Optional[float] = ..., p95_seconds: _Optional[float] = ..., online_scores: _Optional[_Iterable[_Union[OnlineScoreTotals, _Mapping]]] = ..., calls_without_tokens: _Optional[int] = ...) -> None: ...

class GetUsageResponse(_message.Message):
    __slots__ = ("rows", "totals", "omitted_rows")
    ROWS_FIELD_NUMBER: _ClassVar[int]
    TOTALS_FIELD_NUMBER: _ClassVar[int]
    OMITTED_ROWS_FIELD_NUMBER: _ClassVar[int]
    rows: _containers.RepeatedCompositeFieldContainer[Usage]
    totals: Usage
    omitted_rows: int
    def __init__(self, rows: _Optional[_Iterable[_Union[Usage, _Mapping]]] = ..., totals: _Optional[_Union[Usage, _Mapping]] = ..., omitted_rows: _Optional[int] = ...) -> None: ...
