from evalkit.rpc.v1 import datasets_pb2 as _datasets_pb2
from evalkit.rpc.v1 import options_pb2 as _options_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from collections.abc import Iterable as _Iterable, Mapping as _Mapping
from typing import ClassVar as _ClassVar, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class SeenCase(_message.Message):
    __slots__ = ("id", "review_hash")
    ID_FIELD_NUMBER: _ClassVar[int]
    REVIEW_HASH_FIELD_NUMBER: _ClassVar[int]
    id: str
    review_hash: str
    def __init__(self, id: _Optional[str] = ..., review_hash: _Optional[str] = ...) -> None: ...

class ReviewRequest(_message.Message):
    __slots__ = ("dataset", "cases", "note", "reviewer")
    DATASET_FIELD_NUMBER: _ClassVar[int]
    CASES_FIELD_NUMBER: _ClassVar[int]
    NOTE_FIELD_NUMBER: _ClassVar[int]
    REVIEWER_FIELD_NUMBER: _ClassVar[int]
    dataset: str
    cases: _containers.RepeatedCompositeFieldContainer[SeenCase]
    note: str
    reviewer: str
    def __init__(self, dataset: _Optional[str] = ..., cases: _Optional[_Iterable[_Union[SeenCase, _Mapping]]] = ..., note: _Optional[str] = ..., reviewer: _Optional[str] = ...) -> None: ...

class ReviewResponse(_message.Message):
    __slots__ = ("dataset", "cases", "promoted_to")
    DATASET_FIELD_NUMBER: _ClassVar[int]
    CASES_FIELD_NUMBER: _ClassVar[int]
    PROMOTED_TO_FIELD_NUMBER: _ClassVar[int]
    dataset: str
    cases: _containers.RepeatedCompositeFieldContainer[_datasets_pb2.ListedCase]
    promoted_to: str
    def __init__(self, dataset: _Optional[str] = ..., cases: _Optional[_Iterable[_Union[_datasets_pb2.ListedCase, _Mapping]]] = ..., promoted_to: _Optional[str] = ...) -> None: ...

class ListReviewQueueRequest(_message.Message):
    __slots__ = ("workspace", "dataset", "mine")
    WORKSPACE_FIELD_NUMBER: _ClassVar[int]
    DATASET_FIELD_NUMBER: _ClassVar[int]
    MINE_FIELD_NUMBER: _ClassVar[int]
    workspace: str
    dataset: str
    mine: bool
    def __init__(self, workspace: _Optional[str] = ..., dataset: _Optional[str] = ..., mine: bool = ...) -> None: ...

class QueuedCase(_message.Message):
    __slots__ = ("dataset", "id", "hash", "requested_by", "reviewer", "note", "requested_at")
    DATASET_FIELD_NUMBER: _ClassVar[int]
    ID_FIELD_NUMBER: _ClassVar[int]
    HASH_FIELD_NUMBER: _ClassVar[int]
    REQUESTED_BY_FIELD_NUMBER: _ClassVar[int]
    REVIEWER_FIELD_NUMBER: _ClassVar[int]
    NOTE_FIELD_NUMBER: _ClassVar[int]
    REQUESTED_AT_FIELD_NUMBER: _ClassVar[int]
    dataset: str
    id: str
    hash: str
    requested_by: str
    reviewer: str
    note: str
    requested_at: int
    def __init__(self, dataset: _Optional[str] = ..., id: _Optional[str] = ..., hash: _Optional[str] = ..., requested_by: _Optional[str] = ..., reviewer: _Optional[str] = ..., note: _Optional[str] = ..., requested_at: _Optional[int] = ...) -> None: ...

class ListReviewQueueResponse(_message.Message):
    __slots__ = ("cases",)
    CASES_FIELD_NUMBER: _ClassVar[int]
    cases: _containers.RepeatedCompositeFieldContainer[QueuedCase]
    def __init__(self, cases: _Optional[_Iterable[_Union[QueuedCase, _Mapping]]] = ...) -> None: ...

class GetCaseRequest(_message.Message):
    __slots__ = ("dataset", "case_id")
    DATASET_FIELD_NUMBER: _ClassVar[int]
    CASE_ID_FIELD_NUMBER: _ClassVar[int]
    dataset: str
    case_id: str
    def __init__(self, dataset: _Optional[str] = ..., case_id: _Optional[str] = ...) -> None: ...

