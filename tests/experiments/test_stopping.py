"""However an experiment stops, finished runs are kept and resuming repeats none."""

import signal
import threading
from collections import Counter
from pathlib import Path

import pytest
from sqlalchemy import update

from evalkit.client.project import Project
from evalkit.client.sync import sync_for_run
from evalkit.domain.errors import Conflict, Invalid
from evalkit.runs import loop
from evalkit.sdk import evaluator
from evalkit.storage.database import Database
from evalkit.storage.tables.experiments import experiments
from tests.support.experiments import Bench, case, given, one_database, tool_call
from tests.support.server import Server

SCRIPT = """
    import os, time
    from opentelemetry import trace
    from evalkit.sdk import run_experiment, tracing
    from tests.support.experiments import tool_call

    tracing.register(agent=AGENT)

    def task(metadata):
        if metadata["case_id"] == "5":
            os.kill(os.getpid(), int(sys.argv[1]))
            time.sleep(60)
        tool_call(trace.get_tracer("agent"), "refund")
        with open("ran", "a") as file:
            print(metadata["case_id"], file=file)
        return "Done."

    run_experiment(dataset=DATASET, agent=AGENT, task=task, concurrency=1)
"""


@pytest.mark.parametrize("stop", [signal.SIGKILL, signal.SIGINT])
def test_a_script_stopped_midway_resumes_with_no_run_lost_or_repeated(bench, stop):
    bench.write(*(case(str(n), tool_calls=["refund"]) for n in range(9)))
    script = bench.script(SCRIPT, str(int(stop)))
    _, said = script.communicate(timeout=60)
    assert script.returncode == -stop, said
    experiment = bench.latest()
    id = experiment["experiment_id"]
    if stop == signal.SIGINT:
        assert f'to go on, pass resume="{id}" to run_experiment' in said
        assert (experiment["status"], experiment["outcomes"]["passed"]) == ("interrupted", 5)
    tracer, ran = bench.tracer(), Counter(Path("ran").read_text().split())

    def task(metadata):
        ran.update([metadata["case_id"]])
        tool_call(tracer, "refund")
        return "Done."

    card = bench.run(task, resume=id).scorecard
    assert (card["status"], given(card["outcomes"])) == ("completed", {"passed": 9})
    assert ran == Counter(map(str, range(9)))
    assert not list(Path.home().glob(".evalkit/unsent/*"))


@one_database
def test_with_no_place_for_a_journal_each_run_is_on_the_server_before_the_next(bench):
    (Path.home() / ".evalkit").mkdir()
    (Path.home() / ".evalkit" / "unsent").write_text("in the way")
    bench.write(*(case(str(n), contains=str(n)) for n in range(3)))
    result = bench.run(lambda metadata: str(len(bench.results(metadata["experiment_id"]))))
    assert given(result.outcomes) == {"passed": 3}


@pytest.mark.parametrize("ending", ["pass", "raise RuntimeError", "raise KeyboardInterrupt"])
@one_database
def test_spans_are_delivered_however_the_script_ends(bench, ending):
    script = bench.script(f"""
        from evalkit.sdk import tracing
        tracing.register(agent=AGENT).get_tracer("app").start_span("last").end()
        {ending}
    """)
    script.communicate(timeout=60)
    assert bench.api.get(f"/api/agents/{bench.agent}/usage")["totals"]["spans"] == 1


@one_database
def test_a_forked_child_delivers_its_spans_before_it_exits(bench):
    script = bench.script("""
        import multiprocessing
        from evalkit.sdk import tracing
        tracer = tracing.register(agent=AGENT).get_tracer("app")
        fork = multiprocessing.get_context("fork")
        child = fork.Process(target=lambda: tracer.start_span("x").end())
        child.start()
        child.join()
    """)
    script.communicate(timeout=60)
    assert bench.api.get(f"/api/agents/{bench.agent}/usage")["totals"]["spans"] == 1


def test_resuming_finishes_a_rescoring_that_was_cut_short(bench):
    bench.write(case("a", contains="other"))
    id = bench.run(lambda: "fine").experiment_id
    bench.write(case("a", contains="fine"))
    sync_for_run(bench.api, Project.find(), bench.dataset, print)
    digest = bench.api.get(f"/api/experiments/{id}/plan", current=True)["digest"]
    bench.api.post(f"/api/experiments/{id}/claim", {"rescore": True, "digest": digest})
    assert given(bench.run(lambda: 1 / 0, resume=id).outcomes) == {"passed": 1}


