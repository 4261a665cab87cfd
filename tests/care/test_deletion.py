from pathlib import Path

import pytest
from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceRequest
from sqlalchemy import select, update

from evalkit.collector.erasure import late_spans
from evalkit.domain.times import DAY
from evalkit.services.online_scores import OnlineScore, save_online_scores
from evalkit.storage.tables import all_tables
from evalkit.storage.tables.agents import agents
from evalkit.storage.tables.runs import feedback
from evalkit.storage.tables.sessions import deleted_traces, sessions
from tests.support import sample_store
from tests.support.experiments import Bench, case, given, one_database
from tests.support.online import Watched
from tests.support.sample_store import add_app_run, add_experiment, send_session
from tests.support.server import Server, eventually, unique
from tests.support.spans import NEW_YEAR, Trace, any_value, assistant, export_of, order_lookup, user
from tests.support.stored import database_of, places_of, stored_spans

NO_RUN_DATA = """
    agents audit_events case_versions comments dataset_versions datasets default_judge
    experiment_cases experiments fixtures llm_providers login_failures mappings members prices
    promotion_links refusals remote_evaluators rereads review_events rules segments tokens users
    workspaces
"""
ONLY_IDS = "backlog deleted_runs deleted_traces packs starts"
EMPTIED_FIRST = "inbox"


@pytest.fixture
def watched(api, agent):
    watched = Watched(api, agent)
    watched.set("shipped", {"equals": "shipped"})
    yield watched
    watched.close()


@pytest.fixture
def dataset(api):
    name = unique("cases")
    api.post("/api/sync", {"datasets": [{"name": name, "cases": sample_store.CASES}]})
    return name


def word(prefix):
    """One word, so that the search index holds it whole."""
    return unique(prefix).replace("-", "")


def run_ids(traced, **query):
    return {run["run_id"] for run in traced.runs(**query)}


def test_an_end_users_data_goes_from_every_table_and_blob(cli, api, server, watched, dataset):
    gone, kept = word("gone"), word("kept")
    for text in (gone, kept):
        add_app_run(watched, f"chat of {text}", text, text)
    id = add_experiment(watched, dataset, [("r1", kept, kept), ("r2", gone, gone)])
    said = {"session_id": f"chat of {kept}", "user": gone, "comment": gone}
    api.post("/api/feedback", {"agent": watched.agent, **said})
    sample_store.add_indexed_runs(server, watched)
    outcomes = api.get(f"/api/experiments/{id}")["outcomes"]
    # Each batch that the rule scores drops the index, which is then built again.
    planted = eventually(lambda: "segment_parts.content" in (p := places_of(server, gone)) and p)
    # A new table belongs in one of the lists above, or the sample store must put run data in it.
    tables = {table.name for table in all_tables()} - {
        *NO_RUN_DATA.split(),
        *ONLY_IDS.split(),
        EMPTIED_FIRST,
    }
    assert {place.split(".")[0] for place in planted if not place.startswith("blob ")} == tables

    deleted = cli.json("data", "delete", watched.agent, "--end-user", gone, "--yes")

    assert deleted == {"runs": 2, "spans": 8, "feedback": 2, "log_cleared": True}
    assert any(place.startswith("blob ") for place in planted)
    assert places_of(server, gone) == set()
    assert any(place.startswith("blob ") for place in places_of(server, kept))
    assert run_ids(watched, q=gone) == set()
    assert run_ids(watched, q=kept) == {f"chat of {kept}", "r1"}
    assert watched.trajectory("r1")["steps"][0]["message"] == kept
    assert api.get(f"/api/experiments/{id}")["outcomes"] == outcomes
    assert "Pass rate  50.0%" in cli.text("summary", id)
    assert [label["run_id"] for label in api.get(f"/api/experiments/{id}/labels")["labels"]] == [
        "r1"
    ]
    assert watched.totals()["spans"] == 8 + 210


