"""Scorecards, scoring again, and the judge within an experiment."""

import json
import re
import subprocess
from pathlib import Path

import pytest

from evalkit.domain.errors import Invalid
from evalkit.sdk import evaluate_experiment, evaluator
from tests.support.experiments import case, given, model_call, one_database
from tests.support.model import MockModel, Raw, ruling
from tests.support.scripted import Scripted
from tests.support.server import unique


def crash_or_answer(metadata):
    if metadata["case_id"] == "crash":
        raise ValueError("\x1b[2J<b>no stock</b>")
    return "It comes on Friday."


@pytest.fixture
def mixed(bench):
    bench.write(case("good", contains="Friday"), case("crash"), file="orders/a.yaml")
    bench.write(case("wrong", contains="Monday"), case("plain", artifact_exists="a.txt"))
    return bench.run(crash_or_answer)


def test_the_summary_puts_failures_first_and_gives_every_denominator(mixed, cli, bench):
    text = cli.text("summary", mixed.experiment_id)
    assert text == f"{mixed}\n"
    text = re.sub(r"\d\.\d\d s", "N s", re.sub(r"run_[0-9a-f]{20}", "RUN", text))
    wrong = bench.runs(mixed)["wrong"]["scores"]["contains"]["reason"]
    assert text.splitlines() == [
        f"Experiment {mixed.experiment_id}: {bench.agent} on {bench.dataset}@admin",
        "",
        "Failures by cause:",
        f"     1 run  contains: {wrong}",
        "            in wrong",
        "     1 run  agent_error: ValueError: \\x1b[2J<b>no stock</b>",
        "            in crash",
        "",
        "failed: wrong (RUN)",
        f"    contains: {wrong}",
        "agent_error: crash (RUN)",
        "    ValueError: \\x1b[2J<b>no stock</b>",
        "",
        "EVALUATOR        PASSED  FAILED  SKIPPED  NO VERDICT  PASS RATE (95% INTERVAL)",
        "contains         1       1       0        0           50.0% (1.3% to 98.7%)",
        "artifact_exists  0       0       1        0           -",
        "",
        "TAG     RUNS                     PASS RATE (95% INTERVAL)",
        "orders  1 passed, 1 agent_error  50.0% (1.3% to 98.7%)",
        "",
        "Status     completed",
        "Runs       1 passed, 1 failed, 1 agent_error, 0 incomplete, 1 unscored, of 4",
        "Pass rate  33.3%, 1 of 3 (95% interval 0.8% to 90.6%)",
        "Agent      tokens and cost unknown",
        "Latency    median N s, p95 N s, max N s",
        "Ran        4 cases x 1, dataset version 1, mapping 1",
        "",
        f"{bench.api.url}/experiments/{mixed.experiment_id}",
    ]
    assert "&lt;b&gt;no stock" in mixed._repr_html_() and "<b>" not in mixed._repr_html_()
    assert mixed.experiment_id in cli.text("experiments", "list", "--dataset", bench.dataset)
    assert cli.error("summary", "exp_0").startswith('there is no experiment "exp_0"')


@one_database
def test_collect_bundles_only_failures_unless_asked_for_all(mixed, cli):
    id = mixed.experiment_id
    assert [run["case_id"] for run in cli.json("collect", id)["runs"]] == ["crash", "wrong"]
    folder = Path(id, "runs", "wrong-1")
    assert json.loads((folder / "case.json").read_text())["evaluators"] == {"contains": "Monday"}
    assert json.loads((folder / "run.json").read_text())["outcome"] == "failed"
    assert "Answer: It comes on Friday." in (folder / "run.txt").read_text()
    assert "is not empty" in cli.error("collect", id)
    assert len(cli.json("collect", id, "--all", "--out", "all")["runs"]) == 4


