"""Pairing, verdicts, gates, divergences and causes, with no server."""

import random

import pytest

from evalkit.domain import gates
from evalkit.domain.comparisons import comparison
from evalkit.domain.divergence import divergences
from evalkit.domain.errors import Invalid
from evalkit.domain.failures import failed_tool, failure_groups
from evalkit.domain.labels import find_subject, judge_verdict
from evalkit.domain.pairing import Side, pair_cases
from evalkit.domain.runs import Run
from evalkit.domain.scorecards import Result
from evalkit.domain.scores import Criterion, Errored, JudgeUsage, Scored, Skipped, verdict
from tests.support.scripted import MARKS, cases, runs_of
from tests.support.trajectories import call, trajectory

YES, NO = verdict(True, "yes"), verdict(False, "no")
JUDGED = Scored(1, True, "Fine.", judge=JudgeUsage("small"))


def scored(**scores):
    return {"scores": scores}


def side(script, id="exp_new", judge=None, hashes=None, **facts):
    script = cases(script) if isinstance(script, str) else script
    hashes = dict.fromkeys(script, "v1") | (hashes or {})
    facts = {"stale": False} | facts
    results = [
        Result._make(getattr(run, name, None) for name in Result._fields)._replace(**facts)
        for run in runs_of(script, hashes)
    ]
    return Side(id, max(map(len, script.values())), judge, hashes, results)


def compare(base, new):
    base = base if isinstance(base, Side) else side(base, "exp_base")
    new = new if isinstance(new, Side) else side(new)
    return comparison(base, new, pair_cases(base, new, {}), 100)


@pytest.mark.parametrize(
    ("base", "new", "wanted"),
    [
        ("F " * 4, "P " * 4, "inconclusive"),
        ("FFFFF " * 4, "PPPPP " * 4, "inconclusive"),
        ("F " * 5, "P " * 5, "better"),
        ("P " * 200, "F " * 5 + "P " * 195, "inconclusive"),
        ("P " * 200, "F " * 6 + "P " * 194, "worse"),
        ("P " * 10, "X " * 10, "worse"),
        ("X " * 10, "P " * 10, "better"),
        ("X " * 10, "X " * 10, "inconclusive"),
        ("P " * 10, "PPPPPPPPPF " * 10, "inconclusive"),
    ],
)
def test_verdicts(base, new, wanted):
    found = compare(base, new)
    assert (found["verdict"], found["cases"]) == (wanted, len(base.split()))


def test_all_ties_leave_room_for_a_difference():
    found = compare("P " * 20 + "F " * 10, "P " * 20 + "F " * 10)
    assert found["difference"] == pytest.approx({"value": 0, "low": -0.0916, "high": 0.0916}, 0.01)
    assert found["notes"] == [
        "The two are level so far. To show a difference of 4.6 points would take about 170 more "
        "cases."
    ]


def test_each_case_weighs_the_same_with_unequal_repetitions():
    found = compare("P F", "PPPF PPFF")
    assert (found["base_pass_rate"], found["new_pass_rate"]) == (0.5, 0.625)
    assert found["regressed"][0]["new"] | {"run_id": ""} == (
        {"passed": 3, "runs": 4, "run_id": "", "repetition": 4}
    )


def test_advice_offers_repetitions_only_where_they_would_help():
    steady = compare("PP FF FF PF " * 5, "FF PP PP PF " * 5)
    assert steady["needed"]["more_cases"] and steady["notes"][0].endswith("cases would not.")
    noisy = compare("PF PF PF PF PP FF " * 6, "PP PP PF PF PF PF " * 3 + "PP PF PF PF PF PF " * 3)
    assert noisy["verdict"] == "inconclusive" and noisy["needed"]["repetitions"] > 2
    assert compare("P F F P", "P P F P")["notes"][0].endswith("repetitions would help too.")


