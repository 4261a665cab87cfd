"""Users' regular expressions and JSON Schemas, under limits: none of them may stall a server."""

import re
import time
from collections.abc import Iterator
from contextvars import ContextVar
from functools import cache, lru_cache
from importlib import import_module
from types import SimpleNamespace
from typing import Any

from evalkit.domain.errors import Invalid

MAX_SECONDS = 2.0
MAX_SCHEMA_SECONDS = 10.0
MAX_REPEATS = 100_000

_deadline: ContextVar[float] = ContextVar("deadline")


@lru_cache(maxsize=4096)
def check_repeats(pattern: str) -> None:
    """`regex` unrolls counted repeats, so a huge one would take all memory to compile."""
    of_groups, of_atoms = 1, 1
    for group, digits in re.findall(r"(\)\s*)?\{\s*0*(\d{1,9})", pattern):
        of_groups *= max(int(digits), 1) if group else 1
        of_atoms = max(of_atoms, 1 if group else int(digits))
        if of_groups * of_atoms > MAX_REPEATS:
            raise Invalid(f"/{pattern}/ repeats too often; use + or * for a large count")


def is_found(pattern: str, text: str) -> bool:
    import regex  # Unlike `re`, it can give up. Slow to import, and few cases need it.

    check_repeats(pattern)
    try:
        return bool(regex.search(pattern, text, timeout=MAX_SECONDS, concurrent=True))
    except TimeoutError:
        raise Invalid(f"/{pattern}/ took over {MAX_SECONDS:g} s; simplify its repeats") from None


def schema_errors(schema: Any, value: Any) -> list[Any]:
    """jsonschema's errors for `value`. Raises `Invalid` if the schema cannot be applied to it."""
    import jsonschema
    from referencing import Registry
    from referencing.exceptions import Unresolvable

    dialect = _limited(jsonschema.validators.validator_for(schema))
    _deadline.set(time.monotonic() + MAX_SCHEMA_SECONDS)
    try:
        # With a registry of its own, the validator fetches no URL that a `$ref` names.
        return list(dialect(schema, registry=Registry()).iter_errors(value))
    except Unresolvable as unresolvable:
        cause = f'refers to "{unresolvable.ref}"; put that under its $defs'
    except RecursionError:
        cause = "refers to itself without end, or the value is nested too deeply; check its $ref"
    except (ArithmeticError, ValueError) as error:
        cause = f"cannot be applied to this value: {error}"
    raise Invalid(f"the schema {cause}")


def _frozen(value: Any) -> Any:
    """Hashable, and equal where JSON Schema's values are."""
    if isinstance(value, dict):
        return frozenset((key, _frozen(item)) for key, item in value.items())
    if isinstance(value, list):
        return tuple(map(_frozen, value))
    return (bool, value) if isinstance(value, bool) else value


@cache
def _limited(validator: Any) -> Any:
    """The validator class, with limits on the keywords whose time could grow out of bounds."""
    import jsonschema

    def follow(*arguments: Any) -> Any:
        if time.monotonic() > _deadline.get():
            raise Invalid(f"the schema took over {MAX_SCHEMA_SECONDS:g} s; simplify its $refs")
        return validator.VALIDATORS["$ref"](*arguments)

    def unique(_validator: Any, wanted: bool, value: Any, _schema: Any) -> Iterator[Any]:
        # jsonschema's own compares each mapping with every other.
        if wanted and isinstance(value, list) and len(set(map(_frozen, value))) < len(value):
            yield jsonschema.ValidationError(f"{value!r} has non-unique elements")

    def check(_validator: Any, pattern: str, value: Any, _schema: Any) -> Iterator[Any]:
        if isinstance(value, str) and not is_found(pattern, value):
            yield jsonschema.ValidationError(f"{value!r} does not match {pattern!r}")

    extend: Any = jsonschema.validators.extend
    return extend(validator, {"pattern": check, "$ref": follow, "uniqueItems": unique})


@cache
def limit_every_schema_pattern() -> None:
    """Give the limit to `patternProperties` and the keywords that depend on it too.

    jsonschema has no hook for those, so this changes it for the whole process. Only the server
    does it, where `re` would hold the interpreter lock against every other request.
    """
    for name in ("_keywords", "_legacy_keywords", "_utils"):
        vars(import_module(f"jsonschema.{name}"))["re"] = SimpleNamespace(search=is_found)
