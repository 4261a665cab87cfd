"""Background work: the backlog of long sessions, re-reading history, compaction and indexing."""

import logging
import threading
import time

from sqlalchemy import delete, func, or_, select, update

from evalkit.collector.erasure.retention import Retention
from evalkit.collector.ingest.assembler import Assembler, edition
from evalkit.collector.ingest.indexer import Indexer
from evalkit.collector.ingest.refusals import Refusals
from evalkit.domain.errors import Unavailable
from evalkit.domain.times import SECOND
from evalkit.services.prices import Prices
from evalkit.services.run_index import lock_for
from evalkit.storage.database import Database, Record
from evalkit.storage.tables.agents import agents
from evalkit.storage.tables.sessions import backlog, chunks, inbox, rereads

log = logging.getLogger(__name__)

_IDLE_SECONDS, _LOOK_SECONDS = 0.5, 30
_RETRY_AFTER = 600 * SECOND
_REREAD_BATCH = 200
_RECLAIM_SECONDS, _WORTH_RECLAIMING = 2, 50
_COMPACTION_BATCH = 50
_COMPACTION_SHARE = 0.02
"""Of the time, while exports are arriving."""
_BURST_SECONDS = 10
"""For this long after a lull, exports have the collector to themselves."""

_NEXT_DUE = select(backlog).order_by(backlog.c.due_at).limit(100)
_REREADS = select(rereads, agents.c.mapping_version.label("wanted_version")).join(
    agents, agents.c.id == rereads.c.agent_id
)


