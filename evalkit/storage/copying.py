"""A whole store as a stream of pieces, which either kind of database can be filled from.

It goes by the declared tables and by every blob, so a new table or blob needs nothing here.
"""

import tempfile
from collections.abc import Generator, Iterator
from itertools import groupby
from typing import Any

import msgspec
from sqlalchemy import JSON, Connection, MetaData, Table, insert, inspect, select

from evalkit.domain.errors import Conflict, NotFound
from evalkit.storage.blobs import Blobs
from evalkit.storage.database import Database
from evalkit.storage.migrate import require_current, upgrade
from evalkit.storage.tables import all_tables

_PIECE_BYTES = 4 << 20
_ROWS_FETCHED = 100


class Head(msgspec.Struct, tag="head"):
    revision: str
    """Of the schema that the rows have."""


class Rows(msgspec.Struct, tag="rows"):
    table: str
    columns: list[str]
    rows: list[Any]


class BlobPart(msgspec.Struct, tag="blob"):
    key: str
    data: bytes


Piece = Head | Rows | BlobPart


class Counts(msgspec.Struct):
    rows: int = 0
    blobs: int = 0

    def of(self, pieces: Iterator[Piece]) -> Iterator[Piece]:
        """The same pieces, counted as they pass."""
        key = None
        for piece in pieces:
            if isinstance(piece, Rows):
                self.rows += len(piece.rows)
            elif isinstance(piece, BlobPart) and piece.key != key:
                self.blobs, key = self.blobs + 1, piece.key
            yield piece


def read_store(database: Database, blobs: Blobs | None) -> Generator[Piece, None, None]:
    """The rows of one moment, and then the blobs, which are stored before any row names them."""
    with database.snapshot() as connection:
        yield Head(require_current(connection))
        for table in all_tables():
            yield from _read_table(connection, table)
    if blobs:
        yield from _read_blobs(blobs)


def _read_blobs(blobs: Blobs) -> Iterator[BlobPart]:
    for key in blobs.under(""):
        chunks = blobs.chunks(key)
        try:
            yield BlobPart(key, next(chunks, b""))
        except NotFound:
            continue  # It has just been deleted for good.
        yield from (BlobPart(key, data) for data in chunks)


def _read_table(connection: Connection, table: Table) -> Iterator[Rows]:
    # Rows that others of the table refer to come first.
    order = [key.parent.is_not(None) for key in table.foreign_keys if key.references(table)]
    query = select(table).order_by(*order).execution_options(yield_per=_ROWS_FETCHED)
    columns, rows, size = [str(column.name) for column in table.c], [], 0
    with connection.execute(query) as result:
        for row in result:
            rows.append(values := tuple(row))
            size += sum([len(v) if type(v) in (bytes, str) else 32 for v in values])
            if size >= _PIECE_BYTES:
                yield Rows(str(table.name), columns, rows)
                rows, size = [], 0
    if rows:
        yield Rows(str(table.name), columns, rows)


def fill_store(database: Database, blobs: Blobs, pieces: Iterator[Piece], spool: str) -> None:
    """Fill an empty database, all or nothing, and bring it up to this release's schema."""
    head = next(pieces)
    assert isinstance(head, Head)
    with database.write("migrations") as connection:
        connection.begin()
        if inspect(connection).get_table_names():
            raise Conflict(
                "the database is not empty; name a new --data-dir, or an empty database in "
                "EVALKIT_DATABASE_URL, that no server has started on"
            )
        upgrade(connection, head.revision)
        schema = MetaData()
        schema.reflect(connection)
        for key, same in groupby(pieces, lambda piece: getattr(piece, "key", None)):
            if key is None:
                for rows in same:
                    assert isinstance(rows, Rows)
                    _insert(database, connection, schema.tables[rows.table], rows)
            else:
                _put(blobs, key, same, spool)
        for table in schema.tables.values():
            database.after_filling(connection, table)
        upgrade(connection)


def _insert(database: Database, connection: Connection, table: Table, piece: Rows) -> None:
    if as_json := [column for column in table.c if isinstance(column.type, JSON)]:
        for column in as_json:
            column.type = JSON(none_as_null=True)
        rows = [dict(zip(piece.columns, row, strict=True)) for row in piece.rows]
        connection.execute(insert(table), rows)
    else:
        database.insert_rows(connection, table, piece.columns, piece.rows)


def _put(blobs: Blobs, key: str, parts: Iterator[Any], spool: str) -> None:
    with tempfile.TemporaryFile(dir=spool) as file:
        file.writelines(part.data for part in parts)
        file.seek(0)
        blobs.put(key, file)
