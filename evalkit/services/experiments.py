"""An experiment's life: planned, created, claimed again, finished or cancelled."""

import secrets
import time
from typing import Any

from sqlalchemy import Connection, insert, update

from evalkit.domain.defaults import MAX_RUNS, MAX_TEXT
from evalkit.domain.errors import Conflict, Invalid
from evalkit.domain.names import check_choice
from evalkit.domain.transcript import shorten
from evalkit.rpc.v1 import experiments_pb2 as pb
from evalkit.services import access
from evalkit.services import experiment_rows as rows
from evalkit.services.callers import Caller
from evalkit.services.cases import find_dataset
from evalkit.services.experiment_plans import Plan, current_plan, narrowing, new_plan, pinned_plan
from evalkit.services.harness_calls import reopen_starts
from evalkit.services.reported import check_judge
from evalkit.storage.database import Database, Record
from evalkit.storage.tables.experiments import experiments

CLIENT_DRIVERS = ("sdk", "local")

_MAX_PAGE = 1000
_MAX_SETUP_BYTES = 64 << 10
"""Every list of experiments repeats it."""


class ExperimentService:
    def __init__(self, database: Database) -> None:
        self._database = database

    def plan_experiment(self, request: pb.Selection, caller: Caller) -> pb.Plan:
        with self._database.snapshot() as connection:
            agent = agent_to_run(connection, caller, request.agent)
            return new_plan(connection, caller, agent, request).message(connection)

    def create_experiment(
        self, request: pb.CreateExperimentRequest, caller: Caller
    ) -> pb.Experiment:
        check_choice(request.setup.driver, CLIENT_DRIVERS, "driver")
        check_judge(request.setup.judge)
        with self._database.write("agents") as connection:
            agent = agent_to_run(connection, caller, request.selection.agent)
            plan = new_plan(connection, caller, agent, request.selection)
            plan.check(request.digest)
            asked = request.selection
            return create(self._database, connection, caller, agent, plan, asked, request.setup)

    def list_experiments(
        self, request: pb.ListExperimentsRequest, caller: Caller
    ) -> pb.ListExperimentsResponse:
        limit = request.limit if request.HasField("limit") else 50
        if not 0 < limit <= _MAX_PAGE:
            raise Invalid(f"limit must be from 1 to {_MAX_PAGE:,}")
        query = rows.EXPERIMENTS.where(access.readable_by(caller))
        if request.git_branch:
            query = query.where(experiments.c.git_branch == request.git_branch)
        if request.status:
            check_choice(request.status, rows.STATUSES, "status")
            query = query.where(rows.STATUS.in_([request.status]))
        with self._database.read() as connection:
            if request.agent:
                agent = access.find_agent(connection, caller, request.agent)
                query = query.where(experiments.c.agent_id == agent.id)
            if request.dataset:
                dataset = find_dataset(connection, caller, request.dataset)
                query = query.where(experiments.c.dataset_id == dataset.id)
            query = query.order_by(experiments.c.created_at.desc(), experiments.c.id)
            found = connection.execute(query.limit(limit + 1).offset(request.offset)).all()
            return pb.ListExperimentsResponse(
                experiments=[rows.experiment_message(connection, row) for row in found[:limit]],
                next_offset=request.offset + limit if len(found) > limit else None,
            )

    def get_experiment(self, request: pb.ExperimentRequest, caller: Caller) -> pb.Experiment:
        with self._database.snapshot() as connection:
            experiment = rows.find_experiment(connection, caller, request.experiment_id)
            return rows.experiment_message(connection, experiment)

    def get_plan(self, request: pb.GetPlanRequest, caller: Caller) -> pb.Plan:
        with self._database.snapshot() as connection:
            experiment = rows.find_experiment(connection, caller, request.experiment_id)
            if request.current:
                return current_plan(connection, caller, experiment).message(connection)
            return pinned_plan(connection, experiment).message(connection)

    def claim_experiment(self, request: pb.ClaimExperimentRequest, caller: Caller) -> pb.Experiment:
        id = request.experiment_id
        check_judge(request.judge)
        with self._database.write("agents", rows.lock_of(id)) as connection:
            experiment = rows.find_experiment(connection, caller, id, *rows.RUNNERS)
            setup = pb.Setup.FromString(experiment.setup)
            if request.rescore:
                refuse_if_running(experiment)
                plan = current_plan(connection, caller, experiment)
                plan.check(request.digest)
                plan.pin(self._database, connection, id)
            elif setup.driver == "server":
                raise Conflict(f"{id} is a server run; go on with `evalkit run --resume {id}`")
            else:
                reopen_starts(connection, id)
            setup.judge = request.judge or setup.judge
            setup.python_evaluators[:] = request.python_evaluators
            return begin_attempt(connection, caller, experiment, setup, None)

    def finish_experiment(
        self, request: pb.FinishExperimentRequest, caller: Caller
    ) -> pb.Experiment:
        id = request.experiment_id
        with self._database.write(rows.lock_of(id)) as connection:
            experiment = rows.find_attempt(connection, caller, id, request.attempt)
            totals = rows.count_totals(connection, id)
            scored = sum(totals["outcomes"].values())
            changes = {"totals": totals, "finished_at": time.time_ns()}
            if experiment.server_task == "stop":
                changes["server_task"] = "run"
            if experiment.status == rows.RUNNING:
                unfinished = scored < experiment.cases * experiment.repetitions
                reason = request.stop_reason or ("some runs were never made" if unfinished else "")
                status = rows.INTERRUPTED if reason else rows.COMPLETED
                changes |= {"status": status, "stop_reason": shorten(reason, MAX_TEXT)}
            return _change(connection, caller, id, **changes)

    def cancel_experiment(self, request: pb.ExperimentRequest, caller: Caller) -> pb.Experiment:
        id = request.experiment_id
        with self._database.write(rows.lock_of(id)) as connection:
            experiment = rows.find_experiment(connection, caller, id, *rows.RUNNERS)
            if experiment.status == rows.COMPLETED:
                raise Conflict(f"{id} has already completed")
            # If no gateway holds it now, the next one stops what is running on the harness.
            task = "stop" if experiment.server_task == "run" else experiment.server_task
            return _change(
                connection,
                caller,
                id,
                status=rows.CANCELLED,
                server_task=task,
                stop_reason=f"{caller.username} cancelled it",
                finished_at=experiment.finished_at or time.time_ns(),
            )


