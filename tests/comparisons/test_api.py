"""Comparisons, gates, failure groups and labels over HTTP, on both databases."""

import json
from pathlib import Path

import pytest

from evalkit.domain.errors import Invalid, NotFound
from evalkit.domain.scores import Criterion, JudgeUsage, Scored
from evalkit.sdk import run_experiment
from tests.support.experiments import Bench, case
from tests.support.scripted import MARKS, Scripted, cases
from tests.support.server import unique
from tests.support.trajectories import call, trajectory


def compare(api, base, new, **query):
    return api.get(f"/api/experiments/{new}/comparison", base=base, **query)


def test_a_regression_comes_with_its_cases_costs_and_the_step_where_they_part(api, scripted):
    def run(mark, order, cost):
        steps = trajectory("search", call("refund", {"id": order}), metrics={"cost_usd": cost})
        return [MARKS[mark] | {"trajectory": steps, "duration_seconds": cost}]

    base = scripted.record({f"c{n}": run("PF"[n == 0], "A-1", 1) for n in range(12)})
    new = scripted.record({f"c{n}": run("FP"[n == 0], "B-2", 2) for n in range(12)})
    found = compare(api, base, new, limit=2)
    assert (found["verdict"], found["cases"], found["notes"]) == ("worse", 12, [])
    assert found["difference"]["value"] == pytest.approx(-10 / 12)
    assert (found["regressed_cases"], len(found["regressed"]), found["fixed_cases"]) == (11, 2, 1)
    assert (found["cost_usd"]["base"], found["cost_usd"]["new"], found["tokens"]) == (3, 6, None)
    assert found["seconds"]["difference"] == {"value": 1, "low": 1, "high": 1}
    first = found["regressed"][0]
    assert first["reasons"] == ['contains: the answer lacks "fine"']
    assert first["divergences"] == [
        {
            "kind": "arguments",
            "base": {"step_id": 3, "subagent": "", "text": 'called refund({"id":"A-1"})'},
            "new": {"step_id": 3, "subagent": "", "text": 'called refund({"id":"B-2"})'},
        }
    ]
    route = f"/api/experiments/{new}/runs/{first['new']['run_id']}/comparison"
    pair = api.get(route, base_experiment_id=base, base_run_id=first["base"]["run_id"])
    assert pair["divergences"] == first["divergences"]


def test_the_base_can_be_the_latest_of_an_agent_a_dataset_or_a_branch(api, scripted):
    other = api.post("/api/agents", {"name": unique("agent")})["ref"]
    scripted.record("P", git_branch="main")
    on_main = scripted.record("P", git_branch="main")
    on_topic = scripted.record("P", git_branch="a,b")
    of_other = Scripted(api, other, scripted.dataset).record("P", git_branch="main")
    elsewhere = Scripted(api, scripted.agent)
    on_other_cases = elsewhere.record("P", git_branch="main")
    scripted.record("P", git_branch="main", finish=False)
    new = scripted.record("F", git_branch="main")
    wanted = {
        "latest": on_topic,
        "branch:main": on_main,
        "branch:a,b": on_topic,
        f"agent:{other}": of_other,
        f"agent:{other},branch:main": of_other,
        f"dataset:{scripted.dataset}": of_other,
        f"dataset:{elsewhere.dataset}": on_other_cases,
    }
    assert {name: compare(api, name, new)["base"]["experiment_id"] for name in wanted} == wanted
    with pytest.raises(NotFound, match=r"no other completed experiment of .* from the branch dev;"):
        compare(api, "branch:dev", new)
    with pytest.raises(Invalid, match='"main" names no baseline'):
        compare(api, "main", new)


def test_a_run_of_a_few_chosen_cases_does_not_displace_the_baseline(api, agent):
    bench = Bench(api, agent)
    bench.write(*(case(f"c{number}", contains="fine") for number in range(12)))
    whole = bench.run(lambda: "fine").experiment_id
    chosen = bench.run(lambda: "fine", case_ids=["c0", "c1"]).experiment_id
    found = compare(api, "latest", bench.run(lambda: "broken", case_ids=["c1", "c0"]).experiment_id)
    assert found["base"]["experiment_id"] == chosen
    found = compare(api, "latest", bench.run(lambda: "broken").experiment_id)
    assert (found["base"]["experiment_id"], found["verdict"]) == (whole, "worse")


