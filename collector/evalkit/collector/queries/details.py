"""All that is known of a run, apart from its spans."""

from collections.abc import Sequence
from functools import cache
from typing import Any

from sqlalchemy import bindparam, select

from evalkit.collector.queries.listed import Listed, RunReader
from evalkit.collector.queries.runs import run_summary
from evalkit.domain import jsontext
from evalkit.rpc.v1 import experiments_pb2
from evalkit.rpc.v1 import sessions_pb2 as pb
from evalkit.services import cases, run_writes
from evalkit.services.run_index import among_keys
from evalkit.storage.database import Database, run_prepared
from evalkit.storage.tables.experiments import experiment_cases, run_contents, runs
from evalkit.storage.tables.runs import feedback, online_scores

_RECORD = (
    select(run_contents.c.content, *experiment_cases.c["version_id", "overlay_version_id"])
    .join_from(
        runs,
        run_contents,
        (run_contents.c.experiment_id == runs.c.experiment_id)
        & (run_contents.c.slot == runs.c.slot),
    )
    .join(
        experiment_cases,
        (experiment_cases.c.experiment_id == runs.c.experiment_id)
        & (experiment_cases.c.case_id == runs.c.case_id),
    )
    .where(runs.c.run_id == bindparam("run"), runs.c.experiment_id == bindparam("experiment"))
)


@cache
def _notes(database: Database) -> list[Any]:
    return [
        select(table).where(among_keys(database, table.c.session_id)).order_by(order)
        for table, order in (
            (feedback, feedback.c.created_at),
            (online_scores, online_scores.c.rule),
        )
    ]


def _record(reader: RunReader, run: Listed) -> Any:
    """None for an app run, and for one whose place in its experiment another has taken."""
    if run.experiment_id is None:
        return None
    found = run_prepared(reader.connection, _RECORD, run=run.run_id, experiment=run.experiment_id)
    return found[0] if found else None


def _kept(recorded: experiments_pb2.Run) -> bytes:
    """Until a traced run is scored, its spans say more than its record."""
    return recorded.trajectory if recorded.scores or not recorded.traced else b""


def kept_trajectory(reader: RunReader, run: Listed) -> bytes:
    """The one that the run returned or was scored on; empty if there is none."""
    record = _record(reader, run)
    return _kept(run_writes.unpack(record.content)) if record else b""


def details(reader: RunReader, listed: Sequence[Listed]) -> list[pb.AgentRun]:
    """Each has its kept trajectory, if any."""
    shown = [pb.AgentRun(summary=run_summary(run), session_ids=run.session_ids) for run in listed]
    pins = {}
    for number, run in enumerate(listed):
        if record := _record(reader, run):
            recorded, detail = run_writes.unpack(record.content), shown[number]
            detail.scores, detail.output = recorded.scores, recorded.output
            detail.error, detail.trajectory = recorded.error, _kept(recorded)
            detail.case_hash, detail.answer = recorded.case_hash, recorded.answer
            pins[number] = (record.version_id, record.overlay_version_id)
    pinned = cases.pinned_cases(reader.connection, list(pins.values())) if pins else []
    for number, case in zip(pins, pinned, strict=True):
        shown[number].case = jsontext.dumps(case)
    _add_notes(reader, {name: detail for detail in shown for name in detail.session_ids})
    return shown


def _add_notes(reader: RunReader, by_session: dict[str, pb.AgentRun]) -> None:
    given, scored = (reader.rows(statement, by_session) for statement in _notes(reader.database))
    for row in given:
        by_session[row.session_id].feedback.add(
            session_id=row.session_id,
            rating=row.rating,
            comment=row.comment,
            user=row.user or None,
            key=row.key,
            created_at=row.created_at,
        )
    for row in scored:
        detail = by_session[row.session_id]
        detail.online_scores.add(
            rule=row.rule,
            outcome=row.outcome,
            scores=row.scores,
            scored_at=row.scored_at,
            stale=detail.summary.spans > row.spans,
        )
