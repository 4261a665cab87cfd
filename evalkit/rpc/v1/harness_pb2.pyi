from evalkit.rpc.v1 import experiments_pb2 as _experiments_pb2
from evalkit.rpc.v1 import options_pb2 as _options_pb2
from evalkit.rpc.v1 import scoring_pb2 as _scoring_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from collections.abc import Iterable as _Iterable, Mapping as _Mapping
from typing import ClassVar as _ClassVar, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class RunOptions(_message.Message):
    __slots__ = ("concurrency", "timeout", "max_cost", "judge")
    CONCURRENCY_FIELD_NUMBER: _ClassVar[int]
    TIMEOUT_FIELD_NUMBER: _ClassVar[int]
    MAX_COST_FIELD_NUMBER: _ClassVar[int]
    JUDGE_FIELD_NUMBER: _ClassVar[int]
    concurrency: int
    timeout: float
    max_cost: float
    judge: _scoring_pb2.JudgeChoice
    def __init__(self, concurrency: _Optional[int] = ..., timeout: _Optional[float] = ..., max_cost: _Optional[float] = ..., judge: _Optional[_Union[_scoring_pb2.JudgeChoice, _Mapping]] = ...) -> None: ...

class StartServerRunRequest(_message.Message):
    __slots__ = ("selection", "repetitions", "model", "options", "git_commit", "git_branch", "git_dirty")
    SELECTION_FIELD_NUMBER: _ClassVar[int]
    REPETITIONS_FIELD_NUMBER: _ClassVar[int]
    MODEL_FIELD_NUMBER: _ClassVar[int]
    OPTIONS_FIELD_NUMBER: _ClassVar[int]
    GIT_COMMIT_FIELD_NUMBER: _ClassVar[int]
    GIT_BRANCH_FIELD_NUMBER: _ClassVar[int]
    GIT_DIRTY_FIELD_NUMBER: _ClassVar[int]
    selection: _experiments_pb2.Selection
    repetitions: int
    model: str
    options: RunOptions
    git_commit: str
    git_branch: str
    git_dirty: bool
    def __init__(self, selection: _Optional[_Union[_experiments_pb2.Selection, _Mapping]] = ..., repetitions: _Optional[int] = ..., model: _Optional[str] = ..., options: _Optional[_Union[RunOptions, _Mapping]] = ..., git_commit: _Optional[str] = ..., git_branch: _Optional[str] = ..., git_dirty: bool = ...) -> None: ...

class ResumeServerRunRequest(_message.Message):
    __slots__ = ("experiment_id", "options")
    EXPERIMENT_ID_FIELD_NUMBER: _ClassVar[int]
    OPTIONS_FIELD_NUMBER: _ClassVar[int]
    experiment_id: str
    options: RunOptions
    def __init__(self, experiment_id: _Optional[str] = ..., options: _Optional[_Union[RunOptions, _Mapping]] = ...) -> None: ...

class EvaluateServerRunRequest(_message.Message):
    __slots__ = ("experiment_id", "refetch_trajectories", "judge")
    EXPERIMENT_ID_FIELD_NUMBER: _ClassVar[int]
    REFETCH_TRAJECTORIES_FIELD_NUMBER: _ClassVar[int]
    JUDGE_FIELD_NUMBER: _ClassVar[int]
    experiment_id: str
    refetch_trajectories: bool
    judge: _scoring_pb2.JudgeChoice
    def __init__(self, experiment_id: _Optional[str] = ..., refetch_trajectories: bool = ..., judge: _Optional[_Union[_scoring_pb2.JudgeChoice, _Mapping]] = ...) -> None: ...

class TakeServerRunRequest(_message.Message):
    __slots__ = ("busy_with",)
    BUSY_WITH_FIELD_NUMBER: _ClassVar[int]
    busy_with: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, busy_with: _Optional[_Iterable[str]] = ...) -> None: ...

class Assignment(_message.Message):
    __slots__ = ("experiment", "task")
    EXPERIMENT_FIELD_NUMBER: _ClassVar[int]
    TASK_FIELD_NUMBER: _ClassVar[int]
    experiment: _experiments_pb2.Experiment
    task: str
    def __init__(self, experiment: _Optional[_Union[_experiments_pb2.Experiment, _Mapping]] = ..., task: _Optional[str] = ...) -> None: ...

