"""Asks for comparisons and gates, for the CLI and the SDK."""

from pathlib import Path

from evalkit.client.api import Api
from evalkit.client.experiments import experiment_url
from evalkit.client.project import Project
from evalkit.client.routes import path
from evalkit.domain.errors import Invalid
from evalkit.domain.gate_reports import junit, markdown
from evalkit.domain.jsontext import Json
from evalkit.domain.names import suggestion
from evalkit.domain.thresholds import merged, read_thresholds


def read_comparison(api: Api, base: str, new: str, limit: int | None = None) -> Json:
    found: Json = api.get(path("/api/experiments/{}/comparison", new), base=base, limit=limit)
    return found


def run_gate(
    api: Api, experiment_id: str, given: Json, junit_file: Path | None, markdown_file: Path | None
) -> Json:
    """The thresholds in `given` win over those of evalkit.yaml."""
    route, project = path("/api/experiments/{}", experiment_id), Project.find()
    layers = [project.gate]
    if project.dataset_gates:
        _check_gated_datasets(api, project)
        names = _names(api.get(route)["dataset"])
        layers += [project.dataset_gates.get(name, {}) for name in names]
    thresholds = merged([*layers, read_thresholds(given)])
    gate: Json = api.post(f"{route}/gate", {"thresholds": thresholds})
    gate["url"] = experiment_url(api, experiment_id)
    if junit_file:
        _write(junit_file, junit(gate))
    if markdown_file:
        _write(markdown_file, markdown(gate).encode())
    return gate


def _check_gated_datasets(api: Api, project: Project) -> None:
    """Under a misspelt name, a dataset's thresholds would never apply."""
    known = {name for each in api.get("/api/datasets")["datasets"] for name in _names(each["ref"])}
    if project.cases and project.cases.is_dir():
        known |= {folder.name for folder in project.cases.iterdir()}  # Perhaps not synced yet.
    for name in project.dataset_gates:
        if name not in known:
            mend = suggestion(name, known) or "; see `evalkit datasets list`"
            raise Invalid(f'evalkit.yaml: gate.datasets names the unknown dataset "{name}"{mend}')


def _names(ref: str) -> tuple[str, str]:
    return ref.partition("@")[0], ref


def _write(file: Path, content: bytes) -> None:
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_bytes(content)
