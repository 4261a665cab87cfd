from evalkit.rpc.v1 import experiments_pb2 as _experiments_pb2
from evalkit.rpc.v1 import options_pb2 as _options_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from collections.abc import Iterable as _Iterable, Mapping as _Mapping
from typing import ClassVar as _ClassVar, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class SetLabelRequest(_message.Message):
    __slots__ = ("experiment_id", "run_id", "evaluator", "criterion", "passed", "note")
    EXPERIMENT_ID_FIELD_NUMBER: _ClassVar[int]
    RUN_ID_FIELD_NUMBER: _ClassVar[int]
    EVALUATOR_FIELD_NUMBER: _ClassVar[int]
    CRITERION_FIELD_NUMBER: _ClassVar[int]
    PASSED_FIELD_NUMBER: _ClassVar[int]
    NOTE_FIELD_NUMBER: _ClassVar[int]
    experiment_id: str
    run_id: str
    evaluator: str
    criterion: str
    passed: bool
    note: str
    def __init__(self, experiment_id: _Optional[str] = ..., run_id: _Optional[str] = ..., evaluator: _Optional[str] = ..., criterion: _Optional[str] = ..., passed: bool = ..., note: _Optional[str] = ...) -> None: ...

class DeleteLabelRequest(_message.Message):
    __slots__ = ("experiment_id", "run_id", "evaluator", "criterion")
    EXPERIMENT_ID_FIELD_NUMBER: _ClassVar[int]
    RUN_ID_FIELD_NUMBER: _ClassVar[int]
    EVALUATOR_FIELD_NUMBER: _ClassVar[int]
    CRITERION_FIELD_NUMBER: _ClassVar[int]
    experiment_id: str
    run_id: str
    evaluator: str
    criterion: str
    def __init__(self, experiment_id: _Optional[str] = ..., run_id: _Optional[str] = ..., evaluator: _Optional[str] = ..., criterion: _Optional[str] = ...) -> None: ...

class Label(_message.Message):
    __slots__ = ("experiment_id", "run_id", "case_id", "repetition", "evaluator", "criterion", "passed", "note", "username", "created_at", "judge_passed", "judge_reason")
    EXPERIMENT_ID_FIELD_NUMBER: _ClassVar[int]
    RUN_ID_FIELD_NUMBER: _ClassVar[int]
    CASE_ID_FIELD_NUMBER: _ClassVar[int]
    REPETITION_FIELD_NUMBER: _ClassVar[int]
    EVALUATOR_FIELD_NUMBER: _ClassVar[int]
    CRITERION_FIELD_NUMBER: _ClassVar[int]
    PASSED_FIELD_NUMBER: _ClassVar[int]
    NOTE_FIELD_NUMBER: _ClassVar[int]
    USERNAME_FIELD_NUMBER: _ClassVar[int]
    CREATED_AT_FIELD_NUMBER: _ClassVar[int]
    JUDGE_PASSED_FIELD_NUMBER: _ClassVar[int]
    JUDGE_REASON_FIELD_NUMBER: _ClassVar[int]
    experiment_id: str
    run_id: str
    case_id: str
    repetition: int
    evaluator: str
    criterion: str
    passed: bool
    note: str
    username: str
    created_at: int
    judge_passed: bool
    judge_reason: str
    def __init__(self, experiment_id: _Optional[str] = ..., run_id: _Optional[str] = ..., case_id: _Optional[str] = ..., repetition: _Optional[int] = ..., evaluator: _Optional[str] = ..., criterion: _Optional[str] = ..., passed: bool = ..., note: _Optional[str] = ..., username: _Optional[str] = ..., created_at: _Optional[int] = ..., judge_passed: bool = ..., judge_reason: _Optional[str] = ...) -> None: ...

class ListLabelsRequest(_message.Message):
    __slots__ = ("experiment_id", "run_id")
    EXPERIMENT_ID_FIELD_NUMBER: _ClassVar[int]
    RUN_ID_FIELD_NUMBER: _ClassVar[int]
    experiment_id: str
    run_id: str
    def __init__(self, experiment_id: _Optional[str] = ..., run_id: _Optional[str] = ...) -> None: ...

