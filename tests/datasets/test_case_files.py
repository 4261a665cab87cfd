"""Files as people write them. Nothing here needs a server."""

import json
from pathlib import Path

import jsonschema
import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from evalkit.client.dataset_files import read_datasets
from evalkit.client.project import Project
from evalkit.domain import jsontext, yamltext
from tests.support.cli import Cli
from tests.support.datasets import JSON_VALUES, write

CLEAN = "- id: a\n  input:\n    question: |\n      Où?\n      Here.\n  tags: [smoke]\n"


def read(folder="d"):
    (dataset,) = read_datasets([folder], Project())
    assert dataset.problems == []
    return dataset.cases


def lint(*targets):
    result = Cli().run("lint", "--offline", *(targets or ["d"]))
    assert result.exit_code == 1, result.output
    return result.stdout.splitlines()[:-1]


@pytest.mark.parametrize(
    ("typed", "value"),
    [
        *((text, text) for text in ["2021-02-01", "NO", "on", "1:30", "007"]),
        *((text, text) for text in ["0x1F", "1_000", "+4930123", ".inf"]),
        *(("12e4567", "12e4567"), ("'true'", "true"), ("!!str 5", "5")),
        *(("true", True), ("False", False), ("~", None), ("-3", -3), (".5", 0.5), ("1e3", 1000.0)),
        ("12345678901234567890123", 12345678901234567890123),
    ],
)
def test_an_unquoted_value_is_what_its_author_meant(typed, value):
    write("d/a.yaml", f"- id: a\n  input:\n    x: {typed}\n")
    found = read()["a"].input["x"]
    assert (found, type(found)) == (value, type(value))


def test_where_text_is_meant_a_number_keeps_its_spelling():
    write(
        "d/a.yaml",
        """
        - id: 1.10
          input: {price: &price 1.10, 007: x}
          expected: 1.10
          tags: [2024, 3.10, TRUE]
          evaluators: {contains: [40, 007, *price, True], number: 1.10}
        """,
    )
    case = read()["1.10"]
    assert (case.input, case.expected) == ({"price": 1.1, "007": "x"}, "1.10")
    assert case.tags == ["2024", "3.10", "TRUE"]
    assert case.evaluators == {"contains": [40, "007", "1.10", "True"], "number": 1.1}


@pytest.mark.parametrize(
    ("file", "text"),
    [
        ("a.yaml", "\ufeff" + CLEAN),
        ("a.yaml", CLEAN.replace("\n", "\r\n")),
        ("a.yml", CLEAN),
        ("a.yaml", f"---\n{CLEAN}---\n"),
        ("a.yaml", f"cases:\n{CLEAN}"),
        ("cases/a.yaml", CLEAN),
        ("a.yaml", '{tags: smoke, input: {question: "Où?\\nHere.\\n"}, id: a}  # one case'),
        (
            "a.yaml",
            "- <<: [{id: b, tags: [smoke]}, {tags: [x]}]\n  id: a\n"
            '  input: {question: "Où?\\nHere.\\n"}',
        ),
    ],
)
def test_another_form_of_a_file_gives_the_same_case(file, text):
    write("clean/a.yaml", CLEAN)
    write(f"d/{file}", text.encode())
    write("d/empty.yaml", "# nothing yet\n")
    write("d/.#a.yaml", "an editor's [lock file")
    assert read() == read("clean")


def test_folders_become_tags_and_defaults_are_applied():
    write(
        "d/dataset.yaml", "defaults: {tags: [all], timeout: 9, evaluators: {regex: a, loops: true}}"
    )
    write("d/cases/refunds/late/x.yaml", "{id: a, input: Q, evaluators: {regex: b, loops: null}}")
    write("d/y.yaml", "{id: b, input: Q, timeout: '30', tags: [all, own]}")
    a, b = read()["a"], read()["b"]
    assert (a.tags, a.timeout, a.evaluators) == (["refunds", "late", "all"], 9, {"regex": "b"})
    assert (b.tags, b.timeout, b.evaluators) == (["all", "own"], 30, {"regex": "a", "loops": True})


