"""Stores the scores that an agent's online rules give its app runs."""

import time
from collections.abc import Sequence
from typing import NamedTuple

from sqlalchemy import Connection, select

from evalkit.domain import jsontext
from evalkit.domain.scores import Scores, outcome
from evalkit.services import run_index
from evalkit.services.verdicts import delete_verdicts
from evalkit.storage.database import Database
from evalkit.storage.tables.runs import online_scores
from evalkit.storage.tables.sessions import sessions


class OnlineScore(NamedTuple):
    session_id: str
    rule: str
    spans: int
    """Those that the session held."""
    scores: Scores
    agent_failed: bool = False


def save_online_scores(
    database: Database, connection: Connection, agent_id: int, scored: Sequence[OnlineScore]
) -> None:
    """Each replaces its rule's earlier scores of the run. Hold `run_index.lock_for(agent_id)`."""
    ids = {each.session_id for each in scored}
    held = select(sessions.c.session_id).filter_by(agent_id=agent_id)
    # A run may have been deleted for good while it was scored.
    if gone := ids - set(connection.scalars(held.where(sessions.c.session_id.in_(ids)))):
        delete_verdicts(connection, agent_id, list(gone))
    shared = {"agent_id": agent_id, "scored_at": time.time_ns()}
    rows = [
        shared
        | {"session_id": each.session_id, "rule": each.rule, "spans": each.spans}
        | {"outcome": outcome(each.scores, agent_failed=each.agent_failed)}
        | {"scores": jsontext.dumps(each.scores)}
        for each in scored
        if each.session_id not in gone
    ]
    if rows:
        insert = database.insert(online_scores)
        latest = {name: insert.excluded[name] for name in rows[0]}
        key = list(online_scores.primary_key)
        connection.execute(insert.on_conflict_do_update(index_elements=key, set_=latest), rows)
        run_index.sessions_changed(database, connection, agent_id, ids)
