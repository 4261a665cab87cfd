"""The checks of `evalkit lint`. Each adds what it finds to a report."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from evalkit.client.dataset_files import LocalDataset
from evalkit.client.fixtures import check_local
from evalkit.client.project import Project
from evalkit.client.routes import path
from evalkit.datasets import rules
from evalkit.datasets.inputs import input_faults
from evalkit.domain.errors import Invalid
from evalkit.domain.jsontext import Json
from evalkit.domain.problems import Problem

if TYPE_CHECKING:
    from evalkit.client.api import Api


@dataclass
class Report:
    problems: list[Problem]
    warnings: list[Problem]


def offline(project: Project, datasets: Sequence[LocalDataset]) -> Report:
    """A fixture's missing file is only a warning, since a lint job need not fetch large files."""
    local = check_local(project, datasets)
    problems = [problem for dataset in datasets for problem in dataset.problems]
    # A base with a broken file lacks that file's cases, and is no guide.
    bases = {d.name: d for d in datasets if d.whole and not d.problems and not d.settings.extends}
    for overlay in datasets:
        if base := bases.get(overlay.settings.extends):
            has_expected = {id: case.expected is not None for id, case in base.cases.items()}
            faults = rules.overlay_faults(overlay.cases.values(), base.name, has_expected)
            problems += [p for f in faults if (p := overlay.problem(*f)) not in overlay.problems]
    return Report(problems + local.wrong, local.absent)


def on_server(
    api: "Api", datasets: Sequence[LocalDataset], workspace: str | None, report: Report
) -> None:
    """Datasets that are already known to be broken are left out, with their overlays."""
    broken = {dataset.name for dataset in datasets if dataset.problems}
    uploads = [d.upload() for d in datasets if broken.isdisjoint((d.name, d.settings.extends))]
    reply = api.post("/api/lint", {"workspace": workspace, "datasets": uploads})
    known = set(report.problems)
    report.problems += [p for p in located(datasets, reply["problems"]) if p not in known]
    report.warnings += located(datasets, reply["warnings"])


def against_agent(
    api: "Api", project: Project, datasets: Sequence[LocalDataset], ref: str, report: Report
) -> None:
    from evalkit.harness.client import fetch_capabilities

    agent = api.get(path("/api/agents/{}", ref))
    if agent["harness_url"] and agent["workspace"] == api.get("/api/whoami")["username"]:
        key = project.agent_key(agent["ref"])
        schema = fetch_capabilities(agent["harness_url"], key).input_schema
    else:
        schema = api.get(path("/api/agents/{}/capabilities", ref))["input_schema"]
    if schema is None:
        raise Invalid(f'agent "{agent["ref"]}" declares no input_schema; leave out --agent')
    for dataset in datasets:
        given = [case for case in dataset.cases.values() if case.input is not None]
        report.problems += [dataset.problem(*fault) for fault in input_faults(schema, given)]


def located(datasets: Sequence[LocalDataset], found: list[Json]) -> list[Problem]:
    """The server's problems, each at its file and line."""
    by_name = {dataset.name: dataset for dataset in datasets}
    return [by_name[p["dataset"]].problem(p["case_id"], p["place"], p["message"]) for p in found]
