"""`evalkit run`, driven from this machine and by the server."""

import hashlib
import json
import signal
import subprocess
from pathlib import Path

import httpx
import pytest

from evalkit.client.routes import path
from evalkit.domain.errors import Conflict, Forbidden, Invalid, NotFound
from evalkit.services.fixture_links import Links
from tests.support.experiments import given, one_database
from tests.support.harness import KEY, PDF, case, with_fixture
from tests.support.model import MockModel, ruling
from tests.support.server import EVALKIT, eventually

REPORT = "out/report é.md"


def test_a_run_is_sent_its_case_model_and_files(bench, harness):
    with_fixture(bench)
    card = bench.run("--model", "small")
    [run] = harness.runs.values()
    assert run.request == {
        "input": {"big": 2**60 + 1},
        "model": "small",
        "files": [{"name": "q3 pack.pdf", "context": "Q3"}],
        "metadata": {"experiment_id": card.experiment_id, "case_id": "a", "repetition": 1},
    }
    assert b'name="files"; filename="q3 pack.pdf"' in run.body and PDF in run.body
    assert bench.runs(card)["a"]["run_id"] == run.id
    assert card.setup["accepts"]["files"] and not card.setup["accepts"]["file_urls"]


@one_database
def test_a_file_url_is_signed_and_needs_no_login(bench, harness):
    harness.capabilities["accepts"]["file_urls"] = True
    with_fixture(bench)
    bench.run()
    [run] = harness.runs.values()
    url = json.loads(run.body)["files"][0]["url"]
    assert httpx.get(url).content == PDF
    assert httpx.get(url.replace(hashlib.sha256(PDF).hexdigest(), "0" * 64)).status_code == 403


def test_a_file_url_expires(monkeypatch):
    links = Links(b"secret", "")
    ticket = links.sign("abc", "a.txt", 600).path.split("/")[-2]
    assert links.fixture_of(ticket) == "abc"
    monkeypatch.setattr("time.time", lambda: int(ticket.split(".")[1]) + 1)
    with pytest.raises(Forbidden, match="has expired"):
        links.fixture_of(ticket)


@one_database
def test_what_the_harness_cannot_take_is_refused_before_anything_starts(bench, harness):
    with_fixture(bench)
    harness.capabilities = {"accepts": {}, "input_schema": {"required": ["question"]}}
    assert bench.refusal().endswith(
        f'"{bench.agent}" cannot take these cases, so none was run:\n'
        "  a: it has fixtures, and the harness accepts neither files nor file_urls\n"
        "  a: input does not fit the agent's schema: 'question' is a required property"
    )
    assert "does not declare accepts.model" in bench.refusal("--model", "small")
    assert "concurrency must be a whole number above 0" in bench.refusal("--concurrency", 0)
    assert bench.latest() is None and not harness.runs


@one_database
def test_a_code_driven_agent_is_pointed_to_the_sdk(shared, agent):
    shared.write(case("a"))
    assert "run_experiment in evalkit.sdk" in shared.cli.error("run", "x", "--agent", agent)


@one_database
def test_splits_case_ids_and_repetitions_choose_the_runs(bench, harness):
    bench.write(case("a"))
    bench.write(case("b"), case("c"), file="refunds/cases.yaml")
    bench.cli.text("run", f"{bench.dataset}/refunds", "--agent", bench.agent, "--repetitions", 2)
    bench.run("--case-id", "a", "--case-id", "c")
    assert harness.started() == {"a": 1, "b": 2, "c": 3}


@one_database
def test_evaluators_skip_what_was_not_provided_when_the_experiment_began(bench, harness):
    harness.capabilities["provides"] = {}
    bench.write(case("a", {"budget": {"steps": 0}, "artifact_exists": "a.md"}))
    card = bench.run()
    harness.capabilities["provides"] = {"trajectory": True, "artifacts": True}
    again = bench.cli.json("evaluate", card.experiment_id, "--refetch-trajectories")
    assert given(card.outcomes) == given(again["outcomes"]) == {"unscored": 1}
    assert not harness.calls["trajectory", "a"]


def test_artifacts_are_copied_and_outlast_the_harness(bench, harness, workspace, api):
    fields = {"artifacts": [{"path": f"./{REPORT}"}]}
    bench.write(case("a", fields=fields))
    card = bench.run()
    route = path("/api/agents/{}/runs/{}/files", bench.agent, bench.runs(card)["a"]["run_id"])
    assert api.get(route)["files"] == [
        {"path": "log.txt", "size": 9, "artifact": False, "available": bool(workspace)},
        {"path": REPORT, "size": 9, "artifact": True, "available": True},
    ]
    if workspace:
        assert api.request("GET", f"{route}/log.txt").content == b"All done."
    else:
        with pytest.raises(NotFound, match="has no copy"):
            api.get(f"{route}/log.txt")
    harness.__exit__()
    assert api.request("GET", route + path("/{}", REPORT)).content == b"All done."
    bench.write(case("a", {"artifact_content": {"path": REPORT, "contains": "No"}}, fields=fields))
    assert given(bench.cli.json("evaluate", card.experiment_id)["outcomes"]) == {"failed": 1}


