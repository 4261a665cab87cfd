"""Connections and transactions. Everything that differs between the two databases is here."""

import logging
import sqlite3
import threading
import time
import zlib
from abc import ABC, abstractmethod
from collections import namedtuple
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, closing, contextmanager, nullcontext
from functools import cache
from itertools import chain
from typing import TYPE_CHECKING, Any, TypeAlias

from sqlalchemy import (
    URL,
    ColumnElement,
    Connection,
    Engine,
    Row,
    Table,
    any_,
    bindparam,
    create_engine,
    event,
    exc,
    func,
    make_url,
    select,
)
from sqlalchemy.types import ARRAY

from evalkit.domain.errors import Invalid, Unavailable

if TYPE_CHECKING:
    from sqlalchemy.dialects import postgresql, sqlite

log = logging.getLogger(__name__)

Record: TypeAlias = Row[*tuple[Any, ...]]
"""A row of any query."""

MAX_KEYS = 10_000
"""The most values to pass to `among` at once; SQLite takes 32,766 parameters."""

# The connection that was used last has the warmest caches and prepared statements.
_POOL = {
    "pool_use_lifo": True,
    "pool_size": 8,
    "max_overflow": 32,
    "pool_timeout": 10,
    "hide_parameters": True,
}


class _Prepared:
    def __init__(self, engine: Engine, statement: Any) -> None:
        compiled = statement.compile(dialect=engine.dialect)
        self._sql: str = compiled.string
        self._order: list[str] | None = compiled.positiontup
        self._constants = {name: bind.value for bind, name in compiled.bind_names.items()}
        self._options = {"binary": True} if self._order is None else {}
        names = [column.key or "" for column in statement.exported_columns]
        self._row: Any = namedtuple("Row", names, rename=True)  # type: ignore[misc]

    def run(self, connection: Connection, values: dict[str, Any]) -> list[Any]:
        sql, values = self._sql, self._constants | values
        parameters: Any = values
        if self._order is not None:
            parameters = []
            for name in self._order:
                if type(value := values[name]) is list:
                    sql = sql.replace(f"__[POSTCOMPILE_{name}]", ",".join("?" * len(value)))
                    parameters += value
                else:
                    parameters.append(value)
        cursor = _driver(connection).execute(sql, parameters, **self._options)
        return list(map(self._row._make, cursor.fetchall())) if self._row._fields else []


_prepared = cache(_Prepared)


def run_prepared(connection: Connection, statement: Any, **values: Any) -> list[Any]:
    """Run a statement that is built once, straight on the driver, in a tenth of the usual time.

    Values pass as they are, so it suits no JSON column. Rows are named tuples.
    """
    return _prepared(connection.engine, statement).run(connection, values)


def _driver(connection: Connection) -> Any:
    return connection.connection.driver_connection