def test_agents_with_their_own_overlays_are_compared_on_what_they_share(api, agent):
    bench = Bench(api, agent)
    bench.write(case("a", contains="Friday"), case("b", contains="Friday"))

    def run(answer, **evaluators):
        folder = Path("cases", unique("overlay"))
        folder.mkdir()
        (folder / "dataset.yaml").write_text(f"extends: {bench.dataset}")
        (folder / "a.yaml").write_text(json.dumps({"id": "a", "evaluators": evaluators}))
        return run_experiment(folder.name, agent, lambda: answer).experiment_id

    base = run("On Friday.", regex="Monday", budget={"seconds": 60})
    found = compare(api, base, run("Friday!", regex="day", budget={"seconds": 60}))
    assert (found["cases"], found["base_pass_rate"], found["fixed"]) == (2, 1, [])
    assert found["notes"][-1] == (
        "Left out the evaluator regex on 1 case, since the overlays differ on it."
    )
    bench.write(case("a", "When?", contains="Friday"), case("b", contains="Friday"))
    assert compare(api, base, run("Friday!", regex="day"))["cases"] == 1


def test_an_experiment_cannot_pass_a_gate_as_its_own_baseline(api, scripted):
    id = scripted.record("F F")
    with pytest.raises(Invalid, match="cannot be its own baseline"):
        api.post(f"/api/experiments/{id}/gate", {"thresholds": {"baseline": id}})


def test_a_gate_reports_each_check(api, scripted):
    tags = {"c0": ["smoke"], "c1": ["refunds"]}
    base, new = scripted.record("PP PP", tags=tags), scripted.record("PP PF", tags=tags)
    wanted = {"min_pass_rate": 0.75, "min_tag_pass_rate": {"*": 0.6}, "must_pass": ["smoke"]}
    gate = api.post(f"/api/experiments/{new}/gate", {"thresholds": wanted | {"baseline": base}})
    assert (gate["status"], gate["passed"], gate["comparison"]["cases"]) == ("failed", False, 2)
    assert {check["name"]: check["status"] for check in gate["checks"]} == {
        "complete": "passed",
        "pass rate": "passed",
        "must pass: smoke": "passed",
        "tag: refunds": "failed",
        "tag: smoke": "passed",
        "evaluators": "passed",
        "no regression": "passed",
    }
    with pytest.raises(Invalid, match=r'"90\.0" is not a pass rate'):
        api.post(f"/api/experiments/{new}/gate", {"thresholds": {"min_pass_rate": 90}})


def test_a_scorecard_groups_failures_and_names_flaky_cases(api, scripted):
    card = api.get(f"/api/experiments/{scripted.record('PPP PFF FFX')}/scorecard")
    keys = ("evaluator", "reason", "runs", "cases")
    assert [tuple(group[key] for key in keys) for group in card["failure_groups"]] == [
        ("contains", 'the answer lacks "fine"', 4, 2),
        ("", "ValueError: no such order", 1, 1),
    ]
    assert card["flaky"] == [{"case_id": "c1", "passed": 1, "runs": 3}]
    assert card["pass_k"][1] == pytest.approx(
        {"k": 2, "cases": 3, "pass_at_k": 5 / 9, "pass_all_k": 1 / 3}
    )


def test_labels_are_replaced_withdrawn_and_set_against_the_judge(api, scripted):
    criteria = (Criterion("Is polite", True, "It is."), Criterion("Gives a date", False, "None."))
    rubric = Scored(0.5, False, "1 of 2", criteria=criteria, judge=JudgeUsage("small"))
    id = scripted.record(cases("P") | {"judged": [{"scores": {"rubric": rubric}}]})
    plain, judged = (f"/api/experiments/{id}/runs/{run}/labels" for run in scripted.run_ids(id))
    api.put(plain, {"passed": True})
    api.put(judged, {"passed": False})
    api.put(judged, {"criterion": "polite", "passed": True})
    api.put(judged, {"criterion": "2", "passed": False})
    api.put(judged, {"criterion": "Gives a date", "passed": True, "note": "Friday\0"})
    assert api.delete(judged, criterion="1")["criterion"] == "Is polite"
    assert len(api.get(f"/api/experiments/{id}/labels")["labels"]) == 3
    found = api.get("/api/judge-agreement", agent=scripted.agent)
    assert found == api.get("/api/judge-agreement", experiment_id=id)
    assert (found["labels"], found["left_out"], found["agreement"]["value"]) == (2, 1, 0.5)
    assert (found["confusion"]["both_failed"], found["confusion"]["only_person_passed"]) == (1, 1)
    [label] = found["disagreements"]
    assert (label["criterion"], label["judge_reason"]) == ("Gives a date", "None.")
    assert label["note"] == "Friday\ufffd"