class ListLabelsResponse(_message.Message):
    __slots__ = ("labels",)
    LABELS_FIELD_NUMBER: _ClassVar[int]
    labels: _containers.RepeatedCompositeFieldContainer[Label]
    def __init__(self, labels: _Optional[_Iterable[_Union[Label, _Mapping]]] = ...) -> None: ...

class GetAgreementRequest(_message.Message):
    __slots__ = ("experiment_id", "agent")
    EXPERIMENT_ID_FIELD_NUMBER: _ClassVar[int]
    AGENT_FIELD_NUMBER: _ClassVar[int]
    experiment_id: str
    agent: str
    def __init__(self, experiment_id: _Optional[str] = ..., agent: _Optional[str] = ...) -> None: ...

class Confusion(_message.Message):
    __slots__ = ("both_passed", "both_failed", "only_judge_passed", "only_person_passed")
    BOTH_PASSED_FIELD_NUMBER: _ClassVar[int]
    BOTH_FAILED_FIELD_NUMBER: _ClassVar[int]
    ONLY_JUDGE_PASSED_FIELD_NUMBER: _ClassVar[int]
    ONLY_PERSON_PASSED_FIELD_NUMBER: _ClassVar[int]
    both_passed: int
    both_failed: int
    only_judge_passed: int
    only_person_passed: int
    def __init__(self, both_passed: _Optional[int] = ..., both_failed: _Optional[int] = ..., only_judge_passed: _Optional[int] = ..., only_person_passed: _Optional[int] = ...) -> None: ...

class AgreementRow(_message.Message):
    __slots__ = ("evaluator", "labels", "agreement", "kappa", "confusion")
    EVALUATOR_FIELD_NUMBER: _ClassVar[int]
    LABELS_FIELD_NUMBER: _ClassVar[int]
    AGREEMENT_FIELD_NUMBER: _ClassVar[int]
    KAPPA_FIELD_NUMBER: _ClassVar[int]
    CONFUSION_FIELD_NUMBER: _ClassVar[int]
    evaluator: str
    labels: int
    agreement: _experiments_pb2.Rate
    kappa: float
    confusion: Confusion
    def __init__(self, evaluator: _Optional[str] = ..., labels: _Optional[int] = ..., agreement: _Optional[_Union[_experiments_pb2.Rate, _Mapping]] = ..., kappa: _Optional[float] = ..., confusion: _Optional[_Union[Confusion, _Mapping]] = ...) -> None: ...

class Agreement(_message.Message):
    __slots__ = ("labels", "left_out", "agreement", "kappa", "confusion", "evaluators", "disagreements")
    LABELS_FIELD_NUMBER: _ClassVar[int]
    LEFT_OUT_FIELD_NUMBER: _ClassVar[int]
    AGREEMENT_FIELD_NUMBER: _ClassVar[int]
    KAPPA_FIELD_NUMBER: _ClassVar[int]
    CONFUSION_FIELD_NUMBER: _ClassVar[int]
    EVALUATORS_FIELD_NUMBER: _ClassVar[int]
    DISAGREEMENTS_FIELD_NUMBER: _ClassVar[int]
    labels: int
    left_out: int
    agreement: _experiments_pb2.Rate
    kappa: float
    confusion: Confusion
    evaluators: _containers.RepeatedCompositeFieldContainer[AgreementRow]
    disagreements: _containers.RepeatedCompositeFieldContainer[Label]
    def __init__(self, labels: _Optional[int] = ..., left_out: _Optional[int] = ..., agreement: _Optional[_Union[_experiments_pb2.Rate, _Mapping]] = ..., kappa: _Optional[float] = ..., confusion: _Optional[_Union[Confusion, _Mapping]] = ..., evaluators: _Optional[_Iterable[_Union[AgreementRow, _Mapping]]] = ..., disagreements: _Optional[_Iterable[_Union[Label, _Mapping]]] = ...) -> None: ...
