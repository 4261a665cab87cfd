"""Simulated agents whose true pass rates are known, for the tests and the figures in the docs."""

import numpy

from evalkit.domain.statistics import paired_difference, pass_rate

SIZES = [(cases, repetitions) for cases in (10, 30, 200) for repetitions in (1, 5)]

# A population lists kinds of case: its share, and the chance of a pass before and after a change.
POPULATIONS = {
    "coin flips": [(1, 0.5, 0.5)],
    "always passes": [(1, 1, 1)],
    "always fails, then always passes": [(1, 0, 1)],
    "nearly perfect": [(1, 0.97, 0.99)],
    "never varies": [(0.7, 1, 1), (0.2, 0, 0), (0.1, 1, 0)],
    "flaky, with a few hopeless cases": [(0.8, 0.9, 0.9), (0.2, 0, 0.1)],
    "steady, with rare hopeless cases": [(0.92, 0.97, 0.97), (0.08, 0, 0)],
    "a small gain, with rare breakage": [(0.9, 0.8, 0.9), (0.1, 1, 0)],
    "easy, middling and hard": [(0.5, 0.95, 0.98), (0.3, 0.6, 0.8), (0.2, 0.1, 0.3)],
}


def unchanged(population):
    return [(share, before, before) for share, before, _ in population]


def _passes(population, cases, repetitions, trials):
    """For each side, the passes of each case in each trial, on cases drawn afresh."""
    chance = numpy.random.default_rng(7)
    shares, *sides = numpy.array(population, float).T
    kinds = chance.choice(len(shares), (trials, cases), p=shares)
    return [chance.binomial(n, side[kinds]) for n, side in zip(repetitions, sides, strict=True)]


def rate_coverage(population, cases, repetitions, trials):
    """How often the pass rate's interval holds the true rate before the change."""
    truth = sum(share * before for share, before, _ in population)
    passes, _ = _passes(population, cases, (repetitions, repetitions), trials)
    intervals = (pass_rate([(passed, repetitions) for passed in row]) for row in passes.tolist())
    return sum(low <= truth <= high for _, low, high in intervals) / trials


def compared(population, cases, repetitions, trials):
    """How often the difference's interval holds the true one, and how often it says "better" and
    "worse". `repetitions` are each side's."""
    truth = sum(share * (after - before) for share, before, after in population)
    base, new = _passes(population, cases, repetitions, trials)
    changes = new / repetitions[1] - base / repetitions[0]
    _, low, high = numpy.array([paired_difference(row) for row in changes.tolist()]).T
    return ((low <= truth) & (truth <= high)).mean(), (low > 0).mean(), (high < 0).mean()
