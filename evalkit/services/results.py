"""An experiment's runs: recorded by the run loop, and read singly, in bulk or added up."""

import time
from collections.abc import Sequence

from sqlalchemy import Connection, bindparam, func, select, update

from evalkit.domain import jsontext, scorecards
from evalkit.domain.errors import Invalid, NotFound
from evalkit.domain.names import check_choice
from evalkit.domain.scorecards import Result
from evalkit.domain.scores import OUTCOMES
from evalkit.rpc.v1 import experiments_pb2 as pb
from evalkit.rpc.v1.options_pb2 import Empty
from evalkit.services import access, run_writes
from evalkit.services import experiment_rows as rows
from evalkit.services.callers import Caller
from evalkit.services.experiment_plans import pinned_plan
from evalkit.services.redaction import Redactor
from evalkit.services.reported import check_run
from evalkit.services.run_redaction import redact_run, rules_for_experiment
from evalkit.storage.database import Database, Record
from evalkit.storage.tables.experiments import (
    deleted_runs,
    earlier_scores,
    experiments,
    run_contents,
    runs,
)

_MAX_REPLY_BYTES = 16 << 20
_MAX_SESSIONS = 8
"""That one run may claim."""

_RENEW = (
    update(experiments)
    .where(experiments.c.id == bindparam("experiment"))
    .values(leased_until=bindparam("until"), totals=None)
)
_CONTENT = select(run_contents.c.content).where(
    run_contents.c.experiment_id == bindparam("id"), run_contents.c.slot == bindparam("slot")
)


