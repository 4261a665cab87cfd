"""Stores new chunks and brings the sessions that they touch up to date, from digests alone."""

import time
from collections import Counter
from collections.abc import Collection, Iterable
from operator import attrgetter

from evalkit.collector.chunks import Chunk
from evalkit.collector.ingest import repeats, tidying
from evalkit.collector.mapping.engine import Mapping
from evalkit.collector.sessions.digest import Facts
from evalkit.collector.sessions.summary import period, summarise
from evalkit.collector.sessions.tree import split_sessions
from evalkit.collector.store import Share, Store
from evalkit.services.prices import Prices

# Assembling costs time for every span that is already there. A trace or session that is far
# longer than its addition goes to the backlog, for a time in step with its length, so that one
# that grows by a span an export costs the sum and not the square.
_ALWAYS_AT_ONCE = 200
_AT_ONCE_FOR_EACH_NEW_SPAN = 8
_DELAY_FOR_EACH_SPAN = 100_000
_SCATTERED = 3
"""Joining two chunks saves less than the dead rows that it leaves in PostgreSQL."""
_ID, _PARENT = attrgetter("id"), attrgetter("parent")


class Assembly:
    """One agent's assembly in one transaction, which must hold that agent's lock."""

    def __init__(self, store: Store, mapping: Mapping, prices: Prices, has_deleted: bool) -> None:
        self._store = store
        self._has_deleted = has_deleted
        self._mapping = mapping
        self._prices = prices
        self._unsaved: list[Chunk] = []
        self._replaced: list[int] = []
        self._facts: dict[bytes, list[Facts]] = {}
        self.deferred = False
        self.scattered: list[bytes] = []
        """Traces that have their root and are in several chunks, which compress poorly."""

    def add(self, new: list[Chunk]) -> None:
        arrived: dict[bytes, list[Chunk]] = {}
        added: Counter[bytes] = Counter()
        for chunk in self._store.without_deleted(new) if self._has_deleted else new:
            arrived.setdefault(chunk.trace_id, []).append(chunk)
            added[chunk.trace_id] += len(chunk.digest.spans)
        known = self._store.shares_of_traces(arrived)
        sizes: Counter[bytes] = Counter()
        for trace_id, _, spans in known:
            sizes[trace_id] += spans
        for trace_id, size in sizes.items():
            if self._defers(trace_id, size, added[trace_id]):
                self._unsaved += arrived.pop(trace_id)
        self._load(arrived, arrived)
        earlier = {(trace_id, session) for trace_id, session, _ in known if trace_id in arrived}
        self._assemble(set(arrived), earlier, added, set())

    def redo(self, trace_ids: Collection[bytes], session_ids: Collection[str] = ()) -> None:
        """Assemble these however long they are; other long sessions are still deferred."""
        self._load(trace_ids)
        self._assemble(set(trace_ids), self._earlier(trace_ids), Counter(), set(session_ids))

    def compact(self, trace_ids: Collection[bytes]) -> None:
        """Store each of these traces as one chunk. No session changes."""
        for chunks in self._held(trace_ids).values():
            spans = sum(len(chunk.digest.spans) for chunk in chunks)
            if len(chunks) > 1 and spans <= _ALWAYS_AT_ONCE:
                current = all(chunk.stamp == self._mapping.stamp for chunk in chunks)
                self._unsaved += self._rewritten(chunks, quickly=False) if current else []
        self._save_chunks()

    def _assemble(
        self,
        trace_ids: set[bytes],
        earlier: set[tuple[bytes, str]],
        added: Counter[bytes],
        forced: set[str],
    ) -> None:
        parts = self._split(trace_ids)
        if others := repeats.repeats_of(self._store, list(parts)) - trace_ids:
            self._load(others)
            parts |= self._split(others)
            earlier |= self._earlier(others)
            trace_ids |= others
        if joined := repeats.join_originals(self._store, list(parts)):
            parts = {
                share._replace(session_id=joined.get(share.trace_id, share.session_id)): spans
                for share, spans in parts.items()
            }
        self._store.replace_shares({trace_id for trace_id, _ in earlier}, list(parts))

        sessions: dict[str, list[list[Facts]]] = {name: [] for name in forced}
        sessions |= {name: [] for _, name in earlier}
        growth: Counter[str] = Counter()
        for share, spans in parts.items():
            sessions.setdefault(share.session_id, []).append(spans)
            growth[share.session_id] += added[share.trace_id] if added else share.spans
        stored = self._store.session_sizes(sessions)
        for name, size in list(stored.items()):
            if name not in forced and self._defers(name, size, growth[name]):
                del sessions[name], stored[name]
        self._add_other_traces(sessions, stored, trace_ids)
        agent_id = self._store.agent_id
        summaries = [
            summarise(agent_id, name, traces, self._prices)
            for name, traces in sessions.items()
            if traces
        ]
        self._store.replace_sessions(stored, summaries)
        self._save_chunks()

    def _save_chunks(self) -> None:
        self._store.delete_chunks(self._replaced)
        self._store.add_chunks(self._unsaved)

    def _rewritten(self, old: list[Chunk], quickly: bool) -> list[Chunk]:
        self._replaced += [chunk.id for chunk in old if chunk.id is not None]
        return tidying.rewrite(self._store, old, self._mapping, quickly)

    def _held(self, trace_ids: Collection[bytes]) -> dict[bytes, list[Chunk]]:
        """Each trace's stored chunks, oldest first."""
        held: dict[bytes, list[Chunk]] = {trace_id: [] for trace_id in trace_ids}
        for chunk in sorted(self._store.digests(trace_ids, self._mapping.stamp), key=_ID):
            held[chunk.trace_id].append(chunk)
        return held

    def _defers(self, key: bytes | str, size: int, added: int) -> bool:
        if size <= _ALWAYS_AT_ONCE + _AT_ONCE_FOR_EACH_NEW_SPAN * added:
            return False
        self._store.defer(key, time.time_ns() + size * _DELAY_FOR_EACH_SPAN)
        self.deferred = True
        return True

    def _earlier(self, trace_ids: Collection[bytes]) -> set[tuple[bytes, str]]:
        return {(row.trace_id, row.session_id) for row in self._store.shares_of_traces(trace_ids)}

    def _load(
        self, trace_ids: Collection[bytes], arrived: dict[bytes, list[Chunk]] | None = None
    ) -> None:
        """Read these traces' digests, and tidy their chunks together with any that just arrived."""
        for trace_id, chunks in self._held(trace_ids).items():
            chunks += arrived[trace_id] if arrived else ()
            if old := tidying.untidy(chunks, self._mapping):
                chunks = [*set(chunks) - set(old), *self._rewritten(old, quickly=True)]
            self._unsaved += [chunk for chunk in chunks if chunk.id is None]
            self._facts[trace_id] = spans = [f for chunk in chunks for f in chunk.digest.spans]
            if arrived and len(chunks) >= _SCATTERED and not all(map(_PARENT, spans)):
                self.scattered.append(trace_id)

    def _split(self, trace_ids: Iterable[bytes]) -> dict[Share, list[Facts]]:
        agent_id, parts = self._store.agent_id, {}
        for trace_id in trace_ids:
            spans = self._facts[trace_id]
            for name, part in split_sessions(trace_id, spans).items():
                bare = name == trace_id.hex() and repeats.is_bare(spans)
                calls = repeats.call_lines(part)
                parts[Share(agent_id, trace_id, name, len(part), *period(part), bare, calls)] = part
        return parts

    def _add_other_traces(
        self, sessions: dict[str, list[list[Facts]]], stored: Collection[str], done: set[bytes]
    ) -> None:
        shares = [row for row in self._store.shares_of_sessions(stored) if row[0] not in done]
        trace_ids = {row.trace_id for row in shares}
        self._load(trace_ids)
        splits = {trace: split_sessions(trace, self._facts[trace]) for trace in trace_ids}
        for trace_id, name, _, bare in shares:
            if spans := splits[trace_id].get(trace_id.hex() if bare else name):
                sessions[name].append(spans)