class CheckHarnessRequest(_message.Message):
    __slots__ = ("agent", "input", "model", "timeout")
    AGENT_FIELD_NUMBER: _ClassVar[int]
    INPUT_FIELD_NUMBER: _ClassVar[int]
    MODEL_FIELD_NUMBER: _ClassVar[int]
    TIMEOUT_FIELD_NUMBER: _ClassVar[int]
    agent: str
    input: bytes
    model: str
    timeout: float
    def __init__(self, agent: _Optional[str] = ..., input: _Optional[bytes] = ..., model: _Optional[str] = ..., timeout: _Optional[float] = ...) -> None: ...

class CheckRow(_message.Message):
    __slots__ = ("check", "result", "detail")
    CHECK_FIELD_NUMBER: _ClassVar[int]
    RESULT_FIELD_NUMBER: _ClassVar[int]
    DETAIL_FIELD_NUMBER: _ClassVar[int]
    check: str
    result: str
    detail: str
    def __init__(self, check: _Optional[str] = ..., result: _Optional[str] = ..., detail: _Optional[str] = ...) -> None: ...

class HarnessCheck(_message.Message):
    __slots__ = ("rows", "run_ids", "provides")
    class ProvidesEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: bool
        def __init__(self, key: _Optional[str] = ..., value: bool = ...) -> None: ...
    ROWS_FIELD_NUMBER: _ClassVar[int]
    RUN_IDS_FIELD_NUMBER: _ClassVar[int]
    PROVIDES_FIELD_NUMBER: _ClassVar[int]
    rows: _containers.RepeatedCompositeFieldContainer[CheckRow]
    run_ids: _containers.RepeatedScalarFieldContainer[str]
    provides: _containers.ScalarMap[str, bool]
    def __init__(self, rows: _Optional[_Iterable[_Union[CheckRow, _Mapping]]] = ..., run_ids: _Optional[_Iterable[str]] = ..., provides: _Optional[_Mapping[str, bool]] = ...) -> None: ...

class GetHarnessKeyRequest(_message.Message):
    __slots__ = ("agent",)
    AGENT_FIELD_NUMBER: _ClassVar[int]
    agent: str
    def __init__(self, agent: _Optional[str] = ...) -> None: ...

class HarnessKey(_message.Message):
    __slots__ = ("url", "api_key")
    URL_FIELD_NUMBER: _ClassVar[int]
    API_KEY_FIELD_NUMBER: _ClassVar[int]
    url: str
    api_key: str
    def __init__(self, url: _Optional[str] = ..., api_key: _Optional[str] = ...) -> None: ...

class Start(_message.Message):
    __slots__ = ("case_id", "repetition", "key", "started_at", "run_id", "resumed", "stopped")
    CASE_ID_FIELD_NUMBER: _ClassVar[int]
    REPETITION_FIELD_NUMBER: _ClassVar[int]
    KEY_FIELD_NUMBER: _ClassVar[int]
    STARTED_AT_FIELD_NUMBER: _ClassVar[int]
    RUN_ID_FIELD_NUMBER: _ClassVar[int]
    RESUMED_FIELD_NUMBER: _ClassVar[int]
    STOPPED_FIELD_NUMBER: _ClassVar[int]
    case_id: str
    repetition: int
    key: str
    started_at: int
    run_id: str
    resumed: bool
    stopped: bool
    def __init__(self, case_id: _Optional[str] = ..., repetition: _Optional[int] = ..., key: _Optional[str] = ..., started_at: _Optional[int] = ..., run_id: _Optional[str] = ..., resumed: bool = ..., stopped: bool = ...) -> None: ...

