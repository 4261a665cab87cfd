"""Opens the files that people write, and writes files for them."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO

import msgspec

from evalkit.domain import jsontext
from evalkit.domain.defaults import MAX_BODY_BYTES
from evalkit.domain.errors import Invalid
from evalkit.domain.problems import Problem, Problems
from evalkit.domain.yamltext import YamlFile


def shown(path: Path) -> str:
    """A path as messages give it: from the working folder, if it is inside it."""
    path = absolute(path)
    return str(path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path)


def absolute(path: Path) -> Path:
    """Links are kept, so that a dataset has the name under which its folder was linked."""
    return Path(os.path.normpath(path.absolute()))


def expanded(text: str | Path) -> Path:
    """A path that a user wrote, which may start with `~`."""
    if "\0" in str(text):
        raise Invalid(f"the path {str(text)!r} holds a NUL character; remove it")
    try:
        return Path(text).expanduser()
    except RuntimeError:
        raise Invalid(
            f'"{text}" starts with the home folder of a user who does not exist; '
            "write ~/ for your own, or give the whole path"
        ) from None


def read_text(path: Path) -> str:
    if path.stat().st_size > MAX_BODY_BYTES:
        message = f"the file is over the limit of {MAX_BODY_BYTES >> 20} MiB; split it"
        raise Problems([Problem(shown(path), 1, message)])
    try:
        return path.read_bytes().decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = error.object[: error.start].count(b"\n") + 1
        message = "the file is not UTF-8 text; save it again with the UTF-8 encoding"
        raise Problems([Problem(shown(path), line, message)]) from None


def read_yaml(path: Path) -> YamlFile:
    return YamlFile(shown(path), read_text(path))


def pretty_json(value: Any) -> bytes:
    return msgspec.json.format(jsontext.dumps(value)) + b"\n"


@contextmanager
def replacing(file: Path) -> Iterator[BinaryIO]:
    """Write a file so that a failure leaves neither half of it nor a damaged earlier one."""
    file.parent.mkdir(parents=True, exist_ok=True)
    partial = file.with_name(f".{file.name}.partial")
    try:
        with partial.open("wb") as stream:
            yield stream
        partial.replace(file)
    finally:
        partial.unlink(missing_ok=True)
