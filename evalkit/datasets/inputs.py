"""Checks cases' inputs against the `input_schema` that a Harness API declares."""

from collections.abc import Iterable, Iterator
from typing import Any

from evalkit.domain.cases import Case
from evalkit.domain.errors import Invalid
from evalkit.domain.problems import Place
from evalkit.domain.shapes import dotted
from evalkit.domain.terminal import one_line
from evalkit.evaluators.patterns import schema_errors

_UNCHECKED = (AttributeError, OverflowError, RecursionError, TypeError, ValueError)
"""What jsonschema raises for a schema that is too odd for it to check."""


def input_faults(schema: Any, cases: Iterable[Case]) -> Iterator[tuple[str, Place, str]]:
    """The case's id, the place in it and a message, for each misfit."""
    import jsonschema  # Slow to import.

    try:
        jsonschema.validators.validator_for(schema).check_schema(schema)
        for case in cases:
            for error in schema_errors(schema, case.input):
                place = ("input", *error.absolute_path)
                misfit = one_line(error.message, 200)
                yield case.id, place, f"{dotted(place)} does not fit the agent's schema: {misfit}"
    except (jsonschema.SchemaError, Invalid, *_UNCHECKED) as error:
        cause = one_line(getattr(error, "message", None) or str(error), 200)
        raise Invalid(f"the agent's input_schema cannot be used: {cause}") from None
