"""Commits exports in groups, with their sessions assembled in the same transaction."""

import logging
import threading
import time
import zlib
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from typing import NamedTuple

from sqlalchemy import Connection, bindparam, insert, select

from evalkit.collector import inbox
from evalkit.collector.agent_mappings import AgentMappings
from evalkit.collector.chunks import Chunk
from evalkit.collector.ingest.assembly import Assembly
from evalkit.collector.ingest.group_commit import GroupCommit
from evalkit.collector.mapping import document
from evalkit.collector.mapping.engine import ENGINE_VERSION
from evalkit.collector.store import Store
from evalkit.domain.errors import Unavailable
from evalkit.services.prices import Prices
from evalkit.services.run_index import lock_for
from evalkit.storage.database import Database, run_prepared
from evalkit.storage.tables.agents import agents
from evalkit.storage.tables.sessions import deleted_traces, rereads

log = logging.getLogger(__name__)

_AGENT = (
    select(agents.c.mapping_version, rereads.c.agent_id.is_not(None))
    .add_columns(select(deleted_traces.c.id).filter_by(agent_id=agents.c.id).exists())
    .outerjoin(rereads, rereads.c.agent_id == agents.c.id)
    .where(agents.c.id == bindparam("agent"))
)


@cache
def _engine_edition() -> str:
    presets = b"".join(map(document.preset, document.preset_names()))
    return f"{ENGINE_VERSION}-{zlib.crc32(presets):x}"


def edition(prices: Prices) -> str:
    """Names everything but the agent's own mapping that a session's row depends on."""
    return f"{_engine_edition()}-{prices.edition}"


class _Arrival(NamedTuple):
    agent_id: int
    chunks: list[Chunk]
    from_inbox: Sequence[bytes]


class Assembler:
    def __init__(self, database: Database, mappings: AgentMappings) -> None:
        self.backlog_grew = threading.Event()
        self.commits = 0
        self.gathered = 0
        """The entries that it has taken from the inbox."""
        self.scattered: deque[tuple[int, bytes]] = deque(maxlen=100_000)
        """Agents' traces that are worth compacting. Forgetting one costs only disk."""
        self._database = database
        self._mappings = mappings
        self._group = GroupCommit(self._commit)

    def append(
        self,
        agent_id: int,
        chunks: list[Chunk],
        more_coming: bool = False,
        from_inbox: Sequence[bytes] = (),
    ) -> None:
        """Return once the chunks are durable. Spans that are already stored change nothing.

        The inbox's entries with those keys go in the same transaction.
        """
        self._group.add(_Arrival(agent_id, chunks, from_inbox), more_coming)

    def begin(self, connection: Connection, agent_id: int) -> Assembly:
        """In a transaction that holds the agent's lock."""
        [(version, has_history, has_deleted)] = run_prepared(connection, _AGENT, agent=agent_id)
        prices = Prices.load(connection)
        if not has_history:
            up_to_date = {"mapping_version": version, "edition": edition(prices)}
            connection.execute(
                insert(rereads).values(
                    agent_id=agent_id, traces_done=0, traces_total=0, **up_to_date
                )
            )
        store = Store(self._database, connection, agent_id)
        mapping = self._mappings.get(connection, agent_id, version)
        return Assembly(store, mapping, prices, has_deleted)

    def _commit(self, arrivals: list[_Arrival]) -> None:
        by_agent: dict[int, list[Chunk]] = {}
        for arrival in arrivals:
            by_agent.setdefault(arrival.agent_id, []).extend(arrival.chunks)
        deferred = False
        self.commits += 1
        try:
            with self._transaction(arrivals) as connection:
                for agent_id, chunks in by_agent.items():
                    assembly = self.begin(connection, agent_id)
                    assembly.add(chunks)
                    deferred |= assembly.deferred
                    self.scattered.extend((agent_id, trace) for trace in assembly.scattered)
        except Unavailable:
            raise
        except Exception:
            # Whatever is wrong with assembly, the spans must not be lost to it.
            log.exception("assembly failed; the spans are stored and will be assembled later")
            with self._transaction(arrivals) as connection:
                for agent_id, chunks in by_agent.items():
                    store = Store(self._database, connection, agent_id)
                    store.add_chunks(store.without_deleted(chunks))
                    for trace_id in {chunk.trace_id for chunk in chunks}:
                        store.defer(trace_id, time.time_ns())
            deferred = True
        if deferred:
            self.backlog_grew.set()

    @contextmanager
    def _transaction(self, arrivals: list[_Arrival]) -> Iterator[Connection]:
        locks = {lock_for(arrival.agent_id) for arrival in arrivals}
        with self._database.write(*locks) as connection:
            for agent_id, _, keys in arrivals:
                inbox.remove(self._database, connection, agent_id, keys)
                self.gathered += len(keys)
            yield connection