class Database(ABC):
    """A fault that may pass, such as a full disk or a restart, is raised as `Unavailable`."""

    engine: Engine
    blob_url: str
    """Where the spans that were moved out of it are."""
    _driver_fault: type[Exception]
    _writer: AbstractContextManager[Any]
    _insert: str
    _mark: str
    """What stands for a parameter."""

    @staticmethod
    def open(url: str, blob_url: str = "") -> "Database":
        try:
            parsed = make_url(url)
        except (exc.ArgumentError, ValueError):
            parsed = URL.create("unknown")
        if parsed.get_backend_name() == "sqlite" and parsed.database:
            return _SQLite(parsed, blob_url)
        if parsed.get_backend_name() in ("postgresql", "postgres"):
            return _PostgreSQL(parsed, blob_url)
        raise Invalid(
            "EVALKIT_DATABASE_URL must look like postgresql://user:password@host/database "
            "or sqlite:///path/to/file"
        )

    @contextmanager
    def read(self) -> Iterator[Connection]:
        """Each statement sees what was committed when it began."""
        with self._connect() as connection:
            yield connection

    @contextmanager
    def snapshot(self) -> Iterator[Connection]:
        """Every statement sees the same committed state."""
        with self._connect() as connection:
            self._begin_snapshot(connection)
            yield connection
            # The pool would roll back, and psycopg then forgets its prepared statements.
            _driver(connection).execute("COMMIT")

    @contextmanager
    def write(self, *locks: str) -> Iterator[Connection]:
        """A transaction that is durable once the block ends. Never open one inside another.

        No other transaction that names one of `locks` runs at the same time, in any process.
        """
        with self._writer, self._connect() as connection:
            self._begin_write(connection, locks)
            yield connection
            _driver(connection).execute("COMMIT")

    @contextmanager
    def _connect(self) -> Iterator[Connection]:
        # The drivers are in autocommit, so a lone read costs one round trip. The pool rolls back
        # a transaction that an exception left open.
        try:
            with self.engine.connect() as connection:
                try:
                    yield connection
                except self._driver_fault:
                    # SQLAlchemy did not see it. After a restart the whole pool is dead.
                    connection.invalidate()
                    self.engine.pool.dispose()
                    raise
        except (exc.OperationalError, exc.TimeoutError, self._driver_fault) as fault:
            cause = str(getattr(fault, "orig", fault)).partition("\n")[0]
            log.warning("the database is unavailable: %s", cause)
            raise Unavailable("the database is unavailable; try again shortly") from fault

    def append(self, table: Table, rows: Sequence[Sequence[Any]]) -> None:
        """Insert a few whole rows durably, in one round trip. Never call it in a transaction."""
        with self._writer, self._connect() as connection:
            _driver(connection).execute(*self._insertion(table, table.c.keys(), rows))

    def _insertion(
        self, table: Table, columns: Sequence[str], rows: Sequence[Any]
    ) -> tuple[str, tuple[Any, ...]]:
        marks = ",".join([f"({','.join([self._mark] * len(columns))})"] * len(rows))
        sql = f"{self._insert} INTO {table.name} ({_quoted(columns)}) VALUES {marks}"
        return sql, tuple(chain.from_iterable(rows))

    def close(self) -> None:
        self.engine.dispose()

    @abstractmethod
    def insert(self, table: Table) -> "sqlite.Insert | postgresql.Insert":
        """An insert that has `on_conflict_do_nothing` and `on_conflict_do_update`."""

    @abstractmethod
    def insert_rows(
        self, connection: Connection, table: Table, columns: Sequence[str], rows: Sequence[Any]
    ) -> None:
        """Insert tuples of plain values (no JSON columns) by the database's fastest means."""

    @abstractmethod
    def among(self, column: ColumnElement[Any], parameter: str) -> ColumnElement[bool]:
        """`column IN` a list that is passed as `parameter` when the statement is executed."""

    @abstractmethod
    def after_filling(self, connection: Connection, table: Table) -> None:
        """Make a table ready for use once rows have been copied in with their ids."""

    @abstractmethod
    def change_mark(self) -> object:
        """Cheap to ask for, and equal to the last one only if nothing was committed between."""

    @abstractmethod
    def is_in_use(self) -> bool:
        """Whether another process has the database open. Ask before using it."""

    @abstractmethod
    def scrub(self) -> bool:
        """Clear the log of deleted rows, where that can be done; False if a reader prevented it."""

    @abstractmethod
    def compact(self) -> None:
        """Write the files anew, with nothing of deleted rows. Writers wait meanwhile."""

    @abstractmethod
    def _begin_snapshot(self, connection: Connection) -> None: ...

    @abstractmethod
    def _begin_write(self, connection: Connection, locks: Sequence[str]) -> None: ...


