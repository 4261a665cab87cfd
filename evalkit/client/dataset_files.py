"""Finds and reads dataset folders."""

import gc
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from evalkit.client.files import absolute, read_yaml, shown
from evalkit.client.project import Project
from evalkit.datasets import reading, rules
from evalkit.datasets.reading import DatasetSettings, Origin
from evalkit.domain.cases import Case, CaseFixture
from evalkit.domain.errors import Invalid, NotFound
from evalkit.domain.file_values import Source
from evalkit.domain.jsontext import Json
from evalkit.domain.names import check_name, suggestion
from evalkit.domain.problems import Problem, Problems

_SUFFIXES = (".yaml", ".yml")
_SETTINGS, _REGISTRY, _LAYOUT = "dataset", "fixtures", "cases"


@dataclass
class LocalDataset:
    folder: Path
    whole: bool
    """False when only some of its files were asked for. Then a sync prunes nothing."""
    settings: DatasetSettings = field(default_factory=DatasetSettings)
    settings_origin: Origin | None = None
    cases: dict[str, Case] = field(default_factory=dict)
    origins: dict[str, Origin] = field(default_factory=dict)
    registry: dict[str, tuple[CaseFixture, Origin]] = field(default_factory=dict)
    problems: list[Problem] = field(default_factory=list)

    @property
    def name(self) -> str:
        return self.folder.name

    def used_fixtures(self) -> list[tuple[CaseFixture, Origin]]:
        keys = {fixture.key for case in self.cases.values() for fixture in case.fixtures}
        return [self.registry[key] for key in sorted(keys)]

    def upload(self) -> Json:
        """As the API takes it."""
        described = self.whole or self.settings_origin
        return {
            "name": self.name,
            "description": self.settings.description if described else None,
            "extends": self.settings.extends,
            "cases": list(self.cases.values()),
            "prune": self.whole,
        }

    def problem(self, case_id: str | None, place: Sequence[str | int], message: str) -> Problem:
        """At a place in one case, or with None in dataset.yaml."""
        origin = self.settings_origin if case_id is None else self.origins[case_id]
        return origin.problem(place, message) if origin else Problem(shown(self.folder), 1, message)


def read_datasets(targets: Sequence[str | Path], project: Project) -> list[LocalDataset]:
    """A target is a dataset's folder or name, a part of one, or the project's `cases` folder.

    No targets means that folder. Faults are returned in each dataset's `problems`.
    """
    parts: dict[Path, list[Path]] = {}
    for path in [_locate(target, project) for target in targets] or [_cases_folder(project)]:
        for part in _dataset_folders(path) if path == project.cases else [path]:
            parts.setdefault(_dataset_folder(part, project), []).append(part)
    with _no_collection():
        return [_read(folder, paths) for folder, paths in parts.items()]


def read_dataset(path: Path, project: Project) -> LocalDataset:
    """The one at a dataset's folder, or at a part of one."""
    if absolute(path) == project.cases:
        raise Invalid(f"{shown(path)} is the folder of all the datasets; name one of them")
    return read_datasets([path], project)[0]


def folder_of(name: str, project: Project) -> Path | None:
    """The folder of the dataset with this name, if the project has one."""
    folder = _cases_folder(project) / check_name(name, "dataset") if project.cases else None
    return folder if folder and folder.is_dir() else None


def _cases_folder(project: Project) -> Path:
    if project.cases is None:
        raise Invalid("name a dataset's folder, or set `cases:` in an evalkit.yaml")
    if not project.cases.is_dir():
        raise NotFound(f"{shown(project.cases)}, which evalkit.yaml names as `cases`, is no folder")
    return project.cases


def _locate(target: str | Path, project: Project) -> Path:
    path = absolute(Path(target))
    # A dataset may share its name with a folder of source code, so the name comes first.
    for found in (project.cases / target if project.cases else path, path):
        if found.exists() and (found is path or not str(target).startswith(".")):
            return absolute(found)
    has_cases = project.cases is not None and project.cases.is_dir()
    names = [f.name for f in _dataset_folders(_cases_folder(project))] if has_cases else []
    raise NotFound(
        f'there is no folder, file or dataset "{target}"{suggestion(str(target), names)}'
    )


def _dataset_folders(cases: Path) -> list[Path]:
    children = _children(cases)
    if stray := [child for child in children if _is_case_file(child)]:
        raise Invalid(
            f"{shown(stray[0])} is in no dataset; move it into a subfolder, "
            "whose name becomes the dataset's"
        )
    return [c for c in children if c.is_dir() and (any(_yaml_files(c)) or any(_json_cases(c)))]


