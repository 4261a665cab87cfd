import pytest

from evalkit.domain.scores import Errored, Missing, Skipped
from evalkit.evaluators import patterns
from evalkit.evaluators.scoring import Artifact
from tests.support.model import MockModel
from tests.support.scoring import score


@pytest.mark.parametrize(
    ("config", "passes", "fails"),
    [
        ({"equals": "Café\nnoir"}, " Cafe\u0301\r\nnoir\n", "café\nnoir"),
        ({"equals": {"value": "Straße", "ignore_case": True}}, "STRASSE", "Strase"),
        ({"equals": 42}, "42.0", "42 apples"),
        ({"equals": {"value": {"a": [1, 2]}}}, '```json\n{"a": [1, 2]}\n```', '{"a": [2, 1]}'),
        ({"equals": {"value": 2**53 + 1}}, "9007199254740993", "9007199254740992"),
        ({"contains": ["40 EUR", 5]}, "40 EUR in 5 days", "40 EUR"),
        ({"contains": {"any": ["yes", "sure"], "ignore_case": True}}, "Sure.", "No."),
        ({"contains": ["40 EUR", "A-1"]}, "40\u202fEUR for A\u20111", "40EUR for A-1"),
        ({"not_contains": ["40 EUR"]}, "45 EUR", "40\u00a0EUR"),
        ({"number": -1234.5}, "\u20111\u202f234,50 €", "-1 234,50 €"),
        ({"number": 12000}, "12\u00a0000", "12\u00a00000"),
        ({"not_contains": ["sorry"]}, "Here it is", "I am sorry"),
        ({"regex": [r"A-\d+", "^Order"]}, "Order A-1", "Your order A-1"),
        ({"number": 1234.5}, "It is $1,234.50.", "It is 1,234."),
        ({"number": 1234.5}, "1.234,50 €", "234.5"),
        ({"number": -3}, "down \u22123%", "items 1-3"),
        ({"number": 40}, "Refund of 40 for order A1", "40 in 5 days"),
        ({"number": {"value": 0.3, "tolerance": 0.1}}, "0.4", "0.41"),
        ({"number": {"value": 200, "relative_tolerance": 0.01}}, "2.02e2", "203"),
        ({"number": {"value": 40, "pick": "any"}}, "40 in 5 days", "no figure"),
        ({"json_schema": {"required": ["a"], "type": "object"}}, '{"a": 1}', "a: 1"),
        ({"json_subset": {"a": {"b": 1}}}, '{"a": {"b": 1.0, "c": 2}}', '{"a": {"b": true}}'),
        ({"json_subset": [{}, {"a": 1}]}, '[{"a": 1}, {"b": 2}]', '[{"a": 1}]'),
        ({"json_subset": {"errors": []}}, '{"errors": []}', '{"errors": ["x"]}'),
        ({"similarity": "The refund arrives in five days"}, "Refund arrives in five days.", "No."),
        ({"similarity": "退款五天内到账"}, "退款将在五天内到账", "订单已取消"),
    ],
)
def test_each_evaluator_tells_right_from_wrong(config, passes, fails):
    assert score(config, passes).passed
    assert not score(config, fails).passed


@pytest.mark.parametrize(
    ("config", "answer", "reason"),
    [
        ({"equals": "yes"}, "no", 'expected "yes", but the answer is "no"'),
        (
            {"contains": "EUR"},
            "4 eur",
            'the answer lacks "EUR" (ignore_case would find more): "4 eur"',
        ),
        ({"number": 40}, "40 in 5 days", "expected 40; the last number in the answer is 5"),
        (
            {"json_subset": {"a": {"b": 1}}},
            '{"a": {"b": "1"}}',
            'the answer differs: a.b is "1", not 1',
        ),
        (
            {"json_schema": {"properties": {"a": {"type": "string"}}}},
            '{"a": 1}',
            "the answer breaks the schema at $.a: 1 is not of type 'string'",
        ),
    ],
)
def test_a_failure_says_why(config, answer, reason):
    assert score(config, answer).reason == reason


def test_true_compares_with_expected_and_the_output_counts_as_json():
    assert score({"equals": True}, None, output={"a": 1}, expected={"a": 1}).passed
    assert score({"json_subset": True}, "Hi", output={"a": 1, "b": 2}, expected={"a": 1}).passed
    assert score({"number": True}, "It is 40", expected="40 EUR").passed
    assert isinstance(score({"number": True}, "It is 40", expected="40 or 50"), Errored)
    assert isinstance(score({"equals": True}, "null"), Errored)


def test_a_schema_never_fetches_a_reference():
    visits = []
    with MockModel() as host:
        host.verify_request = lambda *request: visits.append(request)
        result = score({"json_schema": {"$ref": f"{host.url}/schema.json"}}, "{}")
    assert visits == []
    assert result == Errored(
        f'the schema refers to "{host.url}/schema.json"; put that under its $defs'
    )


def test_artifacts_are_checked_by_path_and_content():
    files = [Artifact.of("./out/a.json", b'\xef\xbb\xbf{"n": 1}'), Artifact.of("b.png", b"\xff")]
    files.append(Artifact("lost.md"))

    def content(path, **checks):
        return score({"artifact_content": {"path": path, **checks}}, artifacts=files)

    assert score({"artifact_exists": ["out/*.json", "lost.md"]}, artifacts=files).passed
    absent = score({"artifact_exists": "c.md"}, artifacts=files)
    assert absent.reason == "no artifact c.md; the run reported ./out/a.json, b.png, lost.md"
    assert content("out/a.json", json_subset={"n": 1}, contains="n").passed
    assert (
        content("out/a.json", json_subset={"n": 2}).reason == "./out/a.json differs: n is 1, not 2"
    )
    assert not content("b.png", not_contains="x").passed
    assert not content("c.md", not_contains="x").passed
    assert content("lost.md", not_contains="x") == Missing(
        "lost.md could not be copied from the harness"
    )
    assert score({"artifact_exists": "a"}, provides={}) == Skipped(
        "the agent provides no artifacts"
    )


@pytest.mark.parametrize(
    "config", [{"regex": "(a|aa)+$"}, {"json_schema": {"pattern": "(a|aa)+$"}}]
)
def test_a_pattern_that_backtracks_is_given_up_on(config, monkeypatch):
    assert score(config, "aa", output="aa").passed and not score(config, "b", output="b").passed
    monkeypatch.setattr(patterns, "MAX_SECONDS", 0.02)
    text = "a" * 80 + "!"
    assert score(config, text, output=text) == Errored(
        "/(a|aa)+$/ took over 0.02 s; simplify its repeats"
    )
