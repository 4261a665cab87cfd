from evalkit.rpc.v1 import options_pb2 as _options_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from collections.abc import Iterable as _Iterable, Mapping as _Mapping
from typing import ClassVar as _ClassVar, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class Dataset(_message.Message):
    __slots__ = ("ref", "name", "workspace", "description", "extends", "version", "cases", "shared", "created_at", "updated_at")
    REF_FIELD_NUMBER: _ClassVar[int]
    NAME_FIELD_NUMBER: _ClassVar[int]
    WORKSPACE_FIELD_NUMBER: _ClassVar[int]
    DESCRIPTION_FIELD_NUMBER: _ClassVar[int]
    EXTENDS_FIELD_NUMBER: _ClassVar[int]
    VERSION_FIELD_NUMBER: _ClassVar[int]
    CASES_FIELD_NUMBER: _ClassVar[int]
    SHARED_FIELD_NUMBER: _ClassVar[int]
    CREATED_AT_FIELD_NUMBER: _ClassVar[int]
    UPDATED_AT_FIELD_NUMBER: _ClassVar[int]
    ref: str
    name: str
    workspace: str
    description: str
    extends: str
    version: int
    cases: int
    shared: bool
    created_at: int
    updated_at: int
    def __init__(self, ref: _Optional[str] = ..., name: _Optional[str] = ..., workspace: _Optional[str] = ..., description: _Optional[str] = ..., extends: _Optional[str] = ..., version: _Optional[int] = ..., cases: _Optional[int] = ..., shared: bool = ..., created_at: _Optional[int] = ..., updated_at: _Optional[int] = ...) -> None: ...

class DatasetRequest(_message.Message):
    __slots__ = ("dataset",)
    DATASET_FIELD_NUMBER: _ClassVar[int]
    dataset: str
    def __init__(self, dataset: _Optional[str] = ...) -> None: ...

class CreateDatasetRequest(_message.Message):
    __slots__ = ("dataset", "description")
    DATASET_FIELD_NUMBER: _ClassVar[int]
    DESCRIPTION_FIELD_NUMBER: _ClassVar[int]
    dataset: str
    description: str
    def __init__(self, dataset: _Optional[str] = ..., description: _Optional[str] = ...) -> None: ...

class ListDatasetsRequest(_message.Message):
    __slots__ = ("workspace",)
    WORKSPACE_FIELD_NUMBER: _ClassVar[int]
    workspace: str
    def __init__(self, workspace: _Optional[str] = ...) -> None: ...

class ListDatasetsResponse(_message.Message):
    __slots__ = ("datasets",)
    DATASETS_FIELD_NUMBER: _ClassVar[int]
    datasets: _containers.RepeatedCompositeFieldContainer[Dataset]
    def __init__(self, datasets: _Optional[_Iterable[_Union[Dataset, _Mapping]]] = ...) -> None: ...

class DatasetVersion(_message.Message):
    __slots__ = ("version", "actor", "username", "promoted_from", "added", "changed", "pruned", "created_at")
    VERSION_FIELD_NUMBER: _ClassVar[int]
    ACTOR_FIELD_NUMBER: _ClassVar[int]
    USERNAME_FIELD_NUMBER: _ClassVar[int]
    PROMOTED_FROM_FIELD_NUMBER: _ClassVar[int]
    ADDED_FIELD_NUMBER: _ClassVar[int]
    CHANGED_FIELD_NUMBER: _ClassVar[int]
    PRUNED_FIELD_NUMBER: _ClassVar[int]
    CREATED_AT_FIELD_NUMBER: _ClassVar[int]
    version: int
    actor: str
    username: str
    promoted_from: str
    added: int
    changed: int
    pruned: int
    created_at: int
    def __init__(self, version: _Optional[int] = ..., actor: _Optional[str] = ..., username: _Optional[str] = ..., promoted_from: _Optional[str] = ..., added: _Optional[int] = ..., changed: _Optional[int] = ..., pruned: _Optional[int] = ..., created_at: _Optional[int] = ...) -> None: ...

class ListDatasetVersionsRequest(_message.Message):
    __slots__ = ("dataset", "limit", "offset")
    DATASET_FIELD_NUMBER: _ClassVar[int]
    LIMIT_FIELD_NUMBER: _ClassVar[int]
    OFFSET_FIELD_NUMBER: _ClassVar[int]
    dataset: str
    limit: int
    offset: int
    def __init__(self, dataset: _Optional[str] = ..., limit: _Optional[int] = ..., offset: _Optional[int] = ...) -> None: ...

class ListDatasetVersionsResponse(_message.Message):
    __slots__ = ("versions",)
    VERSIONS_FIELD_NUMBER: _ClassVar[int]
    versions: _containers.RepeatedCompositeFieldContainer[DatasetVersion]
    def __init__(self, versions: _Optional[_Iterable[_Union[DatasetVersion, _Mapping]]] = ...) -> None: ...

