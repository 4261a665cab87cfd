"""Puts experiments' runs in their agent's list of runs."""

import time
from collections.abc import Sequence
from typing import Any

import msgspec
from sqlalchemy import Connection, bindparam, delete, select

from evalkit.domain import imported, jsontext
from evalkit.domain.defaults import MAX_TEXT
from evalkit.domain.errors import Invalid
from evalkit.domain.scores import Verdict, verdicts_in
from evalkit.rpc.v1 import experiments_pb2 as pb
from evalkit.services import run_index
from evalkit.storage.database import Database, Record, run_prepared
from evalkit.storage.tables.datasets import case_versions
from evalkit.storage.tables.experiments import experiment_cases
from evalkit.storage.tables.runs import recorded_runs


class Recorded(msgspec.Struct, array_like=True, gc=False):
    """What the list needs of a run. Its sessions give the rest."""

    case_id: str
    repetition: int
    duration_seconds: float
    failed: bool
    answer: str
    outcome: str | None
    verdicts: dict[str, Verdict]
    own: imported.Imported | None = None
    """From the trajectory that the agent returned, if it did."""
    question: str = ""


decode_recorded = msgspec.msgpack.Decoder(Recorded).decode


def facts_of(run: pb.Run, outcome: str | None) -> Recorded:
    output = run.output[: MAX_TEXT * 4].decode(errors="ignore")
    facts = Recorded(
        run.case_id,
        run.repetition,
        run.duration_seconds,
        run.status != "completed",
        (run.answer or output)[:MAX_TEXT],
        outcome,
        _verdicts(run.scores),
    )
    if run.trajectory and not run.traced and (document := imported.read_document(run.trajectory)):
        facts.own = imported.digest_document(document)
        facts.question = imported.first_question(document)[:MAX_TEXT]
    return facts


def _verdicts(scores: bytes) -> dict[str, Verdict]:
    try:
        return verdicts_in(scores) if scores else {}
    except msgspec.ValidationError as error:
        raise Invalid(f"a run's scores are not valid: {error}") from None


class RecordedRuns:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._delete = (
            delete(recorded_runs)
            .where(run_index.among_keys(database, recorded_runs.c.run_id))
            .returning(recorded_runs.c.started_at)
        )
        self._cases = (
            select(experiment_cases.c.case_id, case_versions.c.content)
            .join(case_versions, case_versions.c.id == experiment_cases.c.version_id)
            .where(experiment_cases.c.experiment_id == bindparam("id"))
            .where(database.among(experiment_cases.c.case_id, "keys"))
        )

    def write(
        self, connection: Connection, experiment: Record, runs: Sequence[tuple[pb.Run, Recorded]]
    ) -> None:
        """A run replaces any that has its id. Hold the lock `CLAIMS_LOCK`."""
        if not runs:
            return
        agent_id, now, rows = experiment.agent_id, time.time_ns(), {}
        keys = list({run.case_id for run, _ in runs})
        cases = dict(run_prepared(connection, self._cases, id=experiment.id, keys=keys))
        for run, facts in runs:
            facts.question = facts.question or _question(cases[run.case_id])
            encoded = msgspec.msgpack.encode(facts)
            rows[run.run_id] = (run.run_id, agent_id, experiment.id, run.started_at or now, encoded)
        old = run_index.by_keys(connection, self._delete, agent_id, rows)
        new = list(rows.values())
        self._database.insert_rows(connection, recorded_runs, recorded_runs.c.keys(), new)
        starts = [row.started_at for row in old] + [row[3] for row in new]
        run_index.runs_changed(self._database, connection, agent_id, starts)


def _question(case: bytes) -> str:
    given: Any = jsontext.loads(case)["input"]
    if isinstance(given, dict) and len(given) == 1:
        [given] = given.values()
    return jsontext.as_text(given)[:MAX_TEXT]
