from concurrent.futures import ThreadPoolExecutor

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from sqlalchemy import insert, select

from evalkit.domain.errors import Conflict
from evalkit.storage import tables
from evalkit.storage.database import Database
from evalkit.storage.migrate import migrate
from evalkit.storage.tables.identity import workspaces


@pytest.fixture
def database(new_database, tmp_path):
    database = Database.open(new_database() or f"sqlite:///{tmp_path}/test.db")
    migrate(database)
    yield database
    database.close()


def test_migrations_build_the_declared_tables(database):
    tables.all_tables()
    with database.read() as connection:
        assert compare_metadata(MigrationContext.configure(connection), tables.metadata) == []


def test_a_database_from_a_newer_release_is_refused(database):
    with database.write() as connection:
        connection.exec_driver_sql("UPDATE alembic_version SET version_num = '9999'")
    with pytest.raises(Conflict, match="written by a newer evalkit"):
        migrate(database)


def test_a_write_that_raises_leaves_nothing(database):
    with pytest.raises(ZeroDivisionError), database.write() as connection:
        connection.execute(insert(workspaces).values(name="dev", created_at=0))
        raise ZeroDivisionError
    with database.read() as connection:
        assert connection.execute(select(workspaces)).all() == []


def test_writes_that_name_one_lock_take_turns(database):
    def add_next(_):
        with database.write("names") as connection:
            count = len(connection.execute(select(workspaces)).all())
            connection.execute(insert(workspaces).values(name=f"w{count}", created_at=0))
            return count

    with ThreadPoolExecutor(4) as pool:
        assert sorted(pool.map(add_next, range(20))) == list(range(20))
