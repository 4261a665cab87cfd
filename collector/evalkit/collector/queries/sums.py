"""Runs added up, in forms that can be stored and then added to each other.

A group's sums are one integer with a lane of bits for each. Adding two groups is then one addition,
which is what makes a month of usage by user quick, and the result is the same in any order.
"""

import struct
from array import array
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Callable, Sequence
from itertools import repeat
from typing import Any, TypeAlias

import msgspec

from evalkit.collector.queries.listed import FIGURES, Listed
from evalkit.collector.queries.terms import leaning
from evalkit.collector.sessions.summary import decode_breakdown
from evalkit.domain.times import DAY, SECOND

_PER_SECOND = 1_000_000
_PER_DOLLAR = 10**10
_TICK = SECOND // _PER_SECOND
_MAX = 2**63 - 1

_COUNTS = (
    "runs",
    "llm_calls",
    "unpriced_runs",
    "tool_calls",
    "tool_errors",
    "errors",
    "spans",
    "positive_feedback",
    "negative_feedback",
    "passed",
    "failed",
    "calls_without_tokens",
)
# The counts, how many runs gave each figure, and the figures. These have lanes of 96 bits, since
# an exporter can claim any number.
_LANES = struct.Struct(f"<{len(_COUNTS) + len(FIGURES)}Q{'QI' * len(FIGURES)}")
WIDTH = _LANES.size
_SHOWN = {
    "day": (*_COUNTS, *FIGURES),
    "user": (*_COUNTS, *FIGURES),
    "tool": ("runs", "tool_calls", "tool_errors"),
    "model": ("runs", "llm_calls", "unpriced_runs", "calls_without_tokens", *FIGURES),
}

Groups: TypeAlias = dict[str, int]


class Day(msgspec.Struct, array_like=True, gc=False):
    """Some of the runs of one day in UTC."""

    day: int
    sums: bytes
    durations: bytes
    """In order, as 64-bit integers."""
    scores: dict[tuple[str, str], list[float]]
    """By online rule and evaluator: passes, failures, missing verdicts and the sum of scores."""


def _pack(
    counts: Sequence[int],
    prompt: int | None = None,
    completion: int | None = None,
    cached: int | None = None,
    cost: float | None = None,
) -> int:
    packed = _LANES.pack(
        *counts,
        *(prompt is not None, completion is not None, cached is not None, cost is not None),
        *(prompt or 0, 0, completion or 0, 0, cached or 0, 0),
        *(round(min(cost * _PER_DOLLAR, _MAX)) if cost else 0, 0),
    )
    return int.from_bytes(packed, "little")


def _of_run(run: Listed) -> int:
    leanings = list(map(leaning, run.ratings)) if run.ratings else ()
    counts = (
        1,
        run.llm_calls,
        run.cost_usd is None and run.llm_calls > 0,
        run.tool_calls,
        run.tool_errors,
        run.failed,
        run.spans,
        "positive" in leanings,
        "negative" in leanings,
        run.outcome == "passed",
        run.outcome in ("failed", "agent_error"),
        run.calls_without_tokens,
    )
    return _pack(counts, run.prompt_tokens, run.completion_tokens, run.cached_tokens, run.cost_usd)


def runs_in(sums: int) -> int:
    return sums & _MAX


def figures(sums: int, by: str) -> dict[str, Any]:
    """The fields of the message `Usage` that apply to a grouping."""
    lanes = _LANES.unpack(sums.to_bytes(WIDTH, "little"))
    found: dict[str, Any] = dict(zip(_COUNTS, lanes, strict=False))
    known, halves = lanes[len(_COUNTS) :], lanes[len(_COUNTS) + len(FIGURES) :]
    for name, runs, low, high in zip(FIGURES, known, halves[::2], halves[1::2], strict=False):
        if runs:
            total = low + (high << 64)
            found[name] = total / _PER_DOLLAR if name == "cost_usd" else min(total, _MAX)
    return {name: found.get(name) for name in _SHOWN[by]}


def by_day(runs: Sequence[Listed]) -> list[Day]:
    days: dict[int, list[Listed]] = defaultdict(list)
    for run in runs:
        days[run.started_at // DAY].append(run)
    return [
        Day(
            day,
            sum(map(_of_run, some)).to_bytes(WIDTH, "little"),
            array("q", sorted([run.duration // _TICK for run in some])).tobytes(),
            _online_scores(some),
        )
        for day, some in days.items()
    ]


def duration_at(days: Sequence[Day], rank: int) -> float:
    """The seconds of the run that comes after `rank` quicker ones, found without merging them."""
    lists = [memoryview(day.durations).cast("q") for day in days]
    low, high = min([each[0] for each in lists]), max([each[-1] for each in lists])

    def up_to(ticks: int) -> int:
        return sum(map(bisect_right, lists, repeat(ticks)))

    return (low + bisect_right(range(low, high), rank, key=up_to)) / _PER_SECOND


def _online_scores(runs: Sequence[Listed]) -> dict[tuple[str, str], list[float]]:
    scores: dict[tuple[str, str], list[float]] = {}
    for run in runs:
        for rule, evaluator, verdict in run.verdicts:
            if rule and verdict.outcome != "unscored":
                counts = scores.setdefault((rule, evaluator), [0, 0, 0, 0])
                counts[("passed", "failed", "incomplete").index(verdict.outcome)] += 1
                counts[3] += verdict.score
    return scores


def _by_user(runs: Sequence[Listed]) -> Groups:
    groups: Groups = defaultdict(int)
    for run in runs:
        groups[run.user or ""] += _of_run(run)
    return groups


def _by_tool(runs: Sequence[Listed]) -> Groups:
    groups: Groups = defaultdict(int)
    for run in runs:
        for name, (calls, errors) in decode_breakdown(run.breakdown).tools.items():
            groups[name] += _pack((1, 0, 0, calls, errors, 0, 0, 0, 0, 0, 0, 0))
    return groups


def _by_model(runs: Sequence[Listed]) -> Groups:
    groups: Groups = defaultdict(int)
    for run in runs:
        for name, tally in decode_breakdown(run.breakdown).models.items():
            counts = (1, tally.calls, (cost := tally.cost_usd) is None, 0, 0, 0, 0, 0, 0, 0, 0)
            tokens = (tally.prompt_tokens, tally.completion_tokens, tally.cached_tokens)
            groups[name] += _pack((*counts, tally.uncounted), *tokens, cost)
    return groups


GROUPINGS: dict[str, Callable[[Sequence[Listed]], Groups]] = {
    "user": _by_user,
    "tool": _by_tool,
    "model": _by_model,
}
