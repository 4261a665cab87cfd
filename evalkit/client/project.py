"""evalkit.yaml: where a repository keeps its cases and fixtures, and which variables hold keys."""

import io
import os
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

from evalkit.client.files import absolute, expanded, read_text, read_yaml, shown
from evalkit.domain.errors import Invalid
from evalkit.domain.file_values import Values
from evalkit.domain.jsontext import Json
from evalkit.domain.names import Ref, check_api_key
from evalkit.domain.problems import Place, Problems
from evalkit.domain.thresholds import gates_in_file

FILE_NAMES = ("evalkit.yaml", "evalkit.yml")
_SECTIONS = ("agents", "evaluators", "llm_providers")
_REFERENCE = re.compile(r"env: ?([A-Za-z_][A-Za-z0-9_]*)")


@dataclass(frozen=True)
class Project:
    """With no evalkit.yaml, everything here is empty."""

    file: Path | None = None
    cases: Path | None = None
    """The folder whose children are datasets."""
    fixtures: Path | None = None
    credentials: dict[str, dict[str, str | None]] = field(default_factory=dict)
    """By section and name, the variable that holds the key; None for an entry that needs none."""
    gate: Json = field(default_factory=dict)
    dataset_gates: dict[str, Json] = field(default_factory=dict)
    """Thresholds for one dataset, on top of `gate`."""

    @classmethod
    def find(cls, start: Path | None = None) -> Self:
        """The nearest evalkit.yaml in or above `start`, or else the working folder."""
        for origin in map(absolute, filter(None, (start, Path.cwd()))):
            for folder in (origin, *origin.parents):
                match [name for name in FILE_NAMES if (folder / name).is_file()]:
                    case [name]:
                        return cls._load(folder / name)
                    case [first, second]:
                        both = f"{shown(folder / first)} and {second}"
                        raise Invalid(f"{both} are both here; keep one")
        return cls()

    @classmethod
    def _load(cls, file: Path) -> Self:
        values = Values(read_yaml(file))
        settings = values.settings(("cases", "fixtures", "credentials", "gate"))
        cases, fixtures = (
            values.text((0, key), settings.get(key)).replace("\\", "/")
            for key in ("cases", "fixtures")
        )
        credentials = _credentials(values, settings)
        gates = gates_in_file(values, settings.get("gate"))
        if values.source.problems:
            raise Problems(values.source.problems)
        return cls(
            file,
            absolute(file.parent / expanded(cases)) if cases else None,
            absolute(file.parent / expanded(fixtures)) if fixtures else None,
            credentials,
            *gates,
        )

    def agent_key(self, ref: str) -> str | None:
        """The key of one of the user's own agents, `name@workspace`; None if it has no entry."""
        return self._own_key("agents", ref)

    def evaluator_key(self, ref: str) -> str | None:
        return self._own_key("evaluators", ref)

    def provider_key(self, base_url: str) -> str | None:
        """A judge's key; None for a keyless entry. Refuses a URL that has no entry."""
        url = base_url.rstrip("/")
        if url not in self.credentials.get("llm_providers", {}):
            file = shown(self.file) if self.file else "an evalkit.yaml in your repository"
            raise Invalid(
                f"no credentials.llm_providers entry for {base_url}; add `{url}: env:NAME` "
                f"to {file}, or `{url}: null` if it takes no key"
            )
        return self._key("llm_providers", url)

    def _own_key(self, section: str, ref: str) -> str | None:
        named = ref in self.credentials.get(section, {})
        return self._key(section, ref if named else Ref.parse(ref, "").name)

    def _key(self, section: str, name: str) -> str | None:
        variable = self.credentials.get(section, {}).get(name)
        if variable is None or self.file is None:
            return None
        dotenv = self.file.with_name(".env")
        key = os.environ[variable] if variable in os.environ else _dotenv(dotenv).get(variable)
        if not key:
            raise Invalid(
                f"{variable} is empty or not set, and credentials.{section} names it for {name}; "
                f"set it in the environment or in {shown(dotenv)}"
            )
        return check_api_key(key, variable)


def _dotenv(path: Path) -> dict[str, str | None]:
    from dotenv import dotenv_values

    if not path.is_file():
        return {}
    # A key may hold a dollar sign, so nothing is expanded.
    return dotenv_values(stream=io.StringIO(read_text(path), newline=None), interpolate=False)


def _credentials(values: Values, settings: Json) -> dict[str, dict[str, str | None]]:
    place: Place = (0, "credentials")
    sections = dict(values.mapping(place, settings.get("credentials")))
    if "judges" in sections:
        del sections["judges"]
        values.note(
            (*place, "judges"),
            "credentials.judges was renamed to credentials.llm_providers; use the new name",
        )
    values.mapping(place, sections, _SECTIONS)
    return {
        section: {
            name.rstrip("/"): _variable(values, (*place, section, name), value)
            for name, value in values.mapping((*place, section), sections.get(section)).items()
        }
        for section in _SECTIONS
    }


def _variable(values: Values, place: Place, value: object) -> str | None:
    if value is None:
        return None
    if isinstance(value, str) and (match := _REFERENCE.fullmatch(value.strip())):
        return match[1]
    # The value is not repeated, since it may be the key itself.
    values.note(
        place,
        f'the entry for "{place[-1]}" must be `env:NAME`, never the key itself; '
        "put the key in the environment or in .env",
    )
    return None