class _SQLite(Database):
    _driver_fault = sqlite3.OperationalError
    # Undoing only the statement would need a copy of each page in a temporary file.
    _insert, _mark = "INSERT OR ROLLBACK", "?"

    def __init__(self, url: URL, blob_url: str) -> None:
        self.blob_url = blob_url
        self.engine = create_engine(
            url, connect_args={"timeout": 30, "isolation_level": None}, **_POOL
        )
        # Threads queue here, because SQLite's own wait for its one write lock sleeps and polls.
        self._writer = threading.Lock()
        event.listen(self.engine, "connect", self._configure)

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

    def insert(self, table: Table) -> "sqlite.Insert":
        from sqlalchemy.dialects.sqlite import insert

        return insert(table)

    def insert_rows(
        self, connection: Connection, table: Table, columns: Sequence[str], rows: Sequence[Any]
    ) -> None:
        # One statement for many rows: executemany gives up the GIL at each row, and under load
        # then waits milliseconds to get it back.
        step = MAX_KEYS // len(columns)
        for start in range(0, len(rows), step):
            some = rows[start : start + step]
            _driver(connection).execute(*self._insertion(table, columns, some))

    def among(self, column: ColumnElement[Any], parameter: str) -> ColumnElement[bool]:
        return column.in_(bindparam(parameter, expanding=True))

    def after_filling(self, connection: Connection, table: Table) -> None:
        pass

    def change_mark(self) -> object:
        # `data_version` is each connection's own, and counts only the others' commits.
        with self._connect() as connection:
            driver = _driver(connection)
            return driver, driver.total_changes, driver.execute("PRAGMA data_version").fetchall()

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
            _driver(connection).execute("VACUUM")
        self.scrub()

    def _begin_snapshot(self, connection: Connection) -> None:
        _driver(connection).execute("BEGIN")

    def _begin_write(self, connection: Connection, locks: Sequence[str]) -> None:
        _driver(connection).execute("BEGIN IMMEDIATE")


class _PostgreSQL(Database):
    _insert, _mark = "INSERT", "%b"

    def __init__(self, url: URL, blob_url: str) -> None:
        import psycopg

        self.blob_url = blob_url
        self._driver_fault = psycopg.OperationalError
        self._writer = nullcontext()
        self.engine = create_engine(
            url.set(drivername="postgresql+psycopg"),
            connect_args={"autocommit": True, "connect_timeout": 10},
            **_POOL,
        )

    def insert(self, table: Table) -> "postgresql.Insert":
        from sqlalchemy.dialects.postgresql import insert

        return insert(table)

    def insert_rows(
        self, connection: Connection, table: Table, columns: Sequence[str], rows: Sequence[Any]
    ) -> None:
        if not rows:
            return
        types = _type_names(self.engine, table, tuple(columns))
        statement = f"COPY {table.name} ({_quoted(columns)}) FROM STDIN (FORMAT BINARY)"
        with _driver(connection).cursor() as cursor, cursor.copy(statement) as copy:
            copy.set_types(types)
            for row in rows:
                copy.write_row(row)

    def among(self, column: ColumnElement[Any], parameter: str) -> ColumnElement[bool]:
        return column == any_(bindparam(parameter, type_=ARRAY(column.type)))

    def after_filling(self, connection: Connection, table: Table) -> None:
        if (id := table.autoincrement_column) is not None:
            sequence = func.pg_get_serial_sequence(table.name, id.name)
            connection.execute(select(func.setval(sequence, func.max(id))))
        connection.exec_driver_sql(f"ANALYZE {table.name}")

    def change_mark(self) -> object:
        with self._connect() as connection:
            return _driver(connection).execute("SELECT pg_current_snapshot()::text").fetchall()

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
            _driver(connection).execute("VACUUM FULL")

    def _begin_snapshot(self, connection: Connection) -> None:
        _driver(connection).execute("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY")

    def _begin_write(self, connection: Connection, locks: Sequence[str]) -> None:
        # Always in one order, so that two transactions cannot wait for each other.
        keys = sorted({zlib.crc32(lock.encode()) for lock in locks})
        taking = "".join(f"; SELECT pg_advisory_xact_lock({key})" for key in keys)
        _driver(connection).execute("BEGIN" + taking, prepare=False)


@cache
def _type_names(engine: Engine, table: Table, columns: tuple[str, ...]) -> list[str]:
    return [table.c[name].type.compile(engine.dialect).lower() for name in columns]


def _quoted(columns: Sequence[str]) -> str:
    return ",".join(f'"{name}"' for name in columns)


def skip_compression(connection: Connection, table: str, *columns: str) -> None:
    """For migrations: PostgreSQL would otherwise try to compress what is compressed already."""
    if connection.dialect.name == "postgresql":
        changes = ", ".join(f"ALTER {column} SET STORAGE EXTERNAL" for column in columns)
        connection.exec_driver_sql(f"ALTER TABLE {table} {changes}")
