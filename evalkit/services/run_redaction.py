"""Redacts what a run loop reports."""

from collections.abc import Callable
from typing import Any

from evalkit.domain import jsontext
from evalkit.domain.errors import Invalid
from evalkit.rpc.v1 import experiments_pb2 as pb
from evalkit.services.redaction import Redactor

QUOTING = ("reason", "raw_reply", "cause")
"""The parts of a score that may quote the run."""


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
