"""Checking a case's `evaluators:` mapping before anything runs."""

import difflib
import re
from collections.abc import Iterator
from functools import lru_cache
from typing import Any

from evalkit.domain import jsontext
from evalkit.domain.errors import Invalid
from evalkit.domain.jsontext import Json
from evalkit.domain.shapes import FLAG, Path, either, problems, record
from evalkit.domain.shapes import Problem as ConfigProblem
from evalkit.evaluators.definitions import CONTENT, DEFINITIONS, WITH_DEFAULTS, listed, spelt_out
from evalkit.evaluators.patterns import check_repeats

__all__ = ["ConfigProblem", "check_evaluators", "custom_names", "evaluators_schema"]

_SHAPES = {name: shape for name, (shape, _) in DEFINITIONS.items()}
_EVALUATORS = record(closed=True, **_SHAPES) | {"title": "evaluator"}
_OTHER_KEYWORDS = {"minContains", "maxContains", "exclusiveMinimum", "exclusiveMaximum", "$defs"}
"""Real ones that a validator's own table may lack, and that look like slips for those in it."""


def evaluators_schema() -> Json:
    """JSON Schema of the mapping, for editors."""
    fields = {
        name: either(shape, FLAG) | {"description": description}
        for name, (shape, description) in DEFINITIONS.items()
    }
    return record(closed=True, **fields)


def custom_names(config: Json) -> list[str]:
    """The custom evaluators that a checked config selects."""
    return [spelt_out(entry, "name")["name"] for entry in listed(config.get("custom") or [])]


def check_evaluators(config: Any, *, has_expected: bool = True) -> list[ConfigProblem]:
    """Every problem, each with its path from the mapping.

    Pass `has_expected=False` for a case with no `expected`, to find evaluators that need one.
    """
    if not isinstance(config, dict):
        return problems(_EVALUATORS, config)
    found: list[ConfigProblem] = []
    for name, options in config.items():
        if options is False and name in _SHAPES:
            if name == "equals":
                mend = "write {value: false} to expect false, or null to remove a default"
                found.append(ConfigProblem((name,), mend))
            continue
        switched_on = options is True and name in WITH_DEFAULTS
        malformed = [] if switched_on else problems(_EVALUATORS, {name: options})
        found += malformed or _senseless(name, options, (name,))
        if not (malformed or has_expected) and uses_expected(name, options):
            found.append(ConfigProblem((name,), f'{name} needs the case to have an "expected"'))
    return found


def uses_expected(name: str, options: Any) -> bool:
    if name in ("equals", "number", "similarity"):
        return "value" not in spelt_out(options, "value")
    return name == "agreement" or (name == "json_subset" and options is True)


def _senseless(name: str, options: Any, path: Path) -> Iterator[ConfigProblem]:
    """Options of the right shape that could not run, or could never fail."""
    if name == "regex":
        for place, pattern in _items(options, path):
            if message := _regex_problem(pattern):
                yield ConfigProblem(place, message)
    elif name == "json_schema":
        if message := _schema_problem(jsontext.dumps(options)):
            yield ConfigProblem(path, message)
    elif name == "contains":
        if isinstance(options, dict) and not options.keys() & {"all", "any"}:
            yield ConfigProblem(path, 'give the phrases under "all" or "any"')
    elif name == "tool_calls":
        options = spelt_out(options, "calls")
        if not options["calls"] and options.get("match", "in_order") in ("in_order", "superset"):
            message = "an empty list always passes; for no calls write {match: strict, calls: []}"
            yield ConfigProblem(path, message)
    elif name == "artifact_content":
        for place, checks in _items(options, path):
            yield from _file_check_problems(checks, place)
    elif name == "custom":
        yield from _custom_problems(options, path)


def _items(options: Any, path: Path) -> list[tuple[Path, Any]]:
    if isinstance(options, list):
        return [((*path, index), item) for index, item in enumerate(options)]
    return [(path, options)]


def _file_check_problems(checks: Json, path: Path) -> Iterator[ConfigProblem]:
    if len(checks) == 1:
        yield ConfigProblem(path, f"give at least one check of the file: {', '.join(CONTENT)}")
    for name, options in checks.items():
        yield from _senseless(name, options, (*path, name))
        if uses_expected(name, options):
            yield ConfigProblem((*path, name), '"value" is missing')


def _custom_problems(options: Any, path: Path) -> Iterator[ConfigProblem]:
    seen = set()
    for place, entry in _items(options, path):
        name = spelt_out(entry, "name")["name"]
        if name.partition(".")[0] in DEFINITIONS:
            yield ConfigProblem(place, f'"{name}" is the name of a built-in evaluator')
        elif name in seen:
            yield ConfigProblem(place, f'"{name}" is listed twice')
        seen.add(name)


@lru_cache(maxsize=4096)
def _regex_problem(pattern: str) -> str:
    try:
        check_repeats(pattern)
        re.compile(pattern)
    except Invalid as error:
        return str(error)
    except (re.error, OverflowError, RecursionError) as error:
        return f"not a regular expression: {error}"
    return ""


@lru_cache(maxsize=4096)
def _schema_problem(text: bytes) -> str:
    import jsonschema  # Slow to import, and few cases need it.

    schema = jsontext.loads(text)
    if not isinstance(schema.get("$schema", ""), str):
        return 'not a JSON Schema: "$schema" must be text'
    try:
        dialect = jsonschema.validators.validator_for(schema)
        dialect.check_schema(schema)
    except (OverflowError, RecursionError, ValueError) as error:
        return f"not a JSON Schema: {error}"
    except jsonschema.SchemaError as error:
        return f"not a JSON Schema: at {error.json_path}, {error.message}"
    # A validator ignores the keywords that it does not know.
    for key in sorted(set(_keywords(schema)) - dialect.VALIDATORS.keys() - _OTHER_KEYWORDS):
        for close in difflib.get_close_matches(key, dialect.VALIDATORS, n=1, cutoff=0.8):
            return f'unknown keyword "{key}"; did you mean "{close}"?'
    if schema and schema.keys().isdisjoint(dialect.VALIDATORS):
        return (
            "any JSON fits this; write it like {type: object, properties: {...}, required: [...]}"
        )
    return ""


def _keywords(schema: Json) -> Iterator[str]:
    """Those of the schema and of every schema within it."""
    from referencing.jsonschema import DRAFT202012, specification_with

    dialect = specification_with(schema.get("$schema", ""), default=DRAFT202012)
    waiting: list[Any] = [schema]
    while waiting:
        if isinstance(each := waiting.pop(), dict):
            yield from each
            waiting += dialect.subresources_of(each)