def test_evaluate_uses_current_evaluators_where_the_task_is_unchanged(bench, cli):
    tracer = bench.tracer()
    bench.write(case("same", contains="Monday"), case("reworded", contains="Monday"))
    first = bench.run(lambda: model_call(tracer, "Friday"))
    now = {"contains": "Friday", "forbidden_tools": "delete"}
    bench.write(case("same", **now), case("reworded", "When?", **now))
    again = cli.run("evaluate", first.experiment_id, "--json")
    assert given(json.loads(again.stdout)["outcomes"]) == {"passed": 1, "failed": 1}
    assert "their task has changed or gone: reworded" in again.stderr
    run_id = bench.runs(first)["same"]["run_id"]
    detail = bench.api.get(f"/api/experiments/{first.experiment_id}/runs/{run_id}")
    assert (detail["case"]["evaluators"], detail["result"]["outcome"]) == (now, "passed")
    [earlier] = detail["earlier_scores"]
    assert earlier["outcome"] == "failed" and earlier["case_hash"] != detail["run"]["case_hash"]


@one_database
def test_python_evaluators_are_rescored_only_from_the_script(bench, cli):
    bench.write(case("a", custom=["cited"]))
    strict, lenient = (evaluator(name="cited")(lambda case, run, s=s: s) for s in (0.0, 1.0))
    id = bench.run(lambda: "fine", evaluators=[strict]).experiment_id
    assert f'pass them to evaluate_experiment("{id}"' in cli.error("evaluate", id)
    assert given(evaluate_experiment(id, evaluators=[lenient]).outcomes) == {"passed": 1}


def test_the_judge_is_recorded_costed_apart_and_not_paid_twice(bench, cli, monkeypatch):
    bench.write(case("a", rubric=["Names a day"]))
    monkeypatch.setenv("JUDGE_KEY", "secret")
    with MockModel(ruling("fail", "No day.")) as judge:
        with Path("evalkit.yaml").open("a") as file:
            file.write(f"credentials:\n  llm_providers:\n    {judge.url}: env:JUDGE_KEY\n")
        first = bench.run(lambda: "Soon.", judge_model="gpt-4o-mini", judge_base_url=judge.url)
        again = cli.json("evaluate", first.experiment_id)
    assert [headers["authorization"] for headers in judge.headers] == ["Bearer secret"]
    card = first.scorecard
    assert card["setup"]["judge"] == {"model": "gpt-4o-mini", "base_url": judge.url, "effort": None}
    assert (card["usage"]["cost_usd"], card["judge_usage"]["prompt_tokens"]) == (None, 100)
    assert card["judge_usage"]["cost_usd"] > 0
    assert given(again["outcomes"]) == {"failed": 1}
    assert again["judge_usage"] == card["judge_usage"]


@one_database
def test_an_experiment_records_its_commit_and_branch(bench, cli):
    def git(*arguments):
        who = ["-c", "user.name=developer", "-c", "user.email=developer@example.com"]
        return subprocess.check_output(["git", *who, *arguments], text=True).strip()

    bench.write(case("a"))
    git("init", "-q", "-b", "fix/prompt")
    git("add", "cases")
    git("commit", "-qm", "Add a case")
    bench.write(case("b"))
    setup = bench.run(lambda: "").scorecard["setup"]
    assert (setup["git_commit"], setup["git_dirty"]) == (git("rev-parse", "HEAD"), True)
    listed = ("experiments", "list", "--agent", bench.agent, "--branch")
    assert [len(cli.json(*listed, name)["experiments"]) for name in ("fix/prompt", "main")] == [
        1,
        0,
    ]


@one_database
def test_a_remote_evaluator_of_the_agents_workspace_gets_the_key_from_evalkit_yaml(bench):
    name = unique("cited")
    bench.write(case("a", custom=[name]))
    Path(".env").write_text("CITED_KEY=secret\n")
    with Path("evalkit.yaml").open("a") as file:
        file.write(f"credentials:\n  evaluators:\n    {name}: env:CITED_KEY\n")
    with MockModel(Raw({"score": 0.2, "reason": "no source"})) as remote:
        bench.api.post("/api/evaluators", {"name": name, "endpoint": remote.url})
        result = bench.run(lambda: "Friday")
    assert result.scorecard["problems"][0]["reasons"] == [f"{name}: no source"]
    assert remote.headers[0]["x-api-key"] == "secret"
    assert remote.requests[0]["run"]["answer"] == "Friday"


def test_scores_of_the_wrong_shape_are_refused(api, agent):
    odd = {"scores": {"contains": {"status": "skipped", "reason": "", "score": None}}}
    with pytest.raises(Invalid, match="scores"):
        Scripted(api, agent).record({"a": [odd]})
