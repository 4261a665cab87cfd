"""The rules that a parsed case must meet. Lint applies them, and the server does again."""

import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, TypeAlias

from evalkit.domain.cases import Case, CaseFixture
from evalkit.domain.jsontext import Json, nests_past
from evalkit.domain.names import suggestion
from evalkit.domain.problems import Place
from evalkit.domain.shapes import dotted
from evalkit.domain.yamltext import MAX_DEPTH
from evalkit.evaluators.config import check_evaluators, uses_expected
from evalkit.evaluators.definitions import DEFINITIONS

Fault: TypeAlias = tuple[Place, str]

MAX_LABEL = 200
"""Characters in a case id, a tag or a fixture key."""
MAX_TIMEOUT = 86_400

SHA256 = re.compile(r"[0-9a-f]{64}")
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028\u2029]")


def case_faults(case: Case, in_overlay: bool) -> Iterator[Fault]:
    if fault := label_fault(case.id, "an id"):
        yield ("id",), fault
    if in_overlay:
        if case != Case(case.id, evaluators=case.evaluators):
            yield (), "an overlay's entry has only an id and evaluators; the rest is the base's"
        if not case.evaluators:
            yield (), "this entry changes nothing; give it evaluators, or remove it"
    elif case.input is None:
        yield ("input",), 'the case has no "input"; add one, like `input: {question: ...}`'
    for index, tag in enumerate(case.tags):
        if fault := label_fault(tag, "a tag"):
            yield ("tags", index), fault
    if case.timeout is not None and not 0 < case.timeout <= MAX_TIMEOUT:
        yield ("timeout",), f"timeout must be above 0 and at most {MAX_TIMEOUT} seconds"
    yield from evaluator_faults(case.evaluators, in_overlay or case.expected is not None)


def evaluator_faults(evaluators: Json, has_expected: bool = True) -> Iterator[Fault]:
    # A misspelt name with null would remove nothing, so it is left in to be refused.
    switched_on = {n: c for n, c in evaluators.items() if c is not None or n not in DEFINITIONS}
    for path, message in check_evaluators(switched_on, has_expected=has_expected):
        place = ("evaluators", *path)
        yield place, f"{dotted(place)}: {message}"


def fixture_faults(fixture: CaseFixture) -> Iterator[Fault]:
    key = fixture.key
    if fault := label_fault(key, "a fixture's key"):
        yield ("key",), fault
    elif "/" in key or "\\" in key or not key.strip(".") or re.match(r"[A-Za-z]:", key):
        yield ("key",), f'the key "{key}" must be a flat filename, with no folder in it'
    if not SHA256.fullmatch(fixture.sha256):
        yield ("sha256",), f'sha256 must be the 64 hex digits that `sha256sum "{key}"` prints'


def label_fault(text: str, noun: str) -> str:
    if not text:
        return f"{noun} is missing or empty"
    if len(text) > MAX_LABEL:
        return f"{noun} may have {MAX_LABEL} characters at most"
    if _CONTROL.search(text) or text != text.strip():
        return f"{noun} must be one line, with no control characters and no space at its ends"
    return ""


def too_deep(value: Any) -> bool:
    return nests_past(value, MAX_DEPTH + 1)


def overlay_faults(
    entries: Iterable[Case], base: str, has_expected: Mapping[str, bool]
) -> Iterator[tuple[str, Place, str]]:
    """Where entries do not fit the base, with their ids. `has_expected` is by base case."""
    unknown = 0
    for entry in entries:
        if entry.id not in has_expected:
            # A suggestion compares the id with every case's, so only the first few get one.
            close = suggestion(entry.id, has_expected) if (unknown := unknown + 1) <= 10 else ""
            mend = close or "; remove this entry"
            yield entry.id, ("id",), f'"{base}" has no case "{entry.id}"{mend}'
        elif not has_expected[entry.id] and needs_expected(entry):
            for fault in evaluator_faults(entry.evaluators, has_expected=False):
                yield entry.id, *fault


def needs_expected(entry: Case) -> bool:
    return any(uses_expected(name, options) for name, options in entry.evaluators.items())
