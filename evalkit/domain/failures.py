"""Groups the runs that did not pass by their cause."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import TYPE_CHECKING, NamedTuple

from evalkit.domain.jsontext import Json
from evalkit.domain.scores import Errored, Missing, Scored, Scores
from evalkit.domain.terminal import one_line

if TYPE_CHECKING:
    from evalkit.domain.scorecards import Result

_EXAMPLES = 10
_WIDTH = 200
_GAP = "…"

# What differs between runs with one cause: quoted text, JSON, and words with a digit in them.
# An HTTP status is a cause of its own.
_PARTICULAR = re.compile(
    r"""
    "(?:[^"\\]|\\.)*(?:"|$) | (?<!\w)'[^']*(?:'|$) | \{.*(?:\}|$) | \[.*(?:\]|$)
    | (?<![\w.$-])(?<!HTTP\ )[\w.$-]*\d(?:[\w.,%-]*[\w%])?
    """,
    re.VERBOSE,
)
_LIST_OF_GAPS = re.compile(f"{_GAP}(?:(?:, | and | or ){_GAP})+")


class Cause(NamedTuple):
    outcome: str
    evaluator: str
    tool: str
    pattern: str
    """The reason without its particulars."""


def causes(outcome: str | None, error: str, scores: Scores) -> Iterator[tuple[Cause, str]]:
    """Each cause of a run's outcome, with this run's own reason for it."""
    if outcome in ("agent_error", "incomplete") and error:
        line = _first_line(error)
        yield Cause(outcome, "", "", _pattern(line)), line
    for name, score in scores.items():
        if outcome == "incomplete" and isinstance(score, Errored | Missing):
            line = _first_line(score.reason)
            yield Cause(outcome, name, "", _pattern(line)), line
        elif outcome == "failed" and isinstance(score, Scored) and not score.passed:
            for pattern, reason in _faults(score):
                yield Cause(outcome, name, score.cause, pattern), reason


def _faults(score: Scored) -> Iterable[tuple[str, str]]:
    """A judge never words a reason the same way twice, so its failures go by what it was asked."""
    if unmet := [criterion for criterion in score.criteria if not criterion.passed]:
        return {f'not met: "{one_line(c.text, _WIDTH)}"': c.reason for c in unmet}.items()
    line = _first_line(score.reason)
    return [("the judge failed it" if score.judge else _pattern(line), line)]


def _first_line(text: str) -> str:
    return one_line(text.strip().partition("\n")[0], _WIDTH)


@lru_cache(maxsize=1024)
def _pattern(line: str) -> str:
    return _LIST_OF_GAPS.sub(_GAP, _PARTICULAR.sub(_GAP, line))


def failure_groups(results: Iterable["Result"], limit: int) -> list[Json]:
    """The largest first."""
    groups: defaultdict[Cause, list[tuple[Result, str]]] = defaultdict(list)
    for result in results:
        for cause, reason in causes(result.outcome, result.error, result.scores):
            groups[cause].append((result, reason))
    largest = sorted(groups.items(), key=lambda group: -len(group[1]))
    return [_group(cause, members) for cause, members in largest[:limit]]


def _group(cause: Cause, members: list[tuple["Result", str]]) -> Json:
    by_case: dict[str, tuple[Result, str]] = {}
    for member in members:
        by_case.setdefault(member[0].case_id, member)
    first = members[0][1]
    verbatim = _pattern(first) == cause.pattern and all(first == reason for _, reason in members)
    return {
        "outcome": cause.outcome,
        "evaluator": cause.evaluator,
        "reason": first if verbatim else cause.pattern,
        "tool": cause.tool,
        "runs": len(members),
        "cases": len(by_case),
        "examples": [
            result.named() | {"outcome": result.outcome, "reasons": [one_line(reason, _WIDTH)]}
            for result, reason in list(by_case.values())[:_EXAMPLES]
        ],
    }
