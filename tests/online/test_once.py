"""No run is scored twice or passed over, across replicas and restarts."""

import threading
from collections import Counter

import pytest
from sqlalchemy import delete, update

from evalkit.storage.tables.rules import rules
from evalkit.storage.tables.sessions import sessions
from tests.support.model import MockModel, Raw
from tests.support.online import Watched, chat
from tests.support.server import Server, eventually
from tests.support.stored import database_of


@pytest.fixture
def checker():
    """A remote evaluator. Unlike the judge it has no cache that could hide a second scoring."""
    with MockModel(respond=lambda request: Raw({"score": 1})) as model:
        model.counts = lambda: Counter(request["case"]["id"] for request in model.requests)
        yield model


def watch(server, checker):
    admin = server.login()
    admin.post("/api/workspaces", {"name": "prod"})
    admin.post("/api/evaluators", {"name": "check", "workspace": "prod", "endpoint": checker.url})
    admin.post("/api/agents", {"name": "support", "workspace": "prod"})
    watched = Watched(admin, "support@prod")
    watched.set("checked", {"custom": "check"})
    return watched


def test_two_replicas_score_each_run_once_and_a_restart_scores_none_again(
    tmp_path, new_database, checker
):
    key = {"EVALKIT_SECRET_KEY": "a key that the replicas share"}
    (tmp_path / "second").mkdir()
    with Server(tmp_path, new_database(), **key) as first:
        with Server(tmp_path / "second", first.database_url, **key):
            watched = watch(first, checker)
            for batch in range(10):
                watched.send([span for n in range(30) for span in chat(f"run-{batch}-{n}")])
            watched.catch_up("checked")
        first.kill()
        first.start()
        watched.catch_up("checked")
    assert list(checker.counts().values()) == [1] * 302


def test_a_batch_that_a_stop_or_a_crash_cuts_short_is_taken_up_again(tmp_path, checker):
    released = threading.Event()
    with Server(tmp_path) as server:
        watched = watch(server, checker)
        checker.respond = lambda request: released.wait(60) and Raw({"score": 1})
        checker.handle_error = lambda *_: None
        watched.send(chat("slow"))
        eventually(lambda: len(checker.requests) == 1)
        assert server.stop() == 0
        server.start()
        # A stop hands the lease back, so this comes well before it would have run out.
        eventually(lambda: len(checker.requests) == 2)
        server.kill()
        with database_of(server) as database, database.write() as connection:
            connection.execute(update(rules).values(free_at=0))
        released.set()
        server.start()
        assert watched.scored("slow", "checked")["outcome"] == "passed"
    assert "Traceback" not in server.log.read_text()


@pytest.fixture
def stalled(api, dev, checker):
    """An agent whose run "stalled" is being scored, and fails once `released` is set."""
    api.post("/api/evaluators", {"name": "check", "workspace": dev, "endpoint": checker.url})
    watched = Watched(api, api.post("/api/agents", {"name": "support", "workspace": dev})["ref"])
    watched.set("checked", {"custom": "check"})
    watched.released = threading.Event()
    checker.respond = lambda request: watched.released.wait(60) and Raw({"score": 0})
    watched.send(chat("stalled"))
    eventually(lambda: checker.requests)
    checker.respond = lambda request: Raw({"score": 1})
    yield watched
    watched.close()


def test_a_scorer_that_has_lost_its_lease_stores_nothing(server, stalled):
    with database_of(server) as database, database.write() as connection:
        connection.execute(update(rules).filter_by(name="checked").values(free_at=0))
    taken_over = stalled.scored("stalled", "checked")
    stalled.released.set()
    stalled.catch_up("checked")
    assert stalled.scores("stalled")["checked"] == taken_over
    assert taken_over["outcome"] == "passed"


def test_a_run_that_is_deleted_while_it_is_scored_leaves_no_score(server, stalled):
    with database_of(server) as database, database.write() as connection:
        connection.execute(delete(sessions).filter_by(session_id="stalled"))
    stalled.released.set()
    stalled.catch_up("checked")
    assert sum(stalled.rules()["checked"]["outcomes"].values()) == 1