class ResultService:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._writer = run_writes.RunWriter(database)

    def record_runs(self, request: pb.RecordRunsRequest, caller: Caller) -> pb.RecordRunsResponse:
        id = request.experiment_id
        for run in request.runs:
            check_run(run)
        self._redact(request, caller)
        batch = run_writes.prepare(request.runs)
        claims = [claim for run in request.runs for claim in _claims(run.run_id, run.session_ids)]
        with self._database.write(rows.lock_of(id), run_writes.CLAIMS_LOCK) as connection:
            experiment = rows.find_attempt(connection, caller, id, request.attempt)
            lease = rows.SERVER_LEASE if experiment.server_task else rows.LEASE
            connection.execute(_RENEW, {"experiment": id, "until": time.time_ns() + lease})
            stored = {run.run_id for run in self._writer.write(connection, experiment, batch)}
            claims = [(session_id, run_id) for session_id, run_id in claims if run_id in stored]
            taken = self._writer.claim(connection, experiment.agent_id, id, claims)
        return pb.RecordRunsResponse(cancelled=experiment.status == rows.CANCELLED, taken=taken)

    def _redact(self, request: pb.RecordRunsRequest, caller: Caller) -> None:
        with self._database.read() as connection:
            if not (rules := rules_for_experiment(connection, request.experiment_id)):
                return
            rows.find_attempt(connection, caller, request.experiment_id, request.attempt)
        redactor = Redactor(rules)
        for run in request.runs:
            redact_run(run, redactor)

    def hide_sessions(self, request: pb.HideSessionsRequest, caller: Caller) -> Empty:
        run_writes.check_ids(request.session_ids)
        claims = _claims("", request.session_ids)
        with self._database.write(run_writes.CLAIMS_LOCK) as connection:
            agent = access.find_agent(connection, caller, request.agent, *rows.RUNNERS)
            self._writer.claim(connection, agent.id, None, claims)
        return Empty()

    def list_results(
        self, request: pb.ListResultsRequest, caller: Caller
    ) -> pb.ListResultsResponse:
        reply, wanted = pb.ListResultsResponse(), _filtered(request)
        limit = request.limit if request.HasField("limit") else None
        page = wanted.limit(limit).offset(request.offset)
        with self._database.snapshot() as connection:
            experiment = rows.find_experiment(connection, caller, request.experiment_id)
            reply.total = (
                connection.scalar(wanted.with_only_columns(func.count()).order_by(None)) or 0
            )
            for id, hash, tags in (
                rows.case_rows(connection, experiment.id) if limit is None else ()
            ):
                reply.cases.add(case_id=id, hash=hash, tags=tags)
            deleted = _deleted(connection, experiment)
            if request.brief:
                brief = page.with_only_columns(
                    *runs.c["case_id", "repetition", "run_id", "outcome"]
                )
                for case, n, id, outcome in connection.execute(brief).all():
                    reply.runs.add(
                        case_id=case,
                        repetition=n,
                        run_id=id,
                        outcome=outcome,
                        deleted=id in deleted,
                    )
            else:
                results = rows.results(connection, experiment, page)
                reply.runs.extend(_result_message(result, deleted) for result in results)
        return reply

    def read_runs(self, request: pb.ReadRunsRequest, caller: Caller) -> pb.ReadRunsResponse:
        found, size = [], 0
        with self._database.snapshot() as connection:
            experiment = rows.find_experiment(connection, caller, request.experiment_id)
            for slot in self._writer.slots(connection, experiment, request.slots):
                found.append(_read_run(connection, experiment, slot))
                if (size := size + found[-1].ByteSize()) >= _MAX_REPLY_BYTES:
                    break
        return pb.ReadRunsResponse(runs=found)

    def get_run(self, request: pb.GetRunRequest, caller: Caller) -> pb.RunDetail:
        with self._database.snapshot() as connection:
            experiment = rows.find_experiment(connection, caller, request.experiment_id)
            result = rows.result_of(connection, experiment, request.run_id)
            named = pb.Slot(case_id=result.case_id, repetition=result.repetition)
            [slot] = self._writer.slots(connection, experiment, [named])
            [version] = pinned_plan(connection, experiment, result.case_id).versions
            earlier = connection.execute(
                select(*earlier_scores.c["case_hash", "outcome", "scores", "replaced_at"])
                .filter_by(experiment_id=experiment.id, run_id=request.run_id)
                .order_by(earlier_scores.c.id.desc())
            ).all()
            return pb.RunDetail(
                run=_read_run(connection, experiment, slot),
                result=_result_message(result, _deleted(connection, experiment)),
                case=jsontext.dumps(version.case),
                earlier_scores=[pb.EarlierScores(**row._asdict()) for row in earlier],
            )

    def get_scorecard(self, request: pb.ExperimentRequest, caller: Caller) -> pb.Scorecard:
        with self._database.snapshot() as connection:
            experiment = rows.find_experiment(connection, caller, request.experiment_id)
            message = rows.experiment_message(connection, experiment)
            tags = {id: tags for id, _, tags in rows.case_rows(connection, experiment.id)}
            results = rows.results(connection, experiment)
        return pb.Scorecard(experiment=message, **scorecards.scorecard(results, tags))


def _filtered(request: pb.ListResultsRequest) -> rows.Query:
    query = rows.RESULTS.filter_by(experiment_id=request.experiment_id)
    if outcomes := {check_choice(each, OUTCOMES, "outcome") for each in request.outcomes}:
        query = query.where(runs.c.outcome.in_(outcomes))
    return query.filter_by(case_id=request.case_id) if request.case_id else query


def _claims(run_id: str, session_ids: Sequence[str]) -> list[tuple[str, str]]:
    if len(session_ids) > _MAX_SESSIONS:
        raise Invalid(f"a run may claim {_MAX_SESSIONS} sessions at most")
    return [(session_id, run_id) for session_id in session_ids]


def _read_run(connection: Connection, experiment: Record, slot: int) -> pb.Run:
    content = connection.scalar(_CONTENT, {"id": experiment.id, "slot": slot})
    if content is None:
        raise NotFound(f"{experiment.id} has not recorded one of those runs")
    return run_writes.unpack(content)


def _deleted(connection: Connection, experiment: Record) -> set[str]:
    query = select(deleted_runs.c.run_id).filter_by(experiment_id=experiment.id)
    return set(connection.scalars(query))


def _result_message(result: Result, deleted: set[str]) -> pb.RunResult:
    fields = result._asdict()
    fields["scores"] = jsontext.dumps(result.scores) if result.outcome else b""
    return pb.RunResult(**fields, deleted=result.run_id in deleted)
