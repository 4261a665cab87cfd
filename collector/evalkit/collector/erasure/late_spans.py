"""Keeps a deleted trace deleted when an exporter sends it again, or sends the rest of it late."""

import hashlib
import time
from collections.abc import Iterable
from functools import cache
from typing import Any

from sqlalchemy import Connection, delete, insert, select

from evalkit.collector.chunks import Chunk, Contents, pack, unpack
from evalkit.collector.ingest.refusals import counting
from evalkit.collector.mapping.engine import default_mapping
from evalkit.collector.sessions.digest import Facts
from evalkit.collector.sessions.tree import top_down
from evalkit.domain.defaults import DELETED_TRACE
from evalkit.domain.times import DAY
from evalkit.services.run_index import among_keys, by_keys
from evalkit.storage.database import Database
from evalkit.storage.tables.sessions import deleted_traces

REMEMBERED_FOR = DAY
"""Far longer than exporters retry. Meanwhile each of the agent's commits costs one more query."""

_MARK_BYTES = 8
_DROPPED = "spans and log records of a trace that was deleted in the last 24 hours are not stored"


def remember(
    connection: Connection,
    agent_id: int,
    trace_ids: Iterable[bytes],
    shared: dict[bytes, dict[str, list[Facts]]],
) -> None:
    """`shared` has the deleted sessions of those traces in which other sessions remain."""
    common = {"agent_id": agent_id, "deleted_at": time.time_ns()}
    rows = [
        common | {"trace_id": id, "marks": _marks(shared[id]) if id in shared else None}
        for id in trace_ids
    ]
    if rows:
        connection.execute(insert(deleted_traces), rows)


def forget_old(database: Database) -> None:
    old = deleted_traces.c.deleted_at < time.time_ns() - REMEMBERED_FOR
    with database.read() as connection:
        if not connection.execute(select(deleted_traces.c.id).where(old).limit(1)).first():
            return
    with database.write("deleted traces") as connection:
        connection.execute(delete(deleted_traces).where(old))


def without_deleted(
    database: Database, connection: Connection, agent_id: int, chunks: list[Chunk]
) -> list[Chunk]:
    """Hold the agent's lock. What is dropped is counted for `traces check`."""
    whole, marks = set(), dict[bytes, set[bytes]]()
    arrived = {chunk.trace_id for chunk in chunks}
    for trace_id, held in by_keys(connection, _marks_of_traces(database), agent_id, arrived):
        if held is None:
            whole.add(trace_id)
        else:
            each = (held[at : at + _MARK_BYTES] for at in range(0, len(held), _MARK_BYTES))
            marks.setdefault(trace_id, set()).update(each)
    kept, dropped = [], 0
    for chunk in chunks:
        if chunk.trace_id not in whole and chunk.trace_id not in marks:
            kept.append(chunk)
            continue
        sent = unpack(chunk.trace_id, [chunk])
        dropped += len(sent.spans) + len(sent.logs)
        if chunk.trace_id not in whole:
            rest = _others_share(sent, chunk.digest.spans, marks[chunk.trace_id])
            dropped -= len(rest.spans) + len(rest.logs)
            # If the agent has another mapping, assembly sees that and reads the chunk again.
            kept += [pack(rest, default_mapping())] if rest.spans or rest.logs else []
    if dropped:
        now = time.time_ns()
        connection.execute(counting(database, agent_id, DELETED_TRACE, dropped, _DROPPED, now))
    return kept


@cache
def _marks_of_traces(database: Database) -> Any:
    columns = deleted_traces.c
    return select(columns.trace_id, columns.marks).where(among_keys(database, columns.trace_id))


def _marks(sessions: dict[str, list[Facts]]) -> bytes:
    span_ids = [span.id for spans in sessions.values() for span in spans]
    return b"".join([*map(_session_mark, sessions), *span_ids])


def _session_mark(session_id: str) -> bytes:
    """The id itself may name a person."""
    return hashlib.blake2b(session_id.encode(), digest_size=_MARK_BYTES).digest()


def _others_share(sent: Contents, spans: list[Facts], marks: set[bytes]) -> Contents:
    """A span goes by its session's id, if it or an ancestor has one, or else by its parent."""
    gone = set(marks)
    session_of: dict[Facts | None, str] = {None: ""}
    for span, parent in top_down(spans):
        session = session_of[span] = session_of[parent] or span.session
        if (_session_mark(session) if session else span.parent) in gone:
            gone.add(span.id)
    return Contents(
        sent.trace_id,
        [span for span in sent.spans if span.otlp.span_id not in gone],
        [log for log in sent.logs if log.otlp.span_id not in gone],
    )
