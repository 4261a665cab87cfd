"""Deletes sessions, and all that is kept about them."""

from collections.abc import Collection, Iterator

from sqlalchemy import Connection, delete, select

from evalkit.collector.agent_mappings import AgentMappings
from evalkit.collector.chunks import Chunk, Contents, pack
from evalkit.collector.erasure import late_spans
from evalkit.collector.ingest import tidying
from evalkit.collector.ingest.assembler import Assembler
from evalkit.collector.mapping.engine import Mapping
from evalkit.collector.sessions.digest import Facts, read_facts
from evalkit.collector.sessions.tree import split_sessions
from evalkit.collector.store import Store
from evalkit.services import run_index
from evalkit.services.verdicts import delete_verdicts
from evalkit.storage.database import Database
from evalkit.storage.tables.agents import agents
from evalkit.storage.tables.claims import session_claims
from evalkit.storage.tables.runs import feedback, online_scores
from evalkit.storage.tables.sessions import backlog

BATCH = 200
"""Sessions to delete in one transaction, during which the agent's exports wait."""


class SessionEraser:
    """Call it in a transaction that holds `run_index.locks`."""

    def __init__(self, database: Database, mappings: AgentMappings) -> None:
        self._database = database
        self._mappings = mappings
        self._assembler = Assembler(database, mappings)

    def catch_up(self, connection: Connection, agent_id: int) -> None:
        """Assemble the backlog, so that every stored span is known to be in its session."""
        taking = delete(backlog).filter_by(agent_id=agent_id).returning(backlog.c.key)
        if traces := connection.scalars(taking.filter_by(is_session=False)).all():
            self._assembler.begin(connection, agent_id).redo(traces)
        if sessions := connection.scalars(taking.filter_by(is_session=True)).all():
            self._assembler.begin(connection, agent_id).redo([], [key.decode() for key in sessions])

    def erase(
        self, connection: Connection, agent_id: int, session_ids: Collection[str], *, recent: bool
    ) -> int:
        """Return how many spans went. Other sessions keep their share of a trace.

        If the sessions may be `recent`, spans that are still on their way are kept out.
        """
        ids, store = set(session_ids), Store(self._database, connection, agent_id)
        run_index.sessions_changed(self._database, connection, agent_id, ids)
        shares = store.shares_of_sessions(ids)
        trace_ids = {share.trace_id for share in shares}
        shared = {s.trace_id for s in store.shares_of_traces(trace_ids) if s.session_id not in ids}
        version = connection.scalar(select(agents.c.mapping_version).filter_by(id=agent_id))
        mapping = self._mappings.get(connection, agent_id, version or 0)
        kept: list[Chunk] = []
        gone = {}
        for trace in store.contents(shared):
            sessions = split_sessions(trace.trace_id, read_facts(trace.spans, mapping))
            gone[trace.trace_id] = {name: sessions.pop(name) for name in ids & sessions.keys()}
            kept += _only(sessions, trace, mapping)
        if recent:
            late_spans.remember(connection, agent_id, trace_ids, gone)
        store.delete_chunks([chunk.id or 0 for chunk in store.digests(trace_ids, mapping.stamp)])
        store.add_chunks(kept)
        self._assembler.begin(connection, agent_id).redo(trace_ids, ids)
        for table in (feedback, online_scores, session_claims):
            named = table.c.session_id.in_(ids)
            connection.execute(delete(table).where(named, table.c.agent_id == agent_id))
        delete_verdicts(connection, agent_id, list(ids))
        return sum(share.spans for share in shares)


def _only(sessions: dict[str, list[Facts]], trace: Contents, mapping: Mapping) -> Iterator[Chunk]:
    """A log record whose span has not come may be any session's, so it goes too."""
    kept = {facts.id for part in sessions.values() for facts in part}
    spans = [span for span in trace.spans if span.otlp.span_id in kept]
    logs = [log for log in trace.logs if log.otlp.span_id in kept]
    yield from (
        pack(part, mapping) for part in tidying.bounded(Contents(trace.trace_id, spans, logs))
    )
