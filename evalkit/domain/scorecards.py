"""Adds an experiment's runs up into its scorecard."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from evalkit.domain.failures import failure_groups
from evalkit.domain.jsontext import Json
from evalkit.domain.runs import known_seconds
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
from evalkit.domain.statistics import pass_all_k, pass_at_k, pass_rate, percentile

MAX_LISTED = 100
"""The most runs, failure groups and flaky cases that a scorecard lists."""

_USUAL_K = (1, 2, 3, 5, 10, 20, 50, 100)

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
    doubtful_seconds: float
    prompt_tokens: int | None
    completion_tokens: int | None
    cached_tokens: int | None
    cost_usd: float | None
    failed_tool: str | None
    scores: Scores
    stale: bool

    @property
    def reached_agent(self) -> bool:
        """A run that did not says nothing of the agent's speed or cost."""
        return not self.error or self.outcome == "agent_error"

    @property
    def seconds(self) -> float | None:
        return known_seconds(self.duration_seconds, self.doubtful_seconds)

    def named(self) -> Json:
        return {"case_id": self.case_id, "repetition": self.repetition, "run_id": self.run_id}


def totals(runs: Iterable[tuple[str, str | None]]) -> Json:
    """Outcomes and the pass rate, from each run's case id and outcome."""
    runs = list(runs)
    outcomes = Counter(outcome for _, outcome in runs)
    rate = pass_rate(list(tallies(runs).values()))
    return {
        "outcomes": {outcome: outcomes[outcome] for outcome in OUTCOMES},
        "pass_rate": rate and rate._asdict(),
    }


def tallies(runs: Iterable[tuple[str, str | None]]) -> dict[str, tuple[int, int]]:
    """By case id, how many runs passed and how many are in the pass rate, if any are."""
    cases: dict[str, tuple[int, int]] = {}
    for case_id, outcome in runs:
        if outcome in IN_PASS_RATE:
            passed, counted = cases.get(case_id, (0, 0))
            cases[case_id] = passed + (outcome == "passed"), counted + 1
    return cases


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
        "latency": latency(results),
        "problems": [_problem(result) for result in problems[:MAX_LISTED]],
        "failure_groups": failure_groups(problems, MAX_LISTED),
        **_consistency(tallies((result.case_id, result.outcome) for result in results)),
    }


def reasons(error: str, scores: Scores) -> list[str]:
    """Why a run did not pass, failures first."""
    failed = [(n, s) for n, s in scores.items() if isinstance(s, Scored) and not s.passed]
    broken = [(n, s) for n, s in scores.items() if isinstance(s, Errored | Missing)]
    return [error] if error else [f"{name}: {score.reason}" for name, score in (*failed, *broken)]


def _problem(result: Result) -> Json:
    return result.named() | {
        "outcome": result.outcome,
        "reasons": reasons(result.error, result.scores),
    }


def _consistency(cases: Mapping[str, tuple[int, int]]) -> Json:
    alike = Counter(cases.values())
    most = max((runs for _, runs in alike), default=0)
    sizes = [*(k for k in _USUAL_K if k < most), most] if most > 1 else []
    flaky = [(id, passed, runs) for id, (passed, runs) in cases.items() if 0 < passed < runs]
    flaky.sort(key=lambda case: abs(2 * case[1] - case[2]) / case[2])
    return {
        "pass_k": [_pass_k(alike, k) for k in sizes],
        "flaky_cases": len(flaky),
        "flaky": [{"case_id": id, "passed": p, "runs": n} for id, p, n in flaky[:MAX_LISTED]],
    }


def _pass_k(alike: Counter[tuple[int, int]], k: int) -> Json:
    enough = {tally: count for tally, count in alike.items() if tally[1] >= k}
    cases = sum(enough.values())
    return {"k": k, "cases": cases} | {
        chance.__name__: sum(chance(*tally, k) * n for tally, n in enough.items()) / cases
        for chance in (pass_at_k, pass_all_k)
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
    spending["uncounted"] = sum(None in row[:2] for row in rows)
    for index, name in enumerate(
        ("prompt_tokens", "completion_tokens", "cached_tokens", "cost_usd")
    ):
        known = [value for row in rows if (value := row[index]) is not None]
        spending[name] = sum(known) if known else None
    return spending


def latency(results: Sequence[Result]) -> Json | None:
    seconds = sorted(s for run in results if run.reached_agent and (s := run.seconds) is not None)
    if not seconds:
        return None
    return {
        "median": percentile(seconds, 0.5),
        "p95": percentile(seconds, 0.95),
        "max": seconds[-1],
    }
