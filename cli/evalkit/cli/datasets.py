"""`evalkit datasets`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from evalkit.cli import output
from evalkit.cli.commands import command, connect, group
from evalkit.client.routes import path
from evalkit.domain.errors import Invalid
from evalkit.domain.terminal import counted, one_line, table

app = group("List and create datasets, and move cases to and from spreadsheets.")

Dataset = Annotated[str, typer.Argument(help="NAME or NAME@WORKSPACE.")]
State = Annotated[
    str | None,
    typer.Option(
        help="Only cases that are unreviewed, review_requested, changes_requested or approved."
    ),
]
Tags = Annotated[
    list[str] | None, typer.Option(help="Only cases with this tag; repeat to need several.")
]
Force = Annotated[bool, typer.Option("--force", help="Replace the file if it exists.")]


def state_words(state: str | None) -> str | None:
    return state and state.replace("_", " ").capitalize()


def list_cases(api: Any, dataset: str, **query: Any) -> Any:
    """`dataset` may name a split too."""
    from evalkit.domain.cases import split_reference

    ref, split = split_reference(dataset)
    return api.get(path("/api/datasets/{}/cases", ref), split=split, **query)


@command(app, "create", example="evalkit datasets create finance@prod")
def create(
    dataset: Dataset,
    description: Annotated[str, typer.Option(help="What its cases are about.")] = "",
) -> None:
    """Create an empty dataset, as a promotion target needs. A sync creates its own."""
    with connect() as api:
        created = api.post("/api/datasets", {"dataset": dataset, "description": description})
    output.result(created, f"Created dataset {created['ref']}.")


@command(app, "list", example="evalkit datasets list finance@dev --state approved")
def list_datasets(
    dataset: Annotated[
        str | None, typer.Argument(help="List the cases of this dataset, or of DATASET/SPLIT.")
    ] = None,
    workspace: Annotated[str | None, typer.Option(help="Only this workspace's datasets.")] = None,
    state: State = None,
    tag: Tags = None,
) -> None:
    """List your datasets and the shared ones, or one dataset's cases."""
    if dataset is None and (state or tag):
        raise Invalid("--state and --tag choose among cases; name a dataset")
    if dataset and workspace:
        raise Invalid(
            f'write the workspace in the reference: "{dataset.partition("@")[0]}@{workspace}"'
        )
    with connect() as api:
        if dataset is None:
            reply = api.get("/api/datasets", workspace=workspace)
            output.result(reply, _datasets_table(reply["datasets"]))
        else:
            reply = list_cases(api, dataset, state=state, tag=tag)
            output.result(reply, "" if output.wants_json() else _cases_table(reply))


@command(app, "versions", example="evalkit datasets versions finance@dev")
def versions(dataset: Dataset) -> None:
    """Show a dataset's changelog: each sync or promotion that changed it."""
    with connect() as api:
        reply = api.get(path("/api/datasets/{}/versions", dataset))
    rows = [
        (
            v["version"],
            output.when(v["created_at"]),
            author(v),
            v["added"],
            v["changed"],
            v["pruned"],
        )
        for v in reply["versions"]
    ]
    header = ("VERSION", "WHEN", "BY", "ADDED", "CHANGED", "PRUNED")
    output.result(reply, table(header, rows) if rows else "It has never held a case.")


@command(app, "import", example="evalkit datasets import questions.csv eval/cases/finance")
def import_cases(
    file: Annotated[Path, typer.Argument(help="A .csv, .tsv or .jsonl file.")],
    target: Annotated[
        Path, typer.Argument(help="A dataset's name or folder, or the YAML file to write.")
    ],
    column: Annotated[
        list[str] | None,
        typer.Option(help='Read a column as another, like "Answer=expected"; "Notes=" skips it.'),
    ] = None,
    force: Force = False,
) -> None:
    """Turn a spreadsheet or JSON Lines into a case file, to commit and sync. Needs no server.

    The columns are id, input, expected, tags, fixtures, timeout and evaluators, with dots for
    what is inside: input.question, evaluators.contains. Headings such as "Question" and
    "Expected answer" are understood; say what any other is with --column.
    """
    from evalkit.client.transfer import import_file

    done = import_file(file, target, column or [], force)
    lines = [f"Wrote {counted(done.cases, 'case')} to {done.file}."]
    lines += [f'  "{name}" became {field}' for name, field in done.columns.items() if name != field]
    output.result(done._asdict(), "\n".join(lines))


@command(app, "export", example="evalkit datasets export finance@dev finance.csv --state approved")
def export(
    dataset: Dataset,
    file: Annotated[Path, typer.Argument(help="The .csv or .jsonl file to write.")],
    state: State = None,
    tag: Tags = None,
    force: Force = False,
) -> None:
    """Write a dataset's cases, with defaults and overlays applied, in a form that import reads."""
    from evalkit.client.transfer import export_file

    with connect() as api:
        cases = list_cases(api, dataset, state=state, tag=tag, content=True)["cases"]
    export_file(cases, file, force)
    summary = f"Wrote {counted(len(cases), 'case')} to {file}."
    output.result({"file": str(file), "cases": len(cases)}, summary)


@command(app, "schema", example="evalkit datasets schema > case.schema.json")
def schema(
    kind: Annotated[str, typer.Argument(help="case, dataset or fixtures.")] = "case",
) -> None:
    """Print the JSON Schema of a case file, dataset.yaml or fixtures.yaml, for your editor."""
    import json

    from evalkit.datasets.schemas import schemas
    from evalkit.domain.names import check_choice

    document = schemas()[check_choice(kind, schemas(), "kind of file")]
    output.result(document, json.dumps(document, indent=2))


def author(version: dict[str, Any]) -> str:
    if version["promoted_from"]:
        return f"{version['actor']} (promoted from {version['promoted_from']})"
    via = "" if version["actor"] == version["username"] else f" (via {version['username']})"
    return f"{version['actor']}{via}"


def _datasets_table(datasets: list[dict[str, Any]]) -> str:
    rows = [
        (
            d["ref"],
            d["version"],
            d["cases"],
            d["extends"],
            output.when(d["updated_at"]),
            one_line(d["description"], 50),
        )
        for d in datasets
    ]
    header = ("DATASET", "VERSION", "CASES", "EXTENDS", "UPDATED", "DESCRIPTION")
    return (
        table(header, rows) if rows else "No datasets yet. Publish one with `evalkit sync FOLDER`."
    )


def _cases_table(reply: dict[str, Any]) -> str:
    cases, dataset = reply["cases"], reply["dataset"]
    columns = {
        "CASE": [case["id"] for case in cases],
        "STATE": [state_words(case["state"]) for case in cases],
        "HASH": [case["hash"][:12] for case in cases],
        "TAGS": [", ".join(case["tags"]) or None for case in cases],
        "FIXTURES": [", ".join(case["fixtures"]) or None for case in cases],
        "TWIN": [case["twin"] and case["twin"]["label"] for case in cases],
    }
    columns = {name: cells for name, cells in columns.items() if any(cells)}
    states = "".join(f", {n} {state.replace('_', ' ')}" for state, n in reply["states"].items())
    total = f"{dataset['ref']} version {dataset['version']}: {counted(len(cases), 'case')}{states}"
    rows = zip(*columns.values(), strict=True)
    return f"{table(list(columns), rows)}\n{total}" if cases else total
