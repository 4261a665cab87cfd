"""Connections and transactions, and what each of the two databases must provide."""

import logging
from abc import ABC, abstractmethod
from collections import namedtuple
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from functools import cache
from typing import TYPE_CHECKING, Any, TypeAlias

from sqlalchemy import (
    URL,
    ColumnElement,
    Connection,
    Engine,
    Row,
    Table,
    exc,
    make_url,
)

from evalkit.domain.errors import Invalid, Unavailable

if TYPE_CHECKING:
    from sqlalchemy.dialects import postgresql, sqlite

log = logging.getLogger(__name__)

Record: TypeAlias = Row[*tuple[Any, ...]]
"""A row of any query."""

MAX_KEYS = 10_000
"""The most values to pass to `among` at once; SQLite takes 32,766 parameters."""

# The connection that was used last has the warmest caches and prepared statements.
POOL = {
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
                    size = padded(len(value))
                    sql = sql.replace(f"__[POSTCOMPILE_{name}]", ",".join("?" * size))
                    parameters += value + value[-1:] * (size - len(value))
                else:
                    parameters.append(value)
        cursor = driver_of(connection).execute(sql, parameters, **self._options)
        return list(map(self._row._make, cursor.fetchall())) if self._row._fields else []


_prepared = cache(_Prepared)


def run_prepared(connection: Connection, statement: Any, **values: Any) -> list[Any]:
    """Run a statement that is built once, straight on the driver, in a tenth of the usual time.

    Values pass as they are, so it suits no JSON column. Rows are named tuples.
    """
    return _prepared(connection.engine, statement).run(connection, values)


def padded(count: int) -> int:
    """SQLite compiles and keeps a statement for each number of values, so that is rounded up."""
    step = 1 << max(count.bit_length() - 2, 0)
    return -(-count // step) * step


def driver_of(connection: Connection) -> Any:
    return connection.connection.driver_connection


class Database(ABC):
    """A fault that may pass, such as a full disk or a restart, is raised as `Unavailable`."""

    engine: Engine
    blob_url: str
    """Where the spans that were moved out of it are."""
    _driver_fault: type[Exception]
    _for_writes: Engine
    _writer: AbstractContextManager[Any]

    @staticmethod
    def open(url: str, blob_url: str = "") -> "Database":
        try:
            parsed = make_url(url)
        except (exc.ArgumentError, ValueError):
            parsed = URL.create("unknown")
        if parsed.get_backend_name() == "sqlite" and parsed.database:
            from evalkit.storage.sqlite import SQLite

            return SQLite(parsed, blob_url)
        if parsed.get_backend_name() in ("postgresql", "postgres"):
            from evalkit.storage.postgresql import PostgreSQL

            return PostgreSQL(parsed, blob_url)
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
            driver_of(connection).execute("COMMIT")

    @contextmanager
    def write(self, *locks: str) -> Iterator[Connection]:
        """A transaction that is durable once the block ends. Never open one inside another.

        No other transaction that names one of `locks` runs at the same time, in any process.
        """
        with self._writer, self._connect(self._for_writes) as connection:
            self._begin_write(connection, locks)
            yield connection
            driver_of(connection).execute("COMMIT")

    @contextmanager
    def _connect(self, engine: Engine | None = None) -> Iterator[Connection]:
        # The drivers are in autocommit, so a lone read costs one round trip. The pool rolls back
        # a transaction that an exception left open.
        try:
            with (engine or self.engine).connect() as connection:
                try:
                    yield connection
                except self._driver_fault:
                    # SQLAlchemy did not see it. After a restart the whole pool is dead.
                    connection.invalidate()
                    connection.engine.pool.dispose()
                    raise
        except (exc.OperationalError, exc.TimeoutError, self._driver_fault) as fault:
            cause = str(getattr(fault, "orig", fault)).partition("\n")[0]
            log.warning("the database is unavailable: %s", cause)
            raise Unavailable("the database is unavailable; try again shortly") from fault

    def close(self) -> None:
        self.engine.dispose()
        self._for_writes.dispose()

    @abstractmethod
    def insert(self, table: Table) -> "sqlite.Insert | postgresql.Insert":
        """An insert that has `on_conflict_do_nothing` and `on_conflict_do_update`."""

    @abstractmethod
    def insert_rows(
        self, connection: Connection, table: Table, columns: Sequence[str], rows: Sequence[Any]
    ) -> None:
        """Insert tuples of plain values (no JSON columns) by the database's fastest means."""

    @abstractmethod
    def append(self, table: Table, rows: Sequence[Sequence[Any]]) -> None:
        """Commit a few whole rows, in as few round trips as can be. Call it in no transaction."""

    @abstractmethod
    def reclaim(self, table: Table, shrink: bool) -> None:
        """Make the room of a queue's deleted rows usable again; with `shrink`, give it back."""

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


def quoted(columns: Sequence[str]) -> str:
    return ",".join(f'"{name}"' for name in columns)


def skip_compression(connection: Connection, table: str, *columns: str) -> None:
    """For migrations: PostgreSQL would otherwise try to compress what is compressed already."""
    if connection.dialect.name == "postgresql":
        changes = ", ".join(f"ALTER {column} SET STORAGE EXTERNAL" for column in columns)
        connection.exec_driver_sql(f"ALTER TABLE {table} {changes}")
