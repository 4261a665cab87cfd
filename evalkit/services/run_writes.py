"""Stores the runs that a run loop reports."""

import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple, get_args

import zstandard
from sqlalchemy import ColumnElement, Connection, Table, bindparam, delete, insert, select

from evalkit.domain import failures, jsontext, trajectories
from evalkit.domain.defaults import MAX_SESSION_ID
from evalkit.domain.errors import Conflict, Invalid
from evalkit.domain.names import check_choice, stored_id
from evalkit.domain.runs import Status, outcome_of
from evalkit.domain.scores import scores_from_json
from evalkit.domain.terminal import one_line
from evalkit.rpc.v1 import experiments_pb2 as pb
from evalkit.services import run_index
from evalkit.services.recorded_runs import Recorded, RecordedRuns, facts_of
from evalkit.storage.database import Database, Record, run_prepared
from evalkit.storage.tables.claims import session_claims
from evalkit.storage.tables.experiments import (
    deleted_runs,
    earlier_scores,
    experiment_cases,
    run_contents,
    runs,
)

MAX_BATCH = 1000
CLAIMS_LOCK = run_index.CLAIMS_LOCK

_MAX_TOKENS = 1 << 40
"""Far above any real run, and low enough that an experiment's sum fits 64 bits."""


class Prepared(NamedTuple):
    run: pb.Run
    outcome: str | None
    usage: tuple[int | None, int | None, int | None, float | None]
    content: bytes
    failed_tool: str | None
    listed: Recorded


def prepare(sent: Sequence[pb.Run]) -> list[Prepared]:
    """All that can be checked and worked out before the write lock is taken."""
    compress = zstandard.ZstdCompressor(level=1).compress
    prepared = []
    for run in sent:
        run.status = check_choice(run.status or "completed", get_args(Status), "run status")
        check_ids([run.run_id, *run.session_ids])
        scores = scores_from_json(jsontext.loads(run.scores)) if run.scores else None
        outcome = None if scores is None else outcome_of(run.status, scores)
        content = compress(run.SerializeToString())
        usage, tool = _usage(run), _failed_tool(run, outcome)
        prepared.append(Prepared(run, outcome, usage, content, tool, facts_of(run, outcome)))
    return prepared


def unpack(content: bytes) -> pb.Run:
    return pb.Run.FromString(zstandard.decompress(content))


def check_ids(ids: Iterable[str]) -> None:
    if not all(0 < len(id) <= MAX_SESSION_ID for id in ids):
        raise Invalid(f"a run's or session's id must have from 1 to {MAX_SESSION_ID} characters")


def _usage(run: pb.Run) -> tuple[Any, Any, Any, Any]:
    # A sum over part of a run's calls would pass for the whole. A crash's is all there will be.
    if not run.trajectory or (run.missing_evidence and run.status == "completed"):
        return None, None, None, None
    with _reading_trajectory(run):
        _, *tokens, cost = trajectories.totals(jsontext.loads(run.trajectory))
        prompt, completion, cached = (
            int(count) if count is not None and 0 <= count < _MAX_TOKENS else None
            for count in tokens
        )
        return prompt, completion, cached, None if cost is None else float(cost)


def _failed_tool(run: pb.Run, outcome: str | None) -> str | None:
    if not run.trajectory or outcome not in ("failed", "agent_error"):
        return None
    with _reading_trajectory(run):
        return failures.failed_tool(jsontext.loads(run.trajectory))


@contextmanager
def _reading_trajectory(run: pb.Run) -> Iterator[None]:
    try:
        yield
    except (AttributeError, KeyError, OverflowError, TypeError, ValueError):
        raise Invalid(f"the trajectory of run {run.run_id} is not ATIF") from None


