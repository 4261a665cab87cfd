"""Whether one experiment is better than another, and what changed between them."""

from collections.abc import Callable, Iterator, Sequence

from evalkit.domain import statistics
from evalkit.domain.failures import short_reasons
from evalkit.domain.jsontext import Json
from evalkit.domain.pairing import Pair, Pairing, Side, Tally
from evalkit.domain.scorecards import Result
from evalkit.domain.scores import Scored
from evalkit.domain.statistics import Interval, mean, paired_difference
from evalkit.domain.terminal import counted, some

_LISTED_IDS = 20
_NEXT_TO_NOTHING, _WORTH_SHOWING = 0.005, 0.05

_LEFT_OUT = {
    "only_in_base": "that only the base ran",
    "only_in_new": "that only the new experiment ran",
    "changed": "that changed in between",
    "no_verdict": "with no verdict on one side",
    "no_shared_evaluator": "that no evaluator scored on both sides",
}
_ONE_SIDED = {
    "base": "the base did not score it",
    "new": "the new experiment did not score it",
    "overlay": "the overlays differ on it",
}
_FIGURES: dict[str, Callable[[Result], float | None]] = {
    "cost_usd": lambda run: run.cost_usd,
    "tokens": lambda run: (
        None
        if run.prompt_tokens is None or run.completion_tokens is None
        else run.prompt_tokens + run.completion_tokens
    ),
    "seconds": lambda run: run.seconds,
}


def comparison(base: Side, new: Side, pairing: Pairing, limit: int) -> Json:
    """The message Comparison, without its experiments and divergences."""
    pairs = pairing.pairs
    regressed, fixed = _changed(pairing)
    found: Json = _judgement(pairing) | {
        "cases": len(pairs),
        "left_out": _left_out(pairing),
        "judge_differs": _judge_differs(base, new, pairs),
        "regressed_cases": len(regressed),
        "fixed_cases": len(fixed),
        "regressed": [_changed_case(*each) for each in regressed[:limit]],
        "fixed": [_changed_case(*each) for each in fixed[:limit]],
    }
    sure = [pair.case_id for pair, beyond_chance in regressed if beyond_chance]
    if sure and found["verdict"] != "worse":
        cases = counted(len(sure), "case")
        found["notes"].append(f"Even so, {cases} regressed beyond chance: {some(sure)}.")
    found["notes"] += [*_left_out_notes(found["left_out"], base.id), *_cautions(found, base, new)]
    return found | {name: _change(pairs, figure) for name, figure in _FIGURES.items()}


def verdict_of(difference: Interval) -> str:
    return "better" if difference.low > 0 else "worse" if difference.high < 0 else "inconclusive"


def difference_text(difference: Json) -> str:
    value, low, high = (_points(difference[key]) for key in Interval._fields)
    return f"{value} points (95% interval {low} to {high})"


def _points(difference: float) -> str:
    return f"{difference * 100:+.1f}"


def _judgement(pairing: Pairing) -> Json:
    if not pairing.pairs:
        note = "No case has a verdict on both sides, so there is nothing to compare."
        return {"verdict": "inconclusive", "difference": None, "notes": [note]}
    difference = seen = paired_difference(pairing.changes)
    needed, notes = None, []
    if unknown := sum(pairing.unknown_runs()):
        # Runs seldom go missing at random: the hard cases are the ones that break a harness.
        low = paired_difference(pairing.extreme_changes(favour_new=False)).low
        high = paired_difference(pairing.extreme_changes(favour_new=True)).high
        difference = Interval(seen.value, min(seen.low, low), max(seen.high, high))
        notes.append(
            f"The interval allows for any result of the {counted(unknown, 'run')} with no verdict. "
            f"The other runs alone give {_points(seen.low)} to {_points(seen.high)} points; "
            "resume to narrow it."
        )
    if verdict_of(seen) == "inconclusive":
        needed = _needed(pairing, seen)
        notes.insert(0, _advice(needed, pairing, seen))
    return {
        "verdict": verdict_of(difference),
        "difference": difference._asdict(),
        "base_pass_rate": mean([pair.base.rate for pair in pairing.pairs]),
        "new_pass_rate": mean([pair.new.rate for pair in pairing.pairs]),
        "needed": needed,
        "notes": notes,
    }


