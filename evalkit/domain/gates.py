"""The checks of a gate. One that lacks its evidence is incomplete, and never passes."""

import math
from collections import Counter, defaultdict
from collections.abc import Container, Iterator, Mapping, Sequence
from typing import NamedTuple

from evalkit.domain import scorecards
from evalkit.domain.comparisons import difference_text, verdict_of
from evalkit.domain.jsontext import Json
from evalkit.domain.names import suggestion
from evalkit.domain.pairing import Pairing, Side
from evalkit.domain.scorecards import Result
from evalkit.domain.scores import Errored, Missing, Scored
from evalkit.domain.statistics import paired_difference, percentile
from evalkit.domain.terminal import counted, some
from evalkit.domain.thresholds import EACH

PASSED, FAILED, INCOMPLETE = "passed", "failed", "incomplete"


class Check(NamedTuple):
    name: str
    status: str
    detail: str


def status_of(checks: Sequence[Check]) -> str:
    given = {check.status for check in checks}
    return next(status for status in (INCOMPLETE, FAILED, PASSED) if status in given)


def _check(name: str, holds: bool, detail: str) -> Check:
    return Check(name, PASSED if holds else FAILED, detail)


def completeness(side: Side, status: str) -> Check:
    planned = len(side.hashes) * side.repetitions
    outcomes = Counter(run.outcome for run in side.results if run.outcome)
    stale = sum(run.stale for run in side.results)
    faults = {
        f"the experiment is {status}": status != "completed",
        f"{counted(planned - outcomes.total(), 'run')} pending": planned - outcomes.total(),
        f"{counted(outcomes['incomplete'], 'run')} incomplete": outcomes["incomplete"],
        f"{counted(stale, 'run')} stale": stale,
        "no evaluator scored any run": outcomes["unscored"] == planned,
    }
    if found := [fault for fault, present in faults.items() if present]:
        return Check("complete", INCOMPLETE, f"{', '.join(found)}; see `evalkit status {side.id}`")
    unscored = f", {outcomes['unscored']:,} of them unscored" if outcomes["unscored"] else ""
    return Check("complete", PASSED, f"{counted(planned, 'run')} finished{unscored}")


def pass_rates(wanted: Json, side: Side, tags: Mapping[str, Sequence[str]]) -> Iterator[Check]:
    """`tags` are by case id."""
    tallies = scorecards.tallies((run.case_id, run.outcome) for run in side.results)
    tagged = defaultdict(list)
    for case_id, its_tags in tags.items():
        for tag in its_tags:
            tagged[tag].append(case_id)
    if "min_pass_rate" in wanted:
        yield _rate("pass rate", list(tags), tallies, wanted["min_pass_rate"])
    # An unscored run is in no pass rate, but neither has it passed.
    unscored = {run.case_id for run in side.results if run.outcome == "unscored"}
    for tag in wanted.get("must_pass", ()):
        name = f"must pass: {tag}"
        if tag in tagged:
            yield _each_case(name, dict.fromkeys(tagged[tag], 1), tallies, unscored)
        else:
            yield _unknown(name, "tag", tag, tagged)
    if EACH in wanted.get("min_tag_pass_rate", {}) and not tagged:
        yield Check("each tag", INCOMPLETE, "no case of the experiment has a tag")
    for tag, least in _spread(wanted.get("min_tag_pass_rate", {}), sorted(tagged)).items():
        name = f"tag: {tag}"
        known = tag in tagged
        yield (
            _rate(name, tagged[tag], tallies, least)
            if known
            else _unknown(name, "tag", tag, tagged)
        )
    yield from _case_rates(wanted.get("min_case_pass_rate", {}), tags, tallies)


_Tallies = Mapping[str, tuple[int, int]]


def _spread(least: Mapping[str, float], names: Sequence[str]) -> dict[str, float]:
    each = dict.fromkeys(names, least[EACH]) if EACH in least else {}
    return each | {name: least[name] for name in sorted(least) if name != EACH}


def _case_rates(
    least: Mapping[str, float], cases: Mapping[str, object], tallies: _Tallies
) -> Iterator[Check]:
    if EACH in least:
        others = {case_id: least[EACH] for case_id in cases if case_id not in least}
        yield _each_case("each case", others, tallies)
    for case_id, rate in _spread(least, ()).items():
        name, known = f"case: {case_id}", case_id in cases
        yield (
            _rate(name, [case_id], tallies, rate)
            if known
            else _unknown(name, "case", case_id, cases)
        )


def _unknown(name: str, noun: str, word: str, known: Mapping[str, object]) -> Check:
    return Check(
        name, INCOMPLETE, f'the experiment has no {noun} "{word}"{suggestion(word, known)}'
    )


def _reaches(passed: int, runs: int, least: float) -> bool:
    return passed / runs >= least - 1e-12


def _rate(name: str, case_ids: Sequence[str], tallies: _Tallies, least: float) -> Check:
    counts = [tallies[case_id] for case_id in case_ids if case_id in tallies]
    if not counts:
        return Check(name, INCOMPLETE, "no run has a verdict")
    passed, runs = map(sum, zip(*counts, strict=True))
    detail = f"{passed / runs:.1%} ({passed:,} of {runs:,}); the minimum is {least * 100:g}%"
    return _check(name, _reaches(passed, runs, least), detail)


