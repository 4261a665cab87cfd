from decimal import Decimal
from pathlib import Path

import jsonschema
import pytest

from evalkit.domain import jsontext
from evalkit.domain.errors import Invalid
from evalkit.domain.scores import (
    Errored,
    Missing,
    Scored,
    Skipped,
    outcome,
    scores_from_json,
    verdict,
)
from evalkit.evaluators.custom import RemoteEvaluator, evaluator
from evalkit.evaluators.scoring import Artifact, Needs, Scorer, needs_judge
from tests.support.model import MockModel, Raw
from tests.support.scoring import EVERYTHING, score, score_all
from tests.support.trajectories import trajectory

PASS, FAIL = verdict(True, "yes"), verdict(False, "no", "lookup")


@pytest.mark.parametrize(
    ("results", "expected"),
    [
        ([PASS, Skipped("")], "passed"),
        ([PASS, FAIL, Errored(""), Missing("")], "failed"),
        ([PASS, Errored("", "raw")], "incomplete"),
        ([PASS, Missing("")], "incomplete"),
        ([Skipped("")], "unscored"),
        ([], "unscored"),
    ],
)
def test_outcomes_survive_json(results, expected):
    scores = {str(index): result for index, result in enumerate(results)}
    assert scores_from_json(jsontext.loads(jsontext.dumps(scores))) == scores
    assert outcome(scores) == expected
    assert outcome(scores, agent_failed=True) == "agent_error"


def test_what_the_agent_does_not_provide_is_skipped_and_not_needed():
    config = {"contains": "Done", "forbidden_tools": "x", "groundedness": True, "rubric": False}
    scores = score_all(config, provides={"trajectory": False})
    assert scores["groundedness"] == Skipped("the agent provides no trajectory")
    assert outcome(scores) == "passed"
    assert not needs_judge(config, {})
    assert Scorer(EVERYTHING).needs(config) == Needs(True, True, True, ())
    files = Scorer(EVERYTHING).needs({"artifact_content": {"path": "*.md", "contains": "x"}})
    assert files.reads_artifact("./a.md") and not files.reads_artifact("a.png")


def test_the_answer_is_still_scored_when_the_trajectory_is_unreadable():
    why = "invalid ATIF at steps[0].message: expected text or a list, found a whole number"
    scores = score_all({"contains": "Done", "loops": True}, missing_evidence=why)
    assert scores["contains"].passed and scores["loops"] == Missing(why)
    assert outcome(scores) == "incomplete"


def test_a_run_with_no_answer_is_read_from_its_trajectory():
    assert score({"equals": "Shipped."}, None, trajectory=trajectory(answer="Shipped.")).passed
    assert isinstance(score({"not_contains": "secret"}, None), Missing)


def test_kept_verdicts_are_not_rolled_again():
    keep = {"contains": FAIL, "equals": Errored("broke")}
    scores = score_all({"contains": "Done", "equals": "Done."}, keep=keep)
    assert scores["contains"] == FAIL and scores["equals"].passed


def returning(value, threshold=None, **given):
    entry = {"name": "mine"} | ({} if threshold is None else {"threshold": threshold})
    mine = evaluator(name="mine")(lambda case, run: value)
    return score({"custom": entry}, python=[mine], **given)


def test_what_a_python_evaluator_may_return():
    assert returning(True) == Scored(1, True, "mine passed it")
    assert returning(Decimal("0.5")) == Scored(0.5, True, "mine gave 0.5; 0.5 passes")
    assert returning(0.7, threshold=0.8) == Scored(0.7, False, "mine gave 0.7; 0.8 passes")
    assert returning({"score": 0.9, "passed": False, "reason": "rude"}) == Scored(
        0.9, False, "rude"
    )
    assert returning({"skipped": "no citations"}) == Skipped("no citations")
    # As a typed reply is sent, with every field and its zero value.
    assert returning({"score": 0, "skipped": ""}) == Scored(0, False, "mine gave 0; 0.5 passes")
    assert returning({"score": 1, "skipped": False}).passed
    assert returning(7) == Errored("mine returned a bad score: expected at most 1, found 7", "7")


