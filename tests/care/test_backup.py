import shutil
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from sqlalchemy import func, inspect, select

from evalkit.storage.tables import all_tables
from evalkit.storage.tables.sessions import chunks, sessions, traces
from tests.support import sample_store
from tests.support.cli import Cli
from tests.support.server import Server, eventually
from tests.support.spans import Traced, order_lookup
from tests.support.stored import database_of

PASSING = {"backlog", "inbox", "login_failures", "packs", "starts"}
"""Tables that are empty in a small store at rest on SQLite."""


def new_server(folder, database_url=None, **environment):
    Path(folder).mkdir(exist_ok=True)
    return Server(Path(folder).absolute(), database_url, **environment)


@pytest.fixture(scope="module")
def sample(tmp_path_factory):
    """A stopped server on SQLite, with its `routes` and their `answers`."""
    with Server(tmp_path_factory.mktemp("sample")) as server:
        server.routes = sample_store.fill(server)
        server.answers = sample_store.answers(server, server.routes)
        server.stop()
    return server


def test_the_sample_store_has_rows_in_every_table_and_no_table_is_undeclared(sample):
    with database_of(sample) as database, database.read() as connection:
        empty = {t.name for t in all_tables() if not connection.execute(select(t)).first()}
        held = set(inspect(connection).get_table_names())
    # Packs need S3, and tests/server/test_replicas.py restores some.
    assert empty <= PASSING | {"packs"}
    assert held == {table.name for table in all_tables()} | {"alembic_version"}


def test_a_restored_backup_gives_the_same_answers_and_takes_new_data(sample, shell, new_database):
    assert "It omits the secret key" in shell("text", sample, "backup", "first.backup")
    assert Path("first.backup").stat().st_mode & 0o777 == 0o600
    between = new_server("between", new_database())
    assert shell("json", between, "restore", "first.backup")["unreadable_keys"] == 3
    shell("json", between, "backup", "second.backup")
    key = (sample.data_dir / "secret.key").read_text()
    restored = new_server("restored", new_database(), EVALKIT_SECRET_KEY=key)
    assert shell("json", restored, "restore", "second.backup")["unreadable_keys"] == 0
    with restored, restored.login() as api:
        assert sample_store.answers(restored, sample.routes) == sample.answers
        traced = Traced(api, api.post("/api/agents", {"name": "new"})["ref"])
        with traced.http:
            traced.send(order_lookup("new").spans)
        assert traced.totals()["spans"] == 4


def test_the_move_to_postgresql_gives_the_same_answers(sample, shell, cluster, tmp_path):
    old = new_server("old")
    shutil.copytree(sample.data_dir, old.data_dir)
    blob_url = (tmp_path / "new blobs").as_uri()
    moved = new_server("old", cluster.new_database(), EVALKIT_BLOB_URL=blob_url)
    assert "set EVALKIT_DATABASE_URL" in shell("error", old, "move")
    with old:
        assert "stop every evalkit server" in shell("error", moved, "move")
        old.stop()
    assert shell("json", moved, "move")["unreadable_keys"] == 0
    assert "the database is not empty" in shell("error", moved, "move")
    shutil.rmtree(old.data_dir / "blobs")
    with moved:
        assert sample_store.answers(moved, sample.routes) == sample.answers


def test_a_backup_under_load_holds_one_moment_and_all_that_was_acknowledged(shell, new_database):
    done, sent = threading.Event(), []

    def export():
        while not done.is_set():
            traced.send(order_lookup(f"chat-{len(sent)}").spans)
            sent.append(1)

    with new_server("busy", new_database()) as busy, busy.login() as api:
        traced = Traced(api, api.post("/api/agents", {"name": "support"})["ref"])
        with traced.http, ThreadPoolExecutor() as pool:
            exporting = pool.submit(export)
            try:
                acknowledged = eventually(lambda: len(sent) > 20 and len(sent))
                shell("json", busy, "backup", "busy.backup")
            finally:
                done.set()
            exporting.result()
    shell("json", restored := new_server("restored"), "restore", "busy.backup")
    with database_of(restored) as database, database.read() as connection:
        counts = [select(func.count()).select_from(t) for t in (chunks, traces, sessions)]
        [count] = set(map(connection.scalar, counts))
    assert count >= acknowledged


def test_a_backup_that_would_miss_the_blobs_is_refused(sample, shell):
    elsewhere = new_server("elsewhere", sample.database_url)
    assert "EVALKIT_BLOB_URL that the server has" in shell("error", elsewhere, "backup", "a.backup")
    assert not Path("a.backup").exists()


def test_a_mistyped_data_folder_is_named_and_not_made():
    assert Cli().error("admin", "backup", "a.backup", "--data-dir", "typo") == (
        f"{Path('typo').resolve()} holds no evalkit data; give the --data-dir, --config and "
        "EVALKIT_DATABASE_URL that the server has"
    )
    assert not Path("typo").exists()


def test_a_bad_backup_is_refused_and_leaves_the_database_empty(sample, shell):
    shell("json", sample, "backup", "good.backup")
    assert "already exists" in shell("error", sample, "backup", "good.backup")
    assert "there is no folder" in shell("error", sample, "backup", "nowhere/a.backup")
    good, target = Path("good.backup").read_bytes(), new_server("target")
    assert "holds no evalkit data" in shell("error", target, "backup", "empty.backup")
    for bad in (b"", b"text", good[: len(good) // 2], good[:-1] + bytes([good[-1] ^ 1])):
        Path("bad.backup").write_bytes(bad)
        assert "is damaged, cut short or not" in shell("error", target, "restore", "bad.backup")
    shell("json", target, "restore", "good.backup")
    assert {file.name for file in Path().glob("*.backup*")} == {"good.backup", "bad.backup"}
