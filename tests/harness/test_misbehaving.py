"""Whatever a harness does costs only its own run, and the run says why."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest

from evalkit.client.routes import path
from evalkit.domain.errors import Invalid
from evalkit.harness import collecting
from tests.support.experiments import given, one_database
from tests.support.harness import ATIF, KEY, FakeHarness, case
from tests.support.server import eventually, unique

pytestmark = one_database

STEPS = {"contains": "Done", "budget": {"steps": 5}}
BROKEN = {"code": 500, "body": f"no database for {KEY}"}
BUSY = {"code": 429, "headers": {"retry-after": "0.2"}}
HTML = {"body": "<html>Sign in</html>"}
BAD_ATIF = {"body": ATIF | {"steps": [{"step_id": 1, "source": "agent", "message": 7}]}}


def report(file):
    content = {"artifact_content": {"path": file, "contains": "done"}}
    return {"evaluators": content, "fields": {"artifacts": [{"path": file}]}}


def table(elsewhere):
    """By case: its script, its outcome, and words of its error or of an evaluator's reason."""
    moved = {"code": 307, "headers": {"location": f"{elsewhere}/runs"}}
    huge = {"headers": {"content-length": 1 << 40}}
    lost = "incomplete"
    # fmt: off
    return {
        "fine": ({}, "passed", ""),
        "busy-at-first": ({"start": [BUSY, BUSY, None], "status": [BUSY, None]}, "passed", ""),
        "blips": ({"status": [BROKEN, "drop", None]}, "passed", ""),
        "always-busy": ({"start": [BUSY]}, lost, "/runs answered 429"),
        "refused": ({"start": [{"code": 400, "body": "bad input"}]}, lost, "answered 400: bad input"),
        "start-500": ({"start": [BROKEN]}, lost, "500: no database for [key]; the run may have started"),
        "start-dropped": ({"start": ["drop"]}, lost, "may have started, so it was not repeated"),
        "start-hangs": ({"start": ["hang"]}, lost, "did not answer in full within 2 s"),
        "start-moved": ({"start": [moved]}, lost, f"redirects to {elsewhere}/runs, and is not followed"),
        "no-id": ({"start": [{"body": {"status": "queued"}}]}, lost, '"run_id" is missing'),
        "status-500": ({"status": [BROKEN]}, lost, "answered 500"),
        "status-404": ({"status": [{"code": 404}]}, lost, "answered 404"),
        "status-moved": ({"status": [moved]}, lost, "is not followed"),
        "html": ({"status": [HTML]}, lost, "did not give JSON: <html>Sign in</html>"),
        "gzip": ({"status": [{"headers": {"content-encoding": "gzip"}}]}, lost, "answered in gzip"),
        "unknown": ({"fields": {"status": "done"}}, lost, 'status: unknown value "done"; use one of'),
        "other-run": ({"fields": {"run_id": "x"}}, lost, 'answered for another run, "x"'),
        "wrong-type": ({"fields": {"answer": 7}}, lost, "answer: expected text"),
        "drips": ({"status": ["drip"]}, lost, "did not answer in full within 2 s"),
        "floods": ({"status": ["flood"]}, lost, "more than the limit of 16 MiB"),
        "huge": ({"status": [huge]}, lost, "more than the limit of 16 MiB"),
        "cancelled": ({"fields": {"status": "cancelled"}}, lost, "cancelled on the harness"),
        "failed": ({"fields": {"status": "failed", "error": "a\0b"}}, "agent_error", "a\ufffdb"),
        "echoes": ({"fields": {"status": "failed", "error": f"sent {KEY}"}}, "agent_error", "sent [key]"),
        "slow": ({"held": True}, "agent_error", "it did not finish within 1 s"),
        "unstoppable": ({"held": True, "stop": [{"code": 404}]}, "agent_error", "may still be running"),
        "bad-atif": ({"trajectory": [BAD_ATIF], "evaluators": STEPS}, lost, "invalid ATIF at steps[0].message"),
        "bad-atif-unread": ({"trajectory": [BAD_ATIF]}, "passed", ""),
        "no-listing": ({"files": [HTML]}, "passed", ""),
        "dots": (report("../../capabilities"), lost, "is not inside the run's workspace"),
        "absolute": (report("/etc/report.md"), lost, "is not inside the run's workspace"),
        "huge-file": (report("a.md") | {"file": [huge]}, lost, "more than the limit of 1024 MiB"),
    }
    # fmt: on


