"""Deletes app runs that have passed their agent's retention."""

import time

from sqlalchemy import ColumnElement, Connection, FromClause, delete, select

from evalkit.collector.agent_mappings import AgentMappings
from evalkit.collector.erasure import late_spans
from evalkit.collector.erasure.sessions import BATCH, SessionEraser
from evalkit.domain import run_marks
from evalkit.domain.times import DAY
from evalkit.services import run_index
from evalkit.storage.database import Database
from evalkit.storage.tables.agents import agents
from evalkit.storage.tables.claims import session_claims
from evalkit.storage.tables.runs import feedback
from evalkit.storage.tables.sessions import sessions, traces

_MIN_PAUSE = 1.0
_LOOKING = 0.005
"""The share of the time that it takes to find that nothing has expired."""

_LIMITED = select(agents.c.id, agents.c.retention_days).where(agents.c.retention_days.is_not(None))


def _same(table: FromClause, other: FromClause) -> ColumnElement[bool]:
    return (table.c.session_id == other.c.session_id) & (table.c.agent_id == other.c.agent_id)


_others = traces.alias()
_CLAIMED = select(session_claims).where(session_claims.c.experiment_id.is_not(None))
# Deleting its spans could take the root from an experiment's run in the same trace.
_TOUCHES_AN_EXPERIMENT = (
    _CLAIMED.join(_others, _same(session_claims, _others))
    .join(traces, (traces.c.trace_id == _others.c.trace_id))
    .where(_same(traces, sessions), _others.c.agent_id == traces.c.agent_id)
    .exists()
)
_OF_NO_RUN = (
    ~select(sessions).where(_same(sessions, feedback)).exists()
    & ~_CLAIMED.where(_same(session_claims, feedback)).exists()
)


class Retention:
    """A run's age counts from when its last span arrived, since exporters' clocks can be wrong."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._eraser = SessionEraser(database, AgentMappings())
        self._due = 0.0
        self._nothing_at: object = None

    def step(self, mark: object) -> bool:
        """Delete a batch for each agent, if it is time to look; return whether to go on at once.

        While `mark` stays the same, there is nothing new to find.
        """
        if (began := time.monotonic()) < self._due or mark == self._nothing_at:
            return False
        late_spans.forget_old(self._database)
        with self._database.read() as connection:
            limited = connection.execute(_LIMITED).all()
        deleted = [self._expire(id, time.time_ns() - days * DAY) for id, days in limited]
        if BATCH in deleted:
            return True
        self._nothing_at = mark
        self._due = began + min(max((time.monotonic() - began) / _LOOKING, _MIN_PAUSE), 3600)
        return False

    def _expire(self, agent_id: int, before: int) -> int:
        stray = (feedback.c.agent_id == agent_id) & (feedback.c.created_at < before) & _OF_NO_RUN
        with self._database.read() as connection:
            found = _expired(connection, agent_id, before)
            if not (found or connection.execute(select(feedback).where(stray).limit(1)).first()):
                return 0
        with self._database.write(*run_index.locks(agent_id)) as connection:
            self._eraser.catch_up(connection, agent_id)
            # Meanwhile one may have grown or been claimed.
            still = _expired(connection, agent_id, before, sessions.c.session_id.in_(found))
            self._eraser.erase(connection, agent_id, still, recent=False)
            if len(found) < BATCH:
                connection.execute(delete(feedback).where(stray))
        return len(found)


def _expired(
    connection: Connection, agent_id: int, before: int, *more: ColumnElement[bool]
) -> list[str]:
    query = select(sessions.c.session_id).where(
        sessions.c.agent_id == agent_id,
        sessions.c.grew_at < before,
        # The SDK marks a run's spans before its experiment records it.
        sessions.c.source != run_marks.EVAL,
        ~_TOUCHES_AN_EXPERIMENT,
        *more,
    )
    return list(connection.scalars(query.order_by(sessions.c.grew_at).limit(BATCH)))