class RecordStartsRequest(_message.Message):
    __slots__ = ("experiment_id", "attempt", "starts")
    EXPERIMENT_ID_FIELD_NUMBER: _ClassVar[int]
    ATTEMPT_FIELD_NUMBER: _ClassVar[int]
    STARTS_FIELD_NUMBER: _ClassVar[int]
    experiment_id: str
    attempt: int
    starts: _containers.RepeatedCompositeFieldContainer[Start]
    def __init__(self, experiment_id: _Optional[str] = ..., attempt: _Optional[int] = ..., starts: _Optional[_Iterable[_Union[Start, _Mapping]]] = ...) -> None: ...

class ListStartsResponse(_message.Message):
    __slots__ = ("starts",)
    STARTS_FIELD_NUMBER: _ClassVar[int]
    starts: _containers.RepeatedCompositeFieldContainer[Start]
    def __init__(self, starts: _Optional[_Iterable[_Union[Start, _Mapping]]] = ...) -> None: ...

class ListRunFilesRequest(_message.Message):
    __slots__ = ("agent", "run_id", "experiment_id")
    AGENT_FIELD_NUMBER: _ClassVar[int]
    RUN_ID_FIELD_NUMBER: _ClassVar[int]
    EXPERIMENT_ID_FIELD_NUMBER: _ClassVar[int]
    agent: str
    run_id: str
    experiment_id: str
    def __init__(self, agent: _Optional[str] = ..., run_id: _Optional[str] = ..., experiment_id: _Optional[str] = ...) -> None: ...

class RunFile(_message.Message):
    __slots__ = ("path", "size", "artifact", "available")
    PATH_FIELD_NUMBER: _ClassVar[int]
    SIZE_FIELD_NUMBER: _ClassVar[int]
    ARTIFACT_FIELD_NUMBER: _ClassVar[int]
    AVAILABLE_FIELD_NUMBER: _ClassVar[int]
    path: str
    size: int
    artifact: bool
    available: bool
    def __init__(self, path: _Optional[str] = ..., size: _Optional[int] = ..., artifact: bool = ..., available: bool = ...) -> None: ...

class RunFiles(_message.Message):
    __slots__ = ("has_workspace", "files", "problem")
    HAS_WORKSPACE_FIELD_NUMBER: _ClassVar[int]
    FILES_FIELD_NUMBER: _ClassVar[int]
    PROBLEM_FIELD_NUMBER: _ClassVar[int]
    has_workspace: bool
    files: _containers.RepeatedCompositeFieldContainer[RunFile]
    problem: str
    def __init__(self, has_workspace: bool = ..., files: _Optional[_Iterable[_Union[RunFile, _Mapping]]] = ..., problem: _Optional[str] = ...) -> None: ...

class DownloadRunFileRequest(_message.Message):
    __slots__ = ("agent", "run_id", "path", "experiment_id")
    AGENT_FIELD_NUMBER: _ClassVar[int]
    RUN_ID_FIELD_NUMBER: _ClassVar[int]
    PATH_FIELD_NUMBER: _ClassVar[int]
    EXPERIMENT_ID_FIELD_NUMBER: _ClassVar[int]
    agent: str
    run_id: str
    path: str
    experiment_id: str
    def __init__(self, agent: _Optional[str] = ..., run_id: _Optional[str] = ..., path: _Optional[str] = ..., experiment_id: _Optional[str] = ...) -> None: ...

class ArtifactRequest(_message.Message):
    __slots__ = ("experiment_id", "sha256")
    EXPERIMENT_ID_FIELD_NUMBER: _ClassVar[int]
    SHA256_FIELD_NUMBER: _ClassVar[int]
    experiment_id: str
    sha256: str
    def __init__(self, experiment_id: _Optional[str] = ..., sha256: _Optional[str] = ...) -> None: ...

class UploadArtifactRequest(_message.Message):
    __slots__ = ("experiment_id", "sha256", "chunk")
    EXPERIMENT_ID_FIELD_NUMBER: _ClassVar[int]
    SHA256_FIELD_NUMBER: _ClassVar[int]
    CHUNK_FIELD_NUMBER: _ClassVar[int]
    experiment_id: str
    sha256: str
    chunk: _options_pb2.Chunk
    def __init__(self, experiment_id: _Optional[str] = ..., sha256: _Optional[str] = ..., chunk: _Optional[_Union[_options_pb2.Chunk, _Mapping]] = ...) -> None: ...
