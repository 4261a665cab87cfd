"""A database on a PostgreSQL server."""

import zlib
from collections.abc import Sequence
from contextlib import nullcontext
from functools import cache
from typing import Any

import psycopg
from sqlalchemy import (
    URL,
    ColumnElement,
    Connection,
    Engine,
    Table,
    any_,
    bindparam,
    create_engine,
    func,
    select,
)
from sqlalchemy.dialects import postgresql
from sqlalchemy.types import ARRAY

from evalkit.storage.database import POOL, Database, driver_of, quoted

# A plan that was prepared while a table was small would go on reading all of it as it grows. With
# such reads priced out, one that cannot be avoided would look costly enough to compile.
_BEGIN_WRITE = "BEGIN; SET LOCAL enable_seqscan = off; SET LOCAL jit = off"


class PostgreSQL(Database):
    _driver_fault = psycopg.OperationalError

    def __init__(self, url: URL, blob_url: str) -> None:
        self.blob_url = blob_url
        self._writer = nullcontext()
        self.engine = self._for_writes = create_engine(
            url.set(drivername="postgresql+psycopg"),
            connect_args={"autocommit": True, "connect_timeout": 10},
            **POOL,
        )

    def insert(self, table: Table) -> postgresql.Insert:
        return postgresql.insert(table)

    def insert_rows(
        self, connection: Connection, table: Table, columns: Sequence[str], rows: Sequence[Any]
    ) -> None:
        if not rows:
            return
        types = _type_names(self.engine, table, tuple(columns))
        statement = f"COPY {table.name} ({quoted(columns)}) FROM STDIN (FORMAT BINARY)"
        with driver_of(connection).cursor() as cursor, cursor.copy(statement) as copy:
            copy.set_types(types)
            for row in rows:
                copy.write_row(row)

    def append(self, table: Table, rows: Sequence[Sequence[Any]]) -> None:
        marks = ",".join([f"({','.join(['%b'] * len(table.c))})"] * len(rows))
        sql = f"INSERT INTO {table.name} ({quoted(table.c.keys())}) VALUES {marks}"
        with self._connect() as connection:
            driver_of(connection).execute(sql, [value for row in rows for value in row])

    def reclaim(self, table: Table, shrink: bool) -> None:
        # Autovacuum comes once a minute, by when a busy queue is a gigabyte of dead rows.
        with self._connect() as connection:
            driver_of(connection).execute(f"VACUUM (SKIP_LOCKED, TRUNCATE {shrink}) {table.name}")

    def among(self, column: ColumnElement[Any], parameter: str) -> ColumnElement[bool]:
        return column == any_(bindparam(parameter, type_=ARRAY(column.type)))

    def after_filling(self, connection: Connection, table: Table) -> None:
        if (id := table.autoincrement_column) is not None:
            sequence = func.pg_get_serial_sequence(table.name, id.name)
            connection.execute(select(func.setval(sequence, func.max(id))))
        connection.exec_driver_sql(f"ANALYZE {table.name}")

    def change_mark(self) -> object:
        with self._connect() as connection:
            return driver_of(connection).execute("SELECT pg_current_snapshot()::text").fetchall()

    def is_in_use(self) -> bool:
        others = """
            SELECT count(*) FROM pg_stat_activity WHERE datname = current_database()
            AND usename = current_user AND backend_type = 'client backend'
            AND pid <> pg_backend_pid()
        """
        with self._connect() as connection:
            return bool(connection.exec_driver_sql(others).scalar())

    def scrub(self) -> bool:
        return True

    def compact(self) -> None:
        with self._connect() as connection:
            driver_of(connection).execute("VACUUM FULL")

    def _begin_snapshot(self, connection: Connection) -> None:
        driver_of(connection).execute("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY")

    def _begin_write(self, connection: Connection, locks: Sequence[str]) -> None:
        # Always in one order, so that two transactions cannot wait for each other.
        keys = sorted({zlib.crc32(lock.encode()) for lock in locks})
        taking = "".join(f"; SELECT pg_advisory_xact_lock({key})" for key in keys)
        driver_of(connection).execute(_BEGIN_WRITE + taking, prepare=False)


@cache
def _type_names(engine: Engine, table: Table, columns: tuple[str, ...]) -> list[str]:
    return [table.c[name].type.compile(engine.dialect).lower() for name in columns]
