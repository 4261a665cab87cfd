"""An agent's runs include those that its harness lists."""

import json
from pathlib import Path

from evalkit.client.routes import path
from tests.support.experiments import one_database
from tests.support.harness import case


def app_run(harness, **fields):
    harness.capabilities["provides"]["run_listing"] = True
    return harness.add_run({"input": {"fields": fields}, "metadata": {"case_id": ""}}).id


def listed(bench, *options):
    return [run["run_id"] for run in bench.cli.json("runs", "list", bench.agent, *options)["runs"]]


def test_every_page_is_part_of_one_list_with_each_run_once(bench, harness):
    bench.write(case("a"))
    app_run(harness)
    for _ in range(3):
        bench.run()
    failed = app_run(harness, status="failed")
    bench.run()
    newest_first = list(reversed(harness.runs))
    bench.cli.run("harness", "check", bench.agent)
    for offset in range(8):
        assert listed(bench, "--offset", offset, "--limit", 2) == newest_first[offset : offset + 2]
    assert listed(bench, "--source", "app") == [failed, newest_first[-1]]
    assert listed(bench, "--status", "error") == [failed]
    assert listed(bench, "--since", harness.runs[failed].created_at) == newest_first[:2]


@one_database
def test_a_run_that_evalkit_did_not_start_can_be_pulled(bench, harness):
    id = app_run(harness)
    assert bench.cli.json("runs", "pull", bench.agent, "--out", "pulled")["written"] == 1
    [folder] = Path("pulled", "runs").iterdir()
    run = json.loads((folder / "run.json").read_text())
    assert (run["summary"]["run_id"], run["answer"]) == (id, "Done.")
    assert json.loads((folder / "trajectory.json").read_text())["steps"][1]["message"] == "Done."


@one_database
def test_a_run_that_evalkit_did_not_start_can_be_shown(bench, harness):
    id = app_run(harness)
    app_run(harness)
    run = bench.cli.json("runs", "show", bench.agent, id)
    assert (run["summary"]["run_id"], run["answer"]) == (id, "Done.")
    assert "Done." in bench.cli.text("runs", "show", bench.agent, id)
    assert "no-such-run" in bench.cli.error("runs", "show", bench.agent, "no-such-run")


@one_database
def test_the_server_reads_such_a_run_from_a_shared_harness(shared, harness, api):
    route = path("/api/agents/{}/runs/{}", shared.agent, app_run(harness))
    assert api.get(route)["answer"] == "Done."
    assert api.get(f"{route}/trajectory")["steps"][1]["message"] == "Done."
    assert api.get(f"{route}/files")["files"][0]["path"] == "log.txt"
    assert api.request("GET", f"{route}/files/log.txt").content == b"All done."


@one_database
def test_a_listing_that_fails_hides_no_recorded_run(bench, harness):
    bench.write(case("a"))
    app_run(harness)
    experiment_id = bench.run().experiment_id
    harness.script["listing"] = [{"code": 500}]
    assert not bench.cli.run("runs", "list", bench.agent, "--experiment", experiment_id).stderr
    result = bench.cli.run("runs", "list", bench.agent, "--json")
    assert [run["case_id"] for run in json.loads(result.stdout)["runs"]] == ["a"]
    assert "only the harness knows may be missing" in result.stderr and "500" in result.stderr
