"""Keeps the index of runs true: a change to a run drops the segment that covers its start.

Queries read what no segment covers from the tables, so they are always exact, and the collector
builds the segment again in the background. Call these in the transaction that makes the change,
holding one of `locks`.
"""

from bisect import bisect_left
from collections.abc import Collection, Iterable
from functools import cache
from typing import Any

from sqlalchemy import Connection, bindparam, delete, select

from evalkit.storage.database import MAX_KEYS, Database, run_prepared
from evalkit.storage.tables.claims import session_claims
from evalkit.storage.tables.runs import recorded_runs, segments
from evalkit.storage.tables.sessions import sessions

CLAIMS_LOCK = "session claims"

_OVERLAPPING = select(*segments.c["id", "since", "until"]).where(
    segments.c.agent_id == bindparam("agent"),
    segments.c.until > bindparam("first"),
    segments.c.since <= bindparam("last"),
)
_DROP = delete(segments).where(segments.c.id == bindparam("id"))


def lock_for(agent_id: int) -> str:
    """Held by whoever changes an agent's sessions. A session spans traces, so none is finer."""
    return f"sessions of agent {agent_id}"


def locks(agent_id: int) -> tuple[str, str]:
    """While both are held, none of the agent's runs is changing."""
    return lock_for(agent_id), CLAIMS_LOCK


def times_changed(connection: Connection, agent_id: int, starts: Iterable[int]) -> None:
    """Runs that start, or started, at these times have come, gone or changed."""
    if not (times := sorted(starts)):
        return
    for id, since, until in run_prepared(
        connection, _OVERLAPPING, agent=agent_id, first=times[0], last=times[-1]
    ):
        if bisect_left(times, since) < bisect_left(times, until):
            run_prepared(connection, _DROP, id=id)


def sessions_changed(
    database: Database, connection: Connection, agent_id: int, session_ids: Collection[str]
) -> None:
    """Something about these sessions is changing. To delete one, call this first."""
    starts = [
        row.started_at
        for statement in (session_starts(database), claimant_starts(database))
        for row in by_keys(connection, statement, agent_id, session_ids)
    ]
    times_changed(connection, agent_id, starts)


def by_keys(
    connection: Connection, statement: Any, agent_id: int, keys: Collection[Any]
) -> list[Any]:
    """The rows of a statement that takes `agent` and `keys`, for any number of keys."""
    listed, rows = list(keys), []
    for start in range(0, len(listed), MAX_KEYS):
        some = listed[start : start + MAX_KEYS]
        rows += run_prepared(connection, statement, agent=agent_id, keys=some)
    return rows


@cache
def session_starts(database: Database) -> Any:
    return select(sessions.c.started_at).where(
        sessions.c.agent_id == bindparam("agent"), database.among(sessions.c.session_id, "keys")
    )


@cache
def claimant_starts(database: Database) -> Any:
    """Of the recorded runs that claim the sessions `keys`."""
    claim, run = session_claims.c, recorded_runs.c
    start = select(run.started_at).where(run.agent_id == claim.agent_id, run.run_id == claim.run_id)
    return select(start.scalar_subquery().label("started_at")).where(
        claim.agent_id == bindparam("agent"),
        database.among(claim.session_id, "keys"),
        start.exists(),
    )
