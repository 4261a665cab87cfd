"""Checks cases' inputs against the `input_schema` that a Harness API declares."""

from collections.abc import Iterable, Iterator
from typing import Any

from evalkit.domain.cases import Case
from evalkit.domain.errors import Invalid
from evalkit.domain.problems import Place
from evalkit.domain.shapes import dotted
from evalkit.domain.terminal import one_line


def input_faults(schema: Any, cases: Iterable[Case]) -> Iterator[tuple[str, Place, str]]:
    """The case's id, the place in it and a message, for each misfit."""
    import jsonschema  # Slow to import.
    from referencing import Registry
    from referencing.exceptions import Unresolvable

    try:
        validator_class = jsonschema.validators.validator_for(schema)
        validator_class.check_schema(schema)
        # With an empty registry, a `$ref` to a URL is refused instead of fetched.
        validator = validator_class(schema, registry=Registry())
        for case in cases:
            for error in validator.iter_errors(case.input):
                place = ("input", *error.absolute_path)
                misfit = one_line(error.message, 200)
                yield case.id, place, f"{dotted(place)} does not fit the agent's schema: {misfit}"
    except (jsonschema.SchemaError, Unresolvable, RecursionError, TypeError) as error:
        cause = one_line(getattr(error, "message", str(error)), 200)
        raise Invalid(f"the agent's input_schema cannot be used: {cause}") from None
