import threading
import time

import pytest
from sqlalchemy import Column, Integer, MetaData, Table, bindparam, select

from evalkit.storage.database import Database, run_prepared

numbers = Table("numbers", MetaData(), Column("n", Integer, primary_key=True))


@pytest.fixture
def opened(tmp_path):
    """Opens the same SQLite file again, as another process would."""
    databases = []

    def open_one():
        databases.append(database := Database.open(f"sqlite:///{tmp_path}/file.db"))
        numbers.create(database.engine, checkfirst=True)
        return database

    yield open_one
    for database in databases:
        database.close()


def test_a_writer_goes_next_however_busy_another_is(opened):
    busy, other, stop, begun = opened(), opened(), threading.Event(), []

    def write_without_pause():
        while not stop.is_set():
            with busy.write():
                begun.append(None)
                time.sleep(0.02)

    (thread := threading.Thread(target=write_without_pause)).start()
    try:
        overtaken = []
        for _ in range(5):
            time.sleep(0.03)
            before = len(begun)
            with other.write():
                overtaken.append(len(begun) - before)
    finally:
        stop.set()
        thread.join()
    assert sorted(overtaken)[-2] <= 1


@pytest.mark.parametrize("count", [1, 5, 13, 100, 10_001])
def test_padding_adds_no_row_and_finds_none(opened, count):
    database = opened()
    with database.write() as connection:
        database.insert_rows(connection, numbers, ["n"], [(n,) for n in range(1, count + 1)])
        assert connection.scalars(select(numbers)).all() == list(range(1, count + 1))
        some = select(numbers).where(database.among(numbers.c.n, "keys"), bindparam("yes"))
        keys = list(range(0, count + 1, 2))
        assert [n for (n,) in run_prepared(connection, some, keys=keys, yes=True)] == keys[1:]