@one_database
@pytest.mark.parametrize("workspace", ["local"], indirect=True)
def test_a_run_that_gave_no_answer_or_never_began_gets_no_verdict(bench, harness):
    harness.capabilities["provides"]["trajectory"] = False
    bench.write(
        case("misnamed", {"not_contains": "secret"}, fields={"answer": None, "text": "secret"}),
        case("waiting", fields={"status": "queued"}) | {"timeout": 0.1},
        case("slow", held=True) | {"timeout": 0.1},
    )
    outcomes = bench.outcomes(bench.run().experiment_id)
    assert outcomes == {"misnamed": "incomplete", "waiting": "incomplete", "slow": "agent_error"}
    assert harness.stopped() == {"waiting", "slow"}


def test_a_late_trajectory_is_refetched(bench, harness):
    bench.write(case("a", {"budget": {"steps": 5}}, trajectory=[{"code": 404}, None]))
    card = bench.run()
    assert given(bench.cli.json("evaluate", card.experiment_id)["outcomes"]) == {"incomplete": 1}
    again = bench.cli.json("evaluate", card.experiment_id, "--refetch-trajectories")
    assert (given(again["outcomes"]), harness.started()) == ({"passed": 1}, {"a": 1})


def test_resuming_makes_only_the_missing_and_incomplete_runs(bench, harness):
    lost = case("lost", status=[{"code": 404}, None])
    bench.write(lost, case("wrong", {"contains": "No"}), case("paid"), case("left"))
    card = bench.run("--concurrency", 1, "--max-cost", 2)
    assert (card.stop_reason, card.pending) == ("it reached its spending cap of $2", 1)
    again = bench.cli.json("run", "--resume", card.experiment_id, "--max-cost", 10)
    assert given(again["outcomes"]) == {"passed": 3, "failed": 1}
    assert harness.started() == {"lost": 2, "wrong": 1, "paid": 1, "left": 1}


def test_cancelling_a_server_run_stops_its_harness_runs(shared, harness, api):
    shared.write(case("a"), case("b", held=True, stopped_as="failed"), case("c"))
    card = shared.run("--concurrency", 1, "--no-wait")
    id = card.experiment_id
    eventually(lambda: harness.calls["status", "b"])
    assert "is still running" in shared.cli.error("run", "--resume", id)
    with pytest.raises(Conflict):
        api.post(f"/api/experiments/{id}/runs", {"attempt": shared.latest()["attempt"]})
    shared.cli.text("experiments", "cancel", id)
    eventually(lambda: harness.stopped() == {"b"})
    assert shared.outcomes(id) == {"a": "passed"}
    harness.release.set()
    assert given(shared.cli.json("run", "--resume", id)["outcomes"]) == {"passed": 3}
    assert harness.started() == {"a": 1, "b": 2, "c": 1}


@one_database
@pytest.mark.parametrize("workspace", ["local"], indirect=True)
@pytest.mark.parametrize(("how", "starts"), [(signal.SIGINT, 2), (signal.SIGKILL, 1)])
def test_a_local_run_that_was_stopped_or_killed_resumes(bench, harness, how, starts):
    bench.write(case("a", held=True, stopped_as="completed"))
    command = [EVALKIT, "run", bench.dataset, "--agent", bench.agent]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        eventually(lambda: harness.calls["status", "a"])
        process.send_signal(how)
        said = process.stderr.read()
    id = bench.latest()["experiment_id"]
    if how == signal.SIGINT:
        assert (process.returncode, harness.stopped()) == (130, {"a"})
        assert said.endswith(f"to go on, run `evalkit run --resume {id}`.\n")
    harness.release.set()
    assert given(bench.cli.json("run", "--resume", id)["outcomes"]) == {"passed": 1}
    assert harness.started() == {"a": starts}


@one_database
def test_the_judge_flags_choose_the_judge(bench, api, workspace):
    bench.write(case("a", {"rubric": "Says that it is done"}))
    with MockModel(respond=lambda request: ruling("pass", "It does.")) as model:
        flags = ("--judge-model", "large", "--judge-base-url", model.url, "--judge-effort", "low")
        if workspace:
            assert "must be a registered LLM provider" in bench.refusal(*flags)
            api.post("/api/llm-providers", {"base_url": model.url, "api_key": KEY})
        else:
            assert "no credentials.llm_providers entry" in bench.refusal(*flags)
            with Path("evalkit.yaml").open("a") as project:
                project.write(f"  llm_providers: {{'{model.url}': 'env:BOT_KEY'}}\n")
        card = bench.run(*flags)
    assert given(card.outcomes) == {"passed": 1} and KEY not in str(card)
    assert card.setup["judge"] == {"model": "large", "base_url": model.url, "effort": "low"}
    assert model.headers[-1]["authorization"] == f"Bearer {KEY}"


@one_database
@pytest.mark.parametrize("workspace", ["local"], indirect=True)
def test_the_server_drives_no_personal_agent(bench, harness, api):
    bench.write(case("a"))
    bench.cli.text("sync", bench.folder)
    selection = {"agent": bench.agent, "dataset": bench.dataset}
    with pytest.raises(Conflict, match="never calls a personal agent"):
        api.post("/api/server-runs", {"selection": selection})
    with pytest.raises(Conflict, match="never calls a personal agent"):
        api.post(f"/api/agents/{bench.agent}/harness-check")
    with pytest.raises(Invalid, match='unknown driver "server"'):
        api.post("/api/experiments", {"selection": selection, "setup": {"driver": "server"}})
    assert not api.get(f"/api/agents/{bench.agent}/runs/any/files")["has_workspace"]
    assert api.get(f"/api/agents/{bench.agent}/runs")["runs"] == [] == harness.paths