def test_a_case_can_regress_beyond_chance_without_a_verdict_on_the_whole():
    found = compare("PPPPP " * 20, "FFFFF PPPFF " + "PPPPP " * 18)
    assert [case["beyond_chance"] for case in found["regressed"]] == [True, False]
    assert found["verdict"] == "inconclusive"
    assert found["notes"][-1] == "Even so, 1 case regressed beyond chance: c0."
    among_flaky = compare("PPPPP " + "PPPFF " * 19, "FFFFF " + "PPPFF " * 19)
    assert not among_flaky["regressed"][0]["beyond_chance"]


def test_runs_lost_on_one_side_cannot_make_a_verdict():
    base = "F " * 8 + "P " * 12
    assert compare(base, "P " * 20)["verdict"] == "better"
    found = compare(base, "P " * 8 + "U I - " * 4)
    assert (found["verdict"], found["cases"], found["needed"]) == ("inconclusive", 8, None)
    assert (found["left_out"]["base_runs"], found["left_out"]["new_runs"]) == (0, 12)
    assert found["notes"] == [
        "The interval allows for any result of the 12 runs with no verdict. The other runs alone "
        "give +34.8 to +100.0 points; resume to narrow it.",
        "Left out 12 cases with no verdict on one side: c8, c9, c10, c11, c12 and 7 more.",
    ]
    assert compare("F " * 20, "P " * 18 + "U I")["verdict"] == "better"


def test_an_agent_whose_failures_go_missing_is_not_called_better():
    chance, wrong = random.Random(7), 0
    for _ in range(100):
        base, new = (" ".join(chance.choices(marks, k=60)) for marks in ("PF", "PU"))
        wrong += compare(base, new)["verdict"] != "inconclusive"
    assert wrong <= 6


def test_only_the_same_versions_of_the_same_cases_are_paired():
    base = side({"gone": "P", "edited": "P", "same": "P", "bare": "S"}, "exp_base")
    new = side({"edited": "F", "same": "P", "added": "F", "bare": "X"}, hashes={"edited": "v2"})
    found = compare(base, new)
    assert (found["cases"], found["regressed"]) == (1, [])
    assert {each["reason"]: each["case_ids"] for each in found["left_out"]["cases"]} == {
        "only_in_base": ["gone"],
        "only_in_new": ["added"],
        "changed": ["edited"],
        "no_shared_evaluator": ["bare"],
    }
    assert compare({"a": "P"}, {"b": "P"})["difference"] is None


@pytest.mark.parametrize("lost", [Skipped("no trajectory"), Errored("the judge is down")])
def test_an_agent_is_not_better_for_being_asked_less(lost):
    base = {f"c{n}": [scored(contains=YES, tools=NO)] for n in range(20)}
    found = compare(base, {id: [scored(contains=YES, tools=lost)] for id in base})
    assert (found["verdict"], found["cases"], found["fixed"]) == ("inconclusive", 20, [])
    assert found["left_out"]["evaluators"] == [
        {"name": "tools", "missing_from": "new", "cases": 20}
    ]


def test_another_judge_is_named_only_if_it_judged():
    small, large = ({"model": name, "base_url": "http://judge/v1"} for name in ("small", "large"))
    script = {"a": [scored(rubric=JUDGED)]}
    found = compare(side(script, "exp_base", small), side(script, judge=large))
    assert found["judge_differs"] and "small at http://judge/v1, then large" in found["notes"][-1]
    assert not compare(side("P", "exp_base", small), side("P", judge=large))["judge_differs"]
    assert not compare(side(script, "exp_base", small), side(script, judge=small))["judge_differs"]


@pytest.mark.parametrize(
    ("experiment", "status", "fault"),
    [
        (side("P I"), "completed", "1 run incomplete"),
        (side("P U"), "completed", "1 run incomplete"),
        (side("P -"), "interrupted", "the experiment is interrupted, 1 run pending"),
        (side("P P"), "running", "the experiment is running"),
        (side("P P", stale=True), "completed", "2 runs stale"),
        (side("S S"), "completed", "no evaluator scored any run"),
    ],
)
def test_an_unfinished_experiment_is_incomplete(experiment, status, fault):
    detail = f"{fault}; see `evalkit status exp_new`"
    assert gates.completeness(experiment, status) == ("complete", "incomplete", detail)


