"""Server runs outlast their server, and never start a run twice."""

from contextlib import ExitStack

import pytest
from sqlalchemy import select, update

from evalkit.storage.tables.experiments import experiments
from tests.support.cli import Cli
from tests.support.experiments import one_database
from tests.support.harness import HarnessBench, case, with_fixture
from tests.support.server import Server, eventually
from tests.support.stored import database_of


@pytest.fixture
def own(tmp_path, new_database, harness, monkeypatch):
    with Server(tmp_path, new_database()) as server, server.login() as api:
        monkeypatch.setenv("EVALKIT_SERVER_URL", server.url)
        monkeypatch.setenv("EVALKIT_TOKEN", api.login.token)
        api.post("/api/workspaces", {"name": "dev"})
        yield server, HarnessBench(api, Cli(), harness.url, "dev")
    assert "Traceback" not in server.log.read_text()


def begin(bench, harness, *more):
    """Leaves two runs scored, two or three under way, and one not yet started."""
    bad = case("bad", start=[{"code": 400}])
    bench.write(case("a"), bad, case("c", held=True), case("d", held=True), *more, case("z"))
    id = bench.run("--concurrency", 2 + len(more), "--no-wait").experiment_id
    eventually(lambda: harness.calls["status", "c"] and harness.calls["status", "d"])
    eventually(lambda: len(harness.runs) == 3 + len(more))
    eventually(lambda: bench.outcomes(id) == {"a": "passed", "bad": "incomplete"})
    return id


def end(bench, harness, id):
    harness.release.set()
    eventually(lambda: bench.latest()["status"] == "completed")
    assert set(harness.started().values()) == {1} and not harness.stopped()
    assert harness.calls["start", "bad"] == 1
    return {id for id, outcome in bench.outcomes(id).items() if outcome != "passed"}


def let_leases_lapse(server):
    with database_of(server) as database, database.write() as connection:
        connection.execute(update(experiments).values(leased_until=0))


@pytest.mark.parametrize(
    ("new_database", "keyed"), [("sqlite", False), ("postgresql", True)], indirect=["new_database"]
)
def test_a_killed_server_reattaches(own, harness, keyed):
    server, bench = own
    harness.capabilities["accepts"]["idempotency_key"] = keyed
    id = begin(bench, harness, case("unanswered", start=["hang", None]))
    server.kill()
    let_leases_lapse(server)
    server.start()
    assert end(bench, harness, id) == ({"bad"} if keyed else {"bad", "unanswered"})
    if not keyed:
        errors = {run["case_id"]: run["error"] for run in bench.results(id)}
        assert errors["unanswered"].startswith("its driver stopped while starting it")


@one_database
def test_the_agent_is_not_blamed_for_the_servers_absence(own, harness):
    server, bench = own
    harness.capabilities["accepts"]["file_urls"] = True
    failed, quick = {"status": "failed", "error": "no file"}, {"budget": {"seconds": 60}}
    with_fixture(bench)
    bench.write(
        case("fetching", held=True, fields=failed) | {"fixtures": ["q3 pack.pdf"]},
        case("crashed", held=True, fields=failed),
        case("untimed", quick, held=True),
        case("in-doubt", {"budget": {"seconds": 0.1}}, held=True),
        case("timed", quick, held=True, fields={"duration_seconds": 0.01}),
    )
    id = bench.run("--no-wait").experiment_id
    eventually(lambda: len(harness.runs) == 5)
    server.stop()
    harness.release.set()
    server.start()
    eventually(lambda: bench.latest()["status"] == "completed")
    assert bench.outcomes(id) == {
        "fetching": "incomplete",
        "crashed": "agent_error",
        "untimed": "passed",
        "in-doubt": "incomplete",
        "timed": "passed",
    }


@one_database
def test_a_server_that_stops_hands_over_to_one_other(own, harness, tmp_path):
    server, bench = own
    secret = (server.data_dir / "secret.key").read_text()
    with ExitStack() as stack:
        for name in ("second", "third"):
            (tmp_path / name).mkdir()
            other = Server(tmp_path / name, server.database_url, EVALKIT_SECRET_KEY=secret)
            stack.enter_context(other)
        id = begin(bench, harness)
        attempt = bench.latest()["attempt"]
        assert server.stop() == 0
        bench.api = stack.enter_context(other.login())
        assert bench.latest()["status"] == "running"
        assert end(bench, harness, id) == {"bad"}
        assert bench.latest()["attempt"] <= attempt + 1


@one_database
def test_cancelling_while_no_gateway_holds_the_experiment_stops_its_runs(own, harness):
    server, bench = own
    id = begin(bench, harness)
    server.kill()
    with database_of(server) as database, database.write() as connection:
        connection.execute(update(experiments).values(leased_until=2**62))
    server.start()
    bench.cli.text("experiments", "cancel", id)
    let_leases_lapse(server)
    eventually(lambda: harness.stopped() == {"c", "d"})
    assert bench.latest()["status"] == "cancelled"
    assert harness.started() == {"a": 1, "c": 1, "d": 1}
    with database_of(server) as database:

        def task():
            with database.read() as connection:
                return connection.scalar(select(experiments.c.server_task))

        eventually(lambda: task() != "stop")
