"""One repetition of one case, as the run loop fills it in and the server stores it."""

import secrets
from typing import Any, Literal, NamedTuple, TypeAlias

import msgspec
from msgspec import Struct, field

from evalkit.domain.jsontext import Json
from evalkit.domain.scores import Outcome, Scores, outcome

Status: TypeAlias = Literal["completed", "failed", "unreachable"]
"""`failed` is the agent's doing: a crash or a timeout. `unreachable` is not."""


class Slot(NamedTuple):
    case_id: str
    repetition: int
    """From 1."""


class Run(Struct, omit_defaults=True):
    case_id: str
    repetition: int
    run_id: str = field(default_factory=lambda: f"run_{secrets.token_hex(10)}")
    status: Status = "completed"
    error: str = ""
    """Why it failed or was unreachable. The first line can stand alone."""
    started_at: str | None = None
    duration_seconds: float = 0.0
    doubtful_seconds: float = 0.0
    """How much of that may not be the agent's: nothing was watching when it ended, or others held
    its event loop.
    """

    answer: str | None = None
    output: Any = None
    model: str | None = None
    artifacts: Any = None
    """[{path, size, sha256, error}]. One with a sha256 has been copied to the server."""
    workspace: Json | None = None
    """{files: [{path, size}], problem}, as its harness listed it."""

    session_ids: list[str] = []
    """The sessions that it claims."""
    traced: bool = False
    """Its trajectory comes from the spans of those sessions."""
    spans_from_elsewhere: bool = False
    """Some may still wait in an exporter that we cannot flush."""
    expected_spans: int = 0
    """Those known to have started."""
    stray_span: str = ""
    """The name of one that may be its own, but is in none of its sessions."""
    spans: int = 0
    """Those behind the trajectory. More on the server means that the scores are stale."""
    mapping_version: int = 0
    trajectory: Json | None = None
    missing_evidence: str = ""
    """Why a trajectory evaluator may not rely on the trajectory; empty when it may."""

    case_hash: str = ""
    scores: Scores | None = None
    """None until it is scored."""

    @property
    def slot(self) -> Slot:
        return Slot(self.case_id, self.repetition)

    @property
    def outcome(self) -> Outcome | None:
        return None if self.scores is None else outcome_of(self.status, self.scores)

    def fail(self, error: str, status: Status = "failed") -> None:
        self.status, self.error = status, error

    def to_json(self) -> Json:
        document: Json = msgspec.to_builtins(self)
        return document

    @classmethod
    def from_json(cls, document: Json) -> "Run":
        return msgspec.convert(document, cls)


class Start(Struct):
    """A run that has been, or is about to be, started on a harness."""

    case_id: str
    repetition: int
    key: str
    """Sent as Idempotency-Key. It is the run's id until the harness gives one."""
    started_at: str
    run_id: str = ""
    resumed: bool = False
    """Someone has resumed the experiment since."""
    stopped: bool = False
    """It was told to stop before its time was up, so how it ended says nothing of the agent."""

    @property
    def slot(self) -> Slot:
        return Slot(self.case_id, self.repetition)


def known_seconds(duration: float, doubtful: float) -> float | None:
    """A run's duration, unless too much of it is in doubt to stand for the agent's speed."""
    return duration if doubtful <= duration / 5 else None


def outcome_of(status: str, scores: Scores) -> Outcome:
    if status == "unreachable":
        return "incomplete"
    return outcome(scores, agent_failed=status == "failed")
