"""`evalkit runs`, `evalkit usage` and `evalkit cases from-run`."""

import json
from pathlib import Path

import pytest
import yaml

from evalkit.client import pulling
from evalkit.domain.errors import Unavailable
from tests.support.experiments import one_database
from tests.support.harness import FakeHarness, HarnessBench, case
from tests.support.spans import (
    NEW_YEAR,
    SECOND,
    Trace,
    assistant,
    order_lookup,
    trajectory_of,
    user,
)

pytestmark = one_database

REPORT = "out/report é.md"


def test_runs_are_listed_shown_and_added_up(traced, cli):
    traced.send(order_lookup("chat-1", more={"user.id": "buyer\x1b[2J"}).spans)
    traced.feedback("chat-1", rating=0, comment="Not\nmine")
    assert cli.text("runs", "list", traced.agent, "--tool", "get_order", "-q", "shipped") == (
        "RUN     STARTED (UTC)     SOURCE  STATUS  SCORE  RATING  COST       QUESTION\n"
        "chat-1  2027-01-01 00:00  app     ok      -      0       $0.000056  Where is order A-1?\n"
    )
    assert cli.text("runs", "list", traced.agent, "--until", "2026-12-31") == "No run matches.\n"
    shown = cli.text("runs", "show", traced.agent, "chat-1")
    assert 'calls get_order({"id":"A-1"})' in shown
    assert shown.endswith("Feedback: rated 0, Not\n    mine\n")
    assert "buyer\\x1b[2J" in shown
    assert cli.text("usage", traced.agent, "--by", "tool") == (
        "TOOL       RUNS  TOOL CALLS  TOOL ERRORS\n"
        "get_order  1     1           0\n"
        "Total      1     1           0\n"
    )
    assert cli.json("usage", traced.agent)["rows"][0]["median_seconds"] == 3.5
    assert "has not arrived" in cli.error("runs", "show", traced.agent, "chat-2")


def index_of(folder):
    return [json.loads(line) for line in Path(folder, "index.jsonl").read_bytes().splitlines()]


def test_a_pull_resumes_and_fetches_only_what_changed(traced, cli, monkeypatch):
    ids = ["../../up", "Chat", "chat", "con", "a/b", "."] + [f"run-{n}" for n in range(140)]
    traced.send([s for n, id in enumerate(ids) for s in order_lookup(id, NEW_YEAR - n).spans])
    monkeypatch.setattr(pulling, "_PAGE", 60)
    write = pulling._write

    def cut_short(folder, run, content):
        if run["summary"]["run_id"] == "run-130":
            raise Unavailable("the server has gone")
        write(folder, run, content)

    pull = ("runs", "pull", traced.agent, "--out", "pulled")
    with monkeypatch.context() as patch:
        patch.setattr(pulling, "_write", cut_short)
        assert cli.error(*pull) == "the server has gone"
    assert cli.json(*pull)["written"] == 10
    index = index_of("pulled")
    assert [run["run_id"] for run in index] == ids
    assert len({name.name.lower() for name in Path("pulled/runs").iterdir()}) == len(ids)
    first = Path("pulled", index[0]["path"])
    assert json.loads((first / "trajectory.json").read_bytes()) == traced.trajectory("../../up")

    traced.feedback("../../up", comment="Late")
    assert cli.json(*pull)["written"] == 1
    assert json.loads((first / "run.json").read_bytes())["feedback"][0]["comment"] == "Late"
    assert cli.json(*pull, "--limit", 70, "--offset", 3)["runs"] == 70
    assert [run["run_id"] for run in index_of("pulled")] == ids[3:73]
    assert "holds other files" in cli.error("runs", "pull", traced.agent, "--out", "pulled/runs")


def test_an_experiment_is_pulled_with_its_cases_and_scores(bench, traced, cli):
    traced.send(order_lookup("app").spans)
    id = bench.run(lambda input: "No idea.").experiment_id
    folder = cli.json("runs", "pull", "--experiment", id)["folder"]
    [run] = index_of(folder)
    pinned, run = (
        json.loads(Path(folder, run["path"], f).read_text()) for f in ("case.json", "run.json")
    )
    assert (pinned["id"], run["scores"]["contains"]["passed"]) == ("late", False)
    assert run["answer"] == "No idea."
    assert "contains failed" in cli.text("runs", "show", traced.agent, run["summary"]["run_id"])


