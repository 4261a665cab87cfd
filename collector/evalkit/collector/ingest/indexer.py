"""Builds the segments of the index of runs, in time that exports can spare."""

import math
import secrets
import time
from collections.abc import Iterator
from typing import Any, NamedTuple

from sqlalchemy import Connection, Table, bindparam, delete, insert, select, update

from evalkit.collector.queries.listed import END, RunReader
from evalkit.collector.queries.segments import build_parts
from evalkit.domain.times import LATEST, SECOND
from evalkit.services import run_index
from evalkit.storage.database import Database, run_prepared
from evalkit.storage.tables.agents import agents
from evalkit.storage.tables.runs import recorded_runs, segment_parts, segments
from evalkit.storage.tables.sessions import rereads, sessions

# Runs in a segment. One is cut with room to grow, so that late runs do not splinter it.
_FEWEST, _USUAL, _MOST = 150, 1000, 1200
_LEFT_OUT = 50
"""The newest runs, which are the likeliest to change."""

_ABANDONED_AFTER = 60 * SECOND
_MIN_PAUSE = 1.0
_BURST = 3.0
"""Seconds for which a burst of exports has the process to itself."""
# The shares of the time that it takes to look for work, and at least to work beside exports.
# With less the index falls ever further behind a full load, and search and usage slow down with it.
_LOOKING, _BESIDE_EXPORTS = 0.01, 0.35
# The shares of a core that the rest of the process uses.
_IDLE, _LOADED, _BUSY = 0.02, 0.2, 0.75

# While an agent's history is read again, any segment may be dropped at any moment.
_SETTLED_AGENTS = (
    select(agents.c.id)
    .outerjoin(rereads, rereads.c.agent_id == agents.c.id)
    .where(rereads.c.cursor.is_(None))
)
_SEGMENTS = (
    select(*segments.c["since", "until", "id", "runs"])
    .where(segments.c.agent_id == bindparam("agent"))
    .where(segments.c.runs.is_not(None) | (segments.c.begun_at > bindparam("abandoned")))
    .order_by(segments.c.until)
)


def _first_starts(table: Table) -> Any:
    start = table.c.started_at
    return (
        select(start)
        .where(table.c.agent_id == bindparam("agent"))
        .where(start.between(bindparam("since"), bindparam("last")))
        .order_by(start)
        .limit(_MOST + 1)
    )


_FIRST_STARTS = [_first_starts(sessions), _first_starts(recorded_runs)]


class _Plan(NamedTuple):
    agent_id: int
    since: int
    until: int
    absorbs: str | None = None
    """The small segment at its start."""


class Indexer:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._plans: Iterator[_Plan] = iter(())
        self._due = self._last_lull = 0.0
        self._nothing_at: object = None
        self._just_built: list[tuple[float, _Plan]] = []
        self._clocks = _clocks()

    def step(self, mark: object) -> float:
        """Build a segment, if one is wanted and it is time to; return the seconds until the next.

        While `mark` stays the same, there is nothing new to find.
        """
        began, others = clocks = _clocks()
        load = (others - self._clocks[1]) / max(began - self._clocks[0], 1e-3)
        self._clocks = clocks
        if load < _LOADED:
            self._last_lull = began
        elif began < self._last_lull + _BURST:
            return math.inf
        if mark == self._nothing_at:
            return math.inf
        if began < self._due:
            return self._due - began
        self._just_built = [each for each in self._just_built if each[0] > began - _MIN_PAUSE]
        if (plan := next(self._plans, None)) is None:
            self._plans = self._sweep()
            if (plan := next(self._plans, None)) is None:
                self._nothing_at = None if self._just_built else mark
                self._due = began + max((time.monotonic() - began) / _LOOKING, _MIN_PAUSE)
                return math.inf
        worked = time.thread_time()
        self._build(plan)
        self._just_built.append((time.monotonic(), plan))
        if load > _IDLE:
            share = max(_BUSY - load, _BESIDE_EXPORTS)
            self._due = began + (time.thread_time() - worked) / share
        return max(self._due - time.monotonic(), 0)

    def _sweep(self) -> Iterator[_Plan]:
        """One for each agent that needs any, so that they take turns."""
        with self._database.read() as connection:
            agent_ids = connection.scalars(_SETTLED_AGENTS).all()
        for agent_id in agent_ids:
            with self._database.read() as connection:
                plan = next(filter(self._is_due, _plans(connection, agent_id)), None)
            if plan:
                yield plan

    def _is_due(self, plan: _Plan) -> bool:
        """Scoring and retention drop one segment over and over as they work through it."""
        return not any(
            built.agent_id == plan.agent_id
            and plan.since < built.until
            and built.since < plan.until
            for _, built in self._just_built
        )

    def _build(self, plan: _Plan) -> None:
        """The segment's row comes first, so that a change made meanwhile drops it too."""
        if not (id := self._reserve(plan)):
            return
        with self._database.snapshot() as connection:
            reader = RunReader(self._database, connection, plan.agent_id)
            runs = reader.between(plan.since, plan.until)
        rows = [(id, name, content) for name, content in build_parts(runs).items()]
        with self._database.write() as connection:
            finish = update(segments).where(segments.c.id == id).values(runs=len(runs))
            if connection.execute(finish).rowcount:
                self._database.insert_rows(connection, segment_parts, segment_parts.c.keys(), rows)

    def _reserve(self, plan: _Plan) -> str | None:
        """None if another replica came first."""
        agent_id, since, until, absorbs = plan
        with self._database.write(*run_index.locks(agent_id)) as connection:
            for other in _segments(connection, agent_id):
                if other.id != absorbs and other.since < until and since < other.until:
                    return None
            connection.execute(
                delete(segments).where(
                    segments.c.agent_id == agent_id,
                    segments.c.until > since,
                    segments.c.since < until,
                )
            )
            id = secrets.token_hex(8)
            row = {"agent_id": agent_id, "since": since, "until": until}
            connection.execute(insert(segments).values(id=id, begun_at=time.time_ns(), **row))
        return id


def _clocks() -> tuple[float, float]:
    """The time, and the processor time of the other threads."""
    return time.monotonic(), time.process_time() - time.thread_time()


def _segments(connection: Connection, agent_id: int) -> list[Any]:
    abandoned = time.time_ns() - _ABANDONED_AFTER
    return run_prepared(connection, _SEGMENTS, agent=agent_id, abandoned=abandoned)


def _plans(connection: Connection, agent_id: int) -> Iterator[_Plan]:
    """For the start of each gap between segments that has enough runs, the latest first."""
    held = _segments(connection, agent_id)
    for before, after in reversed(list(zip([None, *held], [*held, None], strict=True))):
        since, until = before.until if before else 0, after.since if after else END
        if since >= min(until, LATEST):
            continue
        values = {"agent": agent_id, "since": since, "last": until - 1}
        starts = sorted(
            row[0] for s in _FIRST_STARTS for row in run_prepared(connection, s, **values)
        )
        count = len(starts) if after else len(starts) - _LEFT_OUT
        if count < _FEWEST:
            continue
        if len(starts) > _MOST:
            count = _USUAL
        if count < len(starts):
            until = min(max(starts[count], starts[0] + 1), LATEST)
        if before and before.runs is not None and before.runs + count <= _USUAL:
            yield _Plan(agent_id, before.since, until, before.id)
        else:
            yield _Plan(agent_id, since, until)