def test_rates_by_tag_and_case_never_pass_without_evidence():
    tags = {"c0": ["smoke"], "c1": ["flaky"], "c2": ["bare"]}
    wanted = {
        "min_pass_rate": 0.7,
        "must_pass": ["smoke", "flaky", "bare", "smok"],
        "min_tag_pass_rate": {"*": 0.9, "flaky": 0.4},
        "min_case_pass_rate": {"*": 1, "c1": 0.5, "c2": 0, "c9": 1},
    }
    checks = gates.pass_rates(wanted, side("PPPPP PPFFX SSSSS"), tags)
    assert [(check.name, check.status) for check in checks] == [
        ("pass rate", "passed"),
        ("must pass: smoke", "passed"),
        ("must pass: flaky", "failed"),
        ("must pass: bare", "incomplete"),
        ("must pass: smok", "incomplete"),
        ("tag: bare", "incomplete"),
        ("tag: flaky", "passed"),
        ("tag: smoke", "passed"),
        ("each case", "passed"),
        ("case: c1", "failed"),
        ("case: c2", "incomplete"),
        ("case: c9", "incomplete"),
    ]


@pytest.mark.parametrize(("marks", "wanted"), [("PSS PPP", "incomplete"), ("PSF PPP", "failed")])
def test_must_pass_needs_a_pass_from_every_run(marks, wanted):
    [check] = gates.pass_rates({"must_pass": ["smoke"]}, side(marks), {"c0": ["smoke"], "c1": []})
    assert (check.status, "c0" in check.detail) == (wanted, True)


def test_an_unknown_cost_passes_no_ceiling():
    def statuses(results, **wanted):
        return [check.status for check in gates.ceilings(wanted, results)]

    priced = side("P P P", cost_usd=0.1, duration_seconds=2).results
    assert statuses(priced, max_cost=0.3, max_cost_per_run=0.1, max_latency=2) == ["passed"] * 3
    assert statuses(priced, max_cost=0.2, max_cost_per_run=0, max_latency=1) == ["failed"] * 3
    assert statuses(priced + side("X").results, max_cost=1) == ["passed"]
    assert statuses(priced + side("P").results, max_cost=1) == ["incomplete"]
    assert statuses(priced + side("P").results, max_cost=0.2) == ["failed"]


@pytest.mark.parametrize(
    ("base", "new", "wanted"),
    [
        ("P " * 20, "F " * 2 + "P " * 18, "passed"),
        ("P " * 20, "F " * 10 + "P " * 10, "failed"),
        ("U " + "P " * 19, "F " * 2 + "P " * 18, "passed"),
        ("U " * 10 + "P " * 10, "F " * 10 + "P " * 10, "incomplete"),
        ("P " * 8 + "U " * 12, "F " * 8 + "P " * 12, "incomplete"),
        ("U " * 20, "P " * 20, "incomplete"),
    ],
)
def test_a_baselines_missing_runs_are_no_way_through_the_gate(base, new, wanted):
    pairing = pair_cases(side(base), side(new), {})
    assert gates.no_regression(side(base), side(new), pairing, compare(base, new)).status == wanted


def test_a_gate_fails_on_evaluators_that_only_the_baseline_scored():
    assert gates.same_evaluators(side("P P S"), side("P S S")) == (
        "evaluators",
        "failed",
        "skipped, though the baseline scored them: contains on 1 case",
    )
    assert gates.same_evaluators(side("P P S"), side("X F P")).status == "passed"


def test_a_gate_does_not_pass_over_failures_that_the_baseline_could_not_score():
    base, failing, passing = (
        side({"a": [scored(contains=YES, rubric=score)]}) for score in (Errored("down"), NO, YES)
    )
    assert gates.same_evaluators(base, failing) == (
        "evaluators",
        "incomplete",
        "failed, where the baseline has no verdict: rubric; resume or evaluate the baseline",
    )
    assert gates.same_evaluators(base, passing).status == "passed"


