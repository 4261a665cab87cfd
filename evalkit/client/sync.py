"""Publishes dataset folders to a workspace."""

from collections.abc import Sequence
from pathlib import Path

from evalkit.client.api import Api
from evalkit.client.dataset_files import LocalDataset, folder_of, read_datasets
from evalkit.client.files import shown
from evalkit.client.fixtures import Say, check_local, upload_missing
from evalkit.client.lint import located
from evalkit.client.project import Project
from evalkit.domain.cases import split_reference
from evalkit.domain.errors import Invalid
from evalkit.domain.jsontext import Json
from evalkit.domain.problems import Problems


def sync_for_run(
    api: Api, project: Project, reference: str, say: Say, folder: Path | None = None
) -> list[Json]:
    """What a run does first: sync a dataset given by bare name, with its base if it has one.

    A split, `finance/tax`, syncs all of `finance`. Nothing is synced for `name@workspace`, or for
    a name that the project has no folder for, and the run then takes what the server holds.
    `folder` is the dataset's, if the user gave a path.
    """
    name, _ = split_reference(reference)
    if folder is None:
        if "@" in name or project.cases is None:
            return []
        if (folder := folder_of(name, project)) is None:
            say(f'{shown(project.cases)} has no folder "{name}", so nothing is synced.')
            return []
    datasets = read_datasets([folder], project)
    if (extends := datasets[0].settings.extends) and (base := folder_of(extends, project)):
        datasets += read_datasets([base], project) if base != folder else []
    return sync(api, project, datasets, say)


def sync(
    api: Api,
    project: Project,
    datasets: Sequence[LocalDataset],
    say: Say,
    *,
    workspace: str | None = None,
    actor: str | None = None,
    dry_run: bool = False,
    allow_empty: bool = False,
) -> list[Json]:
    """The changes to each dataset, as `POST /api/sync` reports them. All are made, or none."""
    local = check_local(project, datasets)
    problems = [problem for dataset in datasets for problem in dataset.problems]
    if problems := problems + local.absent + local.wrong:
        raise Problems(problems)
    if not dry_run:
        upload_missing(api, local.files, say)
    body: Json = {"workspace": workspace, "datasets": [dataset.upload() for dataset in datasets]}
    options = {"actor": actor, "dry_run": dry_run, "allow_empty": allow_empty}
    try:
        changes: list[Json] = api.post("/api/sync", body | options)["datasets"]
    except Invalid:
        # The server knows no files, so ask it for the problems in a form that gives their lines.
        if problems := located(datasets, api.post("/api/lint", body)["problems"]):
            raise Problems(problems) from None
        raise
    return changes


def describe(changes: Json) -> str:
    """One dataset's changes in a line."""
    counts = [f"{len(changes[kind])} {kind}" for kind in ("added", "changed", "pruned")]
    unchanged = f"{changes['unchanged']} unchanged"
    return f"{changes['dataset']} version {changes['version']}: {', '.join(counts)}, {unchanged}"
