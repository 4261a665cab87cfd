"""Gathers an agent's quick succession of small exports, to pack and assemble them as one.

Most of a small export's cost is the same as a large one's. So each is only written to the inbox
before it is acknowledged, and readers wait the few milliseconds until the inbox has been emptied.
"""

import logging
import threading
import time
from dataclasses import dataclass, field
from functools import partial

from sqlalchemy import select

from evalkit.collector import inbox
from evalkit.collector.agent_mappings import AgentMappings
from evalkit.collector.chunks import compress, decompress
from evalkit.collector.ingest.assembler import Assembler
from evalkit.collector.ingest.group_commit import GroupCommit
from evalkit.collector.ingest.packers import Packers
from evalkit.collector.ingest.packing import Job, Screened
from evalkit.domain.errors import EvalkitError, Unavailable
from evalkit.storage.database import Database
from evalkit.storage.tables.agents import agents

log = logging.getLogger(__name__)

_SMALL_BYTES = 1 << 20
_QUICK_SECONDS = 0.01
"""From one of an agent's exports to its next."""
_FULL_SPANS, _FULL_BYTES = 512, 3 << 20
_LONGEST_SECONDS, _LULL_SECONDS = 0.03, 0.004
_MOST_AGENTS = 8
"""One thread empties their batches, and must keep up."""
_SWEEP_SECONDS = 2


@dataclass
class _Batch:
    mapping: bytes
    began: float = field(default_factory=time.monotonic)
    grew: float = 0
    keys: list[bytes] = field(default_factory=list)
    bodies: list[bytes] = field(default_factory=list)
    spans: int = 0
    size: int = 0

    @property
    def due(self) -> float:
        return min(self.began + _LONGEST_SECONDS, self.grew + _LULL_SECONDS)


class Gatherer:
    def __init__(
        self, database: Database, mappings: AgentMappings, packers: Packers, assembler: Assembler
    ) -> None:
        self._database = database
        self._mappings = mappings
        self._packers = packers
        self._assembler = assembler
        self._inbox = GroupCommit(partial(inbox.put, database))
        self._last_export: dict[int, float] = {}
        self._batches: dict[int, _Batch] = {}
        self._changed = threading.Condition()
        self._stopping = self._stuck = False
        self._sweep(0)
        self._thread = threading.Thread(target=self._run, name="gatherer")
        self._thread.start()

    def stop(self) -> None:
        """Call it once no export is under way."""
        with self._changed:
            self._stopping = True
            self._changed.notify()
        self._thread.join()

    def wants(self, agent_id: int, size: int) -> bool:
        """Ask once for each export of spans."""
        now, last = time.monotonic(), self._last_export.get(agent_id, 0)
        self._last_export[agent_id] = now
        if size > _SMALL_BYTES or self._stuck:
            return False
        if agent_id in self._batches:
            return True
        return now - last < _QUICK_SECONDS and len(self._batches) < _MOST_AGENTS

    def add(self, agent_id: int, mapping: bytes, export: Screened) -> None:
        """Return once the export is durable."""
        with self._changed:
            batch = self._batches.get(agent_id) or _Batch(mapping)
            full = batch.spans + export.spans >= _FULL_SPANS or batch.size >= _FULL_BYTES
            if full:
                self._batches.pop(agent_id, None)
        if full:
            # Its sender waits for the whole batch, so senders cannot outrun assembly.
            self._assemble(agent_id, mapping, [*batch.bodies, export.body], batch.keys)
            return
        self._inbox.add(inbox.Entry(agent_id, key := inbox.new_key(), compress(export.body)))
        with self._changed:
            if agent_id not in self._batches:
                self._batches[agent_id] = _Batch(mapping)
                self._changed.notify()
            batch = self._batches[agent_id]
            batch.keys.append(key)
            batch.bodies.append(export.body)
            batch.spans += export.spans
            batch.size += len(export.body)
            batch.grew = time.monotonic()

    def _assemble(
        self, agent_id: int, mapping: bytes, bodies: list[bytes], keys: list[bytes]
    ) -> None:
        # Protobuf messages that are joined end to end parse as one.
        packed = self._packers.pack(Job(mapping, logs=False, json=False), b"".join(bodies))
        self._assembler.append(agent_id, packed.chunks, from_inbox=keys)

    def _run(self) -> None:
        next_sweep = time.monotonic() + _SWEEP_SECONDS
        while self._batches or not self._stopping:
            if due := self._take_due(next_sweep):
                agent_id, batch = due
                try:
                    self._assemble(agent_id, batch.mapping, batch.bodies, batch.keys)
                except Exception as error:
                    self._hold_back(error)
            if time.monotonic() >= next_sweep:
                self._sweep(0 if self._stuck else inbox.ABANDONED_AFTER)
                next_sweep = time.monotonic() + _SWEEP_SECONDS

    def _take_due(self, until: float) -> tuple[int, _Batch] | None:
        """The batch that is due first, or else None after waiting for one."""
        with self._changed:
            if self._batches:
                agent_id = min(self._batches, key=lambda id: self._batches[id].due)
                if (until := self._batches[agent_id].due) <= time.monotonic():
                    return agent_id, self._batches.pop(agent_id)
            if self._batches or not self._stopping:
                self._changed.wait(until - time.monotonic())
        return None

    def _sweep(self, older_than: int) -> None:
        """Assemble what a collector left. If another does so too, it is only a resend."""
        try:
            # Listed once, since a busy collector's inbox is never empty.
            with self._database.read() as connection:
                left = inbox.abandoned(connection, older_than)
            self._stuck = False in [self._try_left(*each) for each in left]
        except Unavailable:
            self._stuck = True

    def _try_left(self, agent_id: int, key: bytes) -> bool:
        try:
            with self._database.read() as connection:
                spans = inbox.spans_of(connection, agent_id, key)
                version = connection.scalar(select(agents.c.mapping_version).filter_by(id=agent_id))
                mapping = self._mappings.get(connection, agent_id, version or 0)
            if spans is not None:
                self._assemble(agent_id, mapping.text, [decompress(spans)], [key])
        except Unavailable:
            raise
        except Exception as error:
            self._hold_back(error)
            return False
        return True

    def _hold_back(self, error: Exception) -> None:
        """What fails stays in the inbox, which takes no more until a sweep has emptied it."""
        unexpected = not isinstance(error, EvalkitError)
        log.warning("exports wait in the inbox: %s", error, exc_info=unexpected)
        self._stuck = True
