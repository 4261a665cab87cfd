"""Redacts what a run loop reports."""

from collections.abc import Callable
from typing import Any

from evalkit.domain import jsontext
from evalkit.domain.errors import Invalid
from evalkit.rpc.v1 import experiments_pb2 as pb
from evalkit.services.redaction import Redactor

_QUOTING = ("reason", "raw_reply", "cause")
"""The parts of a score that may quote the run."""


def redact_run(run: pb.Run, redactor: Redactor) -> None:
    if run.answer:
        run.answer = redactor.value(run.answer, "answer")
    run.error = redactor.value(run.error, "error")
    try:
        run.output = _changed(run.output, lambda output: redactor.value(output, "output"))
        run.artifacts = _changed(run.artifacts, redactor.value)
        run.trajectory = _changed(run.trajectory, redactor.trajectory)
        run.scores = with_reasons(run.scores, redactor.remark)
    except RecursionError:
        raise Invalid(f"run {run.run_id} is nested too deeply to redact") from None


def with_reasons(scores: bytes, change: Callable[[str], str]) -> bytes:
    """The same scores and verdicts, with each text that may quote the run changed."""

    def walk(value: Any) -> Any:
        if isinstance(value, list):
            return list(map(walk, value))
        if not isinstance(value, dict):
            return value
        return {
            key: change(item) if key in _QUOTING and isinstance(item, str) else walk(item)
            for key, item in value.items()
        }

    return _changed(scores, walk)


def _changed(document: bytes, change: Callable[[Any], Any]) -> bytes:
    return document and jsontext.dumps(change(jsontext.loads(document)))
