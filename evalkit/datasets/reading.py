"""Turns the values of dataset.yaml, fixtures.yaml and case files into cases."""

import copy
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from evalkit.datasets import rules
from evalkit.domain import yamltext
from evalkit.domain.cases import Case, CaseFixture, effective_evaluators
from evalkit.domain.errors import Invalid
from evalkit.domain.file_values import Source, Values
from evalkit.domain.jsontext import Json
from evalkit.domain.names import check_name, suggestion
from evalkit.domain.problems import Place, Problem

CASE_KEYS = ("id", "input", "expected", "tags", "fixtures", "timeout", "evaluators")
DATASET_KEYS = ("description", "extends", "defaults")
DEFAULT_KEYS = ("tags", "timeout", "evaluators")
FIXTURE_KEYS = ("key", "sha256", "context")


@dataclass(frozen=True)
class Origin:
    """Where something was written."""

    source: Source
    place: Place

    def problem(self, place: Sequence[str | int], message: str) -> Problem:
        return self.source.problem((*self.place, *place), message)


@dataclass
class DatasetSettings:
    description: str = ""
    extends: str = ""
    defaults: Case = field(default_factory=lambda: Case(""))


def read_settings(source: Source) -> DatasetSettings:
    values = Values(source)
    raw = values.settings(DATASET_KEYS)
    description = values.text((0, "description"), raw.get("description")).strip()
    settings = DatasetSettings(description, values.text((0, "extends"), raw.get("extends")))
    place: Place = (0, "defaults")
    if settings.extends:
        try:
            check_name(settings.extends, "dataset")
        except Invalid as error:
            values.note((0, "extends"), f"{error}; the base is always in the same workspace")
        if raw.get("defaults"):
            values.note(place, "an overlay has no defaults; give each entry its evaluators")
        return settings
    given = values.mapping(place, raw.get("defaults"), DEFAULT_KEYS)
    # Stand-ins for what only a case has, so that the defaults' own faults show once, and here.
    defaults = Case("defaults", input={}, expected="")
    _read_shared(values, place, given, defaults)
    _note_blank(values, place, defaults.evaluators, {})
    if not _check(values, place, defaults, in_overlay=False):
        settings.defaults = defaults
    return settings


def read_registry(source: Source) -> dict[str, tuple[CaseFixture, Origin]]:
    values = Values(source)
    registry: dict[str, tuple[CaseFixture, Origin]] = {}
    listed = values.settings(("fixtures",)).get("fixtures")
    for place, item in values.items((0, "fixtures"), listed):
        raw = values.mapping(place, item, FIXTURE_KEYS)
        key, sha256, context = (values.text((*place, k), raw.get(k)) for k in FIXTURE_KEYS)
        fixture = CaseFixture(key, sha256.strip().lower(), context.strip())
        for within, message in rules.fixture_faults(fixture) if raw else ():
            values.note((*place, *within), message)
        if key and key in registry:
            values.note(place, f'the fixture "{key}" is declared twice; remove one')
        registry[key] = fixture, Origin(source, place)
    return registry


def read_cases(
    source: Source,
    settings: DatasetSettings,
    registry: Mapping[str, CaseFixture],
    folder_tags: Sequence[str],
) -> Iterator[tuple[Case, Origin]]:
    """Faults go to `source.problems`."""
    values, defaults, in_overlay = Values(source), settings.defaults, bool(settings.extends)
    inherited_tags = [] if in_overlay else [*folder_tags, *defaults.tags]
    for place, raw in _entries(values):
        if not isinstance(raw, dict):
            values.note(place, "a case must be a mapping, starting like `- id: my-case`")
            continue
        values.mapping(place, raw, CASE_KEYS)
        case = Case(
            values.text((*place, "id"), raw.get("id")),
            _as_meant(values, (*place, "input"), raw.get("input")),
            _as_meant(values, (*place, "expected"), raw.get("expected")),
            fixtures=_fixtures(values, (*place, "fixtures"), raw.get("fixtures"), registry),
        )
        _read_shared(values, place, raw, case)
        if not in_overlay:
            _note_blank(values, place, case.evaluators, defaults.evaluators)
            case.evaluators = effective_evaluators(defaults.evaluators, case.evaluators)
            case.timeout = defaults.timeout if case.timeout is None else case.timeout
        _check(values, place, case, in_overlay)
        case.tags = list(dict.fromkeys([*inherited_tags, *case.tags]))
        yield case, Origin(source, place)


def _entries(values: Values) -> Iterator[tuple[Place, Any]]:
    """A file holds a list of cases, one case, or a list under `cases:`."""
    for index, document in enumerate(values.source.documents):
        if isinstance(document, dict) and list(document) == ["cases"]:
            yield from values.items((index, "cases"), document["cases"])
        else:
            yield from values.items((index,), document)


def _read_shared(values: Values, place: Place, raw: Json, case: Case) -> None:
    """The keys that both a case and the defaults have."""
    case.tags = [values.text(*item) for item in values.items((*place, "tags"), raw.get("tags"))]
    case.evaluators = values.mapping((*place, "evaluators"), raw.get("evaluators"))
    timeout = raw.get("timeout")
    if isinstance(timeout, str):
        timeout = yamltext.scalar(timeout.strip())
    if isinstance(timeout, int | float) and not isinstance(timeout, bool):
        case.timeout = float(min(max(timeout, 0), rules.MAX_TIMEOUT + 1))
    elif timeout is not None:
        values.note((*place, "timeout"), "timeout must be a number of seconds, such as 300")


def _note_blank(values: Values, place: Place, evaluators: Json, inherited: Json) -> None:
    """`groundedness:` reads as switched on, but null only removes a default."""
    for name, options in evaluators.items():
        if options is None and name not in inherited:
            values.note(
                (*place, "evaluators", name),
                f'"{name}" has no value, so it would check nothing; '
                "give it `true` or its options, or remove it",
            )


def _as_meant(values: Values, place: Place, value: Any) -> Any:
    """`expected: 1.10` keeps its last digit."""
    if type(value) is float and (typed := values.source.as_typed(place, value)) != repr(value):
        return typed
    return value


def _fixtures(
    values: Values, place: Place, keys: Any, registry: Mapping[str, CaseFixture]
) -> list[CaseFixture]:
    found = {}
    for within, item in values.items(place, keys):
        key = values.text(within, item)
        if key in registry:
            found[key] = registry[key]
        elif not isinstance(item, dict | list):
            mend = suggestion(key, registry) or "; add it to fixtures.yaml"
            values.note(within, f'unknown fixture "{key}"{mend}')
    return list(found.values())


def _check(values: Values, place: Place, case: Case, in_overlay: bool) -> list[rules.Fault]:
    faults = list(rules.case_faults(case, in_overlay))
    if unquoted := [within for within, message in faults if message.endswith("put it in quotes")]:
        # Where an evaluator wants text, `1.10` and a listed `True` mean what was typed.
        # An alias may share the value with another place, so it is changed in a copy.
        case.evaluators = copy.deepcopy(case.evaluators)
        for *parents, last in unquoted:
            parent: Any = case.evaluators
            for step in parents[1:]:
                parent = parent[step]
            if isinstance(last, int) or not isinstance(parent[last], bool):
                parent[last] = values.text((*place, *parents, last), parent[last])
        faults = list(rules.case_faults(case, in_overlay))
    for within, message in faults:
        values.note((*place, *within), message)
    return faults
