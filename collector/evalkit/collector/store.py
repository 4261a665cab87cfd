"""The collector's SQL: one agent's chunks, traces and sessions."""

import time
from collections.abc import Collection, Iterable, Iterator
from functools import cache
from typing import Any, NamedTuple

from sqlalchemy import Connection, Executable, Table, bindparam, delete, func, select

from evalkit.collector.chunks import Chunk, Contents, unpack, unpack_digest
from evalkit.collector.erasure import late_spans
from evalkit.collector.sessions.digest import Digest
from evalkit.collector.sessions.summary import Summary
from evalkit.services.run_index import among_keys, by_keys, runs_changed
from evalkit.storage.database import Database, run_prepared
from evalkit.storage.tables.sessions import backlog, chunks, sessions, traces

_LARGE_BYTES = 128 << 10
_CHUNK_COLUMNS = ("agent_id", "trace_id", "stamp", "digest", "spans", "logs")


class Share(NamedTuple):
    """A row of `traces`: one session's share of one trace."""

    agent_id: int
    trace_id: bytes
    session_id: str
    spans: int
    started_at: int
    ended_at: int
    bare: bool
    calls: str


class _Statements:
    """Built once, because building a statement takes longer than running it."""

    def __init__(self, database: Database) -> None:
        def where(statement: Any, table: Table, key: str) -> Executable:
            keyed: Executable = statement.where(among_keys(database, table.c[key]))
            return keyed

        chunk, share = chunks.c, traces.c
        large = func.length(chunk.spans) > _LARGE_BYTES
        digests = select(chunk.id, chunk.trace_id, chunk.stamp, chunk.digest, large)
        self.digests = where(digests, chunks, "trace_id")
        bodies = select(chunk.id, chunk.trace_id, chunk.spans, chunk.logs, chunk.moved)
        self.bodies_of_traces = where(bodies, chunks, "trace_id")
        self.bodies = bodies.where(database.among(chunk.id, "keys"))
        self.delete_chunks = delete(chunks).where(database.among(chunk.id, "keys"))
        sizes = select(share.trace_id, share.session_id, share.spans)
        self.shares_of_traces = where(sizes, traces, "trace_id")
        self.shares_of_sessions = where(sizes.add_columns(share.bare), traces, "session_id")
        self.delete_shares = where(delete(traces), traces, "trace_id")
        self.shares_during = (
            select(*share[Share._fields])
            .where(
                share.bare == bindparam("bare"),
                share.agent_id == bindparam("agent"),
                share.ended_at.between(bindparam("since"), bindparam("ended_by")),
                share.started_at <= bindparam("until"),
            )
            .limit(bindparam("most"))
        )
        self.session_sizes = where(
            select(sessions.c.session_id, sessions.c.spans), sessions, "session_id"
        )
        self.delete_sessions = where(
            delete(sessions).returning(*sessions.c[*Summary._fields, "grew_at"]),
            sessions,
            "session_id",
        )
        self.defer = database.insert(backlog).on_conflict_do_nothing()
        self.deferred = select(backlog.c.key).where(
            backlog.c.agent_id == bindparam("agent"), database.among(backlog.c.key, "keys")
        )


_statements = cache(_Statements)


