"""People's verdicts on runs. Each is set against the judge's present one when it is read, so
labels go on measuring the judge after `evalkit evaluate` has tried another."""

import time

from sqlalchemy import ColumnElement, Connection, and_, delete, insert, select

from evalkit.domain import jsontext
from evalkit.domain.errors import Invalid, NotFound
from evalkit.domain.jsontext import Json
from evalkit.domain.labels import agreement, find_subject, judge_verdict
from evalkit.domain.scores import scores_from_json
from evalkit.rpc.v1 import labels_pb2 as pb
from evalkit.services import access
from evalkit.services import experiment_rows as rows
from evalkit.services.callers import Caller
from evalkit.storage.database import Database
from evalkit.storage.tables.experiments import experiments, runs
from evalkit.storage.tables.identity import users
from evalkit.storage.tables.labels import labels

MAX_NOTE = 10_000

_SAME_RUN = (runs.c.experiment_id == labels.c.experiment_id) & (runs.c.run_id == labels.c.run_id)
_LABELS = (
    select(
        *labels.c["experiment_id", "run_id", "evaluator", "criterion", "passed", "note"],
        labels.c.created_at,
        *runs.c["case_id", "repetition", "scores"],
        users.c.username,
    )
    .join_from(labels, runs, _SAME_RUN)
    .join(users, labels.c.user_id == users.c.id)
    .order_by(labels.c.id)
)


class LabelService:
    def __init__(self, database: Database) -> None:
        self._database = database

    def set_label(self, request: pb.SetLabelRequest, caller: Caller) -> pb.Label:
        if not request.HasField("passed"):
            raise Invalid("a label needs `passed`, true or false")
        if len(request.note) > MAX_NOTE:
            raise Invalid(f"a label's note may have {MAX_NOTE:,} characters at most")
        with self._database.write(rows.lock_of(request.experiment_id)) as connection:
            key = _own_label(connection, caller, request)
            connection.execute(delete(labels).filter_by(**key))
            given = {"passed": request.passed, "note": request.note, "created_at": time.time_ns()}
            connection.execute(insert(labels).values(key | given))
            return pb.Label(**_read(connection, _matching(key))[0])

    def delete_label(self, request: pb.DeleteLabelRequest, caller: Caller) -> pb.Label:
        with self._database.write(rows.lock_of(request.experiment_id)) as connection:
            key = _own_label(connection, caller, request)
            if not (found := _read(connection, _matching(key))):
                raise NotFound(f"you have no such label on {request.run_id}")
            connection.execute(delete(labels).filter_by(**key))
            return pb.Label(**found[0])

    def list_labels(self, request: pb.ListLabelsRequest, caller: Caller) -> pb.ListLabelsResponse:
        with self._database.snapshot() as connection:
            experiment = rows.find_experiment(connection, caller, request.experiment_id)
            key = {"experiment_id": experiment.id}
            key |= {"run_id": request.run_id} if request.run_id else {}
            return pb.ListLabelsResponse(labels=_read(connection, _matching(key)))

    def get_agreement(self, request: pb.GetAgreementRequest, caller: Caller) -> pb.Agreement:
        if bool(request.experiment_id) == bool(request.agent):
            raise Invalid("name either an experiment or an agent")
        with self._database.snapshot() as connection:
            if request.agent:
                agent = access.find_agent(connection, caller, request.agent)
                own = select(experiments.c.id).where(experiments.c.agent_id == agent.id)
                found = _read(connection, labels.c.experiment_id.in_(own))
            else:
                experiment = rows.find_experiment(connection, caller, request.experiment_id)
                found = _read(connection, labels.c.experiment_id == experiment.id)
        return pb.Agreement(**agreement(found))


def _own_label(
    connection: Connection, caller: Caller, request: pb.SetLabelRequest | pb.DeleteLabelRequest
) -> Json:
    experiment = rows.find_experiment(connection, caller, request.experiment_id, *rows.RUNNERS)
    result = rows.result_of(connection, experiment, request.run_id)
    evaluator, criterion = find_subject(result.scores, request.evaluator, request.criterion)
    return {
        "experiment_id": experiment.id,
        "run_id": request.run_id,
        "evaluator": evaluator,
        "criterion": jsontext.storable(criterion),
        "user_id": caller.user_id,
    }


def _matching(key: Json) -> ColumnElement[bool]:
    return and_(*(labels.c[name] == value for name, value in key.items()))


def _read(connection: Connection, where: ColumnElement[bool]) -> list[Json]:
    found = [row._asdict() for row in connection.execute(_LABELS.where(where))]
    for label in found:
        scores = scores_from_json(jsontext.loads(label.pop("scores") or b"{}"))
        verdict = judge_verdict(scores, label["evaluator"], label["criterion"])
        label["judge_passed"], label["judge_reason"] = verdict
    return found