def test_lint_lists_every_problem_with_its_line_and_a_mend():
    write("d/fixtures.yaml", "fixtures:\n- key: ../pack.pdf\n  sha256: abc\n")
    write(
        "d/a.yaml",
        """
        - id: a
          input: {question: Hello, world}
          expcted: x
          fixtures: [q3.pdf]
          evaluators:
            contans: [x]
            budget: {tokens: many}
        - id: a
          input: Where is order #123?
          input: Again
        - id: c
          evaluators: {equals: true}
        """,
    )
    write("d/b.yaml", "- id: d\n  input: Note: this\n")
    write("d/c.yaml", "- id: e\n  input: caf\xe9\n".encode("latin-1"))
    assert lint() == [
        'd/fixtures.yaml:2: the key "../pack.pdf" must be a flat filename, with no folder in it',
        'd/fixtures.yaml:3: sha256 must be the 64 hex digits that `sha256sum "../pack.pdf"` prints',
        'd/a.yaml:2: "world" has no value; inside { }, quote text with a comma',
        'd/a.yaml:3: unknown key "expcted"; did you mean "expected"?',
        'd/a.yaml:4: unknown fixture "q3.pdf"; add it to fixtures.yaml',
        'd/a.yaml:6: evaluators.contans: unknown evaluator "contans"; did you mean "contains"?',
        "d/a.yaml:7: evaluators.budget.tokens: expected a whole number, found text",
        'd/a.yaml:8: the id "a" is already used at d/a.yaml:1; rename one',
        'd/a.yaml:9: YAML drops all from " #" on as a comment; put the text in quotes',
        'd/a.yaml:10: "input" is given twice; remove one, or start a new "- " item',
        'd/a.yaml:11: the case has no "input"; add one, like `input: {question: ...}`',
        'd/a.yaml:12: evaluators.equals: equals needs the case to have an "expected"',
        "d/b.yaml:2: not YAML (mapping values are not allowed in this context); "
        'put text that holds ": " in quotes, or mend the indent',
        "d/c.yaml:2: the file is not UTF-8 text; save it again with the UTF-8 encoding",
    ]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[" * 100_000, "nested more than 64 levels deep"),
        (
            "- &a0 [x]\n" + "".join(f"- &a{n + 1} [{f'*a{n},' * 9}]\n" for n in range(30)),
            "aliases repeat more than 64 MiB",
        ),
        ("- &a id: one\n- &a id: two", 'the anchor "&a" is set twice'),
        ("- &a [*a]", 'no anchor "&a" above'),
        ("- id: a\n  input: !!python/object:os.getcwd []", "YAML tags are not read"),
        ("- id: a\n  input: {{question}}", "a key must be text"),
        ("- id: a\n  input: \x1b[31m", "a control character"),
        ("- id: a\n  input:\xa0\n    question: x", "line 2 has a no-break space"),
        ("- id: a\n\tinput: x", "indent with spaces"),
    ],
    ids=range(9),
)
def test_a_file_that_cannot_be_read_says_why(text, message):
    write("d/a.yaml", text)
    assert message in lint()[0]


def test_a_dataset_whose_only_cases_are_in_json_is_not_passed_over():
    write("evalkit.yaml", "cases: cases")
    write("cases/d/all.json", '[{"id": "b", "input": "Hi"}]')
    said = Cli().run("lint", "--offline").stdout
    assert said.startswith("cases/d/all.json:1: this looks like cases, but only YAML")


def test_a_folder_called_cases_is_never_taken_for_a_dataset():
    write("eval/cases/support/a.yaml", CLEAN)
    assert "a folder of datasets, or part of one?" in Cli().error("lint", "--offline", "eval/cases")
    write("evalkit.yaml", "cases: eval/cases")
    assert Cli().text("lint", "--offline", "eval/cases") == "0 problems in 1 case of 1 dataset.\n"


