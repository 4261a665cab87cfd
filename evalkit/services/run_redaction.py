"""Redacts what a run loop reports."""

import csv
import io
import re
from collections.abc import Callable
from typing import IO, Any

from sqlalchemy import Connection, bindparam, select

from evalkit.domain import jsontext
from evalkit.domain.errors import Invalid
from evalkit.evaluators.subject import MAX_ARTIFACT_BYTES
from evalkit.rpc.v1 import experiments_pb2 as pb
from evalkit.services.redaction import Redactor
from evalkit.storage.database import run_prepared
from evalkit.storage.tables.agents import agents
from evalkit.storage.tables.experiments import experiments

QUOTING = ("reason", "raw_reply", "cause")
"""The parts of a score that may quote the run."""
_MAX_COLUMNS = 20_000
_HEADING = re.compile(r"((?:\s*[\r\n])?(?:sep=.[\r\n]+)?)([^\r\n]*)(\r?\n|\r)?")
"""What Excel or a careless script puts before a table, its first line, and how that ends."""
_QUOTED_CELL = re.compile(r'(?<![^,;\t\r\n])"((?:[^"]++|"")*+)"')
_REFUSED = "the agent has redaction rules, and"
_RULES = select(agents.c.redaction).join(experiments).where(experiments.c.id == bindparam("id"))


def rules_for_experiment(connection: Connection, experiment_id: str) -> bytes | None:
    found = run_prepared(connection, _RULES, id=experiment_id)
    return found[0].redaction if found else None


def redact_run(run: pb.Run, redactor: Redactor) -> None:
    if run.answer:
        run.answer = redactor.value(run.answer, "answer")
    run.error = redactor.value(run.error, "error")
    try:
        run.output = _changed(run.output, lambda output: redactor.value(output, "output"))
        run.artifacts = with_texts(run.artifacts, ("path", "error"), redactor.value)
        run.workspace = with_texts(run.workspace, ("path", "problem"), redactor.value)
        run.trajectory = _changed(run.trajectory, redactor.trajectory)
        run.scores = with_texts(run.scores, QUOTING, redactor.remark)
    except RecursionError:
        raise Invalid(f"run {run.run_id} is nested too deeply to redact") from None


def redact_artifact(file: IO[bytes], redactor: Redactor) -> bytes:
    """Invalid for a file that cannot be searched, which must not be stored."""
    content = file.read(MAX_ARTIFACT_BYTES + 1)
    if len(content) > MAX_ARTIFACT_BYTES:
        raise Invalid(f"{_REFUSED} a file over {MAX_ARTIFACT_BYTES >> 20} MiB is not searched")
    try:
        text = content.decode()
    except UnicodeDecodeError:
        text = "\0"
    if "\0" in text:
        raise Invalid(f"{_REFUSED} a file that is not UTF-8 text cannot be searched")
    mark, text = ("\ufeff", text[1:]) if text.startswith("\ufeff") else ("", text)
    lines = text.split("\n")
    if len(lines) > 1 and all(line.startswith("{") for line in lines if line.strip()):
        redacted = "\n".join(map(redactor.value, lines))
    elif text.lstrip().startswith(("{", "[", "<")):
        redacted = redactor.value(text)
    else:
        text = _without_named_columns(text, redactor)
        redacted = redactor.value(_QUOTED_CELL.sub(lambda cell: _redact_cell(cell, redactor), text))
    return (mark + redacted).encode()


def _redact_cell(cell: re.Match[str], redactor: Redactor) -> str:
    """A table doubles the quotes of JSON in a cell, which hides its keys."""
    if '""' not in cell[1]:
        return cell[0]
    redacted: str = redactor.value(cell[1].replace('""', '"'))
    return '"' + redacted.replace('"', '""') + '"'


def _without_named_columns(text: str, redactor: Redactor) -> str:
    before, first, ending = next(_HEADING.finditer(text)).groups("\n")
    for delimiter in sorted(",\t;|", key=first.count, reverse=True):
        if any(_paths(first.split(delimiter, _MAX_COLUMNS), redactor)):
            break
    else:
        return text
    table = io.StringIO(text.removeprefix(before), newline="")
    try:
        # A quote that is never closed would otherwise take the later rows into its cell.
        header, *rows = csv.reader(table, delimiter=delimiter, strict=True)
    except csv.Error as error:
        raise Invalid(f"{_REFUSED} the file cannot be read as a table: {error}") from None
    paths = _paths(header, redactor)
    for row in rows:
        # In a row with cells to spare, a column may have moved right by as many.
        spare, path, reach = max(len(row) - len(header), 0), "", -1
        for column, cell in enumerate(row):
            if column < len(paths) and paths[column]:
                path, reach = paths[column], column + spare
            if column <= reach:
                row[column] = redactor.value(cell, path)
    written = io.StringIO()
    csv.writer(written, delimiter=delimiter, lineterminator=ending).writerows([header, *rows])
    return before + written.getvalue()


def _paths(headings: list[str], redactor: Redactor) -> list[str]:
    """Empty for a column that no key covers."""
    return [redactor.named("", heading.strip(' \t"')) or "" for heading in headings]


def with_texts(document: bytes, names: tuple[str, ...], change: Callable[[str], str]) -> bytes:
    """The same JSON, with the text in each field of these names changed."""

    def walk(value: Any) -> Any:
        if isinstance(value, list):
            return list(map(walk, value))
        if not isinstance(value, dict):
            return value
        return {
            key: change(item) if key in names and isinstance(item, str) else walk(item)
            for key, item in value.items()
        }

    return _changed(document, walk)


def _changed(document: bytes, change: Callable[[Any], Any]) -> bytes:
    return document and jsontext.dumps(change(jsontext.loads(document)))