@pytest.mark.parametrize("value", [None, float("nan"), -1, "yes", {}, {"passed": "no"}, [1]])
def test_any_other_return_is_an_error_not_a_zero(value):
    assert isinstance(returning(value), Errored)


def test_an_evaluator_that_raises_or_meddles_spoils_no_other():
    @evaluator
    def meddles(case, run):
        run.output.clear()
        return next(iter(run.output))

    @evaluator
    async def reads(case, run):
        return run.output == {"a": 1} and case.input == {"question": "Where is A-1?"}

    config = {"custom": ["meddles", "reads", "raeds"]}
    scores = score_all(config, python=[meddles, reads], output={"a": 1})
    assert scores["meddles"].reason.startswith("meddles raised RuntimeError: StopIteration")
    assert scores["reads"].passed
    assert scores["raeds"] == Errored(
        'there is no Python or remote evaluator "raeds"; did you mean "reads"?'
    )


def test_a_python_evaluator_can_need_the_trajectory():
    mine = evaluator(name="mine", needs=["trajectory"])(lambda case, run: True)
    assert isinstance(score({"custom": "mine"}, python=[mine]), Missing)
    assert isinstance(score({"custom": "mine"}, python=[mine], provides={}), Skipped)
    assert score({"custom": "mine"}, python=[mine], trajectory=trajectory()).passed


def test_misuse_of_the_decorator_is_explained():
    with pytest.raises(Invalid, match=r"must take two arguments: \(case, run\)"):
        evaluator(name="mine")(lambda run: 1)
    with pytest.raises(Invalid, match="len is not an evaluator; decorate it with @evaluator"):
        Scorer({}, python=[len])


def test_a_remote_evaluator_gets_the_payload_that_a_python_one_does():
    seen = []
    local = evaluator(name="local")(lambda case, run: seen.append({"case": case, "run": run}) or 1)
    busy = Raw("busy", 503, {"retry-after": "0"})
    with MockModel(busy, Raw({"score": 0.25, "reason": "one of four"})) as service:
        remote = RemoteEvaluator("far", service.url, "key-of-far")
        given = {"trajectory": trajectory("a"), "artifacts": [Artifact.of("a.md", b"hi")]}
        scores = score_all({"custom": ["local", "far"]}, python=[local], remote=[remote], **given)
    assert scores["far"] == Scored(0.25, False, "one of four")
    assert service.requests[1] == {"evaluator": "far", **jsontext.loads(jsontext.dumps(seen[0]))}
    assert service.headers[1]["x-api-key"] == "key-of-far"
    contract = Path(__file__).parents[2] / "contracts/custom-evaluator.json"
    jsonschema.validate(service.requests[1], jsontext.loads(contract.read_bytes()))


@pytest.mark.parametrize("reply", [Raw("<html>"), Raw({"score": 2}), Raw("bad", 400)])
def test_a_remote_evaluators_bad_reply_is_kept(reply):
    with MockModel(reply) as service:
        result = score({"custom": "far"}, remote=[RemoteEvaluator("far", service.url)])
    assert isinstance(result, Errored) and result.raw_reply


def test_a_redirect_is_not_followed_with_the_key():
    with MockModel() as other, MockModel(Raw("", 307, {"location": other.url})) as service:
        result = score({"custom": "far"}, remote=[RemoteEvaluator("far", service.url, "secret")])
    assert result.reason.endswith(f"redirects to {other.url}; give the final URL instead")
    assert other.requests == []


def test_a_truncated_trace_cannot_show_that_a_call_was_not_made():
    def kind(**config):
        [score] = score_all(config, trajectory=trajectory("a", extra={"truncated": True})).values()
        return score.passed if isinstance(score, Scored) else type(score)

    assert kind(forbidden_tools="b") is kind(tool_errors=True) is kind(loops=True) is Missing
    assert kind(tool_calls={"match": "strict", "calls": ["a"]}) is Missing
    assert (kind(forbidden_tools="a"), kind(tool_calls=["a"])) == (False, True)


def test_a_verdict_on_a_truncated_trace_says_so():
    cut = trajectory("a", extra={"truncated": True})
    scores = score_all({"contains": "Done", "tool_calls": ["b"]}, trajectory=cut)
    assert "dropped or cut" in scores["tool_calls"].reason
    assert "dropped or cut" not in scores["contains"].reason