def _needed(pairing: Pairing, seen: Interval) -> Json:
    pairs, size, spread = pairing.pairs, abs(seen.value), statistics.variance(pairing.changes)
    repetitions = None
    if size < _NEXT_TO_NOTHING:
        size = min(_WORTH_SHOWING, max(_NEXT_TO_NOTHING, round((seen.high - seen.low) / 4, 3)))
        # Such a difference would bring variance of its own, as whole cases flipped.
        spread += size * (1 - size)
    elif flakiness := _flakiness(pairs):
        runs = [(pair.base.runs, pair.new.runs) for pair in pairs]
        within = flakiness * mean([1 / base + 1 / new for base, new in runs])
        between = max(0, spread - within)
        repetitions = statistics.repetitions_needed(size, between, 2 * flakiness, len(pairs))
        repetitions = repetitions and max(repetitions, min(map(min, runs)) + 1)
    more = max(1, statistics.cases_needed(size, min(spread, 1)) - len(pairs))
    rounded = -(-more // (step := 10 ** max(0, len(str(more)) - 2))) * step
    return {"difference": size, "more_cases": rounded, "repetitions": repetitions}


def _flakiness(pairs: Sequence[Pair]) -> float | None:
    """The variance of one run about its case's own pass rate; None if no case was repeated."""
    repeated = [side for pair in pairs for side in (pair.base, pair.new) if side.runs > 1]
    each = [side.rate * (1 - side.rate) * side.runs / (side.runs - 1) for side in repeated]
    return mean(each) if each else None


def _advice(needed: Json, pairing: Pairing, seen: Interval) -> str:
    size, cases = f"{needed['difference'] * 100:.1f} points", needed["more_cases"]
    more = f"about {cases:,} more case{'s' * (cases > 1)}"
    if abs(seen.value) < _NEXT_TO_NOTHING:
        return f"The two are level so far. To show a difference of {size} would take {more}."
    advice = f"If the difference really is {size}, {more} would settle it"
    if needed["repetitions"]:
        return f"{advice}, or {needed['repetitions']} repetitions of these on both sides."
    if _flakiness(pairing.pairs) is None:
        return f"{advice}. If the agent varies between runs, repetitions would help too."
    return f"{advice}. More repetitions of these cases would not."


def _changed(pairing: Pairing) -> tuple[list[tuple[Pair, bool]], ...]:
    """The regressed cases and the fixed, each with whether its change is beyond chance."""
    # A case whose every run went one way could never have seemed to change.
    tried = sum(
        bool((base.passes or new.passes) and (base.failures or new.failures))
        for _, _, base, new in pairing.pairs
    )
    changed = [each for each in zip(pairing.changes, pairing.pairs, strict=True) if each[0]]
    regressed: list[tuple[Pair, bool]] = []
    fixed: list[tuple[Pair, bool]] = []
    for change, pair in sorted(changed, key=lambda each: -abs(each[0])):
        base, new = ((len(side.passes), side.runs) for side in (pair.base, pair.new))
        if change < 0:
            regressed.append((pair, statistics.is_beyond_chance(base, new, tried)))
        else:
            fixed.append((pair, statistics.is_beyond_chance(new, base, tried)))
    return regressed, fixed


def _changed_case(pair: Pair, beyond_chance: bool) -> Json:
    regressed = pair.new.rate < pair.base.rate
    better, worse = (pair.base, pair.new) if regressed else (pair.new, pair.base)
    failure = worse.failures[0]
    shared = {name: score for name, score in failure.scores.items() if name in pair.evaluators}
    sides = [_case_side(better, better.passes[0]), _case_side(worse, failure)]
    return {
        "case_id": pair.case_id,
        "beyond_chance": beyond_chance,
        "base": sides[not regressed],
        "new": sides[regressed],
        "reasons": short_reasons(failure._replace(scores=shared)),
    }


def _case_side(tally: Tally, run: Result) -> Json:
    counts = {"passed": len(tally.passes), "runs": tally.runs}
    return counts | {"run_id": run.run_id, "repetition": run.repetition}


def _change(pairs: Sequence[Pair], figure: Callable[[Result], float | None]) -> Json | None:
    before, after = [], []
    for _, _, base, new in pairs:
        old = [value for run in base.passes + base.failures if (value := figure(run)) is not None]
        now = [value for run in new.passes + new.failures if (value := figure(run)) is not None]
        if old and now:
            before.append(sum(old) / len(old))
            after.append(sum(now) / len(now))
    if not before:
        return None
    changes = [now - old for old, now in zip(before, after, strict=True)]
    difference = statistics.mean_interval(changes)._asdict() if len(changes) > 1 else None
    return {
        "base": mean(before),
        "new": mean(after),
        "difference": difference,
        "cases": len(changes),
    }


def _left_out(pairing: Pairing) -> Json:
    base_runs, new_runs = pairing.unknown_runs()
    return {
        "cases": [
            {"reason": reason, "cases": len(ids), "case_ids": ids[:_LISTED_IDS]}
            for reason in _LEFT_OUT
            if (ids := pairing.left_out.get(reason))
        ],
        "evaluators": [
            {"name": name, "missing_from": side, "cases": cases}
            for (name, side), cases in sorted(pairing.one_sided.items())
        ],
        "base_runs": base_runs,
        "new_runs": new_runs,
    }


def _left_out_notes(left_out: Json, base_id: str) -> Iterator[str]:
    for each in left_out["cases"]:
        cases, ids = counted(each["cases"], "case"), some(each["case_ids"], each["cases"])
        note = f"Left out {cases} {_LEFT_OUT[each['reason']]}: {ids}."
        if each["reason"] == "changed":
            note += f" Where only the checks changed, `evalkit evaluate {base_id}` mends that."
        yield note
    for each in left_out["evaluators"]:
        cases, why = counted(each["cases"], "case"), _ONE_SIDED[each["missing_from"]]
        yield f"Left out the evaluator {each['name']} on {cases}, since {why}."


def _judge_differs(base: Side, new: Side, pairs: Sequence[Pair]) -> bool:
    if not base.judge or not new.judge or _judge_text(base.judge) == _judge_text(new.judge):
        return False
    return any(
        name in pair.evaluators and isinstance(score, Scored) and score.judge
        for pair in pairs
        for run in base.runs[pair.case_id] + new.runs[pair.case_id]
        for name, score in run.scores.items()
    )


def _judge_text(judge: Json) -> str:
    effort = f" with {judge['effort']} effort" if judge.get("effort") else ""
    return f"{judge.get('model')}{effort} at {str(judge.get('base_url')).rstrip('/')}"


def _cautions(found: Json, base: Side, new: Side) -> Iterator[str]:
    if base.id == new.id:
        yield "Both sides are the same experiment."
    if found["judge_differs"] and base.judge and new.judge:
        yield (
            f"The judge differed: {_judge_text(base.judge)}, then {_judge_text(new.judge)}. The "
            "difference may be the judge's; score both with one judge by `evalkit evaluate`."
        )
    for side in (base, new):
        if stale := sum(run.stale for run in side.results):
            yield f"{side.id} has {counted(stale, 'stale run')}, scored before all spans arrived."
