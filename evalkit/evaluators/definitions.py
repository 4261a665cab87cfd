"""What a case may write under `evaluators:`. Lint and the editors' schema both come from here."""

from typing import Any

from evalkit.domain.jsontext import Json
from evalkit.domain.shapes import (
    AMOUNT,
    ANY,
    COUNT,
    FLAG,
    FRACTION,
    INTEGER,
    NUMBER,
    OBJECT,
    TEXT,
    WORDS,
    choice,
    either,
    list_of,
    record,
)

_PHRASE = either(WORDS, INTEGER)
_PHRASES = either(_PHRASE, list_of(_PHRASE))
_TEXTS = either(WORDS, list_of(WORDS))
_ARGUMENT_MODE = choice("subset", "exact", "ignore")
_CALL = either(WORDS, record("name", name=WORDS, arguments=OBJECT, arguments_match=_ARGUMENT_MODE))
_CALLS = either(WORDS, list_of(_CALL, empty=True))
_CRITERIA = either(_TEXTS, record("criteria", criteria=_TEXTS, threshold=FRACTION))
_CUSTOM = either(WORDS, record("name", name=WORDS, threshold=FRACTION))

CONTENT: dict[str, tuple[Json, str]] = {
    "equals": (
        either(TEXT, NUMBER, record(value=ANY, ignore_case=FLAG)),
        "The answer is this value, or with `true` the case's `expected`.",
    ),
    "contains": (
        either(_PHRASES, record(all=_PHRASES, any=_PHRASES, ignore_case=FLAG)),
        "The answer holds every one of these phrases.",
    ),
    "not_contains": (
        either(_PHRASES, record("any", any=_PHRASES, ignore_case=FLAG)),
        "The answer holds none of these phrases.",
    ),
    "regex": (_TEXTS, "Every one of these Python patterns is found in the answer."),
    "number": (
        either(
            NUMBER,
            record(
                value=NUMBER,
                tolerance=AMOUNT,
                relative_tolerance=AMOUNT,
                pick=choice("last", "first", "any"),
            ),
        ),
        "The answer's last number is this one, or with `true` the case's `expected`.",
    ),
    "json_schema": (OBJECT, "The output, or the answer read as JSON, fits this JSON Schema."),
    "json_subset": (
        either(OBJECT, list_of(ANY)),
        "The output, or the answer read as JSON, holds this, or with `true` the case's `expected`.",
    ),
    "similarity": (
        either(WORDS, record(value=WORDS, threshold=FRACTION)),
        "The answer shares enough words with this text, or with `true` the case's `expected`.",
    ),
}
"""The evaluators of an answer, which can check an artifact's content too."""

_FILE_CHECK = record(
    "path", closed=True, path=WORDS, **{name: shape for name, (shape, _) in CONTENT.items()}
)

DEFINITIONS: dict[str, tuple[Json, str]] = CONTENT | {
    "tool_calls": (
        either(
            _CALLS,
            record(
                "calls",
                calls=_CALLS,
                match=choice("in_order", "strict", "any_order", "subset", "superset"),
                arguments=_ARGUMENT_MODE,
            ),
        ),
        "The agent made these tool calls.",
    ),
    "forbidden_tools": (_TEXTS, "The agent called none of these tools. `*` is a wildcard."),
    "tool_errors": (
        either(COUNT, record(max=COUNT, ignore=_TEXTS)),
        "At most this many tool calls failed; `true` allows none.",
    ),
    "loops": (
        record(max_repeats=INTEGER | {"minimum": 1}, ignore=_TEXTS),
        "No call was made more than `max_repeats` times (3) with the same arguments and result.",
    ),
    "budget": (
        record(steps=COUNT, tokens=COUNT, cost=AMOUNT, seconds=AMOUNT) | {"minProperties": 1},
        "The run stayed within these limits. `cost` is in US dollars.",
    ),
    "artifact_exists": (_TEXTS, "The run reported these files. `*` is a wildcard."),
    "artifact_content": (
        either(_FILE_CHECK, list_of(_FILE_CHECK)),
        "The file at `path` passes the checks beside it.",
    ),
    "rubric": (_CRITERIA, "The judge finds that the answer meets each criterion."),
    "agreement": (
        record(guidance=WORDS),
        "The judge finds that the answer agrees with the case's `expected`.",
    ),
    "groundedness": (
        record(guidance=WORDS),
        "The judge finds the answer's claims supported by the tools' results.",
    ),
    "trajectory": (_CRITERIA, "The judge finds that the agent's steps meet each criterion."),
    "custom": (either(_CUSTOM, list_of(_CUSTOM)), "Python or remote evaluators, by name."),
}

WITH_DEFAULTS = frozenset(
    {"equals", "number", "json_subset", "similarity", "agreement"}
    | {"tool_errors", "loops", "groundedness", "trajectory"}
)
"""Those that `true` turns on. `false` turns off any, such as a dataset's default."""


def listed(value: Any) -> list[Any]:
    """One item may stand for a list of one."""
    return list(value) if isinstance(value, list | tuple) else [value]


def spelt_out(options: Any, key: str) -> Json:
    """The long form of options whose short form gives only `key`."""
    if isinstance(options, dict):
        return options
    return {} if options is True else {key: options}