def test_one_run_goes_and_its_verdict_cannot_be_written_over(cli, api, server, watched, dataset):
    app, recorded = word("app"), word("recorded")
    add_app_run(watched, "chat/1", app, "shopper")
    id = add_experiment(watched, dataset, [("r1", recorded, "shopper"), ("r2", "other", "shopper")])
    late = {"case_id": "late", "repetition": 1}
    runs = api.post(f"/api/experiments/{id}/runs/read", {"slots": [late]})["runs"]
    delete = ("data", "delete", watched.agent, "--run")

    assert "pass --yes" in cli.error(*delete, "chat/1")
    assert cli.text(*delete, "chat/1", "--yes").startswith("Deleted 1 run, 4 spans and 1 piece")
    assert 'has no run "chat/1" to delete' in cli.error(*delete, "chat/1", "--yes")
    attempt = api.post(f"/api/experiments/{id}/claim")["attempt"]
    assert f"its experiment {id} is running" in cli.error(*delete, "r1", "--yes")
    assert watched.trajectory("r1")["steps"]
    api.post(f"/api/experiments/{id}/cancel")
    cli.text(*delete, "r1", "--yes")
    api.post(f"/api/experiments/{id}/runs", {"attempt": attempt, "runs": runs})

    assert places_of(server, app) == places_of(server, recorded) == set()
    assert run_ids(watched) == {"r2"}
    [run] = api.post(f"/api/experiments/{id}/runs/read", {"slots": [late]})["runs"]
    assert (run["answer"], run["scores"]["rubric"]["passed"]) == ("[deleted]", True)


@pytest.mark.parametrize("victim", ["first", "second"])
def test_other_sessions_keep_their_share_of_a_trace(cli, server, traced, victim):
    texts, trace = {name: word(name) for name in ("first", "second")}, Trace()
    batch = trace.span("batch")
    for name, text in texts.items():
        trace.model([user(text)], assistant(text), trace.agent(name, text, text, batch))
    traced.send(trace.spans)
    cli.text("data", "delete", traced.agent, "--run", victim, "--yes")
    assert places_of(server, texts.pop(victim)) == set()
    [(name, text)] = texts.items()
    # The untagged root belongs to the first session.
    spans = 3 if name == "first" else 2
    assert [(run["run_id"], run["spans"]) for run in traced.runs()] == [(name, spans)]
    assert len(stored_spans(server, trace.id)) == spans
    assert traced.trajectory(name)["steps"][-1]["message"] == text


def test_spans_that_come_after_the_deletion_do_not_bring_the_trace_back(cli, server, traced):
    text = word("gone")
    trace = send_session(traced, "chat", text, "shopper")
    cli.text("data", "delete", traced.agent, "--end-user", "shopper", "--yes")
    trace.tool(text, {}, text, trace.spans[0])
    record = {"trace_id": trace.id, "span_id": trace.spans[1].span_id, "body": any_value(text)}
    logs = ExportLogsServiceRequest(resource_logs=[{"scope_logs": [{"log_records": [record]}]}])

    traced.send([*trace.spans, *order_lookup("chat").spans])
    traced.post(logs.SerializeToString(), "/v1/logs").raise_for_status()

    assert [(run["run_id"], run["spans"]) for run in traced.runs()] == [("chat", 4)]
    assert places_of(server, text) == set()
    assert "deleted trace" in cli.text("traces", "check", traced.agent)


@pytest.mark.parametrize("victim", ["first", "second"])
def test_late_spans_of_a_shared_trace_are_kept_only_for_the_other_sessions(
    cli, server, traced, victim
):
    traced.api.post(f"/api/agents/{traced.agent}/mappings", {"mapping": "openinference"})
    texts, trace = {name: word(name) for name in ("first", "second")}, Trace()
    batch = trace.span("batch")
    roots = {name: trace.agent(name, text, text, batch) for name, text in texts.items()}
    traced.send(trace.spans)
    cli.text("data", "delete", traced.agent, "--run", victim, "--yes")
    for name, text in texts.items():
        trace.tool(text, {}, text, trace.span("step", parent=roots[name]))
        trace.tool(text, {}, text, trace.agent(name, text, text, batch))

    traced.send(trace.spans[3:])
    traced.send(trace.spans)

    assert places_of(server, texts.pop(victim)) == set()
    [name] = texts
    listed = [(run["run_id"], run["spans"], run["tool_calls"]) for run in traced.runs()]
    assert listed == [(name, 6 if name == "first" else 5, 2)]


@one_database
def test_an_import_of_a_deleted_run_says_so_and_works_a_day_later(cli, server, traced):
    file = Path("run.pb")
    file.write_bytes(export_of(order_lookup("chat").spans))
    cli.text("traces", "import", traced.agent, file)
    cli.text("data", "delete", traced.agent, "--run", "chat", "--yes")
    assert "deleted in the last 24 hours" in cli.error("traces", "import", traced.agent, file)
    assert traced.runs() == []

    age(server, traced.agent, 1)
    with database_of(server) as database:
        late_spans.forget_old(database)
    cli.text("traces", "import", traced.agent, file)
    assert run_ids(traced) == {"chat"}


