"""Commits exports in groups, with their sessions assembled in the same transaction."""

import logging
import threading
import time
import zlib
from collections import deque
from dataclasses import dataclass
from functools import cache

from sqlalchemy import Connection, bindparam, insert, select

from evalkit.collector.agent_mappings import AgentMappings
from evalkit.collector.chunks import Chunk
from evalkit.collector.ingest.assembly import Assembly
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

_WAIT_FOR_COMPANY = 0.02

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


@dataclass
class _Waiting:
    agent_id: int
    chunks: list[Chunk]
    done: bool = False
    failed: bool = False


class Assembler:
    def __init__(self, database: Database, mappings: AgentMappings) -> None:
        self.backlog_grew = threading.Event()
        self.commits = 0
        self.scattered: deque[tuple[int, bytes]] = deque(maxlen=100_000)
        """Agents' traces that are worth compacting. Forgetting one costs only disk."""
        self._database = database
        self._mappings = mappings
        self._waiting: list[_Waiting] = []
        self._turn = threading.Condition()
        self._committing = False

    def append(self, agent_id: int, chunks: list[Chunk], more_coming: bool) -> None:
        """Return once the chunks are durable. Spans that are already stored change nothing.

        Whichever caller finds no commit under way commits for all who are waiting. With
        `more_coming`, one who would commit alone first waits a moment for company.
        """
        mine = _Waiting(agent_id, chunks)
        with self._turn:
            self._waiting.append(mine)
            if more_coming and len(self._waiting) == 1:
                self._turn.wait_for(lambda: mine.done or len(self._waiting) > 1, _WAIT_FOR_COMPANY)
            self._turn.wait_for(lambda: mine.done or not self._committing)
            group = []
            if not mine.done:
                group, self._waiting, self._committing = self._waiting, [], True
        if group:
            self._lead(group)
        if mine.failed:
            raise Unavailable("the spans could not be stored; send them again shortly")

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

    def _lead(self, group: list[_Waiting]) -> None:
        by_agent: dict[int, list[Chunk]] = {}
        for waiting in group:
            by_agent.setdefault(waiting.agent_id, []).extend(waiting.chunks)
        failed = True
        try:
            self._commit(by_agent)
            failed = False
        except Unavailable:
            pass
        except Exception:
            log.exception("spans could not be stored")
        finally:
            with self._turn:
                for waiting in group:
                    waiting.done, waiting.failed = True, failed
                self._committing = False
                self._turn.notify_all()

    def _commit(self, by_agent: dict[int, list[Chunk]]) -> None:
        locks = list(map(lock_for, by_agent))
        deferred = False
        self.commits += 1
        try:
            with self._database.write(*locks) as connection:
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
            with self._database.write(*locks) as connection:
                for agent_id, chunks in by_agent.items():
                    store = Store(self._database, connection, agent_id)
                    store.add_chunks(store.without_deleted(chunks))
                    for trace_id in {chunk.trace_id for chunk in chunks}:
                        store.defer(trace_id, time.time_ns())
            deferred = True
        if deferred:
            self.backlog_grew.set()
