"""Pairs two experiments' runs by case, so that both sides answer the same question."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from evalkit.domain.jsontext import Json
from evalkit.domain.scorecards import Result
from evalkit.domain.scores import Scored, Skipped


class Side:
    """One experiment."""

    def __init__(
        self,
        id: str,
        repetitions: int,
        judge: Json | None,
        hashes: Mapping[str, str],
        results: Sequence[Result],
    ) -> None:
        self.id, self.repetitions, self.judge, self.hashes = id, repetitions, judge, hashes
        self.results = results
        self.runs: defaultdict[str, list[Result]] = defaultdict(list)
        """By case id. Runs that wait for their scores, or for new ones, are not here."""
        named: set[str] = set()
        scored: set[str] = set()
        for run in results:
            if run.outcome and run.reached_agent and run.case_hash in ("", hashes[run.case_id]):
                self.runs[run.case_id].append(run)
                for name, score in run.scores.items():
                    (scored if type(score) is Scored else named).add(name)
        self.never_scored = named - scored
        """Evaluators that gave no verdict in the whole experiment."""

    def applied(self, case_id: str) -> set[str] | None:
        """The evaluators that the case's runs were held to; None if none came to be scored."""
        scored = [run.scores for run in self.runs[case_id] if run.outcome != "agent_error"]
        if not scored:
            return None
        names = {
            n for scores in scored for n, score in scores.items() if type(score) is not Skipped
        }
        return names - self.never_scored


class Tally(NamedTuple):
    """One side's runs of a case, by their verdict on the shared evaluators."""

    passes: list[Result]
    failures: list[Result]
    unknown: int
    """Incomplete or pending."""

    @property
    def runs(self) -> int:
        return len(self.passes) + len(self.failures)

    @property
    def rate(self) -> float:
        return len(self.passes) / self.runs

    def rate_if(self, unknown_pass: bool) -> float:
        return (len(self.passes) + self.unknown * unknown_pass) / (self.runs + self.unknown)


class Pair(NamedTuple):
    case_id: str
    evaluators: set[str]
    base: Tally
    new: Tally


@dataclass
class Pairing:
    pairs: list[Pair] = field(default_factory=list)
    changes: list[float] = field(default_factory=list)
    """Each pair's change in pass rate."""
    unpaired: list[Pair] = field(default_factory=list)
    """Those for which one side has no verdict yet."""
    left_out: defaultdict[str, list[str]] = field(default_factory=lambda: defaultdict(list))
    """Case ids, by reason."""
    one_sided: Counter[tuple[str, str]] = field(default_factory=Counter)
    """The number of cases, by evaluator and the side that lacks it, or "overlay"."""

    def unknown_runs(self) -> tuple[int, int]:
        every = self.pairs + self.unpaired
        return sum(pair.base.unknown for pair in every), sum(pair.new.unknown for pair in every)

    def extreme_changes(self, *, favour_new: bool) -> list[float]:
        """The changes if every run without a verdict went one side's way."""
        return [
            pair.new.rate_if(favour_new) - pair.base.rate_if(not favour_new)
            for pair in self.pairs + self.unpaired
        ]


def pair_cases(base: Side, new: Side, overlaid: Mapping[str, set[str]]) -> Pairing:
    """`overlaid` has the cases that differ only by an overlay, with the evaluators that do."""
    pairing = Pairing()
    for case_id, hash in new.hashes.items():
        if case_id not in base.hashes:
            pairing.left_out["only_in_new"].append(case_id)
        elif base.hashes[case_id] != hash and case_id not in overlaid:
            pairing.left_out["changed"].append(case_id)
        else:
            _pair_case(pairing, case_id, base, new, overlaid.get(case_id, set()))
    if only_in_base := [case_id for case_id in base.hashes if case_id not in new.hashes]:
        pairing.left_out["only_in_base"] = only_in_base
    return pairing


def _pair_case(pairing: Pairing, case_id: str, base: Side, new: Side, unlike: set[str]) -> None:
    in_base, in_new = base.applied(case_id), new.applied(case_id)
    only_crashes = in_base is None and in_new is None
    # A crash fails whichever evaluators the other side was held to.
    if in_base is None:
        in_base = (in_new or set()) - base.never_scored
    if in_new is None:
        in_new = in_base - new.never_scored
    if unlike:
        pairing.one_sided.update((name, "overlay") for name in unlike)
        in_base, in_new = in_base - unlike, in_new - unlike
    shared = in_base & in_new
    if in_base != in_new:
        pairing.one_sided.update((name, "new") for name in in_base - shared)
        pairing.one_sided.update((name, "base") for name in in_new - shared)
    pair = Pair(case_id, shared, _tally(base, case_id, shared), _tally(new, case_id, shared))
    sides = (pair.base, pair.new)
    if not (shared or only_crashes) or not all(side.runs or side.unknown for side in sides):
        pairing.left_out["no_shared_evaluator"].append(case_id)
    elif pair.base.runs and pair.new.runs:
        pairing.pairs.append(pair)
        pairing.changes.append(pair.new.rate - pair.base.rate)
    else:
        pairing.unpaired.append(pair)
        pairing.left_out["no_verdict"].append(case_id)


def _tally(side: Side, case_id: str, evaluators: Iterable[str]) -> Tally:
    runs = side.runs[case_id]
    passes, failures, unknown = [], [], side.repetitions - len(runs)
    for run in runs:
        scores = [run.scores[name] for name in evaluators if name in run.scores]
        verdicts = [score.passed for score in scores if type(score) is Scored]
        if run.outcome == "agent_error" or not all(verdicts):
            failures.append(run)
        elif len(verdicts) < len(scores) and any(type(s) not in (Scored, Skipped) for s in scores):
            unknown += 1
        elif verdicts:
            passes.append(run)
    return Tally(passes, failures, unknown)
