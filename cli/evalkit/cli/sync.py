"""`evalkit sync` and `evalkit lint`."""

from typing import TYPE_CHECKING, Annotated

import typer

from evalkit.cli import output
from evalkit.cli.commands import CHECK_FAILED, command, connect, group
from evalkit.domain.errors import Invalid, NotFound
from evalkit.domain.terminal import counted

if TYPE_CHECKING:
    from evalkit.client.dataset_files import LocalDataset
    from evalkit.client.project import Project

app = group()

Targets = Annotated[
    list[str] | None,
    typer.Argument(
        help="Datasets' folders or names, or files in them. By default all under `cases` in "
        "evalkit.yaml.",
        show_default=False,
    ),
]
Workspace = Annotated[str | None, typer.Option(help="By default your own.")]

_IDS_SHOWN = 20


@command(app, "sync", example='evalkit sync eval/cases/finance --workspace dev --actor "$AUTHOR"')
def sync(
    targets: Targets = None,
    workspace: Workspace = None,
    actor: Annotated[
        str | None,
        typer.Option(help="The author for the changelog. Admins and service tokens only."),
    ] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only say what would change.")] = False,
    allow_empty: Annotated[
        bool, typer.Option("--allow-empty", help="Allow pruning a dataset's last case.")
    ] = False,
) -> None:
    """Publish datasets, all or nothing, and upload their fixtures.

    Syncing a dataset's folder prunes the cases that are no longer in it; their history stays.
    Syncing a subfolder or a file prunes nothing.
    """
    from evalkit.client.sync import describe, sync

    project, datasets = _read(targets)
    with connect() as api:
        changes = sync(
            api,
            project,
            datasets,
            output.note,
            workspace=workspace,
            actor=actor,
            dry_run=dry_run,
            allow_empty=allow_empty,
        )
    lines = []
    for dataset in changes:
        lines.append(describe(dataset))
        for kind in ("added", "changed", "pruned", "carried_over"):
            if ids := dataset[kind]:
                more = f" and {len(ids) - _IDS_SHOWN} more" if ids[_IDS_SHOWN:] else ""
                label = "back in review" if kind == "carried_over" else kind
                lines.append(f"  {label}: {', '.join(ids[:_IDS_SHOWN])}{more}")
    if dry_run:
        lines.append("This was a dry run; nothing changed.")
    output.result({"datasets": changes, "dry_run": dry_run}, "\n".join(lines))


@command(app, "lint", example="evalkit lint eval/cases/finance --workspace dev")
def lint(
    targets: Targets = None,
    workspace: Annotated[
        str | None, typer.Option(help="Where they will be synced; by default your own.")
    ] = None,
    offline: Annotated[
        bool, typer.Option("--offline", help="Skip the checks that need the server, and a login.")
    ] = False,
    agent: Annotated[
        str | None, typer.Option(help="Also check inputs against this agent's input_schema.")
    ] = None,
) -> None:
    """Check case files, and list every problem with its file and line. Exits 1 if there is any."""
    from evalkit.client import lint

    if offline and agent:
        raise Invalid("--agent needs the server; leave out --offline")
    project, datasets = _read(targets)
    report = lint.offline(project, datasets)
    if not offline:
        with connect() as api:
            lint.on_server(api, datasets, workspace, report)
            if agent:
                lint.against_agent(api, project, datasets, agent, report)
    count = sum(len(dataset.cases) for dataset in datasets)
    lines = [*map(str, report.problems)]
    lines += [f"{file}:{line}: warning: {message}" for file, line, message in report.warnings]
    problems = counted(len(report.problems), "problem")
    lines.append(f"{problems} in {counted(count, 'case')} of {counted(len(datasets), 'dataset')}.")
    document = {
        "cases": count,
        "problems": [problem._asdict() for problem in report.problems],
        "warnings": [warning._asdict() for warning in report.warnings],
    }
    output.result(document, "\n".join(lines))
    if report.problems:
        raise typer.Exit(CHECK_FAILED)


def _read(targets: list[str] | None) -> tuple["Project", list["LocalDataset"]]:
    from pathlib import Path

    from evalkit.client.dataset_files import read_datasets
    from evalkit.client.project import Project

    project = Project.find(Path(targets[0]) if targets else None)
    if not (datasets := read_datasets(targets or (), project)):
        raise NotFound(f"{project.cases} holds no dataset; each is a subfolder with YAML files")
    return project, datasets
