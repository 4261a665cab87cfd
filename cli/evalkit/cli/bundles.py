"""The folder that `evalkit collect` writes."""

import re
from pathlib import Path
from typing import Any

from evalkit.client.api import Api
from evalkit.client.experiments import read_runs, read_scorecard, run_url
from evalkit.client.files import pretty_json
from evalkit.client.routes import path
from evalkit.domain import jsontext
from evalkit.domain.errors import Invalid
from evalkit.domain.failures import group_of, grouped
from evalkit.domain.jsontext import Json
from evalkit.domain.run_text import run_text
from evalkit.domain.runs import Run
from evalkit.domain.scorecard_text import cause_text, scorecard_text
from evalkit.domain.scorecards import WORST_FIRST, Result
from evalkit.domain.scores import scores_from_json
from evalkit.domain.terminal import counted, one_line, printable


def write_bundle(api: Api, experiment_id: str, folder: Path | None, everything: bool) -> Json:
    card = read_scorecard(api, experiment_id)
    folder = folder or Path(card["experiment_id"])
    if folder.exists() and any(folder.iterdir()):
        raise Invalid(f"{folder} is not empty; remove it, or choose another folder with --out")
    route = path("/api/experiments/{}", experiment_id)
    cases = {each["case"]["id"]: each["case"] for each in api.get(f"{route}/plan")["cases"]}
    results = api.get(f"{route}/runs")["runs"]
    results = [each for each in results if everything or each["outcome"] in WORST_FIRST]
    folder.mkdir(parents=True, exist_ok=True)
    listed, taken = [], set[str]()
    for document in read_runs(api, experiment_id, results):
        run = Run.from_json(document)
        name = _folder_name(run, taken)
        about = {"outcome": run.outcome, "url": run_url(api, card["agent"], run.run_id)}
        _write_run(folder / "runs" / name, cases[run.case_id], run, document | about)
        listed.append(run.slot._asdict() | {"run_id": run.run_id, "path": f"runs/{name}"} | about)
    contents = {"runs": listed, "failure_groups": _write_failures(folder, results, listed)}
    _write_json(folder / "summary.json", card | contents)
    (folder / "summary.txt").write_text(scorecard_text(card) + "\n", "utf-8")
    return {"experiment_id": card["experiment_id"], "folder": str(folder)} | contents


def _write_failures(folder: Path, results: list[Json], listed: list[Json]) -> list[Json]:
    """Unlike a scorecard's, these are all the groups, and each names all of its runs."""
    paths = {(run["case_id"], run["repetition"]): run["path"] for run in listed}
    groups, lines = [], []
    for cause, members in grouped(map(_result, results)):
        own = [paths[run.case_id, run.repetition] for run, _ in members]
        groups.append(group := group_of(cause, members) | {"paths": own})
        lines.append(f"{counted(len(own), 'run')}: {one_line(cause_text(group), 500)}")
        lines += (f"  {path}" for path in own)
    (folder / "failures.txt").write_text(printable("".join(f"{x}\n" for x in lines)), "utf-8")
    return groups


def _result(listed: Json) -> Result:
    fields = listed | {"scores": scores_from_json(listed["scores"] or {})}
    return Result._make(fields[name] for name in Result._fields)


def _folder_name(run: Run, taken: set[str]) -> str:
    """Safe on any file system, those that ignore case included."""
    name = stem = f"{re.sub(r'[^A-Za-z0-9_-]+', '_', run.case_id)[:100]}-{run.repetition}"
    if name.lower() in taken:
        name = f"{stem}.{len(taken)}"
    taken.add(name.lower())
    return name


def _write_run(folder: Path, case: Json, run: Run, document: Json) -> None:
    folder.mkdir(parents=True)
    _write_json(folder / "case.json", case)
    if trajectory := document.pop("trajectory"):
        _write_json(folder / "trajectory.json", trajectory)
    _write_json(folder / "run.json", document)
    heading = printable(f"Case: {run.case_id}\nInput: {jsontext.as_text(case['input'])}")
    (folder / "run.txt").write_text(f"{heading}\n\n{run_text(run)}\n", "utf-8")


def _write_json(file: Path, value: Any) -> None:
    file.write_bytes(pretty_json(value))
