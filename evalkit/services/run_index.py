"""Keeps the index of runs true: a change to a run drops the segment that covers its start.

Queries read what no segment covers from the tables, so they are always exact, and the collector
builds the segment again in the background. Call these in the transaction that makes the change,
holding one of `locks`.
"""

from bisect import bisect_left
from collections.abc import Collection, Iterable
from functools import cache
from typing import Any

from sqlalchemy import (
    Column,
    ColumnElement,
    Connection,
    bindparam,
    delete,
    literal_column,
    null,
    select,
    union_all,
)

from evalkit.storage.database import MAX_KEYS, Database, run_prepared
from evalkit.storage.tables.claims import session_claims
from evalkit.storage.tables.runs import recorded_runs, segments
from evalkit.storage.tables.sessions import sessions

CLAIMS_LOCK = "session claims"

_DROP = delete(segments).where(segments.c.id == bindparam("id"))


def lock_for(agent_id: int) -> str:
    """Held by whoever changes an agent's sessions. A session spans traces, so none is finer."""
    return f"sessions of agent {agent_id}"


def locks(agent_id: int) -> tuple[str, str]:
    """While both are held, none of the agent's runs is changing."""
    return lock_for(agent_id), CLAIMS_LOCK


def runs_changed(
    database: Database,
    connection: Connection,
    agent_id: int,
    starts: Iterable[int],
    session_ids: Collection[str] = (),
) -> None:
    """Runs that start, or started, at these times have come, gone or changed.

    So have any recorded runs that claim these sessions.
    """
    times = sorted(starts)
    period = {"first": times[0], "last": times[-1]} if times else {"first": 0, "last": -1}
    # One statement, since every export runs it. Mostly it finds nothing.
    rows = by_keys(connection, _affected(database), agent_id, session_ids or [""], **period)
    for id, since, until in rows:
        if id and bisect_left(times, since) < bisect_left(times, until):
            run_prepared(connection, _DROP, id=id)
    if claimants := [since for id, since, _ in rows if not id and since is not None]:
        runs_changed(database, connection, agent_id, claimants)


def sessions_changed(
    database: Database, connection: Connection, agent_id: int, session_ids: Collection[str]
) -> None:
    """Something about these sessions is changing. To delete one, call this first."""
    if session_ids:
        held = by_keys(connection, _session_starts(database), agent_id, session_ids)
        runs_changed(database, connection, agent_id, [row[0] for row in held], session_ids)


def among_keys(database: Database, key: Column[Any]) -> ColumnElement[bool]:
    """The rows of one agent that have any of some keys, for `by_keys`."""
    return (unindexed(key.table.c.agent_id) == bindparam("agent")) & database.among(key, "keys")


def unindexed(agent_id: ColumnElement[Any]) -> ColumnElement[Any]:
    """The sum keeps the planner from an index that starts with the agent."""
    return agent_id + literal_column("0")


def by_keys(
    connection: Connection, statement: Any, agent_id: int, keys: Collection[Any], **values: Any
) -> list[Any]:
    """The rows of a statement that takes `agent` and `keys`, for any number of keys."""
    listed, rows = list(keys), []
    for start in range(0, len(listed), MAX_KEYS):
        some = listed[start : start + MAX_KEYS]
        rows += run_prepared(connection, statement, agent=agent_id, keys=some, **values)
    return rows


@cache
def _session_starts(database: Database) -> Any:
    return select(sessions.c.started_at).where(among_keys(database, sessions.c.session_id))


@cache
def _affected(database: Database) -> Any:
    """The segments in a period, and with no id the starts of the runs that claim `keys`."""
    claim, run = session_claims.c, recorded_runs.c
    start = select(run.started_at).where(
        unindexed(run.agent_id) == claim.agent_id, run.run_id == claim.run_id
    )
    return union_all(
        select(*segments.c["id", "since", "until"]).where(
            segments.c.agent_id == bindparam("agent"),
            segments.c.until > bindparam("first"),
            segments.c.since <= bindparam("last"),
        ),
        select(null(), start.scalar_subquery(), null()).where(
            among_keys(database, claim.session_id)
        ),
    )