def test_an_overlay_may_only_give_evaluators_to_its_bases_cases():
    write("d/a.yaml", "{id: late-refund, input: Q}")
    write("o/dataset.yaml", "extends: d")
    write(
        "o/a.yaml",
        "- {id: late-refnd, evaluators: {regex: a}}\n"
        "- {id: late-refund, input: Q2, evaluators: {regex: a}}",
    )
    assert lint("d", "o") == [
        "o/a.yaml:2: an overlay's entry has only an id and evaluators; the rest is the base's",
        'o/a.yaml:1: "d" has no case "late-refnd"; did you mean "late-refund"?',
    ]


def test_an_overlays_evaluators_are_checked_against_the_base_case():
    write("d/a.yaml", "[{id: a, input: Q, evaluators: {regex: x}}, {id: b, input: Q, expected: A}]")
    write("o/dataset.yaml", "extends: d")
    write(
        "o/a.yaml",
        "- {id: a, evaluators: {equals: true}}\n- {id: b, evaluators: {equals: true, regx: null}}",
    )
    assert lint("d", "o") == [
        'o/a.yaml:2: evaluators.regx: unknown evaluator "regx"; did you mean "regex"?',
        'o/a.yaml:1: evaluators.equals: equals needs the case to have an "expected"',
    ]


@pytest.mark.parametrize(
    ("evaluators", "fault"),
    [
        (
            "{json_schema: {properties: {sum: {items: {minimun: 0}}}}}",
            'unknown keyword "minimun"; did you mean "minimum"?',
        ),
        ("{artifact_content: {path: a, equals: {ignore_case: true}}}", '"value" is missing'),
    ],
)
def test_a_check_that_would_be_ignored_is_refused(evaluators, fault):
    write("d/a.yaml", f"{{id: a, input: Q, evaluators: {evaluators}}}")
    [found] = lint()
    assert found.endswith(fault)


def test_cases_in_a_file_that_is_not_yaml_are_not_passed_over():
    write("d/a.yaml", CLEAN)
    write("d/prices.json", '{"id": 1, "price": 2}')
    write("d/more.json", '[{"id": "b", "input": "Q"}]')
    assert lint() == [
        "d/more.json:1: this looks like cases, but only YAML files are read; rename it to end in "
        ".yaml, or move it out"
    ]


def test_the_editors_schemas_accept_the_documented_examples_and_refuse_a_misspelt_key():
    page = (Path(__file__).parents[2] / "docs/user/cases.md").read_text()
    blocks = [block.partition("```")[0] for block in page.split("```yaml\n# eval/cases/")[1:]]
    for block in blocks:
        file, _, text = block.partition("\n")
        kind = Path(file).stem if Path(file).stem in ("dataset", "fixtures") else "case"
        jsonschema.validate(yaml.safe_load(text), Cli().json("datasets", "schema", kind))
        write(file, text)
    assert (
        json.loads(Cli().text("lint", "--offline", "support", "support-bot", "--json"))["cases"]
        == 2
    )
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate([{"id": "a", "imput": "Q"}], Cli().json("datasets", "schema"))


@given(st.lists(JSON_VALUES | st.sampled_from(["1e3", "<<", "007", "a #1", {"<<": {}}])))
def test_yaml_that_evalkit_writes_is_read_back_the_same(value):
    file = yamltext.YamlFile("a.yaml", yamltext.dumps(value))
    assert (jsontext.dumps(file.documents), file.problems) == (jsontext.dumps([value]), [])


def test_an_evaluator_with_no_value_is_refused_unless_it_removes_a_default():
    write("d/dataset.yaml", "defaults:\n  evaluators:\n    regex: a\n    loops:\n")
    write("d/a.yaml", "id: a\ninput: Q\nevaluators:\n  regex:\n  groundedness:\n")
    mend = "has no value, so it would check nothing; give it `true` or its options, or remove it"
    assert sorted(lint()) == [
        f'd/a.yaml:5: "groundedness" {mend}',
        f'd/dataset.yaml:4: "loops" {mend}',
    ]
