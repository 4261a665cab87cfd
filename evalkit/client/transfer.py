"""Imports cases from CSV and JSON Lines into case files, and exports them again."""

import hashlib
import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import msgspec

from evalkit.client.dataset_files import LocalDataset, read_datasets
from evalkit.client.files import absolute, read_text, replacing, shown
from evalkit.client.project import Project
from evalkit.datasets import reading, rules, sheets
from evalkit.datasets.drafts import draft_case
from evalkit.domain import jsontext, yamltext
from evalkit.domain.cases import Case, CaseFixture, filled
from evalkit.domain.errors import Conflict, Invalid
from evalkit.domain.file_values import Values
from evalkit.domain.jsontext import Json
from evalkit.domain.names import check_name
from evalkit.domain.problems import Problems

_SPECIAL = ("dataset", "fixtures", "evalkit")
"""Files with these names hold no cases."""
_JSON_LINES = (".jsonl", ".ndjson")


class Imported(NamedTuple):
    file: str
    cases: int
    columns: dict[str, str]


def import_file(file: Path, target: Path, columns: Sequence[str], force: bool) -> Imported:
    """Each of `columns` is `NAME=FIELD`. Nothing is written unless every row is a sound case."""
    sheet = sheets.Sheet(shown(file), dict(map(_rename, columns)))
    if file.suffix.lower() in _JSON_LINES:
        sheet.read_json_lines(read_text(file))
    elif file.suffix.lower() in (".csv", ".tsv", ".txt"):
        sheet.read_csv(read_text(file))
    else:
        raise Invalid(f"cannot import {file}; save it as CSV (.csv) or JSON Lines (.jsonl)")
    cases = _cases(sheet)
    if sheet.problems:
        raise Problems(sorted(set(sheet.problems)))
    if not cases:
        raise Invalid(f"{file} holds no case; it needs a row of headings and a row for each case")
    if target.suffix not in (".yaml", ".yml"):
        stem = f"{file.stem}-cases" if file.stem in _SPECIAL else file.stem
        target = _folder(target, Project.find()) / f"{stem}.yaml"
    _write(target, yamltext.dumps([_written(case) for case in cases]).encode(), force)
    used = {name: field for name, field in sheet.columns.items() if field}
    return Imported(shown(target), len(cases), used)


def write_draft(
    run: Json, url: str, target: Path, id: str, turn: int | None, force: bool
) -> tuple[str, str]:
    """Draft a case from a run in a dataset's folder. Returns its id and its file."""
    project = Project.find()
    folder, cases = absolute(_folder(target, project)), project.cases
    name = folder.relative_to(cases).parts[0] if cases and cases in folder.parents else folder.name
    check_name(name, "dataset")
    root = cases / name if cases and cases in folder.parents else folder
    [dataset] = read_datasets([root], project) if root.is_dir() else [LocalDataset(root, True)]
    if base := dataset.settings.extends:
        raise Invalid(f"{name} is an overlay, which holds no inputs; pass --dataset {base}")
    draft = draft_case(run, url, id=id, turn=turn, defaults=dataset.settings.defaults.evaluators)
    stem = re.sub(r"[^\w-]+", "_", draft.id)[:60]
    file = folder / (f"{stem}-case.yaml" if stem in _SPECIAL else f"{stem}.yaml")
    if draft.id in dataset.cases and (place := dataset.problem(draft.id, (), "").file) != shown(
        file
    ):
        raise Conflict(f'{place} has a case "{draft.id}" already; choose another with --id')
    _write(file, draft.text.encode(), force)
    return draft.id, shown(file)


def _folder(target: Path, project: Project) -> Path:
    """A bare name is a dataset in the project's cases folder."""
    return project.cases / target if project.cases and len(target.parts) == 1 else target


def export_file(listed: Sequence[Json], file: Path, force: bool) -> None:
    """`listed` is the API's cases, with their content."""
    cases = [_written(Case.from_api(case)) for case in listed]
    if file.suffix.lower() in _JSON_LINES:
        _write(file, b"".join(jsontext.dumps(case) + b"\n" for case in cases), force)
    elif file.suffix.lower() == ".csv":
        # Without the byte order mark, Excel reads UTF-8 as the local code page.
        _write(file, sheets.to_csv(cases).encode("utf-8-sig"), force)
    else:
        raise Invalid(f"cannot export to {file}; end its name with .csv or .jsonl")


def _rename(option: str) -> tuple[str, str]:
    name, equals, field = option.rpartition("=")
    if not equals or (field and field.partition(".")[0] not in reading.CASE_KEYS):
        raise Invalid(
            f'--column takes NAME=FIELD, not "{option}"; FIELD is empty, input.NAME, '
            f"evaluators.NAME or one of: {', '.join(reading.CASE_KEYS)}"
        )
    return name, field


def _cases(sheet: sheets.Sheet) -> list[Case]:
    values, registry = Values(sheet), {}
    for index, row in enumerate(sheet.documents):
        if rules.too_deep([[row]]):
            raise Problems([sheet.problem((index,), "this row is nested too deeply")])
        if "id" not in sheet.columns.values():
            # From the input, so that sorting the sheet or adding a row renames no case.
            digest = hashlib.sha256(jsontext.dumps(row.get("input"), sort_keys=True))
            row["id"] = f"case-{digest.hexdigest()[:10]}"
        # Lint checks these keys against fixtures.yaml, once the file is in its dataset.
        for item in values.items((index, "fixtures"), row.get("fixtures")):
            registry[values.text(*item)] = CaseFixture(values.text(*item), "")
    cases: dict[str, tuple[Case, reading.Origin]] = {}
    for case, origin in reading.read_cases(sheet, reading.DatasetSettings(), registry, ()):
        if case.id and case.id in cases:
            same = "id" if "id" in sheet.columns.values() else "input, and there is no id column"
            first = cases[case.id][1].problem((), "").line
            values.note(origin.place, f"line {first} has the same {same}; give each its own id")
        cases[case.id] = case, origin
    return [case for case, _ in cases.values()]


def _written(case: Case) -> Json:
    fields = msgspec.structs.asdict(case) | {"fixtures": [f.key for f in case.fixtures]}
    if case.timeout and case.timeout.is_integer():
        fields["timeout"] = int(case.timeout)
    return filled({key: fields[key] for key in reading.CASE_KEYS})


def _write(file: Path, content: bytes, force: bool) -> None:
    if file.exists() and not force:
        raise Conflict(f"{shown(file)} exists; pass --force to replace it")
    with replacing(file) as stream:
        stream.write(content)