class CaseHistoryVersion(_message.Message):
    __slots__ = ("version", "version_id", "hash", "tags", "timeout", "content")
    VERSION_FIELD_NUMBER: _ClassVar[int]
    VERSION_ID_FIELD_NUMBER: _ClassVar[int]
    HASH_FIELD_NUMBER: _ClassVar[int]
    TAGS_FIELD_NUMBER: _ClassVar[int]
    TIMEOUT_FIELD_NUMBER: _ClassVar[int]
    CONTENT_FIELD_NUMBER: _ClassVar[int]
    version: int
    version_id: int
    hash: str
    tags: _containers.RepeatedScalarFieldContainer[str]
    timeout: float
    content: bytes
    def __init__(self, version: _Optional[int] = ..., version_id: _Optional[int] = ..., hash: _Optional[str] = ..., tags: _Optional[_Iterable[str]] = ..., timeout: _Optional[float] = ..., content: _Optional[bytes] = ...) -> None: ...

class CaseChange(_message.Message):
    __slots__ = ("action", "version", "dataset_version")
    ACTION_FIELD_NUMBER: _ClassVar[int]
    VERSION_FIELD_NUMBER: _ClassVar[int]
    DATASET_VERSION_FIELD_NUMBER: _ClassVar[int]
    action: str
    version: int
    dataset_version: _datasets_pb2.DatasetVersion
    def __init__(self, action: _Optional[str] = ..., version: _Optional[int] = ..., dataset_version: _Optional[_Union[_datasets_pb2.DatasetVersion, _Mapping]] = ...) -> None: ...

class ReviewEvent(_message.Message):
    __slots__ = ("state", "hash", "origin", "username", "reviewer", "note", "created_at")
    STATE_FIELD_NUMBER: _ClassVar[int]
    HASH_FIELD_NUMBER: _ClassVar[int]
    ORIGIN_FIELD_NUMBER: _ClassVar[int]
    USERNAME_FIELD_NUMBER: _ClassVar[int]
    REVIEWER_FIELD_NUMBER: _ClassVar[int]
    NOTE_FIELD_NUMBER: _ClassVar[int]
    CREATED_AT_FIELD_NUMBER: _ClassVar[int]
    state: str
    hash: str
    origin: str
    username: str
    reviewer: str
    note: str
    created_at: int
    def __init__(self, state: _Optional[str] = ..., hash: _Optional[str] = ..., origin: _Optional[str] = ..., username: _Optional[str] = ..., reviewer: _Optional[str] = ..., note: _Optional[str] = ..., created_at: _Optional[int] = ...) -> None: ...

class Comment(_message.Message):
    __slots__ = ("id", "author", "text", "version", "created_at", "resolved_by", "resolved_at")
    ID_FIELD_NUMBER: _ClassVar[int]
    AUTHOR_FIELD_NUMBER: _ClassVar[int]
    TEXT_FIELD_NUMBER: _ClassVar[int]
    VERSION_FIELD_NUMBER: _ClassVar[int]
    CREATED_AT_FIELD_NUMBER: _ClassVar[int]
    RESOLVED_BY_FIELD_NUMBER: _ClassVar[int]
    RESOLVED_AT_FIELD_NUMBER: _ClassVar[int]
    id: int
    author: str
    text: str
    version: int
    created_at: int
    resolved_by: str
    resolved_at: int
    def __init__(self, id: _Optional[int] = ..., author: _Optional[str] = ..., text: _Optional[str] = ..., version: _Optional[int] = ..., created_at: _Optional[int] = ..., resolved_by: _Optional[str] = ..., resolved_at: _Optional[int] = ...) -> None: ...

class OverlayEntry(_message.Message):
    __slots__ = ("dataset", "hash", "evaluators")
    DATASET_FIELD_NUMBER: _ClassVar[int]
    HASH_FIELD_NUMBER: _ClassVar[int]
    EVALUATORS_FIELD_NUMBER: _ClassVar[int]
    dataset: str
    hash: str
    evaluators: bytes
    def __init__(self, dataset: _Optional[str] = ..., hash: _Optional[str] = ..., evaluators: _Optional[bytes] = ...) -> None: ...

