"""Users' regular expressions, under a time limit: one that backtracks must not stall a server."""

from collections.abc import Iterator
from functools import cache
from importlib import import_module
from types import SimpleNamespace
from typing import Any

from evalkit.domain.errors import Invalid

MAX_SECONDS = 2.0


def is_found(pattern: str, text: str) -> bool:
    import regex  # Unlike `re`, it can give up. Slow to import, and few cases need it.

    try:
        return bool(regex.search(pattern, text, timeout=MAX_SECONDS, concurrent=True))
    except TimeoutError:
        raise Invalid(f"/{pattern}/ took over {MAX_SECONDS:g} s; simplify its repeats") from None


@cache
def with_timed_patterns(validator: type) -> Any:
    """A JSON Schema validator class whose `pattern` keyword has the time limit."""
    import jsonschema

    def check(_validator: Any, pattern: str, value: Any, _schema: Any) -> Iterator[Any]:
        if isinstance(value, str) and not is_found(pattern, value):
            yield jsonschema.ValidationError(f"{value!r} does not match {pattern!r}")

    extend: Any = jsonschema.validators.extend
    return extend(validator, {"pattern": check})


@cache
def limit_every_schema_pattern() -> None:
    """Give the limit to `patternProperties` and the keywords that depend on it too.

    jsonschema has no hook for those, so this changes it for the whole process. Only the server
    does it, where `re` would hold the interpreter lock against every other request.
    """
    for name in ("_keywords", "_legacy_keywords", "_utils"):
        vars(import_module(f"jsonschema.{name}"))["re"] = SimpleNamespace(search=is_found)
