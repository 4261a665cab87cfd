"""People's verdicts on runs, and how far the judge agrees with them."""

from collections import Counter, defaultdict
from collections.abc import Sequence

from evalkit.domain.errors import Invalid
from evalkit.domain.jsontext import Json
from evalkit.domain.scores import Scored, Scores, outcome
from evalkit.domain.statistics import kappa, pass_rate
from evalkit.domain.terminal import one_line

_MAX_DISAGREEMENTS = 1000
_CELLS = {
    (True, True): "both_passed",
    (False, False): "both_failed",
    (True, False): "only_judge_passed",
    (False, True): "only_person_passed",
}
"""By the judge's verdict and the person's."""


def find_subject(scores: Scores, evaluator: str, criterion: str) -> tuple[str, str]:
    """The evaluator and the criterion's whole text, from as much as a person typed."""
    if evaluator and evaluator not in scores:
        known = ", ".join(scores) or "none"
        raise Invalid(f'the run has no evaluator "{evaluator}"; it has {known}')
    if not criterion:
        return evaluator, ""
    criteria = [
        (name, each.text)
        for name, score in scores.items()
        if isinstance(score, Scored) and evaluator in ("", name)
        for each in score.criteria
    ]
    if not criteria:
        raise Invalid("no criterion was judged there; label the whole run or an evaluator")
    by_text = [each for each in criteria if each[1] == criterion]
    by_number = [each for number, each in enumerate(criteria, 1) if str(number) == criterion]
    by_part = [each for each in criteria if criterion.casefold() in each[1].casefold()]
    found = set(by_text or (by_number if criterion.isdigit() else by_part))
    if len(found) != 1:
        lines = [f"  {i}. {name}: {one_line(text)}" for i, (name, text) in enumerate(criteria, 1)]
        fault = "fits several criteria" if found else "is none of the run's criteria"
        raise Invalid("\n".join([f'"{criterion}" {fault}; give a number from these:', *lines]))
    return found.pop()


def judge_verdict(scores: Scores, evaluator: str, criterion: str) -> tuple[bool | None, str]:
    """What the judge says of a label's subject, and why."""
    if not evaluator:
        return _verdict_on_run(scores)
    score = scores.get(evaluator)
    if not isinstance(score, Scored):
        return None, ""
    if not criterion:
        return score.passed, score.reason
    return next(((c.passed, c.reason) for c in score.criteria if c.text == criterion), (None, ""))


def _verdict_on_run(scores: Scores) -> tuple[bool | None, str]:
    """A run that another check failed says nothing of the judge, which was not asked about that."""
    given = {name: score for name, score in scores.items() if isinstance(score, Scored)}
    judged = {name: score for name, score in given.items() if score.judge}
    failed = {name: score for name, score in given.items() if not score.passed}
    undecided = not failed and outcome(scores) != "passed"
    if not judged or undecided or failed.keys() - judged.keys():
        return None, ""
    return not failed, "\n".join(f"{n}: {score.reason}" for n, score in (failed or judged).items())


def agreement(labels: Sequence[Json]) -> Json:
    """The message Agreement, from Labels that are oldest first."""
    compared = [label for label in labels if label["judge_passed"] is not None]
    by_evaluator = defaultdict(list)
    for label in compared:
        by_evaluator[label["evaluator"]].append(label)
    differing = [label for label in compared if label["judge_passed"] != label["passed"]]
    return _figures(compared) | {
        "left_out": len(labels) - len(compared),
        "evaluators": [
            {"evaluator": name} | _figures(some) for name, some in sorted(by_evaluator.items())
        ],
        "disagreements": differing[::-1][:_MAX_DISAGREEMENTS],
    }


def _figures(labels: Sequence[Json]) -> Json:
    cells = Counter(_CELLS[label["judge_passed"], label["passed"]] for label in labels)
    confusion = {name: cells[name] for name in _CELLS.values()}
    # Labels on one case tend to agree or disagree together, so each case is a cluster.
    by_case = defaultdict(list)
    for label in labels:
        by_case[label["case_id"]].append(label["judge_passed"] == label["passed"])
    rate = pass_rate([(sum(agreed), len(agreed)) for agreed in by_case.values()])
    return {
        "labels": len(labels),
        "agreement": rate and rate._asdict(),
        "kappa": kappa(*confusion.values()),
        "confusion": confusion,
    }
