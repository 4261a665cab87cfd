"""Checks the JSON that a run loop reports, so that whatever reads it later can rely on it."""

from evalkit.domain import jsontext
from evalkit.domain.atif import read_atif
from evalkit.domain.errors import Invalid
from evalkit.domain.jsontext import Json
from evalkit.domain.shapes import COUNT, NULL, TEXT, dotted, either, list_of, problems, record
from evalkit.rpc.v1 import experiments_pb2 as pb

_SIZE = COUNT | {"maximum": 2**63 - 1}
_ARTIFACT = record(
    "path", path=TEXT, size=either(_SIZE, NULL), sha256=either(TEXT, NULL), error=TEXT
)
_ARTIFACTS = list_of(_ARTIFACT, empty=True)
_FILES = list_of(record("path", "size", path=TEXT, size=either(_SIZE, NULL)), empty=True)
_WORKSPACE = record("files", "problem", files=_FILES, problem=TEXT)
_JUDGE = record("base_url", "model", "effort", base_url=TEXT, model=TEXT, effort=either(TEXT, NULL))


def check_judge(judge: bytes) -> None:
    _check(_JUDGE, judge, "judge")


def check_run(run: pb.Run) -> None:
    """Its trajectory becomes strict ATIF."""
    try:
        _check(_ARTIFACTS, run.artifacts, "artifacts")
        _check(_WORKSPACE, run.workspace, "workspace")
        if run.trajectory:
            run.trajectory = jsontext.dumps(read_atif(run.trajectory))
    except Invalid as error:
        raise Invalid(f"run {run.run_id}: {error}") from None


def _check(shape: Json, text: bytes, name: str) -> None:
    for path, message in problems(shape, jsontext.loads(text), (name,)) if text else ():
        raise Invalid(f"{dotted(path)}: {message}")
