"""No run is scored twice or passed over, across replicas and restarts."""

import json
import threading
from collections import Counter

import pytest
from sqlalchemy import update

from evalkit.storage.tables.rules import rules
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
        checker.respond = lambda request: released.wait(60) and Raw(json.dumps({"score": 1}))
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


def test_a_scorer_that_has_lost_its_lease_stores_nothing(server, api, dev, checker):
    api.post("/api/evaluators", {"name": "check", "workspace": dev, "endpoint": checker.url})
    watched = Watched(api, api.post("/api/agents", {"name": "support", "workspace": dev})["ref"])
    watched.set("checked", {"custom": "check"})
    released = threading.Event()
    checker.respond = lambda request: released.wait(60) and Raw({"score": 0})
    watched.send(chat("stalled"))
    eventually(lambda: checker.requests)
    checker.respond = lambda request: Raw({"score": 1})
    with database_of(server) as database, database.write() as connection:
        connection.execute(update(rules).filter_by(name="checked").values(free_at=0))
    taken_over = watched.scored("stalled", "checked")
    released.set()
    watched.catch_up("checked")
    assert watched.scores("stalled")["checked"] == taken_over
    assert taken_over["outcome"] == "passed"
    watched.close()
