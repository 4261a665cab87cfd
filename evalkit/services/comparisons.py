"""Comparisons and gates. Both only read, each from one snapshot."""

from sqlalchemy import Connection, select

from evalkit.domain import gates, jsontext
from evalkit.domain.comparisons import comparison
from evalkit.domain.divergence import divergences
from evalkit.domain.errors import Invalid, NotFound
from evalkit.domain.failures import failure_groups
from evalkit.domain.jsontext import Json
from evalkit.domain.pairing import Pairing, Side, pair_cases
from evalkit.domain.runs import Run
from evalkit.domain.thresholds import read_thresholds
from evalkit.evaluators.scoring import unlike_evaluators
from evalkit.rpc.v1 import comparisons_pb2 as pb
from evalkit.rpc.v1.experiments_pb2 import Setup
from evalkit.services import experiment_rows as rows
from evalkit.services import run_writes
from evalkit.services.baselines import find_baseline
from evalkit.services.callers import Caller
from evalkit.services.cases import stored_cases
from evalkit.storage.database import Database, Record
from evalkit.storage.tables.experiments import experiment_cases, run_contents, runs

_LISTED = 100
_TRACED = 20
"""Regressed cases whose trajectories are read."""


class ComparisonService:
    def __init__(self, database: Database) -> None:
        self._database = database

    def compare_experiments(
        self, request: pb.CompareExperimentsRequest, caller: Caller
    ) -> pb.Comparison:
        limit = request.limit if request.HasField("limit") else _LISTED
        with self._database.snapshot() as connection:
            new = rows.find_experiment(connection, caller, request.experiment_id)
            base = find_baseline(connection, caller, request.base, new)
            sides = _side(connection, base), _side(connection, new)
            found = comparison(*sides, _pair(connection, *sides), limit)
            return _message(connection, base, new, found)

    def compare_runs(
        self, request: pb.CompareRunsRequest, caller: Caller
    ) -> pb.CompareRunsResponse:
        with self._database.snapshot() as connection:
            new = rows.find_experiment(connection, caller, request.experiment_id)
            base = rows.find_experiment(connection, caller, request.base_experiment_id)
            found = divergences(
                _run(connection, base, request.base_run_id), _run(connection, new, request.run_id)
            )
        return pb.CompareRunsResponse(divergences=found)

    def gate_experiment(self, request: pb.GateExperimentRequest, caller: Caller) -> pb.Gate:
        compared = None
        with self._database.snapshot() as connection:
            experiment = rows.find_experiment(connection, caller, request.experiment_id)
            wanted = _thresholds(request.thresholds)
            side = _side(connection, experiment)
            tags = {id: tags for id, _, tags in rows.case_rows(connection, experiment.id)}
            checks = [
                gates.completeness(side, experiment.current_status),
                *gates.pass_rates(wanted, side, tags),
                *gates.ceilings(wanted, side.results),
            ]
            if "baseline" in wanted:
                baseline = find_baseline(connection, caller, wanted["baseline"], experiment)
                if baseline.id == experiment.id:
                    raise Invalid(
                        f"{experiment.id} cannot be its own baseline; name an earlier one"
                    )
                base = _side(connection, baseline)
                pairing = _pair(connection, base, side)
                found = comparison(base, side, pairing, _LISTED)
                checks += (
                    gates.same_evaluators(base, side),
                    gates.no_regression(base, side, pairing, found),
                )
                compared = _message(connection, baseline, experiment, found)
            status = gates.status_of(checks)
            return pb.Gate(
                status=status,
                passed=status == gates.PASSED,
                checks=[check._asdict() for check in checks],
                experiment=rows.experiment_message(connection, experiment),
                failure_groups=failure_groups(side.results, _LISTED),
                comparison=compared,
            )


def _thresholds(given: pb.Thresholds) -> Json:
    if wanted := read_thresholds({field.name: value for field, value in given.ListFields()}):
        return wanted
    raise Invalid(
        "the gate has nothing to check; give a threshold such as --min-pass-rate 0.9 or "
        "--baseline branch:main, or add a `gate:` section to evalkit.yaml"
    )


def _side(connection: Connection, experiment: Record) -> Side:
    pinned = select(*experiment_cases.c["case_id", "hash"]).filter_by(experiment_id=experiment.id)
    hashes: dict[str, str] = dict(
        connection.execute(pinned.order_by(experiment_cases.c.position)).all()
    )
    judge = jsontext.loads(Setup.FromString(experiment.setup).judge or b"null")
    results = rows.results(connection, experiment)
    return Side(experiment.id, experiment.repetitions, judge, hashes, results)


def _pair(connection: Connection, base: Side, new: Side) -> Pairing:
    """Agents that have overlays of their own still answer the same base cases."""
    old, now = experiment_cases.alias("old_cases"), experiment_cases.alias("new_cases")
    pins = [side.c[name] for side in (old, now) for name in ("version_id", "overlay_version_id")]
    query = select(*pins).where(
        old.c.experiment_id == base.id,
        now.c.experiment_id == new.id,
        old.c.case_id == now.c.case_id,
        old.c.hash != now.c.hash,
        old.c.overlay_version_id.is_not(None) | now.c.overlay_version_id.is_not(None),
    )
    found = connection.execute(query).all()
    stored = stored_cases(connection, {id for row in found for id in row if id is not None})
    overlaid = {}
    for first, first_overlay, second, second_overlay in found:
        case = stored[first]
        if first == second or case.content_hash() == stored[second].content_hash():
            before, after = (
                (case if overlay is None else case.overlaid(stored[overlay].evaluators)).evaluators
                for overlay in (first_overlay, second_overlay)
            )
            overlaid[case.id] = unlike_evaluators(before, after)
    return pair_cases(base, new, overlaid)


def _message(connection: Connection, base: Record, new: Record, found: Json) -> pb.Comparison:
    for case in found["regressed"][:_TRACED]:
        case["divergences"] = divergences(
            _run(connection, base, case["base"]["run_id"]),
            _run(connection, new, case["new"]["run_id"]),
        )
    return pb.Comparison(
        base=rows.experiment_message(connection, base),
        new=rows.experiment_message(connection, new),
        **found,
    )


def _run(connection: Connection, experiment: Record, run_id: str) -> Run:
    """With only what `divergences` reads."""
    slot = select(runs.c.slot).filter_by(experiment_id=experiment.id, run_id=run_id).limit(1)
    query = select(run_contents.c.content).filter_by(experiment_id=experiment.id)
    content = connection.scalar(query.where(run_contents.c.slot == slot.scalar_subquery()))
    if content is None:
        raise NotFound(f'{experiment.id} has no run "{run_id}"')
    run = run_writes.unpack(content)
    return Run(
        run.case_id,
        run.repetition,
        run.run_id,
        error=run.error,
        answer=run.answer,
        output=jsontext.loads(run.output or b"null"),
        trajectory=jsontext.loads(run.trajectory or b"null"),
    )