class Store:
    def __init__(self, database: Database, connection: Connection, agent_id: int) -> None:
        self.agent_id = agent_id
        self._database = database
        self._connection = connection
        self._sql = _statements(database)

    def digests(self, trace_ids: Collection[bytes], stamp: int) -> Iterator[Chunk]:
        """A digest with another stamp may have another format, so it comes back empty."""
        for id, trace_id, its_stamp, packed, large in self._rows(self._sql.digests, trace_ids):
            digest = unpack_digest(packed) if its_stamp == stamp else Digest([])
            yield Chunk(trace_id, its_stamp, digest, id, large=bool(large))

    def load_bodies(self, wanted: Iterable[Chunk]) -> None:
        by_id = {chunk.id: chunk for chunk in wanted if chunk.id is not None}
        for row in self._bodies(self._sql.bodies, by_id):
            by_id[row.id].spans, by_id[row.id].logs = row.spans, row.logs

    def contents(self, trace_ids: Collection[bytes]) -> Iterator[Contents]:
        return (unpack(trace_id, rows) for trace_id, rows in self.packed(trace_ids).items())

    def packed(self, trace_ids: Collection[bytes]) -> dict[bytes, list[Any]]:
        """Each trace's chunks, as `unpack` takes them."""
        stored: dict[bytes, list[Any]] = {}
        for row in sorted(self._bodies(self._sql.bodies_of_traces, trace_ids), key=lambda r: r.id):
            stored.setdefault(row.trace_id, []).append(row)
        return stored

    def add_chunks(self, new: Iterable[Chunk]) -> None:
        agent = self.agent_id
        rows = [(agent, c.trace_id, c.stamp, c.packed_digest, c.spans, c.logs) for c in new]
        self._database.insert_rows(self._connection, chunks, _CHUNK_COLUMNS, rows)

    def without_deleted(self, new: list[Chunk]) -> list[Chunk]:
        return late_spans.without_deleted(self._database, self._connection, self.agent_id, new)

    def delete_chunks(self, ids: Collection[int]) -> None:
        self._rows(self._sql.delete_chunks, ids)

    def shares_of_traces(self, trace_ids: Collection[bytes]) -> list[Any]:
        """The trace id, the session id and the number of spans."""
        return self._rows(self._sql.shares_of_traces, trace_ids)

    def shares_of_sessions(self, session_ids: Collection[str]) -> list[Any]:
        """The trace id, the session id, the number of spans and whether the trace is bare."""
        return self._rows(self._sql.shares_of_sessions, session_ids)

    def shares_during(
        self, since: int, until: int, ended_by: int, bare: bool, most: int = 2**31 - 1
    ) -> list[Share]:
        values = {"since": since, "until": until, "ended_by": ended_by, "bare": bare, "most": most}
        statement = self._sql.shares_during
        rows = run_prepared(self._connection, statement, agent=self.agent_id, **values)
        return list(map(Share._make, rows))

    def replace_shares(self, old_trace_ids: Collection[bytes], new: list[Share]) -> None:
        self._rows(self._sql.delete_shares, old_trace_ids)
        self._database.insert_rows(self._connection, traces, Share._fields, new)

    def session_sizes(self, session_ids: Collection[str]) -> dict[str, int]:
        return {row[0]: row[1] for row in self._rows(self._sql.session_sizes, session_ids)}

    def replace_sessions(self, old_ids: Collection[str], new: list[Summary]) -> None:
        old = self._rows(self._sql.delete_sessions, old_ids)
        # A resend, or a new mapping, is no growth, and must not set online scoring off again.
        grew_at = {(row.session_id, row.spans): row.grew_at for row in old}
        rows = [
            (*each, grew_at.get((each.session_id, each.spans), now))
            for now, each in enumerate(new, time.time_ns())
        ]
        self._database.insert_rows(self._connection, sessions, (*Summary._fields, "grew_at"), rows)
        # Most rows come out of a resend or a new price as they were, and the index can keep those.
        before = {row.session_id: row[:-1] for row in old}
        same = {each.session_id for each in new if before.get(each.session_id) == each}
        if changed := [each for each in (*old, *new) if each.session_id not in same]:
            starts, ids = [c.started_at for c in changed], {c.session_id for c in changed}
            runs_changed(self._database, self._connection, self.agent_id, starts, ids)

    def defer(self, key: bytes | str, due_at: int) -> None:
        """Put a trace (by bytes) or a session (by text) in the backlog, unless it is there."""
        row = {"agent_id": self.agent_id, "is_session": isinstance(key, str), "due_at": due_at}
        self._connection.execute(self._sql.defer, row | {"key": _as_bytes(key)})

    def deferred(self, keys: Collection[bytes | str]) -> set[bytes | str]:
        """Those of the traces and sessions that are in the backlog."""
        by_bytes = {_as_bytes(key): key for key in keys}
        return {by_bytes[row.key] for row in self._rows(self._sql.deferred, by_bytes)}

    def _bodies(self, statement: Executable, keys: Collection[Any]) -> list[Any]:
        rows = self._rows(statement, keys)
        if not (moved := [row for row in rows if row.moved]):
            return rows
        # Most servers move nothing, and never load the client for blobs in the collector.
        from evalkit.collector.payloads import fetch

        return [*(row for row in rows if not row.moved), *fetch(self._database, moved)]

    def _rows(self, statement: Executable, keys: Collection[Any]) -> list[Any]:
        return by_keys(self._connection, statement, self.agent_id, keys)


def _as_bytes(key: bytes | str) -> bytes:
    return key.encode() if isinstance(key, str) else key