class Upkeep:
    """All of its state is in SQL, so it resumes after a crash and replicas can share the work."""

    def __init__(self, database: Database, assembler: Assembler, refusals: Refusals) -> None:
        self._database = database
        self._assembler = assembler
        self._refusals = refusals
        self._retention = Retention(database)
        self._indexer = Indexer(database)
        self._commits_seen, self._busy_at, self._next_compaction = 0, 0.0, 0.0
        self._reclaimed, self._inbox_used, self._next_reclaim = 0, False, 0.0
        self._nothing_at: object = None
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._run, name="upkeep")
        self._thread.start()

    def stop(self) -> None:
        self._stopping.set()
        self._assembler.backlog_grew.set()
        self._thread.join()
        self._refusals.save()

    def _run(self) -> None:
        while not self._stopping.is_set():
            self._assembler.backlog_grew.clear()
            try:
                rest, pause = self._round()
            except Unavailable:
                rest = pause = _IDLE_SECONDS
            except Exception:
                log.exception("background assembly failed")
                self._stopping.wait(60)
                continue
            if rest:
                self._stopping.wait(rest)
            self._assembler.backlog_grew.wait(max(pause - rest, 0))

    def _round(self) -> tuple[float, float]:
        """Return the seconds to rest in any case, and those until there may be more to do."""
        began = time.monotonic()
        self._refusals.save()
        # Work comes of a commit or of time passing, so an idle server seldom looks for any.
        mark = self._database.change_mark(), began // _LOOK_SECONDS
        pause, looking = _IDLE_SECONDS, mark != self._nothing_at
        if looking:
            waiting, behind = self._clear_backlog(), self._reread()
            if waiting is None and not behind:
                self._nothing_at = mark
            else:
                pause = 0 if behind else waiting or 0
        self._reclaim()
        if self._retention.step(mark) | self._compact():
            pause = 0
        # Resting as long as it worked leaves at least half of the time to exports.
        rest = min(time.monotonic() - began, _IDLE_SECONDS) + 0.01 if looking or not pause else 0
        return rest, min(self._indexer.step(mark), pause)

    def _reclaim(self) -> None:
        """Tidy the inbox every so often while it is in use, and once more after."""
        if (now := time.monotonic()) >= self._next_reclaim:
            gathered, was_used = self._assembler.gathered, self._inbox_used
            self._inbox_used = gathered >= self._reclaimed + _WORTH_RECLAIMING
            if self._inbox_used or was_used:
                self._database.reclaim(inbox, shrink=not self._inbox_used)
                self._reclaimed = gathered
            self._next_reclaim = now + _RECLAIM_SECONDS

    def _compact(self) -> bool:
        """Compact a batch of traces; return whether to go on at once."""
        scattered, commits = self._assembler.scattered, self._assembler.commits
        busy, self._commits_seen = commits != self._commits_seen, commits
        now = time.monotonic()
        if busy:
            self._busy_at = now
        quiet = now - self._busy_at >= _IDLE_SECONDS
        if scattered and (quiet or now >= self._next_compaction):
            by_agent: dict[int, set[bytes]] = {}
            for _ in range(min(len(scattered), _COMPACTION_BATCH)):
                agent_id, trace_id = scattered.popleft()
                by_agent.setdefault(agent_id, set()).add(trace_id)
            for agent_id, trace_ids in by_agent.items():
                with self._database.write(lock_for(agent_id)) as connection:
                    self._assembler.begin(connection, agent_id).compact(trace_ids)
            self._next_compaction = now + (time.monotonic() - now) / _COMPACTION_SHARE
        if quiet:
            self._next_compaction = now + _BURST_SECONDS
        return quiet and bool(scattered)

    def _clear_backlog(self) -> float | None:
        """Assemble what is due, and return the seconds until more may be; None if it is empty."""
        with self._database.read() as connection:
            entries = connection.execute(_NEXT_DUE).all()
        for entry in entries:
            if (wait := (entry.due_at - time.time_ns()) / SECOND) > 0:
                return min(wait, _IDLE_SECONDS)
            if not self._stopping.is_set():
                self._assemble(entry)
        return 0 if entries else None

    def _assemble(self, entry: Record) -> None:
        this = [column == entry._mapping[column.name] for column in backlog.primary_key]
        try:
            with self._database.write(lock_for(entry.agent_id)) as connection:
                if connection.execute(delete(backlog).where(*this)).rowcount:
                    assembly = self._assembler.begin(connection, entry.agent_id)
                    if entry.is_session:
                        assembly.redo([], [entry.key.decode()])
                    else:
                        assembly.redo([entry.key])
        except Unavailable:
            raise
        except Exception:
            log.exception("a session could not be assembled; it will be tried again")
            later = time.time_ns() + _RETRY_AFTER
            with self._database.write() as connection:
                connection.execute(update(backlog).where(*this).values(due_at=later))

    def _reread(self) -> bool:
        """Take each agent that is behind one batch further; return whether there was any."""
        with self._database.read() as connection:
            behind = or_(
                rereads.c.cursor.is_not(None),
                rereads.c.mapping_version != agents.c.mapping_version,
                rereads.c.edition != edition(Prices.load(connection)),
            )
            agent_ids = connection.scalars(_REREADS.where(behind)).all()
        for agent_id in agent_ids:
            if not self._stopping.is_set():
                self._reread_batch(agent_id)
        return bool(agent_ids)

    def _reread_batch(self, agent_id: int) -> None:
        this, held = rereads.c.agent_id == agent_id, chunks.c.agent_id == agent_id
        with self._database.write(lock_for(agent_id)) as connection:
            state = connection.execute(_REREADS.where(this)).one()
            wanted = (state.wanted_version, edition(Prices.load(connection)))
            cursor, done, total = state.cursor, state.traces_done, state.traces_total
            if (state.mapping_version, state.edition) != wanted:
                count = select(func.count(chunks.c.trace_id.distinct())).where(held)
                cursor, done, total = b"", 0, connection.scalar(count)
            if cursor is None:
                return
            following = select(chunks.c.trace_id).where(held, chunks.c.trace_id > cursor).distinct()
            trace_ids = connection.scalars(
                following.order_by(chunks.c.trace_id).limit(_REREAD_BATCH)
            ).all()
            self._assembler.begin(connection, agent_id).redo(trace_ids)
            done += len(trace_ids)
            connection.execute(
                update(rereads)
                .where(this)
                .values(
                    mapping_version=wanted[0],
                    edition=wanted[1],
                    cursor=trace_ids[-1] if len(trace_ids) == _REREAD_BATCH else None,
                    traces_done=done,
                    traces_total=max(total, done),
                )
            )
