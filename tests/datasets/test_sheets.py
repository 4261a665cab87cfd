import csv
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from evalkit.client.dataset_files import read_datasets
from evalkit.client.project import Project
from evalkit.client.transfer import export_file, import_file
from evalkit.domain.cases import Case
from tests.support.cli import Cli
from tests.support.datasets import JSON_VALUES, listed, write
from tests.support.server import unique


def imported(file, *options):
    Cli().text("datasets", "import", file, "d", "--force", *options)
    return read_datasets(["d"], Project())[0].cases


@pytest.mark.parametrize(
    "text",
    [
        'id,input.question,expected,tags\n007,"Où, et quand?",1.10,"a,b"\n',
        '\ufeffID;Question;Expected answer;Tags\r\n007;Où, et quand?;1.10;"a; b"\r\n;;;\r\n',
        'Refund cases\n\nid\tquestion\tanswer\ttags\t\n007\t"Où, et quand?"\t1.10\ta, b\t\n',
        'sep=,\nid, question, expected, tags\n007, "Où, et quand?", 1.10, "[""a"",""b""]"',
    ],
)
def test_a_sheet_gives_the_same_case_however_it_was_saved(text):
    case = Case("007", {"question": "Où, et quand?"}, "1.10", tags=["a", "b"])
    assert imported(write("sheet.csv", text.encode())) == {"007": case}


def test_an_unknown_column_is_never_guessed_to_be_input():
    write("sheet.csv", "Question,Notes,Customer\nWhy?,The answer is 4,42\n")
    assert Cli().error(
        "datasets", "import", "sheet.csv", "d", "--column", "customer=input.who"
    ) == (
        'sheet.csv:1: say what "Notes" is: --column "Notes=input.notes" for the agent to read, '
        '"Notes=expected", "Notes=tags", or "Notes=" to skip it'
    )
    (case,) = imported("sheet.csv", "--column", "Notes=", "--column", "Customer=input.who").values()
    assert case.input == {"question": "Why?", "who": 42}


def test_ids_that_are_made_up_survive_sorting_the_sheet():
    first = imported(write("sheet.csv", 'question\n"One, two?"\nThree?\n'))
    assert imported(write("sheet.csv", 'question\nThree?\n"One, two?"\n')) == first


def test_bad_rows_are_listed_and_nothing_is_written_or_replaced():
    write("sheet.csv", 'id,question,timeout\na,"two\nlines",soon\na,Q,\nb,Hello,5,world\n')
    assert Cli().error("datasets", "import", "sheet.csv", "d").splitlines() == [
        "3 problems",
        "sheet.csv:2: timeout must be a number of seconds, such as 300",
        "sheet.csv:4: line 2 has the same id; give each its own id",
        "sheet.csv:5: a cell has no heading; name its column, or quote the cell's text",
    ]
    assert not Path("d").exists()
    write("d/rows.yaml", "# mine")
    write("rows.jsonl", '{"id": "a", "input": "Q"}\n')
    assert Cli().error("datasets", "import", "rows.jsonl", "d") == (
        "d/rows.yaml exists; pass --force to replace it"
    )


@pytest.mark.parametrize("file", ["out.csv", "out.jsonl"])
@given(
    input=JSON_VALUES.filter(lambda v: v is not None),
    expected=JSON_VALUES,
    tag=st.sampled_from(["a,b", "=1", "7"]),
)
def test_any_case_survives_export_and_import(file, input, expected, tag):
    case = Case("=a", input, expected, {"contains": ["x", 4]}, tags=[tag], timeout=1.5)
    item = {"id": case.id, "content": case.content(), "tags": case.tags, "timeout": case.timeout}
    export_file([item], Path(file), force=True)
    import_file(Path(file), Path("d/a.yaml"), [], force=True)
    found = read_datasets(["d"], Project())[0].cases["=a"]
    assert (found, found.content_hash()) == (case, case.content_hash())


def test_an_export_holds_no_formula_and_syncs_back_unchanged(cli, api):
    name = unique("finance")
    write(f"{name}/tax/a.yaml", "{id: a, input: {question: '=SUM(A1)', n: -3}, expected: '@you'}")
    cli.text("sync", name)
    cli.text("datasets", "export", name, "out.csv")
    assert list(csv.reader(Path("out.csv").read_text("utf-8-sig").splitlines())) == [
        ["id", "input.question", "input.n", "expected", "tags"],
        ["a", "'=SUM(A1)", "-3", "'@you", "tax"],
    ]
    cli.text("datasets", "import", "out.csv", f"copy/{name}")
    assert cli.json("sync", f"copy/{name}")["datasets"][0]["unchanged"] == len(listed(api, name))