def create(
    database: Database,
    connection: Connection,
    caller: Caller,
    agent: Record,
    plan: Plan,
    asked: pb.Selection,
    setup: pb.Setup,
) -> pb.Experiment:
    """Hold the lock "agents", which keeps the trajectory source from changing meanwhile."""
    if not 0 < len(plan.versions) * setup.repetitions <= MAX_RUNS:
        raise Invalid(
            f"an experiment holds from 1 to {MAX_RUNS:,} runs, not {len(plan.versions):,} "
            f"cases times {setup.repetitions:,} repetitions"
        )
    id = f"exp_{secrets.token_hex(6)}"
    connection.execute(
        insert(experiments).values(
            id=id,
            agent_id=agent.id,
            dataset_id=plan.dataset.id,
            dataset_version=plan.dataset.version,
            user_id=caller.user_id,
            split=asked.split,
            narrowing=narrowing(asked),
            cases=len(plan.versions),
            repetitions=setup.repetitions,
            git_branch=setup.git_branch or None,
            trajectory_source=agent.trajectory_source,
            mapping_version=agent.mapping_version,
            created_at=time.time_ns(),
            **_attempt(1, setup, "run" if setup.driver == "server" else None),
        )
    )
    plan.pin(database, connection, id)
    return rows.experiment_message(connection, rows.find_experiment(connection, caller, id))


def begin_attempt(
    connection: Connection,
    caller: Caller,
    experiment: Record,
    setup: pb.Setup,
    server_task: str | None,
) -> pb.Experiment:
    """Shuts out the earlier ones. With no `server_task` the caller holds it."""
    attempt = _attempt(experiment.attempt + 1, setup, server_task)
    return _change(connection, caller, experiment.id, totals=None, finished_at=None, **attempt)


def _attempt(number: int, setup: pb.Setup, server_task: str | None) -> dict[str, Any]:
    if setup.ByteSize() > _MAX_SETUP_BYTES:
        raise Invalid(
            "an experiment's model, judge, git details and evaluator names may have "
            f"{_MAX_SETUP_BYTES >> 10} KiB in all; shorten them"
        )
    return {
        "attempt": number,
        "setup": setup.SerializeToString(),
        "status": rows.RUNNING,
        "stop_reason": "",
        "server_task": server_task,
        "leased_until": 0 if server_task else time.time_ns() + rows.LEASE,
    }


def refuse_if_running(experiment: Record) -> None:
    if experiment.current_status == rows.RUNNING:
        id = experiment.id
        raise Conflict(
            f"{id} is still running; wait for it, or run `evalkit experiments cancel {id}`"
        )


def agent_to_run(connection: Connection, caller: Caller, ref: str) -> Record:
    agent = access.find_agent(connection, caller, ref, *rows.RUNNERS)
    access.require_active(agent)
    return agent


def _change(connection: Connection, caller: Caller, id: str, **changes: Any) -> pb.Experiment:
    connection.execute(update(experiments).where(experiments.c.id == id).values(changes))
    return rows.experiment_message(connection, rows.find_experiment(connection, caller, id))
