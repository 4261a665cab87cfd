"""Server runs: checked and queued for users, and leased to whichever gateway asks first."""

import time
from collections.abc import Sequence

from sqlalchemy import Connection, bindparam, select, update

from evalkit.domain import jsontext
from evalkit.domain.cases import Case
from evalkit.domain.errors import Conflict
from evalkit.evaluators.config import custom_names
from evalkit.evaluators.patterns import limit_every_schema_pattern
from evalkit.evaluators.scoring import needs_judge
from evalkit.harness.preflight import check_cases
from evalkit.rpc.v1 import harness_pb2 as pb
from evalkit.rpc.v1.experiments_pb2 import Experiment, FinishExperimentRequest, Setup
from evalkit.rpc.v1.options_pb2 import Empty
from evalkit.rpc.v1.scoring_pb2 import GetScoringKeysRequest, JudgeChoice
from evalkit.runs.loop import CONCURRENCY, TIMEOUT, Limits
from evalkit.services import access
from evalkit.services import experiment_rows as rows
from evalkit.services.callers import Caller
from evalkit.services.experiment_plans import Plan, current_plan, new_plan, pinned_plan
from evalkit.services.experiments import agent_to_run, begin_attempt, create, refuse_if_running
from evalkit.services.harness_calls import reopen_starts
from evalkit.services.harnesses import Harnesses
from evalkit.services.keys import Keys
from evalkit.services.scoring_keys import scoring_keys
from evalkit.storage.database import Database, Record
from evalkit.storage.tables.experiments import experiments

_WAITING = (
    select(experiments.c.id)
    .where(
        (experiments.c.status == rows.RUNNING) | (experiments.c.server_task == "stop"),
        experiments.c.server_task.is_not(None),
        experiments.c.leased_until < bindparam("now"),
    )
    .order_by(experiments.c.created_at)
)


class ServerRunService:
    def __init__(self, database: Database, keys: Keys, harnesses: Harnesses) -> None:
        self._database, self._keys, self._harnesses = database, keys, harnesses

    def start_server_run(self, request: pb.StartServerRunRequest, caller: Caller) -> Experiment:
        with self._database.snapshot() as connection:
            agent = agent_to_run(connection, caller, request.selection.agent)
            plan = new_plan(connection, caller, agent, request.selection)
        capabilities = self._harnesses.capabilities(agent)
        limit_every_schema_pattern()
        check_cases(plan.agent, capabilities, _cases(plan), request.model)
        setup = Setup(
            driver="server",
            repetitions=request.repetitions if request.HasField("repetitions") else 1,
            model=request.model or None,
            concurrency=CONCURRENCY,
            timeout=TIMEOUT,
            git_commit=request.git_commit or None,
            git_branch=request.git_branch or None,
            git_dirty=request.git_dirty,
            **capabilities.snapshot(agent.trajectory_source),
        )
        _set_limits(setup, request.options)
        with self._database.write("agents") as connection:
            if agent_to_run(connection, caller, plan.agent) != agent:
                raise Conflict(f'agent "{plan.agent}" was changed a moment ago; start again')
            self._set_judge(connection, agent, setup, _cases(plan), request.options.judge)
            return create(self._database, connection, caller, agent, plan, request.selection, setup)

    def resume_server_run(self, request: pb.ResumeServerRunRequest, caller: Caller) -> Experiment:
        with self._database.write("agents", rows.lock_of(request.experiment_id)) as connection:
            experiment, agent, setup = _ended(connection, caller, request.experiment_id)
            self._harnesses.address(agent)
            _set_limits(setup, request.options)
            cases = _cases(pinned_plan(connection, experiment))
            self._set_judge(connection, agent, setup, cases, request.options.judge)
            reopen_starts(connection, experiment.id)
            return begin_attempt(connection, caller, experiment, setup, "run")

    def evaluate_server_run(
        self, request: pb.EvaluateServerRunRequest, caller: Caller
    ) -> Experiment:
        with self._database.write("agents", rows.lock_of(request.experiment_id)) as connection:
            experiment, agent, setup = _ended(connection, caller, request.experiment_id)
            if request.refetch_trajectories:
                self._harnesses.address(agent)
            plan = current_plan(connection, caller, experiment)
            self._set_judge(connection, agent, setup, _cases(plan), request.judge)
            plan.pin(self._database, connection, experiment.id)
            task = "refetch" if request.refetch_trajectories else "rescore"
            return begin_attempt(connection, caller, experiment, setup, task)

    def take_server_run(self, request: pb.TakeServerRunRequest, caller: Caller) -> pb.Assignment:
        with self._database.read() as connection:
            waiting = connection.scalars(_WAITING, {"now": time.time_ns()}).all()
        for id in (id for id in waiting if id not in request.busy_with):
            with self._database.write(rows.lock_of(id)) as connection:
                now, this = time.time_ns(), experiments.c.id == id
                if not connection.scalar(_WAITING.where(this), {"now": now}):
                    continue  # Another gateway came first.
                taken = {
                    "attempt": experiments.c.attempt + 1,
                    "leased_until": now + rows.SERVER_LEASE,
                }
                connection.execute(update(experiments).where(this).values(taken))
                row = rows.find_experiment(connection, caller, id)
                experiment = rows.experiment_message(connection, row)
                return pb.Assignment(experiment=experiment, task=row.server_task)
        return pb.Assignment()

    def release_server_run(self, request: FinishExperimentRequest, caller: Caller) -> Empty:
        held = update(experiments).filter_by(id=request.experiment_id, attempt=request.attempt)
        with self._database.write(rows.lock_of(request.experiment_id)) as connection:
            connection.execute(held.values(leased_until=0))
        return Empty()

    def _set_judge(
        self,
        connection: Connection,
        agent: Record,
        setup: Setup,
        cases: Sequence[Case],
        given: JudgeChoice,
    ) -> None:
        """It also refuses a judge or a remote evaluator that the server could not call."""
        names = {name for case in cases for name in custom_names(case.evaluators)}
        asked = GetScoringKeysRequest(evaluators=sorted(names))
        if any(needs_judge(case.evaluators, setup.provides) for case in cases):
            earlier = jsontext.loads(setup.judge or b"null")
            choice = earlier | {"effort": earlier["effort"] or ""} if earlier else {}
            asked.judge.CopyFrom(JudgeChoice(**choice))
            asked.judge.MergeFrom(given)
        found = scoring_keys(connection, self._keys, agent, asked)
        if found.HasField("judge"):
            judge = {"model": found.judge.model, "base_url": found.judge.base_url}
            setup.judge = jsontext.dumps(judge | {"effort": found.judge.effort or None})


def _cases(plan: Plan) -> list[Case]:
    return [version.case for version in plan.versions]


def _ended(connection: Connection, caller: Caller, id: str) -> tuple[Record, Record, Setup]:
    """A server run that is not running, with its agent and its setup."""
    experiment = rows.find_experiment(connection, caller, id, *rows.RUNNERS)
    setup = Setup.FromString(experiment.setup)
    if setup.driver != "server":
        raise Conflict(f"{id} is no server run; go on with it from the machine that ran it")
    refuse_if_running(experiment)
    return experiment, agent_to_run(connection, caller, access.ref_of(experiment)), setup


def _set_limits(setup: Setup, options: pb.RunOptions) -> None:
    for name in ("concurrency", "timeout", "max_cost"):
        if options.HasField(name):
            setattr(setup, name, getattr(options, name))
    Limits(setup.concurrency, setup.timeout, setup.max_cost if setup.HasField("max_cost") else None)