def _each_case(
    name: str, least: Mapping[str, float], tallies: _Tallies, unsure: Container[str] = ()
) -> Check:
    below = [
        f"{case_id} ({tallies[case_id][0]}/{tallies[case_id][1]})"
        for case_id, rate in least.items()
        if case_id in tallies and not _reaches(*tallies[case_id], rate)
    ]
    cases, minimum = counted(len(least), "case"), f"{max(least.values(), default=0) * 100:g}%"
    if below:
        return Check(name, FAILED, f"{len(below):,} of {cases} below {minimum}: {some(below)}")
    if unjudged := [case_id for case_id in least if case_id not in tallies or case_id in unsure]:
        return Check(name, INCOMPLETE, f"runs of {some(unjudged)} have no verdict")
    return Check(name, PASSED, f"{cases}, none below {minimum}")


def ceilings(wanted: Json, results: Sequence[Result]) -> Iterator[Check]:
    runs = [run for run in results if run.reached_agent]
    if "max_cost" in wanted:
        yield _cost("cost", runs, 1, wanted["max_cost"])
    if "max_cost_per_run" in wanted:
        yield _cost("cost a run", runs, len(runs), wanted["max_cost_per_run"])
    if "max_latency" in wanted:
        yield _latency(runs, wanted["max_latency"])


def _latency(runs: Sequence[Result], ceiling: float) -> Check:
    if not runs:
        return Check("latency", INCOMPLETE, "no run reached the agent")
    most = percentile(sorted(run.duration_seconds for run in runs), 0.95)
    least = percentile(sorted(run.duration_seconds - run.doubtful_seconds for run in runs), 0.95)
    p95 = f"{most:.3f}" if least == most else f"between {least:.3f} and {most:.3f}"
    status = PASSED if most <= ceiling else FAILED if least > ceiling else INCOMPLETE
    return Check("latency", status, f"p95 {p95} s; the ceiling is {ceiling:g} s")


def _cost(name: str, runs: Sequence[Result], shares: int, ceiling: float) -> Check:
    known = [run.cost_usd for run in runs if run.cost_usd is not None]
    cost = round(math.fsum(known) / max(1, shares), 12)
    # A run that crashed before it called a model has no cost to know.
    unpriced = sum(
        run.cost_usd is None and (run.outcome != "agent_error" or run.prompt_tokens is not None)
        for run in runs
    )
    if cost <= ceiling and (unpriced or not known):
        unknown = counted(unpriced or len(runs), "run")
        mend = "trace the model calls, and see `evalkit prices`"
        return Check(name, INCOMPLETE, f"the cost of {unknown} is unknown; {mend}")
    return _check(name, cost <= ceiling, f"${cost:.4f}; the ceiling is ${ceiling:g}")


def same_evaluators(base: Side, new: Side) -> Check:
    """An agent that stops sending traces must not pass by being asked less."""
    skipped: Counter[str] = Counter()
    for case_id, runs in new.runs.items():
        named = {name for run in runs for name in run.scores}
        if lacking := named - _scored(runs) - _unfinished(runs):
            skipped.update(lacking & _scored(base.runs.get(case_id, ())))
    names = [f"{name} on {counted(count, 'case')}" for name, count in sorted(skipped.items())]
    if names:
        return Check(
            "evaluators", FAILED, f"skipped, though the baseline scored them: {some(names)}"
        )
    # The comparison leaves out an evaluator that broke throughout the baseline.
    if broken := base.never_scored & _unfinished(base.results):
        scores = (item for run in new.results for item in run.scores.items())
        failed = {name for name, score in scores if type(score) is Scored and not score.passed}
        if unseen := sorted(broken & failed):
            detail = f"failed, where the baseline has no verdict: {some(unseen)}"
            return Check("evaluators", INCOMPLETE, f"{detail}; resume or evaluate the baseline")
    return Check("evaluators", PASSED, "none skipped that the baseline scored")


def _scored(runs: Sequence[Result]) -> set[str]:
    return {name for run in runs for name, score in run.scores.items() if type(score) is Scored}


def _unfinished(runs: Sequence[Result]) -> set[str]:
    return {
        n for run in runs for n, score in run.scores.items() if type(score) in (Errored, Missing)
    }


def no_regression(base: Side, new: Side, pairing: Pairing, comparison: Json) -> Check:
    name = "no regression"
    if not pairing.pairs:
        return Check(name, INCOMPLETE, f"no case has a verdict both here and in {base.id}")
    scored = len({run.case_id for run in new.results if run.outcome != "unscored"})
    if comparison["verdict"] != "worse" and 2 * len(pairing.pairs) < scored:
        few = f"only {len(pairing.pairs):,} of {scored:,} cases pair with {base.id}"
        return Check(name, INCOMPLETE, f"{few}; run the baseline on these cases")
    detail = (
        f"{comparison['verdict']}: {difference_text(comparison['difference'])} on "
        f"{counted(len(pairing.pairs), 'case')}"
    )
    if verdict_of(paired_difference([-1] * len(pairing.pairs))) != "worse":
        # No result could fail this check, so a case that plainly broke must not pass it.
        broke = -1 in pairing.changes or any(c["beyond_chance"] for c in comparison["regressed"])
        if broke and comparison["difference"]["value"] < 0:
            return Check(name, INCOMPLETE, f"{detail}, too few to tell this fall from chance")
        detail += ", which are too few to show a small regression"
    if comparison["verdict"] != "worse" and sum(pairing.unknown_runs()):
        # Missing runs widen the interval, which must not be a way through the gate.
        at_worst = paired_difference(pairing.extreme_changes(favour_new=False))
        if "worse" in map(verdict_of, (at_worst, paired_difference(pairing.changes))):
            return Check(name, INCOMPLETE, f"{detail}; runs with no verdict may hide a regression")
    return _check(name, comparison["verdict"] != "worse", detail)
