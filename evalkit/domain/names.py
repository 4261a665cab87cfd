"""Names of users, workspaces, agents and datasets, and `name@workspace` references."""

import difflib
import hashlib
import re
from collections.abc import Iterable
from typing import NamedTuple

from evalkit.domain.errors import Invalid
from evalkit.domain.jsontext import storable

MAX_ID = 400
"""PostgreSQL cannot index a much longer one."""

_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9._-]{0,99}")


class Ref(NamedTuple):
    name: str
    workspace: str

    def __str__(self) -> str:
        return f"{self.name}@{self.workspace}"

    @classmethod
    def parse(cls, text: str, own_workspace: str) -> "Ref":
        """A bare name means the caller's personal workspace."""
        name, at, workspace = text.partition("@")
        if not name or (at and not workspace):
            raise Invalid(f'"{text}" is not a reference; write NAME or NAME@WORKSPACE')
        return cls(name, workspace or own_workspace)


def is_name(text: str) -> bool:
    return bool(_NAME.fullmatch(text))


def check_name(name: str, noun: str) -> str:
    if not is_name(name):
        raise Invalid(
            f'"{name}" is not a valid {noun} name; use up to 100 letters, digits, dots, '
            "dashes and underscores, starting with a letter or digit"
        )
    return name


def stored_id(name: str) -> str:
    """A session's or user's id as it is stored. A very long one ends in its hash."""
    if len(name) > MAX_ID:
        name = f"{name[: MAX_ID - 33]}~{hashlib.sha256(name.encode()).hexdigest()[:32]}"
    return storable(name)


def suggestion(word: str, known: Iterable[str]) -> str:
    """The end of a message about a misspelt word; empty when nothing is close."""
    close = difflib.get_close_matches(word, list(known), n=1)
    return f'; did you mean "{close[0]}"?' if close else ""


def check_choice(word: str, choices: Iterable[str], noun: str) -> str:
    if word not in choices:
        raise Invalid(f'unknown {noun} "{word}"; use one of: {", ".join(choices)}')
    return word


def check_api_key(key: str, source: str) -> str:
    """Keys travel in HTTP headers. The error never repeats the key."""
    key = key.strip()
    if not (0 < len(key) <= 8192 and key.isascii() and key.isprintable()):
        raise Invalid(f"{source} cannot be an API key, which is one line of printable ASCII")
    return key


def snake_case(class_name: str) -> str:
    return re.sub(r"(?<!^)(?=[A-Z])", "_", class_name).lower()