class Twin(_message.Message):
    __slots__ = ("dataset", "status", "label", "hash", "approved_at", "overlays_differ")
    DATASET_FIELD_NUMBER: _ClassVar[int]
    STATUS_FIELD_NUMBER: _ClassVar[int]
    LABEL_FIELD_NUMBER: _ClassVar[int]
    HASH_FIELD_NUMBER: _ClassVar[int]
    APPROVED_AT_FIELD_NUMBER: _ClassVar[int]
    OVERLAYS_DIFFER_FIELD_NUMBER: _ClassVar[int]
    dataset: str
    status: str
    label: str
    hash: str
    approved_at: int
    overlays_differ: bool
    def __init__(self, dataset: _Optional[str] = ..., status: _Optional[str] = ..., label: _Optional[str] = ..., hash: _Optional[str] = ..., approved_at: _Optional[int] = ..., overlays_differ: bool = ...) -> None: ...

class ListedCase(_message.Message):
    __slots__ = ("id", "hash", "state", "tags", "fixtures", "twin", "timeout", "version", "version_id", "overlay_version_id", "review_hash", "content")
    ID_FIELD_NUMBER: _ClassVar[int]
    HASH_FIELD_NUMBER: _ClassVar[int]
    STATE_FIELD_NUMBER: _ClassVar[int]
    TAGS_FIELD_NUMBER: _ClassVar[int]
    FIXTURES_FIELD_NUMBER: _ClassVar[int]
    TWIN_FIELD_NUMBER: _ClassVar[int]
    TIMEOUT_FIELD_NUMBER: _ClassVar[int]
    VERSION_FIELD_NUMBER: _ClassVar[int]
    VERSION_ID_FIELD_NUMBER: _ClassVar[int]
    OVERLAY_VERSION_ID_FIELD_NUMBER: _ClassVar[int]
    REVIEW_HASH_FIELD_NUMBER: _ClassVar[int]
    CONTENT_FIELD_NUMBER: _ClassVar[int]
    id: str
    hash: str
    state: str
    tags: _containers.RepeatedScalarFieldContainer[str]
    fixtures: _containers.RepeatedScalarFieldContainer[str]
    twin: Twin
    timeout: float
    version: int
    version_id: int
    overlay_version_id: int
    review_hash: str
    content: bytes
    def __init__(self, id: _Optional[str] = ..., hash: _Optional[str] = ..., state: _Optional[str] = ..., tags: _Optional[_Iterable[str]] = ..., fixtures: _Optional[_Iterable[str]] = ..., twin: _Optional[_Union[Twin, _Mapping]] = ..., timeout: _Optional[float] = ..., version: _Optional[int] = ..., version_id: _Optional[int] = ..., overlay_version_id: _Optional[int] = ..., review_hash: _Optional[str] = ..., content: _Optional[bytes] = ...) -> None: ...

class ListCasesRequest(_message.Message):
    __slots__ = ("dataset", "case_id", "split", "tag", "state", "content", "limit", "offset")
    DATASET_FIELD_NUMBER: _ClassVar[int]
    CASE_ID_FIELD_NUMBER: _ClassVar[int]
    SPLIT_FIELD_NUMBER: _ClassVar[int]
    TAG_FIELD_NUMBER: _ClassVar[int]
    STATE_FIELD_NUMBER: _ClassVar[int]
    CONTENT_FIELD_NUMBER: _ClassVar[int]
    LIMIT_FIELD_NUMBER: _ClassVar[int]
    OFFSET_FIELD_NUMBER: _ClassVar[int]
    dataset: str
    case_id: _containers.RepeatedScalarFieldContainer[str]
    split: str
    tag: _containers.RepeatedScalarFieldContainer[str]
    state: str
    content: bool
    limit: int
    offset: int
    def __init__(self, dataset: _Optional[str] = ..., case_id: _Optional[_Iterable[str]] = ..., split: _Optional[str] = ..., tag: _Optional[_Iterable[str]] = ..., state: _Optional[str] = ..., content: bool = ..., limit: _Optional[int] = ..., offset: _Optional[int] = ...) -> None: ...

class ListCasesResponse(_message.Message):
    __slots__ = ("dataset", "cases", "total", "states")
    class StatesEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: int
        def __init__(self, key: _Optional[str] = ..., value: _Optional[int] = ...) -> None: ...
    DATASET_FIELD_NUMBER: _ClassVar[int]
    CASES_FIELD_NUMBER: _ClassVar[int]
    TOTAL_FIELD_NUMBER: _ClassVar[int]
    STATES_FIELD_NUMBER: _ClassVar[int]
    dataset: Dataset
    cases: _containers.RepeatedCompositeFieldContainer[ListedCase]
    total: int
    states: _containers.ScalarMap[str, int]
    def __init__(self, dataset: _Optional[_Union[Dataset, _Mapping]] = ..., cases: _Optional[_Iterable[_Union[ListedCase, _Mapping]]] = ..., total: _Optional[int] = ..., states: _Optional[_Mapping[str, int]] = ...) -> None: ...

