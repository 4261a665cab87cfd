"""Adds an experiment's runs up into its scorecard."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from evalkit.domain.jsontext import Json
from evalkit.domain.scores import (
    IN_PASS_RATE,
    OUTCOMES,
    Errored,
    Missing,
    Scored,
    Scores,
    Skipped,
    judge_usages,
)
from evalkit.domain.statistics import pass_rate, percentile

MAX_PROBLEMS = 100
"""The most runs that a scorecard lists."""

WORST_FIRST = ("failed", "agent_error", "incomplete")


class Result(NamedTuple):
    """A run without its answer and trajectory: all that scorecards and comparisons need."""

    case_id: str
    repetition: int
    run_id: str
    case_hash: str
    """The version of the case that it was scored against."""
    outcome: str | None
    """None until it is scored."""
    error: str
    duration_seconds: float
    prompt_tokens: int | None
    completion_tokens: int | None
    cached_tokens: int | None
    cost_usd: float | None
    scores: Scores
    stale: bool


def totals(runs: Iterable[tuple[str, str | None]]) -> Json:
    """Outcomes and the pass rate, from each run's case id and outcome."""
    outcomes: Counter[str | None] = Counter()
    cases: defaultdict[str, list[int]] = defaultdict(lambda: [0, 0])
    for case_id, outcome in runs:
        outcomes[outcome] += 1
        if outcome in IN_PASS_RATE:
            tally = cases[case_id]
            tally[0] += outcome == "passed"
            tally[1] += 1
    rate = pass_rate([(passed, counted) for passed, counted in cases.values()])
    return {
        "outcomes": {outcome: outcomes[outcome] for outcome in OUTCOMES},
        "pass_rate": rate and rate._asdict(),
    }


def scorecard(results: Sequence[Result], tags: Mapping[str, Sequence[str]]) -> Json:
    """What a scorecard holds beyond `totals`. `tags` are by case id."""
    problems = [result for result in results if result.outcome in WORST_FIRST]
    problems.sort(key=lambda result: WORST_FIRST.index(result.outcome or ""))
    return {
        "stale": sum(result.stale for result in results),
        "evaluators": _by_evaluator(results),
        "tags": _by_tag(results, tags),
        "usage": _agent_usage(results),
        "judge_usage": _judge_usage(results),
        "latency": _latency(results),
        "problems": [_problem(result) for result in problems[:MAX_PROBLEMS]],
    }


def reasons(error: str, scores: Scores) -> list[str]:
    """Why a run did not pass, failures first."""
    failed = [(n, s) for n, s in scores.items() if isinstance(s, Scored) and not s.passed]
    broken = [(n, s) for n, s in scores.items() if isinstance(s, Errored | Missing)]
    return [error] if error else [f"{name}: {score.reason}" for name, score in (*failed, *broken)]


def _problem(result: Result) -> Json:
    return {
        "case_id": result.case_id,
        "repetition": result.repetition,
        "run_id": result.run_id,
        "outcome": result.outcome,
        "reasons": reasons(result.error, result.scores),
    }


def _by_evaluator(results: Sequence[Result]) -> list[Json]:
    verdicts: defaultdict[str, list[tuple[str, str]]] = defaultdict(list)
    sums: defaultdict[str, float] = defaultdict(float)
    for result in results:
        for name, score in result.scores.items():
            if isinstance(score, Scored):
                sums[name] += score.score
                verdict = "passed" if score.passed else "failed"
            else:
                verdict = "unscored" if isinstance(score, Skipped) else "incomplete"
            verdicts[name].append((result.case_id, verdict))
    rows = []
    for name, given in sorted(verdicts.items()):
        total = totals(given)
        counts = total["outcomes"]
        scored = counts["passed"] + counts["failed"]
        rows.append(
            {
                "name": name,
                "passed": counts["passed"],
                "failed": counts["failed"],
                "skipped": counts["unscored"],
                "no_verdict": counts["incomplete"],
                "pass_rate": total["pass_rate"],
                "mean_score": sums[name] / scored if scored else None,
            }
        )
    return rows


def _by_tag(results: Sequence[Result], tags: Mapping[str, Sequence[str]]) -> list[Json]:
    tagged = defaultdict(list)
    for result in results:
        for tag in tags[result.case_id]:
            tagged[tag].append((result.case_id, result.outcome))
    return [{"tag": tag} | totals(runs) for tag, runs in sorted(tagged.items())]


def _agent_usage(results: Sequence[Result]) -> Json:
    return _spending(
        [(r.prompt_tokens, r.completion_tokens, r.cached_tokens, r.cost_usd) for r in results]
    )


def _judge_usage(results: Sequence[Result]) -> Json | None:
    usages = [usage for result in results for usage in judge_usages(result.scores)]
    if not usages:
        return None
    return _spending(
        [
            (0, 0, 0, 0.0)
            if u.reused
            else (u.prompt_tokens, u.completion_tokens, u.cached_tokens, u.cost_usd)
            for u in usages
        ]
    )


def _spending(rows: Sequence[tuple[int | None, int | None, int | None, float | None]]) -> Json:
    """A sum of nothing but unknowns is unknown."""
    spending: Json = {"unpriced": sum(row[3] is None for row in rows)}
    for index, name in enumerate(
        ("prompt_tokens", "completion_tokens", "cached_tokens", "cost_usd")
    ):
        known = [value for row in rows if (value := row[index]) is not None]
        spending[name] = sum(known) if known else None
    return spending


def _latency(results: Sequence[Result]) -> Json | None:
    """Runs that never reached the agent say nothing of its speed."""
    seconds = sorted(
        r.duration_seconds for r in results if not (r.error and r.outcome != "agent_error")
    )
    if not seconds:
        return None
    return {
        "median": percentile(seconds, 0.5),
        "p95": percentile(seconds, 0.95),
        "max": seconds[-1],
    }
