"""Finds experiments and reads their results, for every service that needs them."""

import time
from typing import Any, TypeAlias

import msgspec
from sqlalchemy import (
    ColumnElement,
    Connection,
    Select,
    bindparam,
    case,
    func,
    select,
)

from evalkit.domain import scorecards
from evalkit.domain.errors import Conflict, NotFound
from evalkit.domain.jsontext import Json
from evalkit.domain.scorecards import Result
from evalkit.domain.scores import Scores
from evalkit.domain.times import SECOND
from evalkit.rpc.v1 import experiments_pb2 as pb
from evalkit.services import access
from evalkit.services.callers import SERVER, Caller
from evalkit.storage.database import Record
from evalkit.storage.tables import Time
from evalkit.storage.tables.agents import agents
from evalkit.storage.tables.claims import session_claims
from evalkit.storage.tables.datasets import datasets
from evalkit.storage.tables.experiments import experiment_cases, experiments, runs
from evalkit.storage.tables.identity import users, workspaces
from evalkit.storage.tables.sessions import sessions

RUNNING, COMPLETED, CANCELLED, INTERRUPTED = STATUSES = (
    "running",
    "completed",
    "cancelled",
    "interrupted",
)
LEASE = 30 * SECOND
"""How long a running experiment may go unheard."""
SERVER_LEASE = 10 * SECOND
"""The same for a server run, which another gateway then takes over."""

RUNNERS = (access.WRITER, access.REVIEWER)

STATUS: ColumnElement[str] = case(
    (
        (experiments.c.status == RUNNING)
        & experiments.c.server_task.is_(None)
        & (experiments.c.leased_until < bindparam("now", callable_=time.time_ns, type_=Time)),
        INTERRUPTED,
    ),
    else_=experiments.c.status,
)

_dataset_workspaces = workspaces.alias("dataset_workspaces")
EXPERIMENTS = (
    select(
        experiments,
        STATUS.label("current_status"),
        agents.c.name,
        workspaces.c.name.label("workspace"),
        datasets.c.name.label("dataset"),
        _dataset_workspaces.c.name.label("dataset_workspace"),
        users.c.username,
    )
    .join_from(experiments, agents)
    .join(workspaces, agents.c.workspace_id == workspaces.c.id)
    .join(datasets, experiments.c.dataset_id == datasets.c.id)
    .join(_dataset_workspaces, datasets.c.workspace_id == _dataset_workspaces.c.id)
    .join(users, experiments.c.user_id == users.c.id)
)
_EXPERIMENT = EXPERIMENTS.where(experiments.c.id == bindparam("id"))

Query: TypeAlias = Select[*tuple[Any, ...]]

RESULTS: Query = select(
    *(runs.c[name] for name in Result._fields if name != "stale"), runs.c.scored_spans
).order_by(runs.c.slot)

_FEW = 200
_decode_tags = msgspec.json.Decoder(list[str]).decode
_decode_scores = msgspec.json.Decoder(Scores).decode


def find_experiment(connection: Connection, caller: Caller, id: str, *roles: str) -> Record:
    """A row of `EXPERIMENTS`, if the caller holds one of `roles` (by default any) by its agent."""
    experiment = connection.execute(_EXPERIMENT, {"id": id}).first()
    if experiment is None:
        raise NotFound(f'there is no experiment "{id}"; see `evalkit experiments list`')
    access.find_workspace(connection, caller, experiment.workspace, *(roles or access.ANY_ROLE))
    return experiment


def find_attempt(connection: Connection, caller: Caller, id: str, attempt: int) -> Record:
    """The same, for whoever holds the latest attempt."""
    experiment = find_experiment(connection, caller, id, *RUNNERS)
    if experiment.attempt != attempt or bool(experiment.server_task) != (caller is SERVER):
        raise Conflict(f"{id} was resumed elsewhere, so this attempt has stopped")
    return experiment


def lock_of(experiment_id: str) -> str:
    return f"experiment {experiment_id}"


def refuse_while_running(connection: Connection, agent_id: int, what: str) -> None:
    query = select(experiments.c.id).where(experiments.c.agent_id == agent_id, STATUS == RUNNING)
    if id := connection.scalar(query.limit(1)):
        raise Conflict(
            f"{what} cannot change while experiment {id} is running; wait for it, or run "
            f"`evalkit experiments cancel {id}`"
        )


def count_totals(connection: Connection, experiment_id: str) -> Json:
    query = select(runs.c.case_id, runs.c.outcome).where(runs.c.experiment_id == experiment_id)
    return scorecards.totals(connection.execute(query).all())


def experiment_message(connection: Connection, row: Record) -> pb.Experiment:
    totals = row.totals or count_totals(connection, row.id)
    planned = row.cases * row.repetitions
    lapsed = row.current_status != row.status
    return pb.Experiment(
        experiment_id=row.id,
        agent=access.ref_of(row),
        dataset=f"{row.dataset}@{row.dataset_workspace}",
        status=row.current_status,
        stop_reason="its driver stopped reporting" if lapsed else row.stop_reason,
        cases=row.cases,
        planned_runs=planned,
        pending=planned - sum(totals["outcomes"].values()),
        setup=pb.Setup.FromString(row.setup),
        split=row.split,
        dataset_version=row.dataset_version,
        trajectory_source=row.trajectory_source,
        mapping_version=row.mapping_version,
        username=row.username,
        attempt=row.attempt,
        created_at=row.created_at,
        finished_at=row.finished_at,
        **totals,
    )


def case_rows(connection: Connection, experiment_id: str) -> list[tuple[str, str, list[str]]]:
    """Each pinned case's id, hash and tags."""
    query = select(*experiment_cases.c["case_id", "hash", "tags"]).order_by(
        experiment_cases.c.position
    )
    rows = connection.execute(query.where(experiment_cases.c.experiment_id == experiment_id))
    return [(case_id, hash, _decode_tags(tags)) for case_id, hash, tags in rows.all()]


def results(connection: Connection, experiment: Record, query: Query = RESULTS) -> list[Result]:
    """Every recorded run, by case and then repetition, unless `query` narrows `RESULTS`."""
    found = connection.execute(query.filter_by(experiment_id=experiment.id)).all()
    held = _spans_held(experiment)
    if len(found) <= _FEW:
        held = held.where(session_claims.c.run_id.in_([row.run_id for row in found]))
    traced = any(row[-1] is not None for row in found)
    spans = dict(connection.execute(held).all()) if traced else {}
    return [
        Result._make(
            (
                *row[:-2],
                _decode_scores(row[-2]) if row[-2] else {},
                row[-1] is not None and spans.get(row[2], 0) > row[-1],
            )
        )
        for row in map(tuple, found)
    ]


def result_of(connection: Connection, experiment: Record, run_id: str) -> Result:
    if found := results(connection, experiment, RESULTS.filter_by(run_id=run_id)):
        return found[0]
    raise NotFound(f'{experiment.id} has no run "{run_id}"')


def _spans_held(experiment: Record) -> Select[str, int]:
    same_session = (sessions.c.agent_id == session_claims.c.agent_id) & (
        sessions.c.session_id == session_claims.c.session_id
    )
    return (
        select(session_claims.c.run_id, func.sum(sessions.c.spans))
        .join_from(session_claims, sessions, same_session)
        .where(session_claims.c.experiment_id == experiment.id)
        .group_by(session_claims.c.run_id)
    )
