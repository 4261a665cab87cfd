import jsonschema
import pytest

from evalkit.domain.shapes import dotted
from evalkit.evaluators.config import check_evaluators, custom_names, evaluators_schema

VALID = {
    "equals": True,
    "contains": ["40 EUR", 5],
    "not_contains": {"any": "sorry", "ignore_case": True},
    "regex": r"\d+",
    "number": {"value": 40, "tolerance": 0.5},
    "json_schema": {"type": "object"},
    "tool_calls": {"match": "in_order", "calls": [{"name": "a", "arguments": {"id": 1}}, "b"]},
    "forbidden_tools": ["delete_order"],
    "tool_errors": 0,
    "loops": True,
    "budget": {"tokens": 20000},
    "artifact_content": {"path": "a.md", "contains": "x"},
    "rubric": ["Says when the money arrives"],
    "groundedness": False,
    "custom": ["citation_check", {"name": "tone", "threshold": 0.8}],
}


def messages(config, **options):
    return [f"{dotted(path)}: {text}" for path, text in check_evaluators(config, **options)]


def test_lint_and_the_editors_schema_accept_the_same_config():
    assert messages(VALID) == []
    jsonschema.validate(VALID, evaluators_schema())
    assert custom_names(VALID) == ["citation_check", "tone"]


def test_every_problem_is_reported_at_once():
    config = {"contain": "x", "tool_calls": {"match": "inorder", "calls": [{"nme": "a"}]}}
    assert messages(config) == [
        'contain: unknown evaluator "contain"; did you mean "contains"?',
        'tool_calls.match: unknown value "inorder"; did you mean "in_order"?',
        'tool_calls.calls[0].nme: unknown key "nme"; did you mean "name"?',
    ]
    assert not jsonschema.Draft202012Validator(evaluators_schema()).is_valid(config)


@pytest.mark.parametrize(
    ("config", "message"),
    [
        ({"contains": []}, "contains: the list is empty"),
        ({"contains": [""]}, "contains[0]: the text is empty"),
        (
            {"contains": [40.0]},
            "contains[0]: expected text or a whole number, found a number; put it in quotes",
        ),
        ({"contains": {"ignore_case": True}}, 'contains: give the phrases under "all" or "any"'),
        ({"equals": False}, "equals: write {value: false} to expect false, or null to remove"),
        ({"json_schema": {"status": "string"}}, "json_schema: any JSON fits this"),
        (
            {"json_schema": {"type": "object", "requried": ["a"]}},
            'json_schema: unknown keyword "requried"; did you mean "required"?',
        ),
        ({"rubric": None}, "rubric: expected text, a list or a mapping, found nothing"),
        ({"regex": ["a", "("]}, "regex[1]: not a regular expression: missing )"),
        ({"json_schema": {"type": "objekt"}}, "json_schema: not a JSON Schema: at $.type"),
        ({"budget": {}}, "budget: give at least one of: steps, tokens, cost, seconds"),
        ({"budget": {"cost": -1}}, "budget.cost: expected at least 0, found -1"),
        ({"budget": {"cost": float("nan")}}, "budget.cost: expected a finite number, found nan"),
        ({"tool_calls": []}, "tool_calls: an empty list always passes"),
        ({"artifact_content": {"path": "a"}}, "artifact_content: give at least one check"),
        ({"artifact_content": [{"path": "a", "regex": "("}]}, "artifact_content[0].regex: not a"),
        ({"custom": ["a", "a"]}, 'custom[1]: "a" is listed twice'),
        ({"custom": "rubric"}, 'custom: "rubric" is the name of a built-in evaluator'),
        (["contains"], ": expected a mapping, found a list"),
    ],
)
def test_a_config_that_could_not_work_is_refused(config, message):
    (found,) = messages(config)
    assert found.startswith(message)


def test_a_comparison_with_expected_needs_one():
    config = {"agreement": True, "equals": "yes", "number": {"tolerance": 1}}
    assert messages(config, has_expected=False) == [
        'agreement: agreement needs the case to have an "expected"',
        'number: number needs the case to have an "expected"',
    ]


def test_a_schema_may_be_empty_or_hold_annotations_and_other_tools_keywords():
    extras = {"title": "A", "example": {}, "nullable": True, "x-order": 1, "definitions": {}}
    for schema in ({}, {"$ref": "#"}, {"type": "object"} | extras):
        assert messages({"json_schema": schema}) == []