def _dataset_folder(path: Path, project: Project) -> Path:
    if project.cases and project.cases in path.parents:
        return project.cases / path.relative_to(project.cases).parts[0]
    start = path if path.is_dir() else path.parent
    for folder in (start, *start.parents):
        if project.file and folder == project.file.parent:
            break
        if _special(folder, _SETTINGS) or _special(folder, _REGISTRY):
            return folder
    if path.name == _LAYOUT:
        raise Invalid(
            f"is {shown(path)} a folder of datasets, or part of one? Set it as `cases:` in an "
            "evalkit.yaml, or name the dataset's own folder"
        )
    return start.parent if start.name == _LAYOUT else start


def _special(folder: Path, stem: str) -> list[Path]:
    return [path for suffix in _SUFFIXES if (path := folder / (stem + suffix)).is_file()]


def _children(folder: Path) -> list[Path]:
    return sorted(child for child in folder.iterdir() if not child.name.startswith("."))


def _is_case_file(path: Path) -> bool:
    return path.suffix.lower() in _SUFFIXES and path.stem != "evalkit" and not path.is_dir()


def _yaml_files(path: Path, above: frozenset[Path] = frozenset()) -> Iterator[Path]:
    if not path.is_dir():
        if _is_case_file(path):
            yield path
    elif (real := path.resolve()) not in above:
        for child in _children(path):
            yield from _yaml_files(child, above | {real})


def _read(folder: Path, parts: list[Path]) -> LocalDataset:
    dataset = LocalDataset(folder, whole=folder in parts)
    try:
        check_name(dataset.name, "dataset")
    except Invalid as error:
        dataset.problems.append(Problem(shown(folder), 1, f"{error}, and rename the folder"))
    special = _special(folder, _SETTINGS) + _special(folder, _REGISTRY)
    for path in special:
        with _opened(path, dataset) as source:
            if source and path.stem == _SETTINGS:
                dataset.settings = reading.read_settings(source)
                dataset.settings_origin = Origin(source, (0,))
            elif source:
                dataset.registry = reading.read_registry(source)
        if path.suffix == ".yml" and path.with_suffix(".yaml") in special:
            dataset.problems.append(
                Problem(shown(path), 1, f"{path.stem}.yaml is here too; keep one")
            )
    registry = {key: fixture for key, (fixture, _) in dataset.registry.items()}
    for part in parts:
        if part.is_file() and not _is_case_file(part):
            raise Invalid(f"{shown(part)} is not a case file; see `evalkit datasets import --help`")
    for path in dict.fromkeys(file for part in parts for file in _yaml_files(part)):
        if path not in special:
            _read_cases(dataset, path, registry)
    for path in (file for part in parts for file in _json_cases(part)):
        if path.name not in registry:
            message = "this looks like cases, but only YAML files are read; rename it to end in "
            dataset.problems.append(Problem(shown(path), 1, f"{message}.yaml, or move it out"))
    return dataset


def _json_cases(folder: Path) -> Iterator[Path]:
    return filter(_looks_like_cases, folder.rglob("[!.]*.json"))


def _looks_like_cases(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        start = file.read(4096)
    return all(re.search(rb'"%b"\s*:' % key, start) for key in (b"id", b"input")) and (
        b'"$schema"' not in start
    )


def _read_cases(dataset: LocalDataset, path: Path, registry: dict[str, CaseFixture]) -> None:
    tags = path.parent.relative_to(dataset.folder).parts
    tags = tags[1:] if tags[:1] == (_LAYOUT,) else tags
    with _opened(path, dataset) as source:
        if source is None:
            return
        if path.stem == _SETTINGS and _holds_settings(source):
            message = (
                f'this would be a dataset inside "{dataset.name}"; name its own folder, or make '
                "the folder above it `cases` in evalkit.yaml"
            )
            source.problems.append(Problem(shown(path), 1, message))
            return
        for fault in filter(None, (rules.label_fault(tag, "a folder's name") for tag in tags)):
            source.problems.append(Problem(shown(path), 1, fault))
        for case, origin in reading.read_cases(source, dataset.settings, registry, tags):
            if case.id and case.id in dataset.cases:
                file, line, _ = dataset.problem(case.id, ["id"], "")
                message = f'the id "{case.id}" is already used at {file}:{line}; rename one'
                source.problems.append(origin.problem(["id"], message))
            else:
                dataset.cases[case.id], dataset.origins[case.id] = case, origin


def _holds_settings(source: Source) -> bool:
    first = next(iter(source.documents), None)
    return isinstance(first, dict) and not first.keys().isdisjoint(reading.DATASET_KEYS)


@contextmanager
def _opened(path: Path, dataset: LocalDataset) -> Iterator[Source | None]:
    """None if the file cannot be parsed. Either way its problems end up in the dataset's."""
    try:
        source = read_yaml(path)
    except Problems as error:
        dataset.problems += error.problems
        yield None
    else:
        yield source
        dataset.problems += sorted(set(source.problems))


@contextmanager
def _no_collection() -> Iterator[None]:
    """Parsing makes millions of objects and no garbage; collecting would double its time."""
    was_on = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_on:
            gc.enable()
