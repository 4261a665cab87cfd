"""Groups the runs that did not pass by their cause."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from functools import lru_cache
from typing import TYPE_CHECKING, NamedTuple

from evalkit.domain.jsontext import Json, storable
from evalkit.domain.scores import Errored, Missing, Scored
from evalkit.domain.terminal import one_line
from evalkit.domain.trajectories import ToolCall, tool_calls

if TYPE_CHECKING:
    from evalkit.domain.scorecards import Result

_EXAMPLES = 10
_WIDTH = 200
GAP = "…"
_UNMET = "not met:"

# What differs between runs with one cause: quoted text, JSON, and words with a digit in them.
# An HTTP status is a cause of its own.
_PARTICULAR = re.compile(
    r"""
    "(?:[^"\\]|\\.)*(?:"|$) | (?<!\w)'[^']*(?:'|$) | \{.*(?:\}|$) | \[.*(?:\]|$)
    | (?<![\w.$-])(?<!HTTP\ )[\w.$-]*\d(?:[\w.,%-]*[\w%])?
    """,
    re.VERBOSE,
)
_LIST_OF_GAPS = re.compile(f"{GAP}(?:(?:, | and | or ){GAP})+")


class Cause(NamedTuple):
    outcome: str
    evaluator: str
    tool: str
    pattern: str
    """The reason without its particulars."""


def failed_tool(trajectory: Json) -> str | None:
    """The last tool that failed, leaving aside those that worked when they were tried again."""
    last_calls: dict[str, ToolCall] = {}
    for call in reversed(tool_calls(trajectory)):
        last_calls.setdefault(call.name, call)
    failed = (name for name, call in last_calls.items() if call.error is not None)
    return next((storable(one_line(name, _WIDTH)) for name in failed), None)


def _causes(run: "Result") -> Iterator[tuple[Cause, str]]:
    """Each cause of a run's outcome, with this run's own reason for it."""
    outcome, tool = run.outcome, run.failed_tool or ""
    if outcome in ("agent_error", "incomplete") and (run.error or not run.scores):
        line = _first_line(run.error)
        yield Cause(outcome, "", tool, _pattern(line)), line
    for name, score in run.scores.items():
        if outcome == "incomplete" and isinstance(score, Errored | Missing):
            line = _first_line(score.reason)
            yield Cause(outcome, name, "", _pattern(line)), line
        elif outcome == "failed" and isinstance(score, Scored) and not score.passed:
            for pattern, reason in _faults(score):
                yield Cause(outcome, name, score.cause or tool, pattern), reason


def short_reasons(run: "Result") -> list[str]:
    """A line for each cause. Of a rubric it names the criterion, which the first line does not."""
    lines = []
    for cause, reason in _causes(run):
        asked = cause.pattern if cause.pattern.startswith(_UNMET) else ""
        lines.append(": ".join(filter(None, [cause.evaluator, asked, one_line(reason, _WIDTH)])))
    return lines


def _faults(score: Scored) -> Iterable[tuple[str, str]]:
    """A judge never words a reason the same way twice, so its failures go by what it was asked."""
    if unmet := [criterion for criterion in score.criteria if not criterion.passed]:
        return {f'{_UNMET} "{one_line(c.text, _WIDTH)}"': c.reason for c in unmet}.items()
    line = _first_line(score.reason)
    return [("the judge failed it" if score.judge else _pattern(line), line)]


def _first_line(text: str) -> str:
    return one_line(text.strip().partition("\n")[0], _WIDTH)


@lru_cache(maxsize=1024)
def _pattern(line: str) -> str:
    return _LIST_OF_GAPS.sub(GAP, _PARTICULAR.sub(GAP, line))


def _shared_reason(pattern: str, reasons: Collection[str]) -> str:
    """The pattern, with the particulars that every run has put back."""
    first = min(reasons)
    if _pattern(first) != pattern:
        return pattern
    particulars = [_PARTICULAR.findall(reason) for reason in reasons]
    if len(set(map(len, particulars))) > 1:
        return pattern
    kept = (each[0] if len(set(each)) == 1 else GAP for each in zip(*particulars, strict=True))
    return _PARTICULAR.sub(lambda _: next(kept), first)


_Members = list[tuple["Result", str]]


def grouped(results: Iterable["Result"]) -> list[tuple[Cause, _Members]]:
    """Runs with their reasons, by cause, the largest group first."""
    groups: defaultdict[Cause, _Members] = defaultdict(list)
    for result in results:
        for cause, reason in _causes(result):
            groups[cause].append((result, reason))
    return sorted(groups.items(), key=lambda group: -len(group[1]))


def failure_groups(results: Iterable["Result"], limit: int) -> list[Json]:
    return [group_of(*each) for each in grouped(results)[:limit]]


def group_of(cause: Cause, members: _Members) -> Json:
    """The message FailureGroup."""
    by_case: dict[str, tuple[Result, str]] = {}
    for member in members:
        by_case.setdefault(member[0].case_id, member)
    return {
        "outcome": cause.outcome,
        "evaluator": cause.evaluator,
        "reason": _shared_reason(cause.pattern, {reason for _, reason in members}),
        "tool": cause.tool,
        "runs": len(members),
        "cases": len(by_case),
        "examples": [
            result.named() | {"outcome": result.outcome, "reasons": [one_line(reason, _WIDTH)]}
            for result, reason in list(by_case.values())[:_EXAMPLES]
        ],
    }