class CasePage(_message.Message):
    __slots__ = ("dataset", "case", "versions", "changelog", "events", "comments", "overlays", "approved_version", "diff")
    DATASET_FIELD_NUMBER: _ClassVar[int]
    CASE_FIELD_NUMBER: _ClassVar[int]
    VERSIONS_FIELD_NUMBER: _ClassVar[int]
    CHANGELOG_FIELD_NUMBER: _ClassVar[int]
    EVENTS_FIELD_NUMBER: _ClassVar[int]
    COMMENTS_FIELD_NUMBER: _ClassVar[int]
    OVERLAYS_FIELD_NUMBER: _ClassVar[int]
    APPROVED_VERSION_FIELD_NUMBER: _ClassVar[int]
    DIFF_FIELD_NUMBER: _ClassVar[int]
    dataset: _datasets_pb2.Dataset
    case: _datasets_pb2.ListedCase
    versions: _containers.RepeatedCompositeFieldContainer[CaseHistoryVersion]
    changelog: _containers.RepeatedCompositeFieldContainer[CaseChange]
    events: _containers.RepeatedCompositeFieldContainer[ReviewEvent]
    comments: _containers.RepeatedCompositeFieldContainer[Comment]
    overlays: _containers.RepeatedCompositeFieldContainer[OverlayEntry]
    approved_version: int
    diff: str
    def __init__(self, dataset: _Optional[_Union[_datasets_pb2.Dataset, _Mapping]] = ..., case: _Optional[_Union[_datasets_pb2.ListedCase, _Mapping]] = ..., versions: _Optional[_Iterable[_Union[CaseHistoryVersion, _Mapping]]] = ..., changelog: _Optional[_Iterable[_Union[CaseChange, _Mapping]]] = ..., events: _Optional[_Iterable[_Union[ReviewEvent, _Mapping]]] = ..., comments: _Optional[_Iterable[_Union[Comment, _Mapping]]] = ..., overlays: _Optional[_Iterable[_Union[OverlayEntry, _Mapping]]] = ..., approved_version: _Optional[int] = ..., diff: _Optional[str] = ...) -> None: ...

class AddCommentRequest(_message.Message):
    __slots__ = ("dataset", "case_id", "text")
    DATASET_FIELD_NUMBER: _ClassVar[int]
    CASE_ID_FIELD_NUMBER: _ClassVar[int]
    TEXT_FIELD_NUMBER: _ClassVar[int]
    dataset: str
    case_id: str
    text: str
    def __init__(self, dataset: _Optional[str] = ..., case_id: _Optional[str] = ..., text: _Optional[str] = ...) -> None: ...

class ResolveCommentRequest(_message.Message):
    __slots__ = ("dataset", "case_id", "id")
    DATASET_FIELD_NUMBER: _ClassVar[int]
    CASE_ID_FIELD_NUMBER: _ClassVar[int]
    ID_FIELD_NUMBER: _ClassVar[int]
    dataset: str
    case_id: str
    id: int
    def __init__(self, dataset: _Optional[str] = ..., case_id: _Optional[str] = ..., id: _Optional[int] = ...) -> None: ...

class CaseRun(_message.Message):
    __slots__ = ("repetition", "run_id", "outcome")
    REPETITION_FIELD_NUMBER: _ClassVar[int]
    RUN_ID_FIELD_NUMBER: _ClassVar[int]
    OUTCOME_FIELD_NUMBER: _ClassVar[int]
    repetition: int
    run_id: str
    outcome: str
    def __init__(self, repetition: _Optional[int] = ..., run_id: _Optional[str] = ..., outcome: _Optional[str] = ...) -> None: ...

class CaseResults(_message.Message):
    __slots__ = ("experiment_id", "agent", "created_at", "version", "runs")
    EXPERIMENT_ID_FIELD_NUMBER: _ClassVar[int]
    AGENT_FIELD_NUMBER: _ClassVar[int]
    CREATED_AT_FIELD_NUMBER: _ClassVar[int]
    VERSION_FIELD_NUMBER: _ClassVar[int]
    RUNS_FIELD_NUMBER: _ClassVar[int]
    experiment_id: str
    agent: str
    created_at: int
    version: int
    runs: _containers.RepeatedCompositeFieldContainer[CaseRun]
    def __init__(self, experiment_id: _Optional[str] = ..., agent: _Optional[str] = ..., created_at: _Optional[int] = ..., version: _Optional[int] = ..., runs: _Optional[_Iterable[_Union[CaseRun, _Mapping]]] = ...) -> None: ...

class ListCaseResultsResponse(_message.Message):
    __slots__ = ("experiments",)
    EXPERIMENTS_FIELD_NUMBER: _ClassVar[int]
    experiments: _containers.RepeatedCompositeFieldContainer[CaseResults]
    def __init__(self, experiments: _Optional[_Iterable[_Union[CaseResults, _Mapping]]] = ...) -> None: ...