def test_spans_that_wait_in_the_backlog_go_too(cli, server, traced):
    text, trace = word("late"), Trace()
    root = trace.agent("long")
    traced.send([root, *[trace.span("step", parent=root) for _ in range(3000)]])
    traced.send([trace.agent("new", text, more={"user.id": text})])
    assert cli.json("data", "delete", traced.agent, "--end-user", text, "--yes")["runs"] == 1
    assert places_of(server, text) == set()
    assert traced.totals()["spans"] == 3001


def test_an_end_user_is_found_by_an_id_that_was_redacted(cli, traced):
    cli.text("data", "redact", traced.agent, "--key", "user.id")
    for name in ("gone", "kept"):
        traced.send(order_lookup(name, more={"user.id": f"{name}@shop.example"}).spans)
    cli.text("data", "redact", traced.agent, "--key", "user.id", "--remove")
    cli.text("data", "delete", traced.agent, "--end-user", "gone@shop.example", "--yes")
    assert run_ids(traced) == {"kept"}


def test_scores_that_were_under_way_are_not_stored_for_a_deleted_run(api, server, agent):
    session = word("session")
    verdict = {"run_id": session, "verdict": {"passed": True}}
    api.put(f"/api/agents/{agent}/verdicts/{'0' * 64}", verdict)
    with database_of(server) as database, database.write() as connection:
        late = [OnlineScore(session, "rule", 1, {})]
        save_online_scores(database, connection, id_of(connection, agent), late)
    assert places_of(server, session) == set()


def test_nothing_stays_in_the_files_of_sqlite(tmp_path, shell):
    text = word("gone")

    def files_with_it():
        files = server.data_dir.glob("evalkit.db*")
        return {file.name for file in files if text.encode() in file.read_bytes()}

    with Server(tmp_path) as server, server.login() as api:
        watched = Watched(api, api.post("/api/agents", {"name": "support"})["ref"])
        watched.set("shipped", {"equals": "shipped"})
        add_app_run(watched, text, text * 200, text)
        assert files_with_it()
        api.post("/api/agents/support/end-users/delete", {"end_user": text})
        assert files_with_it() == set()
        watched.close()
        server.stop()
    shell("text", server, "compact")


def id_of(connection, agent):
    return connection.scalar(select(agents.c.id).filter_by(name=agent.partition("@")[0]))


def age(server, agent, days):
    """Make all of an agent's runs, feedback and deletions that much older."""
    with database_of(server) as database, database.write() as connection:
        for time in (sessions.c.grew_at, feedback.c.created_at, deleted_traces.c.deleted_at):
            held = update(time.table).filter_by(agent_id=id_of(connection, agent))
            connection.execute(held.values({time: time - days * DAY}))


def test_retention_deletes_old_app_runs_and_never_an_experiments(cli, api, server, traced, dataset):
    old, agent = word("old"), traced.agent
    send_session(traced, old, old, old)
    api.post("/api/feedback", {"agent": agent, "session_id": f"unsent {old}", "rating": 1})
    traced.send([Trace().agent(f"many-{n}") for n in range(250)])
    id = add_experiment(traced, dataset, [("r1", "one", "x"), ("r2", "two", "x")])
    beside = Trace()
    root = beside.agent("in the trace of r1")
    traced.send([root, beside.agent("session of one")])
    scorecard = api.get(f"/api/experiments/{id}/scorecard")
    age(server, agent, 31)
    traced.send(order_lookup("imported today", NEW_YEAR - 400 * DAY).spans)
    assert cli.json("data", "policy", agent)["retention_days"] is None

    assert "pass --yes" in cli.error("data", "retain", agent, "--days", 30)
    assert "kept  30 days" in cli.text("data", "retain", agent, "--days", 30, "--yes")
    eventually(lambda: not run_ids(traced, q=old) and traced.totals()["runs"] <= 4)

    assert run_ids(traced) == {"r1", "r2", "in the trace of r1", "imported today"}
    assert places_of(server, old) == set()
    assert api.get(f"/api/experiments/{id}/scorecard") == scorecard
    assert "for ever" in cli.text("data", "retain", agent, "--forever")


@one_database
def test_scoring_again_leaves_a_deleted_run_as_it_was(cli, api, agent):
    bench = Bench(api, agent)
    bench.write(case("gone", contains=["soon"]), case("kept", contains=["soon"]))
    result = bench.run(lambda _: "It comes soon.")
    id = result.experiment_id
    cli.text("data", "delete", agent, "--run", bench.runs(result)["gone"]["run_id"], "--yes")
    cli.text("evaluate", id)
    assert given(api.get(f"/api/experiments/{id}")["outcomes"]) == {"passed": 2}
    assert [run["answer"] for run in bench.runs(result).values()] == ["[deleted]", "It comes soon."]