def parting(base, new):
    runs = [Run("a", 1, trajectory=t) if isinstance(t, dict) else t for t in (base, new)]
    return [(d["kind"], d["base"]["text"], d["new"]["text"]) for d in divergences(*runs)]


def test_runs_part_at_the_first_call_result_or_answer_that_differs():
    base = trajectory("search", "refund")
    assert parting(base, base) == []
    assert parting(base, trajectory("search")) == [("tool", "called refund()", "answered Done.")]
    assert parting(base, trajectory(call("search", error="timeout"), "delete")) == [
        ("result", "search returned ok", "search failed with timeout"),
        ("tool", "called refund()", "called delete()"),
    ]
    assert parting(base, Run("a", 1, error="Boom\nTraceback")) == [
        ("answer", "answered Done.", "crashed with Boom")
    ]
    assert parting(*(Run("a", 1, answer="Here.", output={"sum": n}) for n in (1, 2))) == [
        ("answer", 'returned {"sum":1}', 'returned {"sum":2}')
    ]


def test_a_long_text_is_shown_from_near_its_difference():
    [(_, old, new)] = parting(*(trajectory(answer="word " * 200 + end) for end in ("yes", "no")))
    assert old.startswith("answered …") and old.endswith("word yes") and new.endswith("word no")


def test_calls_made_in_one_step_have_no_order():
    def at_once(*names):
        document = trajectory(*names)
        first, second = document["steps"][1], document["steps"].pop(2)
        first["tool_calls"] += second["tool_calls"]
        first["observation"]["results"] += second["observation"]["results"]
        return document

    assert parting(at_once("a", "b"), at_once("b", "a")) == []
    assert parting(at_once("a", "b"), at_once("c", "a")) == [("tool", "called b()", "called c()")]
    assert parting(trajectory("a", "b"), trajectory("b", "a"))[0][0] == "tool"


def test_causes_keep_what_the_runs_share():
    def crash(error):
        return [MARKS["X"] | {"error": error}]

    def rubric(reason):
        unmet = (Criterion("Gives a date", False, reason),)
        return [scored(rubric=Scored(0, False, "0 of 1 criteria met", criteria=unmet))]

    script = {
        **{f"a{n}": [scored(c=verdict(False, f'it lacks "EUR": "{n} dollars"'))] for n in range(4)},
        **{f"b{n}": crash(f"HTTP 500 for req_{n} after {n}.5 s") for n in range(3)},
        **{f"c{n}": rubric(reason) for n, reason in enumerate(["No day.", "It omits when."])},
        "d": crash("HTTP 429 for req_9 after 2 s"),
        "e": [scored(tools=verdict(False, "it was called", "delete"))],
    }
    groups = failure_groups(side(script).results, 100)
    assert [(group["runs"], group["tool"], group["reason"]) for group in groups] == [
        (4, "", 'it lacks "EUR": …'),
        (3, "", "HTTP 500 for … after … s"),
        (2, "", 'not met: "Gives a date"'),
        (1, "", "HTTP 429 for req_9 after 2 s"),
        (1, "delete", "it was called"),
    ]


def test_a_tool_that_worked_when_tried_again_is_not_at_fault():
    broken = call("search", error="timeout")
    assert failed_tool(trajectory(broken, "refund")) == "search"
    assert failed_tool(trajectory(broken, "search")) is None


def test_a_label_on_a_run_meets_the_judge_only_where_the_judge_decided():
    assert judge_verdict({"rubric": JUDGED, "contains": YES}, "", "") == (True, "rubric: Fine.")
    for other in (NO, Errored("it broke")):
        assert judge_verdict({"rubric": JUDGED, "other": other}, "", "") == (None, "")


def test_an_unclear_criterion_is_refused_with_the_choices():
    criteria = tuple(Criterion(text, True, "") for text in ("Names the day", "Names the sum"))
    with pytest.raises(Invalid) as refusal:
        find_subject({"rubric": Scored(1, True, "", criteria=criteria)}, "", "names")
    assert str(refusal.value).splitlines() == [
        '"names" fits several criteria; give a number from these:',
        "  1. rubric: Names the day",
        "  2. rubric: Names the sum",
    ]
