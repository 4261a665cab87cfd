"""What an evaluator says about a run, and the outcome that follows from all that they say."""

from collections.abc import Iterable
from typing import Literal, TypeAlias, get_args

import msgspec
from msgspec import Struct

from evalkit.domain.errors import Invalid
from evalkit.domain.jsontext import Json

Outcome: TypeAlias = Literal["passed", "failed", "agent_error", "incomplete", "unscored"]
OUTCOMES: tuple[Outcome, ...] = get_args(Outcome)
IN_PASS_RATE: tuple[Outcome, ...] = ("passed", "failed", "agent_error")


class Criterion(Struct, frozen=True):
    text: str
    passed: bool
    reason: str


class JudgeUsage(Struct, frozen=True, omit_defaults=True):
    """What one score spent on the judge, retries included. None is unknown, never zero."""

    model: str
    prompt_tokens: int | None = None
    completion_tokens: int | None = None
    cached_tokens: int | None = None
    cost_usd: float | None = None
    reused: bool = False
    """The verdict came from the cache, so it cost nothing."""
    parameters: Json | None = None
    """The request's settings that the provider accepted."""


class _Score(Struct, frozen=True, tag_field="status", omit_defaults=True, gc=False):
    pass


class Scored(_Score, frozen=True, tag="scored"):
    score: float
    """From 0 to 1."""
    passed: bool
    reason: str
    cause: str = ""
    """For grouping failures: the tool at fault, where there is one."""
    criteria: tuple[Criterion, ...] = ()
    judge: JudgeUsage | None = None


class Skipped(_Score, frozen=True, tag="skipped"):
    """The evaluator does not apply to this agent or run. It counts neither way."""

    reason: str


class Errored(_Score, frozen=True, tag="errored"):
    """The evaluator or its judge broke, which says nothing about the agent."""

    reason: str
    raw_reply: str = ""
    judge: JudgeUsage | None = None


class Missing(_Score, frozen=True, tag="missing"):
    """The agent should have given the evidence, and it is not there."""

    reason: str


Score: TypeAlias = Scored | Skipped | Errored | Missing
Scores: TypeAlias = dict[str, Score]
"""By evaluator name, in the case's order."""


class Verdict(Struct, frozen=True, gc=False):
    """What lists and totals need of a score."""

    status: str
    passed: bool = False
    score: float = 0.0

    @property
    def outcome(self) -> Outcome:
        if self.status == "scored":
            return "passed" if self.passed else "failed"
        return "unscored" if self.status == "skipped" else "incomplete"


verdicts_in = msgspec.json.Decoder(dict[str, Verdict]).decode
"""From `Scores` in JSON."""


def verdict(passed: bool, reason: str, cause: str = "") -> Scored:
    return Scored(float(passed), passed, reason, cause)


def outcome(scores: Scores, *, agent_failed: bool = False) -> Outcome:
    """A failure outranks a missing verdict, since no other verdict could undo it."""
    if agent_failed:
        return "agent_error"
    verdicts = [score.passed for score in scores.values() if isinstance(score, Scored)]
    if not all(verdicts):
        return "failed"
    if any(isinstance(score, Errored | Missing) for score in scores.values()):
        return "incomplete"
    return "passed" if verdicts else "unscored"


def judge_usages(scores: Scores) -> Iterable[JudgeUsage]:
    return (s.judge for s in scores.values() if isinstance(s, Scored | Errored) and s.judge)


def scores_from_json(document: object) -> Scores:
    try:
        return msgspec.convert(document, Scores)
    except msgspec.ValidationError as error:
        raise Invalid(f"the scores are malformed: {error}") from None
