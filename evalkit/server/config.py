"""Finds each setting: a flag, then its variable, then the config file."""

import difflib
import math
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NoReturn

from evalkit.client.files import expanded, read_yaml
from evalkit.domain import shapes
from evalkit.domain.errors import Invalid
from evalkit.domain.jsontext import Json
from evalkit.domain.oauth import OAuthSettings
from evalkit.domain.problems import Problems

_VALUE = shapes.either(shapes.TEXT, shapes.NUMBER, shapes.NULL)
_LIST = shapes.either(shapes.TEXT, shapes.list_of(shapes.TEXT, empty=True), shapes.NULL)
_TEXT = shapes.either(shapes.TEXT, shapes.NULL)


def _section(**fields: Json) -> Json:
    return shapes.either(shapes.record(closed=True, **fields), shapes.NULL) | {"title": "setting"}


_FILE = _section(
    data_dir=_TEXT,
    host=_TEXT,
    http_port=_VALUE,
    grpc_port=_VALUE,
    public_url=_TEXT,
    database_url=_TEXT,
    blob_url=_TEXT,
    secret_key=_TEXT,
    admin_password=_TEXT,
    login_days=_VALUE,
    only=_LIST,
    tls=_section(cert_file=_TEXT, key_file=_TEXT),
    internal=_section(
        services_port=_VALUE, collector_port=_VALUE, services=_LIST, collectors=_LIST
    ),
    ingest=_section(agent_spans_per_second=_VALUE, move_spans_after_seconds=_VALUE),
    monitoring=_section(host=_TEXT, port=_VALUE),
    log=_section(format=_TEXT, level=_TEXT),
    mcp=_section(oauth=_section(**dict.fromkeys(OAuthSettings.__annotations__, _LIST))),
)


def _keys(shape: Json, prefix: str = "") -> list[str]:
    if "properties" not in shape:
        return [prefix.rstrip(".")]
    return [k for name, of in shape["properties"].items() for k in _keys(of, f"{prefix}{name}.")]


KEYS = _keys(_FILE)


def variable(key: str) -> str:
    return "EVALKIT_" + key.upper().replace(".", "_")


class Config:
    """A key is dotted, as in `tls.cert_file`. An empty value counts as not given."""

    def __init__(self, file: Path | None, flags: Mapping[str, object]) -> None:
        self._given: dict[str, tuple[str, str]] = {}
        """Each value as text, and how a message names it."""
        self._folders: dict[str, Path] = {}
        if path := file or os.environ.get("EVALKIT_CONFIG"):
            self._read(expanded(path))
        _check_spelling()
        for key in KEYS:
            self._give(key, os.environ.get(variable(key)), variable(key))
        for key, value in flags.items():
            self._give(key, value, "--" + key.replace("_", "-"))

    def text(self, key: str, default: str = "") -> str:
        return self._given[key][0] if key in self._given else default

    def items(self, key: str) -> list[str]:
        return self.text(key).replace(",", " ").split()

    def path(self, key: str, default: str = "") -> str:
        """One in the file is relative to the file."""
        text = self.text(key, default)
        return text and str((self._folders.get(key, Path()) / expanded(text)).absolute())

    def choice(self, key: str, *words: str) -> str:
        """The first word is the default."""
        if (word := self.text(key, words[0]).lower()) not in words:
            self.refuse(key, f'must be one of {", ".join(words)}, not "{self.text(key)}"')
        return word

    def port(self, key: str, default: int) -> int:
        text = self.text(key, str(default)).strip()
        if not (text.isdecimal() and len(text) <= 5 and int(text) <= 65535):
            self.refuse(key, f'must be a port, from 0 to 65535, not "{text}"')
        return int(text)

    def number(self, key: str, default: float, most: float) -> float:
        if key not in self._given:
            return default
        try:
            number = float(self.text(key))
        except ValueError:
            number = math.nan
        if not 0 < number <= most:
            self.refuse(key, f'must be a number above 0 and up to {most}, not "{self.text(key)}"')
        return number

    def require(self, key: str, because: str) -> None:
        if key not in self._given:
            raise Invalid(f"{because}; set {variable(key)}, or {key} in the config file")

    def refuse(self, key: str, complaint: str) -> NoReturn:
        raise Invalid(f"{self._given[key][1]} {complaint}")

    def as_environment(self) -> dict[str, str]:
        return dict(os.environ) | {variable(key): text for key, (text, _) in self._given.items()}

    def _give(self, key: str, value: object, name: str, folder: Path = Path()) -> None:
        if text := ",".join(value) if isinstance(value, list) else _as_text(value):
            self._given[key], self._folders[key] = (text, name), folder

    def _read(self, path: Path) -> None:
        file = read_yaml(path)
        for index, document in enumerate(file.documents):
            for place, message in shapes.problems(_FILE, document):
                file.problems.append(file.problem((index, *place), message))
            if file.problems:
                raise Problems(file.problems)
            for key in KEYS:
                value: Any = document
                for name in key.split("."):
                    value = (value or {}).get(name)
                self._give(
                    key, value, str(file.problem((index, *key.split(".")), key)), path.parent
                )


def _as_text(value: object) -> str:
    return "" if value is None else str(value)


def _check_spelling() -> None:
    """Clients and Kubernetes set variables of this prefix too, so only a near miss is refused."""
    known = [variable(key).removeprefix("EVALKIT_") for key in (*KEYS, "config")]
    for name in os.environ:
        unknown = (rest := name.removeprefix("EVALKIT_")) != name and rest not in known
        if unknown and (meant := difflib.get_close_matches(rest, known, 1, cutoff=0.88)):
            raise Invalid(f'{name} is not a setting; did you mean "EVALKIT_{meant[0]}"?')
