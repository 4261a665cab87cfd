"""Reads the values of a file against what they should be, and notes each misfit with its line."""

from collections.abc import Collection
from typing import Any, Protocol

from evalkit.domain.jsontext import Json
from evalkit.domain.names import suggestion
from evalkit.domain.problems import Place, Problem


class Source(Protocol):
    """A parsed file that can say where its values stand."""

    documents: list[Any]
    problems: list[Problem]

    def problem(self, place: Place, message: str) -> Problem: ...

    def as_typed(self, place: Place, value: Any) -> str: ...


class Values:
    """Each method returns something usable even after a misfit, so that reading goes on."""

    def __init__(self, source: Source) -> None:
        self.source = source

    def note(self, place: Place, message: str) -> None:
        self.source.problems.append(self.source.problem(place, message))

    def settings(self, keys: Collection[str]) -> Json:
        """The one mapping that a file of settings holds."""
        filled = [i for i, document in enumerate(self.source.documents) if document is not None]
        if filled and filled != [0]:
            self.note((filled[-1],), 'this file holds one document; remove the "---" above')
        return self.mapping((0,), self.source.documents[0], keys) if 0 in filled else {}

    def mapping(self, place: Place, value: Any, keys: Collection[str] | None = None) -> Json:
        if value is None:
            return {}
        if not isinstance(value, dict):
            example = f"keys such as {', '.join(keys)}" if keys else "`name: value` lines"
            self.note(place, f"{_named(place)} must be a mapping, with {example}")
            return {}
        for key in value if keys is not None else ():
            if keys is not None and key not in keys:
                mend = suggestion(key.lower(), keys) or f"; use one of: {', '.join(keys)}"
                self.note((*place, key), f'unknown key "{key}"{mend}')
        return value

    def text(self, place: Place, value: Any) -> str:
        """A number or a boolean counts as the text that was typed."""
        if isinstance(value, str):
            return value
        if isinstance(value, dict | list):
            self.note(place, f"{_named(place)} must be text; put it in quotes")
        elif value is not None:
            return self.source.as_typed(place, value)
        return ""

    def items(self, place: Place, value: Any) -> list[tuple[Place, Any]]:
        """A lone value counts as a list of one."""
        if isinstance(value, list):
            return [((*place, index), item) for index, item in enumerate(value)]
        return [] if value is None else [(place, value)]


def _named(place: Place) -> str:
    if len(place) == 1:
        return "the file"
    return f'"{place[-1]}"' if isinstance(place[-1], str) else "this item"
