from itertools import combinations, permutations

import pytest
from hypothesis import given
from hypothesis import strategies as st

from evalkit.domain.atif import read_atif
from evalkit.domain.scores import Missing, Skipped
from evalkit.evaluators.values import pair_up
from tests.support.scoring import score, score_all
from tests.support.trajectories import call, trajectory


def check(config, *calls, **root):
    return score(config, trajectory=trajectory(*calls, **root))


def expecting(wanted, match, made):
    return check({"tool_calls": {"match": match, "calls": list(wanted)}}, *made)


@pytest.mark.parametrize(
    ("made", "passing"),
    [
        ("ab", "strict in_order any_order subset superset"),
        ("ba", "any_order subset superset"),
        ("acb", "in_order superset"),
        ("abb", "in_order superset"),
        ("a", "subset"),
        ("", "subset"),
        ("c", ""),
    ],
)
def test_match_modes(made, passing):
    modes = ("strict", "in_order", "any_order", "subset", "superset")
    assert [mode for mode in modes if expecting("ab", mode, made).passed] == passing.split()


def test_argument_modes():
    def passes(mode, arguments):
        calls = [{"name": "a", "arguments": arguments}]
        config = {"tool_calls": {"arguments": mode, "calls": calls}}
        return check(config, call("a", {"id": 1, "all": True})).passed

    assert passes("subset", {"id": 1.0}) and not passes("subset", {"all": 1})
    assert passes("exact", {"all": True, "id": 1}) and not passes("exact", {"id": 1})
    assert not passes("exact", {})
    assert passes("ignore", {"id": 2})


def test_a_call_expected_twice_is_matched_one_to_one():
    assert expecting("aa", "any_order", "aa").passed
    assert expecting("aa", "superset", "a").reason.startswith("a was called fewer times")
    # Taking the first fit for the loose expectation would starve the precise one.
    wanted = ["a", {"name": "a", "arguments": {"id": 1}}]
    assert expecting(wanted, "any_order", [call("a", {"id": 1}), call("a", {"id": 2})]).passed


def test_arguments_as_json_text_are_decoded():
    document = read_atif(trajectory(call("a", '{"id": "A-1"}')))
    config = {"tool_calls": [{"name": "a", "arguments": {"id": "A-1"}}]}
    assert score(config, trajectory=document).passed


@given(st.lists(st.sets(st.integers(0, 4)).map(sorted), max_size=5))
def test_the_matching_is_maximum(fits):
    most = max(sum(r in f for f, r in zip(fits, p, strict=False)) for p in permutations(range(5)))
    pairs = pair_up(fits)
    assert len(set(pairs.values())) == len(pairs) == most
    assert all(right in fits[left] for left, right in pairs.items())


@given(st.text("abc", min_size=1, max_size=5), st.text("abc", max_size=6))
def test_in_order_scores_the_longest_common_subsequence(wanted, made):
    sizes = range(len(wanted) + 1)
    longest = max(n for n in sizes if set(combinations(wanted, n)) & set(combinations(made, n)))
    assert expecting(wanted, "in_order", made).score == longest / len(wanted)
    assert expecting(wanted, "strict", made).passed == (wanted == made)


def test_a_mismatch_shows_a_diff_and_names_the_tool():
    wanted = ["login", {"name": "lookup", "arguments": {"id": "A-1"}}, "refund"]
    result = expecting(wanted, "strict", ["login", call("lookup", {"id": "A-2"}), "refund"])
    assert result.cause == "lookup"
    assert result.reason.splitlines() == [
        'lookup was called with other arguments at step 3: id is "A-2", not "A-1" (strict)',
        "= step 2: login()",
        '- missing: lookup({"id":"A-1"})',
        '+ step 3: lookup({"id":"A-2"})',
        "= step 4: refund()",
    ]
    assert "- missing: z" in expecting("az", "in_order", "b" * 500 + "a").reason


def test_arguments_that_were_not_captured_give_no_verdict():
    blind = call("a", arguments_unknown=True)
    assert expecting("a", "strict", [blind]).passed
    precise = {"name": "a", "arguments": {"id": 1}}
    assert isinstance(expecting([precise], "strict", [blind]), Missing)
    assert expecting([precise, "b"], "strict", [blind]).cause == "b"
    assert isinstance(check({"loops": True}, *[blind] * 4), Missing)


def test_a_forbidden_call_is_found_in_a_subagent():
    helper = trajectory("delete_order", trajectory_id="t1") | {"agent": {"name": "clerk"}}
    result = check({"forbidden_tools": "delete_*"}, "ask", subagent_trajectories=[helper])
    assert (result.passed, result.cause) == (False, "delete_order")
    assert result.reason == "delete_order was called at step 2 of clerk"
    assert check({"forbidden_tools": "delete_*"}, "ask").passed


@pytest.mark.parametrize(
    "evidence",
    [
        {},
        {"trajectory": trajectory("a"), "missing_evidence": "a parent span is missing"},
        {"trajectory": trajectory() | {"steps": trajectory()["steps"][:1]}},
        {"trajectory": trajectory(extra={"content_captured": False})},
    ],
)
def test_forbidden_tools_never_passes_without_evidence(evidence):
    assert isinstance(score({"forbidden_tools": "delete"}, **evidence), Missing)


def test_tool_errors():
    calls = ("a", call("b", error="timed out"))
    result = check({"tool_errors": True}, *calls)
    assert result.reason == '1 of 2 tool calls failed, with 0 allowed: b at step 3, "timed out"'
    assert result.cause == "b"
    assert not check({"tool_errors": 0}, *calls).passed
    assert check({"tool_errors": 1}, *calls).passed
    assert check({"tool_errors": {"ignore": "b"}}, *calls).passed


def test_a_loop_is_the_same_call_with_the_same_result():
    assert check({"loops": True}, *"ababab").passed
    assert check({"loops": True}, *"abababa").cause == "a"
    assert check({"loops": True}, *(call("poll", result=f"{n}%") for n in range(9))).passed


def test_budgets():
    metrics = {"prompt_tokens": 90, "completion_tokens": 10, "cost_usd": 0.1}
    config = {"budget": {"steps": 3, "tokens": 299, "cost": 0.3, "seconds": 1}}
    scores = score_all(config, trajectory=trajectory("a", "b", metrics=metrics), duration_seconds=2)
    assert {name: (each.passed, each.reason) for name, each in scores.items()} == {
        "budget.steps": (True, "3 steps, against a budget of 3 steps"),
        "budget.tokens": (False, "300 tokens, against a budget of 299 tokens"),
        "budget.cost": (True, "$0.3, against a budget of $0.3"),
        "budget.seconds": (False, "2 s, against a budget of 1 s"),
    }


def test_an_unknown_cost_is_not_zero():
    document = trajectory("a", metrics={"cost_usd": 0.1})
    del document["steps"][1]["metrics"]
    assert isinstance(score({"budget": {"cost": 1}}, trajectory=document), Skipped)
    over = score({"budget": {"cost": 0.05}}, trajectory=document)
    assert (over.passed, over.reason) == (False, "at least $0.1, against a budget of $0.05")


def test_one_name_stands_for_a_list_of_calls():
    for config in ("refund", {"calls": "refund"}):
        assert score({"tool_calls": config}, trajectory=trajectory("refund")).passed
        assert not score({"tool_calls": config}, trajectory=trajectory("lookup")).passed