class DatasetUpload(_message.Message):
    __slots__ = ("name", "description", "extends", "cases", "prune")
    NAME_FIELD_NUMBER: _ClassVar[int]
    DESCRIPTION_FIELD_NUMBER: _ClassVar[int]
    EXTENDS_FIELD_NUMBER: _ClassVar[int]
    CASES_FIELD_NUMBER: _ClassVar[int]
    PRUNE_FIELD_NUMBER: _ClassVar[int]
    name: str
    description: str
    extends: str
    cases: bytes
    prune: bool
    def __init__(self, name: _Optional[str] = ..., description: _Optional[str] = ..., extends: _Optional[str] = ..., cases: _Optional[bytes] = ..., prune: bool = ...) -> None: ...

class SyncDatasetsRequest(_message.Message):
    __slots__ = ("workspace", "datasets", "actor", "dry_run", "allow_empty")
    WORKSPACE_FIELD_NUMBER: _ClassVar[int]
    DATASETS_FIELD_NUMBER: _ClassVar[int]
    ACTOR_FIELD_NUMBER: _ClassVar[int]
    DRY_RUN_FIELD_NUMBER: _ClassVar[int]
    ALLOW_EMPTY_FIELD_NUMBER: _ClassVar[int]
    workspace: str
    datasets: _containers.RepeatedCompositeFieldContainer[DatasetUpload]
    actor: str
    dry_run: bool
    allow_empty: bool
    def __init__(self, workspace: _Optional[str] = ..., datasets: _Optional[_Iterable[_Union[DatasetUpload, _Mapping]]] = ..., actor: _Optional[str] = ..., dry_run: bool = ..., allow_empty: bool = ...) -> None: ...

class DatasetChanges(_message.Message):
    __slots__ = ("dataset", "version", "created", "added", "changed", "pruned", "unchanged", "carried_over")
    DATASET_FIELD_NUMBER: _ClassVar[int]
    VERSION_FIELD_NUMBER: _ClassVar[int]
    CREATED_FIELD_NUMBER: _ClassVar[int]
    ADDED_FIELD_NUMBER: _ClassVar[int]
    CHANGED_FIELD_NUMBER: _ClassVar[int]
    PRUNED_FIELD_NUMBER: _ClassVar[int]
    UNCHANGED_FIELD_NUMBER: _ClassVar[int]
    CARRIED_OVER_FIELD_NUMBER: _ClassVar[int]
    dataset: str
    version: int
    created: bool
    added: _containers.RepeatedScalarFieldContainer[str]
    changed: _containers.RepeatedScalarFieldContainer[str]
    pruned: _containers.RepeatedScalarFieldContainer[str]
    unchanged: int
    carried_over: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, dataset: _Optional[str] = ..., version: _Optional[int] = ..., created: bool = ..., added: _Optional[_Iterable[str]] = ..., changed: _Optional[_Iterable[str]] = ..., pruned: _Optional[_Iterable[str]] = ..., unchanged: _Optional[int] = ..., carried_over: _Optional[_Iterable[str]] = ...) -> None: ...

class CaseProblem(_message.Message):
    __slots__ = ("dataset", "case_id", "place", "message")
    DATASET_FIELD_NUMBER: _ClassVar[int]
    CASE_ID_FIELD_NUMBER: _ClassVar[int]
    PLACE_FIELD_NUMBER: _ClassVar[int]
    MESSAGE_FIELD_NUMBER: _ClassVar[int]
    dataset: str
    case_id: str
    place: bytes
    message: str
    def __init__(self, dataset: _Optional[str] = ..., case_id: _Optional[str] = ..., place: _Optional[bytes] = ..., message: _Optional[str] = ...) -> None: ...

class SyncDatasetsResponse(_message.Message):
    __slots__ = ("datasets",)
    DATASETS_FIELD_NUMBER: _ClassVar[int]
    datasets: _containers.RepeatedCompositeFieldContainer[DatasetChanges]
    def __init__(self, datasets: _Optional[_Iterable[_Union[DatasetChanges, _Mapping]]] = ...) -> None: ...

class LintDatasetsRequest(_message.Message):
    __slots__ = ("workspace", "datasets")
    WORKSPACE_FIELD_NUMBER: _ClassVar[int]
    DATASETS_FIELD_NUMBER: _ClassVar[int]
    workspace: str
    datasets: _containers.RepeatedCompositeFieldContainer[DatasetUpload]
    def __init__(self, workspace: _Optional[str] = ..., datasets: _Optional[_Iterable[_Union[DatasetUpload, _Mapping]]] = ...) -> None: ...

class LintDatasetsResponse(_message.Message):
    __slots__ = ("problems", "warnings")
    PROBLEMS_FIELD_NUMBER: _ClassVar[int]
    WARNINGS_FIELD_NUMBER: _ClassVar[int]
    problems: _containers.RepeatedCompositeFieldContainer[CaseProblem]
    warnings: _containers.RepeatedCompositeFieldContainer[CaseProblem]
    def __init__(self, problems: _Optional[_Iterable[_Union[CaseProblem, _Mapping]]] = ..., warnings: _Optional[_Iterable[_Union[CaseProblem, _Mapping]]] = ...) -> None: ...
