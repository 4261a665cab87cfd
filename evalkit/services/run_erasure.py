"""Deletes what an experiment's runs hold. Verdicts stay, so no deletion changes a pass rate."""

from collections.abc import Collection

import zstandard
from sqlalchemy import Connection, delete, select, update

from evalkit.domain import jsontext
from evalkit.domain.errors import Conflict
from evalkit.rpc.v1 import experiments_pb2 as pb
from evalkit.services import experiment_rows as rows
from evalkit.services import run_index, run_writes
from evalkit.services.run_files import artifact_folder
from evalkit.services.run_redaction import QUOTING, with_texts
from evalkit.services.verdicts import delete_verdicts
from evalkit.storage.blobs import Blobs
from evalkit.storage.database import Database, Record
from evalkit.storage.tables.experiments import (
    deleted_runs,
    earlier_scores,
    experiments,
    run_contents,
    runs,
)
from evalkit.storage.tables.labels import labels
from evalkit.storage.tables.runs import recorded_runs

DELETED = "[deleted]"

_KEPT = ("case_id", "repetition", "run_id", "status", "started_at", "duration_seconds", "case_hash")


def erase_recorded(
    database: Database,
    connection: Connection,
    blobs: Blobs,
    agent_id: int,
    run_ids: Collection[str],
) -> None:
    """Hold the lock "agents" and `run_index.locks`."""
    of_agent = select(experiments.c.id).filter_by(agent_id=agent_id)
    theirs = select(runs).where(runs.c.run_id.in_(run_ids), runs.c.experiment_id.in_(of_agent))
    found = connection.execute(theirs).all()
    listed = connection.execute(
        delete(recorded_runs)
        .where(recorded_runs.c.agent_id == agent_id, recorded_runs.c.run_id.in_(run_ids))
        .returning(recorded_runs.c.started_at, recorded_runs.c.experiment_id)
    ).all()
    touched = {row.experiment_id for row in (*found, *listed)}
    running = of_agent.where(experiments.c.id.in_(touched), rows.STATUS == rows.RUNNING)
    if id := connection.scalar(running.limit(1)):
        raise Conflict(
            f"a run cannot be deleted while its experiment {id} is running; wait for it, or run "
            f"`evalkit experiments cancel {id}`"
        )
    run_index.runs_changed(database, connection, agent_id, [row.started_at for row in listed])
    for row in found:
        _empty(database, connection, row)
    for table in (earlier_scores, labels):
        named = table.c.experiment_id.in_(touched), table.c.run_id.in_(run_ids)
        connection.execute(delete(table).where(*named))
    delete_verdicts(connection, agent_id, list(run_ids))
    for id in touched:
        _delete_unused_artifacts(connection, blobs, id)


def _empty(database: Database, connection: Connection, row: Record) -> None:
    slot = {"experiment_id": row.experiment_id, "slot": row.slot}
    content = connection.execute(select(run_contents.c.content).filter_by(**slot)).scalar_one()
    old = run_writes.unpack(content)
    run = pb.Run(**{field.name: value for field, value in old.ListFields() if field.name in _KEPT})
    run.answer, run.error = DELETED, old.error and DELETED
    run.scores = with_texts(old.scores, QUOTING, lambda text: text and DELETED)
    changes = {"error": run.error, "scores": run.scores or None, "scored_spans": None}
    connection.execute(update(runs).filter_by(**slot).values(changes))
    content = zstandard.compress(run.SerializeToString())
    connection.execute(update(run_contents).filter_by(**slot).values(content=content))
    mark = database.insert(deleted_runs).values(experiment_id=row.experiment_id, run_id=row.run_id)
    connection.execute(mark.on_conflict_do_nothing())


def _delete_unused_artifacts(connection: Connection, blobs: Blobs, experiment_id: str) -> None:
    """Runs of one experiment that made the same file share its blob."""
    unused = {key.rpartition("/")[2]: key for key in blobs.under(artifact_folder(experiment_id))}
    if not unused:
        return
    query = select(run_contents.c.content).filter_by(experiment_id=experiment_id)
    for content in connection.scalars(query.execution_options(yield_per=100)):
        for artifact in jsontext.loads(run_writes.unpack(content).artifacts or b"[]"):
            unused.pop(artifact.get("sha256"), None)
    for key in unused.values():
        blobs.delete(key)