def test_each_fault_costs_only_its_own_run(bench, harness):
    with FakeHarness() as elsewhere:
        faults = table(elsewhere.url)
        bench.write(*(case(id, **script) for id, (script, _, _) in faults.items()))
        card = bench.run("--timeout", 1, "--concurrency", 50)
    assert bench.outcomes(card.experiment_id) == {id: row[1] for id, row in faults.items()}
    runs = bench.runs(card)
    for id, (_, _, words) in faults.items():
        reasons = [runs[id]["error"], *(s.get("reason", "") for s in runs[id]["scores"].values())]
        assert words in "\n".join(reasons), id
    assert runs["bad-atif"]["scores"]["contains"]["passed"]
    assert set(harness.started().values()) == {1}
    assert {"slow", "html", "unknown"} <= harness.stopped()
    assert not elsewhere.paths and harness.keys == {KEY}
    assert not any(".." in asked or "etc" in asked for asked in harness.paths)
    assert KEY not in str(runs)


def test_a_start_with_no_result_is_repeated_only_under_an_idempotency_key(bench, harness):
    harness.capabilities["accepts"]["idempotency_key"] = True
    bench.write(case("a", start=["drop", BROKEN, None]))
    assert given(bench.run().outcomes) == {"passed": 1}
    assert (harness.calls["start", "a"], harness.started()) == (3, {"a": 1})


def test_a_run_id_that_is_given_twice_scores_only_once(bench, harness):
    same = {"body": {"run_id": harness.add_run({"input": {}, "metadata": {"case_id": ""}}).id}}
    bench.write(case("a", start=[same]), case("b", start=[same]))
    card = bench.run("--concurrency", 1)
    assert bench.outcomes(card.experiment_id) == {"a": "passed", "b": "incomplete"}
    assert "twice; give each run its own" in bench.runs(card)["b"]["error"]


def test_a_harness_that_is_down_starts_no_experiment(bench, harness):
    bench.write(case("a"))
    harness.__exit__()
    assert "/capabilities cannot connect" in bench.refusal()
    assert bench.latest() is None


def test_a_harness_that_goes_down_leaves_incomplete_runs(shared, harness):
    shared.write(case("a"), case("b", held=True), *(case(f"c{n}") for n in range(20)))
    id = shared.run("--concurrency", 1, "--timeout", 2, "--no-wait").experiment_id
    eventually(lambda: harness.calls["status", "b"])
    harness.__exit__()
    eventually(lambda: shared.latest()["status"] == "completed")
    assert given(shared.latest()["outcomes"]) == {"passed": 1, "incomplete": 21}
    assert "check that the harness is running" in shared.results(id)[-1]["error"]


def test_paths_that_leave_the_workspace_are_never_listed_or_read(shared, harness, api):
    tricks = ["../up", "/root", "a/../../up", "C:/drive", "a\\..\\b", "./ok/../..", "./fine//a.txt"]
    shared.write(case("a", files=[{"body": {"files": [{"path": each} for each in tricks]}}]))
    run_id = shared.runs(shared.run())["a"]["run_id"]
    route = path("/api/agents/{}/runs/{}/files", shared.agent, run_id)
    listed = api.get(route)
    assert [file["path"] for file in listed["files"]] == ["fine/a.txt"]
    assert listed["problem"] == "paths that lead out of the workspace were left out"
    with pytest.raises(Invalid, match="stays inside it"):
        api.get(route + path("/{}", "../../capabilities"))


def test_harnesses_that_hang_leave_room_for_calls_on_another(shared, api, dev):
    shared.write(case("a"))
    with ThreadPoolExecutor(48) as pool, ExitStack() as stack:
        hung, pages = [stack.enter_context(FakeHarness()) for _ in range(4)], []
        for each in hung:
            each.script["capabilities"] = ["hang"]
            agent = {"name": unique("hung"), "harness_url": each.url, "workspace": dev}
            route = path("/api/agents/{}/runs", api.post("/api/agents", agent)["ref"])
            pages += [pool.submit(api.get, route) for _ in range(12)]
        eventually(lambda: sum(len(h.paths) for h in hung) + sum(p.done() for p in pages) >= 48)
        assert given(shared.run().outcomes) == {"passed": 1}
    assert all(page.result()["harness_problem"] for page in pages)


@pytest.mark.parametrize("workspace", ["local"], indirect=True)
def test_artifacts_that_hang_are_waited_for_once(bench, harness, monkeypatch):
    monkeypatch.setattr(collecting, "_DOWNLOAD_FACTOR", 0.1)
    artifacts = [{"path": f"{n}.md"} for n in range(5)]
    bench.write(case("a", file=["hang"], fields={"artifacts": artifacts}))
    run = bench.runs(bench.run("--timeout", 1))["a"]
    assert all("did not answer in full" in artifact["error"] for artifact in run["artifacts"])
    assert {asked.rpartition("/")[2] for asked in harness.paths if ".md" in asked} == {"0.md"}
