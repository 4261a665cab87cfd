"""Moves chunks' spans and log records to blob storage, so that SQL holds only the index.

Thousands of chunks share one pack, as S3 charges by the request. Each is encrypted with a key that
only its row holds, so deleting the row deletes its contents for good, with no pack to rewrite.
Moving is background work: a new trace never waits for blob storage, or fails with it.
"""

import logging
import secrets
import threading
import time
from collections.abc import Iterator, Sequence
from functools import cache
from itertools import accumulate
from typing import Any, NamedTuple

import msgspec
from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from sqlalchemy import Connection, delete, exists, func, insert, select, text, update

from evalkit.domain.errors import Unavailable
from evalkit.domain.times import DAY
from evalkit.storage.blobs import Blobs
from evalkit.storage.database import Database
from evalkit.storage.tables.sessions import chunks, packs

log = logging.getLogger(__name__)

_PACK_BYTES = 8 << 20
_PACK_CHUNKS = 5000
_SWEEP_SECONDS = 6 * 3600
_NONCE = bytes(12)
"""No key is used twice."""

_SIZE = func.coalesce(func.length(chunks.c.spans), 0) + func.coalesce(func.length(chunks.c.logs), 0)
_MARK_MOVED = text(
    "UPDATE chunks SET spans = NULL, logs = NULL, moved = new.place, moved_bytes = new.size "
    "FROM unnest(CAST(:ids AS bigint[]), CAST(:places AS bytea[]), CAST(:sizes AS bigint[])) "
    "AS new(id, place, size) WHERE chunks.id = new.id"
)

_blobs_at = cache(Blobs)


class _Place(msgspec.Struct, array_like=True):
    pack: bytes
    start: int
    end: int
    key: bytes


class Body(NamedTuple):
    id: int
    trace_id: bytes
    spans: bytes | None
    logs: bytes | None


def fetch(database: Database, rows: Sequence[Any]) -> Iterator[Body]:
    """The bodies of moved chunks, with as few requests as their packs allow."""
    by_pack: dict[bytes, list[tuple[Any, _Place]]] = {}
    for row in rows:
        place = msgspec.msgpack.decode(row.moved, type=_Place)
        by_pack.setdefault(place.pack, []).append((row, place))
    for pack, wanted in by_pack.items():
        ranges = [(place.start, place.end) for _, place in wanted]
        parts = _blobs_at(database.blob_url).parts(_blob_key(pack), ranges)
        for (row, place), part in zip(wanted, parts, strict=True):
            body = msgspec.msgpack.decode(AESGCM(place.key).decrypt(_NONCE, part, None))
            yield Body(row.id, row.trace_id, *body)


class Mover:
    """For PostgreSQL, which never gives a deleted chunk's id to another. Replicas take turns."""

    def __init__(self, database: Database, delay: float) -> None:
        self._database, self._delay = database, delay
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._run, name="mover")
        self._thread.start()

    def stop(self) -> None:
        self._stopping.set()
        self._thread.join()

    def _run(self) -> None:
        # The wait lets a trace be completed, compacted and scored first.
        horizon, next_sweep = 0, 0.0
        while not self._stopping.is_set():
            began = time.monotonic()
            try:
                with self._database.read() as connection:
                    old_enough, horizon = horizon, connection.scalar(func.max(chunks.c.id)) or 0
                while self._move_pack(old_enough) and not self._stopping.is_set():
                    pass
                if began >= next_sweep:
                    sweep(self._database, time.time_ns())
                    next_sweep = began + _SWEEP_SECONDS
            except Unavailable:
                pass
            except Exception:
                log.exception("spans could not be moved to blob storage")
            self._stopping.wait(self._delay - (time.monotonic() - began))

    def _move_pack(self, up_to: int) -> bool:
        """Return whether there was anything to move. No row is locked during the upload."""
        with self._database.write("packs") as connection:
            if not (rows := _next_rows(connection, up_to)):
                return False
            name, keys = secrets.token_bytes(12), [AESGCM.generate_key(128) for _ in rows]
            parts = [
                AESGCM(key).encrypt(_NONCE, msgspec.msgpack.encode((row.spans, row.logs)), None)
                for row, key in zip(rows, keys, strict=True)
            ]
            _blobs_at(self._database.blob_url).put(_blob_key(name), b"".join(parts))
            ids, sizes = [row.id for row in rows], list(map(len, parts))
            places = [
                msgspec.msgpack.encode(_Place(name, end - size, end, key))
                for size, end, key in zip(sizes, accumulate(sizes), keys, strict=True)
            ]
            connection.execute(_MARK_MOVED, {"ids": ids, "places": places, "sizes": sizes})
            connection.execute(insert(packs).values(name=name, first_id=ids[0], last_id=ids[-1]))
        return True


def _next_rows(connection: Connection, up_to: int) -> Sequence[Any]:
    done = connection.scalar(func.max(packs.c.last_id)) or 0
    waiting = select(chunks.c.id).where(chunks.c.id > done).order_by(chunks.c.id)
    sized = waiting.add_columns(_SIZE).where(chunks.c.id <= up_to).limit(_PACK_CHUNKS)
    last, total = done, 0
    for last, size in connection.execute(sized).all():  # noqa: B007
        if (total := total + size) >= _PACK_BYTES:
            break
    bodies = waiting.add_columns(chunks.c.spans, chunks.c.logs)
    return connection.execute(bodies.where(chunks.c.id <= last, chunks.c.moved.is_(None))).all()


def sweep(database: Database, now: int) -> None:
    """Delete the packs that no chunk has used for a day, by when a backup has done with them."""
    used = exists().where(chunks.c.id.between(packs.c.first_id, packs.c.last_id))
    with database.write("packs") as connection:
        connection.execute(
            update(packs).where(packs.c.emptied_at.is_(None), ~used).values(emptied_at=now)
        )
        due = connection.scalars(select(packs.c.name).where(packs.c.emptied_at < now - DAY)).all()
    for name in due:
        _blobs_at(database.blob_url).delete(_blob_key(name))
        with database.write() as connection:
            connection.execute(delete(packs).where(packs.c.name == name))


def _blob_key(pack: bytes) -> str:
    return f"spans/{pack.hex()}"
