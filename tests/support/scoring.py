"""Scores one run with little ceremony."""

import asyncio

from evalkit.evaluators.config import check_evaluators
from evalkit.evaluators.scoring import Case, Run, Scorer

EVERYTHING = {"trajectory": True, "artifacts": True, "workspace": True}


def score_all(config, answer="Done.", *, case=None, expected=None, provides=EVERYTHING, **given):
    """`given` holds fields of the run, and arguments of the Scorer and of its `score`."""
    assert check_evaluators(config) == []
    parts = {name: given.pop(name) for name in ("python", "remote", "judge") if name in given}
    options = {n: given.pop(n) for n in ("missing_evidence", "keep", "run_id") if n in given}
    case = case or Case("late", {"question": "Where is A-1?"}, expected)

    async def scoring():
        async with Scorer(provides, **parts) as scorer:
            return await scorer.score(config, case, Run(answer, **given), **options)

    return asyncio.run(scoring())


def score(config, answer="Done.", **given):
    (only,) = score_all(config, answer, **given).values()
    return only
