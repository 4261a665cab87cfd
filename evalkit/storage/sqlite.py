"""A database in one file, which the server's processes share."""

import fcntl
import os
import sqlite3
import threading
import time
import weakref
from collections.abc import Sequence
from contextlib import closing
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import Any

from sqlalchemy import (
    URL,
    ColumnElement,
    Connection,
    Engine,
    Table,
    bindparam,
    create_engine,
    event,
)
from sqlalchemy.dialects import sqlite

from evalkit.domain.errors import Invalid
from evalkit.storage.database import MAX_KEYS, POOL, Database, driver_of, padded, quoted


class SQLite(Database):
    _driver_fault = sqlite3.OperationalError

    def __init__(self, url: URL, blob_url: str) -> None:
        self.blob_url = blob_url
        # One connection does all the writing, so its cached pages and statements stay of use.
        self.engine, self._for_writes = self._engine(url), self._engine(url)
        # Threads queue here, because SQLite's own wait for its one write lock sleeps and polls.
        self._writer = threading.Lock()

    def _engine(self, url: URL) -> Engine:
        engine = create_engine(url, connect_args={"timeout": 30, "isolation_level": None}, **POOL)
        event.listen(engine, "connect", self._configure)
        return engine

    @staticmethod
    def _configure(connection: sqlite3.Connection, _record: object) -> None:
        connection.executescript(
            """
            PRAGMA journal_mode = WAL;
            PRAGMA synchronous = FULL;
            PRAGMA foreign_keys = ON;
            PRAGMA secure_delete = ON;
            PRAGMA wal_autocheckpoint = 4000;
            PRAGMA journal_size_limit = 16777216;
            """
        )

    def insert(self, table: Table) -> sqlite.Insert:
        return sqlite.insert(table)

    def insert_rows(
        self, connection: Connection, table: Table, columns: Sequence[str], rows: Sequence[Any]
    ) -> None:
        # One statement for many rows: executemany gives up the GIL at each row, and under load
        # then waits milliseconds to get it back.
        step = MAX_KEYS // len(columns)
        for start in range(0, len(rows), step):
            some = rows[start : start + step]
            sql, values = _insertion(table, columns, some)
            driver_of(connection).execute(sql, values)
            # This inserts nothing. The statement would keep its last values, which may be large.
            driver_of(connection).execute(sql, [0] * len(values))

    def append(self, table: Table, rows: Sequence[Sequence[Any]]) -> None:
        with self._writer, self._connect(self._for_writes) as connection:
            self._in_turn(connection, *_insertion(table, table.c.keys(), rows))

    def reclaim(self, table: Table, shrink: bool) -> None:
        pass

    def among(self, column: ColumnElement[Any], parameter: str) -> ColumnElement[bool]:
        return column.in_(bindparam(parameter, expanding=True))

    def after_filling(self, connection: Connection, table: Table) -> None:
        pass

    def change_mark(self) -> object:
        # `data_version` is each connection's own, and counts the commits of all others.
        with self._connect() as connection:
            driver = driver_of(connection)
            return driver, driver.execute("PRAGMA data_version").fetchall()

    def is_in_use(self) -> bool:
        with closing(sqlite3.connect(self.engine.url.database or "", timeout=0)) as probe:
            try:
                probe.executescript("PRAGMA locking_mode = EXCLUSIVE; BEGIN EXCLUSIVE; COMMIT")
            except sqlite3.OperationalError:
                return True
            except sqlite3.DatabaseError as error:
                raise Invalid(f"{self.engine.url.database}: {error}; restore a backup") from None
        return False

    def scrub(self) -> bool:
        # Writers wait while it waits for readers, so each try is short.
        with closing(sqlite3.connect(self.engine.url.database or "", timeout=0.2)) as connection:
            for _ in range(20):
                if not connection.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]:
                    return True
                time.sleep(0.05)
        return False

    def compact(self) -> None:
        with self._connect() as connection:
            driver_of(connection).execute("VACUUM")
        self.scrub()

    def _begin_snapshot(self, connection: Connection) -> None:
        driver_of(connection).execute("BEGIN")

    def _begin_write(self, connection: Connection, locks: Sequence[str]) -> None:
        self._in_turn(connection, "BEGIN IMMEDIATE")

    def _in_turn(self, connection: Connection, sql: str, values: Sequence[Any] = ()) -> None:
        """Run a statement that takes the write lock, and let no other process take it first.

        A busy collector takes it again so soon that one who only polls could wait for seconds.
        """
        fcntl.flock(self._folder, fcntl.LOCK_EX)
        try:
            driver_of(connection).execute(sql, values)
        finally:
            fcntl.flock(self._folder, fcntl.LOCK_UN)

    @cached_property
    def _folder(self) -> int:
        """Not the file itself: closing that would drop SQLite's own locks on it."""
        folder = os.open(Path(self.engine.url.database or "").parent, os.O_RDONLY)
        weakref.finalize(self, os.close, folder)
        return folder


def _insertion(table: Table, columns: Sequence[str], rows: Sequence[Any]) -> tuple[str, list[Any]]:
    size = padded(len(rows))
    marks = ",".join([f"({','.join('?' * len(columns))})"] * size)
    # Undoing only the statement would need a copy of each page in a temporary file.
    sql = f"INSERT OR ROLLBACK INTO {table.name} ({quoted(columns)}) "
    sql += f"SELECT * FROM (VALUES {marks}) LIMIT ?"
    padding = [0] * ((size - len(rows)) * len(columns))
    return sql, [*chain.from_iterable(rows), *padding, len(rows)]