@pytest.mark.parametrize(
    "question", ["NO", "2021-02-01", "a: b # c", " two\r\nlines \x1b\ufffe\u2028", "退款", "1.10"]
)
def test_a_draft_passes_lint_and_keeps_the_question_exactly(traced, cli, api, bench, question):
    (bench.folder / "dataset.yaml").write_text("defaults: {evaluators: {equals: true}}")
    bench.write({"id": "other", "input": "Hi", "expected": "Hello"})
    trace = Trace()
    arguments = {"big": 2**70, "<<": question, "deep": [[{"on": None}]]}
    trace.model([user(question)], assistant(question, ("1", "find", arguments)))
    traced.send(trace.spans)
    traced.feedback(trace.id.hex(), comment=f"{question}\n- id: injected")
    draft = cli.json("cases", "from-run", traced.agent, trace.id.hex(), "--dataset", bench.dataset)
    cli.text("lint")
    cli.text("sync")
    cases = api.get(f"/api/datasets/{bench.dataset}/cases", content=True)["cases"]
    [content] = [each["content"] for each in cases if each["id"] != "other"]
    assert content["input"] == {"question": question}
    assert content["evaluators"]["tool_calls"]["calls"] == [
        {"name": "find", "arguments": arguments}
    ]
    assert Path(draft["file"]).read_text().startswith(f"# From {draft['url']}\n")


def test_a_draft_takes_one_turn_with_its_history_and_replaces_nothing(traced, cli, bench):
    traced.send(order_lookup("chat").spans)
    later = Trace(NEW_YEAR + 60 * SECOND)
    later.model([user("Cancel it")], assistant(None, ("2", "cancel", {})), later.agent("chat"))
    traced.send(later.spans)
    command = ("cases", "from-run", traced.agent, "chat")

    def drafted(*options):
        return yaml.safe_load(Path(cli.json(*command, *options)["file"]).read_text())[0]

    last, first = drafted(), drafted("--turn", 1)
    assert last["input"] == {
        "question": "Cancel it",
        "history": [user("Where is order A-1?"), assistant("It has shipped.")],
    }
    assert last["evaluators"]["tool_calls"]["calls"] == ["cancel"]
    assert first["input"] == {"question": "Where is order A-1?"}
    assert "pass --force" in cli.error(*command)
    assert cli.error(*command, "--turn", 3) == "the run has 2 turns, so there is no turn 3"
    assert "already" in cli.error(*command, "--dataset", bench.dataset, "--id", "late")


@pytest.mark.parametrize("shared", [True, False])
def test_a_pulled_runs_files_and_tool_outputs_are_listed_and_fetched(api, cli, dev, shared):
    atif = trajectory_of(order_lookup("own"))
    script = {"fields": {"artifacts": [{"path": REPORT}]}, "trajectory": [{"body": atif}]}
    with FakeHarness() as harness:
        bench = HarnessBench(api, cli, harness.url, dev if shared else None)
        bench.write(case("a", **script))
        cli.text("runs", "pull", "--experiment", bench.run().experiment_id, "--out", "pulled")
        [run] = index_of("pulled")
        command, saved = (
            ("runs", "files", "pulled", run["run_id"]),
            Path("pulled", run["path"], "files"),
        )
        output = "tool-outputs/001-get_order.txt"
        assert [file["path"] for file in cli.json(*command)["files"]] == ["log.txt", REPORT, output]
        assert not saved.exists()
        cli.text(*command, "--path", REPORT, "--path", "./tool-outputs/")
        assert [(saved / name).read_text() for name in (REPORT, output)] == ["All done.", "shipped"]
        assert not (saved / "log.txt").exists()
        assert cli.run(*command, "--path", ".").exit_code == (0 if shared else 2)
        assert (saved / "log.txt").exists() == shared
        assert 'did you mean "log.txt"' in cli.error(*command, "--path", "log.tx")
        assert "no file or folder" in cli.error(*command, "--path", "../log.txt")
    assert "does not hold the run" in cli.error("runs", "files", "pulled", "another")
