"""Standard output carries the result and nothing else; all other talk goes to standard error."""

import sys
from collections.abc import Mapping
from typing import Any

from evalkit.domain.terminal import printable

_as_json = False
_printed = False


def use_json(wanted: bool) -> None:
    global _as_json, _printed
    _as_json, _printed = wanted, False


def wants_json() -> bool:
    return _as_json


def result(document: Any, text: str) -> None:
    """Print `document` under --json, and `text` otherwise. Call it once."""
    global _printed
    _printed = True
    if _as_json:
        import json

        print(json.dumps(document, indent=2), flush=True)
    else:
        print(printable(text), flush=True)


def note(text: str) -> None:
    print(printable(text), file=sys.stderr, flush=True)


def error(cause: Exception) -> None:
    message = str(cause)
    if isinstance(cause, OSError) and cause.filename:
        message = f"{cause.filename}: {cause.strerror}"
    note(f"error: {message}")
    if _as_json and not _printed:
        result({"error": message}, "")


def fields(values: Mapping[str, object]) -> str:
    """A line for each value that is not None."""
    width = max(map(len, values))
    return "\n".join(f"{k:<{width}}  {v}" for k, v in values.items() if v is not None)


def when(iso_time: str) -> str:
    return f"{iso_time[:10]} {iso_time[11:16]} UTC"