def test_resuming_retries_a_broken_evaluator_alone_and_never_rerolls_a_failure(bench):
    bench.write(
        case("broken", contains="fine", custom=["steady", "flaky"]),
        case("crashed"),
        case("failed", contains="other", custom=["flaky"]),
    )
    calls = Counter()

    def task(metadata):
        calls.update(["task"])
        assert metadata["case_id"] != "crashed"
        return "fine"

    @evaluator
    def steady(case, run):
        calls.update(["steady"])
        return True

    down, up = (evaluator(name="flaky")(lambda case, run, n=n: 1 / n) for n in (0, 1))
    first = bench.run(task, evaluators=[steady, down])
    assert given(first.outcomes) == {"incomplete": 1, "agent_error": 1, "failed": 1}
    second = bench.run(task, evaluators=[steady, up], resume=first.experiment_id)
    assert given(second.outcomes) == {"passed": 1, "agent_error": 1, "failed": 1}
    assert calls == {"task": 3, "steady": 1}
    with pytest.raises(Invalid, match="ran with repetitions 1, not 3"):
        bench.run(task, resume=first.experiment_id, repetitions=3)


def test_cancelling_stops_the_script_and_frees_the_trajectory_source(bench, cli, monkeypatch):
    monkeypatch.setattr(loop, "HEARTBEAT_SECONDS", 0.05)
    bench.write(case("a", contains="fine"), case("b"), case("c"))
    edit, never, refusals = ("agents", "edit", bench.agent), threading.Event(), []

    def task(metadata):
        if metadata["case_id"] == "b":
            id = metadata["experiment_id"]
            refusals.append(cli.error(*edit, "--trajectory-source", "atif"))
            refusals.append(cli.error("evaluate", id))
            cli.text(*edit, "--provides", "thinking=true")
            bench.api.post(f"/api/experiments/{id}/cancel")
            never.wait()
        return "fine"

    card = bench.run(task, concurrency=1).scorecard
    never.set()
    id = card["experiment_id"]
    assert (card["status"], card["outcomes"]["passed"], card["pending"]) == ("cancelled", 1, 2)
    mend = f"wait for it, or run `evalkit experiments cancel {id}`"
    assert refusals == [
        f"the trajectory source cannot change while experiment {id} is running; {mend}",
        f"{id} is still running; {mend}",
    ]
    assert cli.json("experiments", "cancel", id)["stop_reason"] == "admin cancelled it"
    cli.text(*edit, "--trajectory-source", "atif")
    assert cli.json("summary", id)["trajectory_source"] == "otel"
    assert bench.run(lambda: "fine", resume=id).scorecard["status"] == "completed"
    assert cli.error("experiments", "cancel", id) == f"{id} has already completed"


def test_a_later_attempt_shuts_out_the_earlier_and_a_silent_one_lapses(bench, server, cli):
    bench.write(case("a"))

    def task(metadata):
        bench.api.post(f"/api/experiments/{metadata['experiment_id']}/claim")
        return "late"

    with pytest.raises(Conflict, match="was resumed elsewhere"):
        bench.run(task)
    id = bench.latest()["experiment_id"]
    assert (bench.latest()["status"], bench.results(id)) == ("running", [])
    database = Database.open(server.database_url)
    with database.write() as connection:
        connection.execute(update(experiments).filter_by(id=id).values(leased_until=0))
    database.close()
    listing = cli.json("experiments", "list", "--agent", bench.agent, "--status", "interrupted")
    assert [each["experiment_id"] for each in listing["experiments"]] == [id]


def test_a_verdict_is_never_replaced_by_another_run(bench):
    bench.write(case("a", contains="other"))
    id = bench.run(lambda: "fine").experiment_id
    [first] = bench.results(id)

    def record(**run):
        runs = [{"case_id": "a", "repetition": 1, "run_id": first["run_id"]} | run]
        bench.api.post(f"/api/experiments/{id}/runs", {"attempt": 1, "runs": runs})

    record()
    with pytest.raises(Conflict, match="already has a verdict"):
        record(run_id="another")
    for bad in ({"repetition": 2}, {"scores": {"x": 1}}, {"trajectory": [1]}, {"run_id": ""}):
        with pytest.raises(Invalid):
            record(**bad)
    assert bench.results(id) == [first]


def test_an_experiment_outlasts_a_killed_server(tmp_path, monkeypatch):
    with Server(tmp_path) as server, server.login() as api:
        monkeypatch.setenv("EVALKIT_SERVER_URL", server.url)
        monkeypatch.setenv("EVALKIT_TOKEN", api.login.token)
        bench = Bench(api, api.post("/api/agents", {"name": "shop"})["ref"])
        bench.write(*(case(id, tool_calls=["refund"]) for id in "abc"))
        tracer, restart = bench.tracer(), threading.Thread(target=server.start)

        def task(metadata):
            if metadata["case_id"] == "b":
                server.kill()
                restart.start()
            tool_call(tracer, "refund")
            return "Done."

        assert given(bench.run(task, concurrency=1).outcomes) == {"passed": 3}
        restart.join()