class RunWriter:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._recorded = RecordedRuns(database)
        among = database.among
        self._positions = select(*experiment_cases.c["case_id", "position"]).where(
            _of_experiment(experiment_cases), among(experiment_cases.c.case_id, "keys")
        )
        same_run = _of_experiment(deleted_runs), deleted_runs.c.run_id == runs.c.run_id
        self._existing = select(
            *runs.c["slot", "run_id", "outcome", "scores", "case_hash"],
            select(deleted_runs).where(*same_run).exists().label("deleted"),
        ).where(_of_experiment(runs), among(runs.c.slot, "keys"))
        self._deletes = [
            delete(table).where(_of_experiment(table), among(table.c.slot, "keys"))
            for table in (runs, run_contents)
        ]
        self._claims = select(session_claims).where(
            session_claims.c.agent_id == bindparam("agent"),
            among(session_claims.c.session_id, "keys"),
        )

    def slots(
        self, connection: Connection, experiment: Record, named: Sequence[pb.Run | pb.Slot]
    ) -> list[int]:
        if len(named) > MAX_BATCH:
            raise Invalid(f"one call takes {MAX_BATCH:,} runs at most")
        keys = list({each.case_id for each in named})
        positions = dict(run_prepared(connection, self._positions, id=experiment.id, keys=keys))
        for each in named:
            if each.case_id not in positions or not 0 < each.repetition <= experiment.repetitions:
                raise Invalid(
                    f'{experiment.id} has no repetition {each.repetition} of "{each.case_id}"'
                )
        return [positions[n.case_id] * experiment.repetitions + n.repetition - 1 for n in named]

    def write(
        self, connection: Connection, experiment: Record, batch: Sequence[Prepared]
    ) -> list[pb.Run]:
        """Return the runs that were stored."""
        slots = self.slots(connection, experiment, [each.run for each in batch])
        by_slot = dict(zip(slots, batch, strict=True))
        replaced = []
        for old in run_prepared(connection, self._existing, id=experiment.id, keys=slots):
            if _replaces(by_slot[old.slot], old):
                replaced.append(old)
            else:
                del by_slot[old.slot]
        if replaced:
            _keep_earlier_scores(connection, experiment.id, replaced, by_slot)
            for statement in self._deletes:
                keys = [old.slot for old in replaced]
                run_prepared(connection, statement, id=experiment.id, keys=keys)
        rows = [_row(experiment.id, slot, each) for slot, each in by_slot.items()]
        self._database.insert_rows(connection, runs, runs.c.keys(), rows)
        contents = [(experiment.id, slot, each.content) for slot, each in by_slot.items()]
        self._database.insert_rows(connection, run_contents, run_contents.c.keys(), contents)
        written = [(each.run, each.listed) for each in by_slot.values()]
        self._recorded.write(connection, experiment, written)
        # A session that has a run's id is that run, even if the run does not name it.
        own = [(run.run_id, run.run_id) for run, _ in written if run.run_id not in run.session_ids]
        if own:
            self.claim(connection, experiment.agent_id, experiment.id, own)
        return [run for run, _ in written]

    def claim(
        self,
        connection: Connection,
        agent_id: int,
        experiment_id: str | None,
        claims: Sequence[tuple[str, str]],
    ) -> list[pb.TakenSession]:
        """Give each session to its run, unless another has it. Hold the lock `CLAIMS_LOCK`."""
        claims = [(stored_id(session_id), run_id) for session_id, run_id in claims]
        keys = [session_id for session_id, _ in claims]
        owners = {
            row.session_id: (row.experiment_id, row.run_id)
            for row in run_index.by_keys(connection, self._claims, agent_id, keys)
        }
        new, taken = [], []
        for session_id, run_id in claims:
            if session_id not in owners:
                owners[session_id] = experiment_id, run_id
                new.append((agent_id, session_id, experiment_id, run_id))
            elif owners[session_id] != (experiment_id, run_id):
                owner = owners[session_id][1]
                taken.append(
                    pb.TakenSession(session_id=session_id, run_id=run_id, owner_run_id=owner)
                )
        columns = ("agent_id", "session_id", "experiment_id", "run_id")
        self._database.insert_rows(connection, session_claims, columns, new)
        run_index.sessions_changed(self._database, connection, agent_id, [row[1] for row in new])
        return taken


def _of_experiment(table: Table) -> ColumnElement[bool]:
    return table.c.experiment_id == bindparam("id")


def _replaces(new: Prepared, old: Record) -> bool:
    if new.run.run_id == old.run_id:
        # A repeated call may arrive after the run has been scored.
        return not old.deleted and (new.outcome is not None or old.outcome is None)
    if old.outcome not in (None, "incomplete"):
        raise Conflict(
            f'repetition {new.run.repetition} of "{new.run.case_id}" already has a verdict, '
            "and is never run again"
        )
    return True


def _keep_earlier_scores(
    connection: Connection, experiment_id: str, replaced: list[Record], by_slot: dict[int, Prepared]
) -> None:
    changed = [
        {
            "run_id": old.run_id,
            "case_hash": old.case_hash,
            "outcome": old.outcome,
            "scores": old.scores,
        }
        for old in replaced
        if old.scores and old.scores != by_slot[old.slot].run.scores
    ]
    if changed:
        shared = {"experiment_id": experiment_id, "replaced_at": time.time_ns()}
        connection.execute(insert(earlier_scores), [row | shared for row in changed])


def _row(experiment_id: str, slot: int, prepared: Prepared) -> tuple[Any, ...]:
    run = prepared.run
    return (
        experiment_id,
        slot,
        run.case_id,
        run.repetition,
        run.run_id,
        run.case_hash,
        prepared.outcome,
        one_line(run.error.partition("\n")[0], 500),
        run.duration_seconds,
        *prepared.usage,
        run.scores or None,
        # No later span could change an agent's error.
        run.spans if run.traced and prepared.outcome and run.status == "completed" else None,
        run.started_at or None,
        prepared.failed_tool,
        run.doubtful_seconds,
    )
