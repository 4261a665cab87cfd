"""What gets scored. `Case` and `Run` are also the payload of the Custom Evaluator API."""

from contextlib import suppress
from typing import Any, Self

from msgspec import Struct

from evalkit.domain.jsontext import Json

MAX_ARTIFACT_BYTES = 16 * 2**20
"""The largest artifact whose content evaluators read."""


class CaseFile(Struct):
    name: str
    """The fixture's key."""
    context: str = ""


class Case(Struct):
    id: str
    input: Any
    expected: Any = None
    tags: list[str] = []
    fixtures: list[CaseFile] = []


class Artifact(Struct):
    path: str
    size: int | None = None
    """None if the file was not copied from the harness."""
    text: str | None = None
    """None unless it was copied, is UTF-8 text and is at most 16 MiB."""
    error: str = ""
    """Why it was not copied."""

    @classmethod
    def of(cls, path: str, content: bytes) -> Self:
        artifact = cls(path, len(content))
        if len(content) <= MAX_ARTIFACT_BYTES:
            with suppress(UnicodeDecodeError):
                artifact.text = content.decode("utf-8-sig")
        return artifact


class Run(Struct):
    answer: str | None = None
    output: Any = None
    model: str | None = None
    trajectory: Json | None = None
    """ATIF v1.8."""
    artifacts: list[Artifact] = []
    duration_seconds: float | None = None
