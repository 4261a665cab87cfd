"""Intervals for pass rates and their differences, and the distributions behind them."""

import math
from bisect import bisect_left
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

_TAIL = 0.025
"""Each side's share of a 95% interval's error."""

_POWER = 0.8416
"""The normal quantile for four chances in five."""

_MOST_CASES, _MOST_REPETITIONS = 10_000_000, 100


class Interval(NamedTuple):
    value: float
    low: float
    high: float


def pass_rate(cases: Sequence[tuple[int, int]]) -> Interval | None:
    """The share of runs that passed and its 95% interval, from each case's (passed, counted).

    This is Korn and Graubard's interval: Clopper and Pearson's exact one, on the number of
    independent runs that would tell as much as these do. None when no run counts.
    """
    cases = [(passed, counted) for passed, counted in cases if counted]
    if not cases:
        return None
    rate = sum(passed for passed, _ in cases) / sum(counted for _, counted in cases)
    size = _effective_size(cases, rate)
    passes, failures = size * rate, size * (1 - rate)
    low = beta_quantile(_TAIL, passes, failures + 1) if rate > 0 else 0.0
    high = beta_quantile(1 - _TAIL, passes + 1, failures) if rate < 1 else 1.0
    return Interval(rate, low, high)


def _effective_size(cases: Sequence[tuple[int, int]], rate: float) -> float:
    """From one run a case, when repetitions always agree, to all runs, when they are unrelated."""
    runs = sum(counted for _, counted in cases)
    fewest = runs**2 / sum(counted**2 for _, counted in cases)
    if runs == len(cases) or len(cases) == 1 or rate in (0, 1):
        return fewest
    spread = sum((passed - rate * counted) ** 2 for passed, counted in cases)
    noise = spread / runs**2 * len(cases) / (len(cases) - 1)
    size = min(runs, rate * (1 - rate) / noise) if noise else runs
    # The variance is itself a guess from few cases.
    doubt = (t_quantile(1 - _TAIL, runs - 1) / t_quantile(1 - _TAIL, len(cases) - 1)) ** 2
    return max(fewest, size * doubt)


def mean(values: Sequence[float]) -> float:
    return math.fsum(values) / len(values)


def variance(values: Sequence[float]) -> float:
    """The unbiased estimate; 0 for one value."""
    centre = mean(values)
    return math.fsum([(value - centre) ** 2 for value in values]) / max(1, len(values) - 1)


def mean_interval(values: Sequence[float]) -> Interval:
    """Student's 95% interval, for two values or more."""
    centre, count = mean(values), len(values)
    margin = t_quantile(1 - _TAIL, count - 1) * math.sqrt(variance(values) / count)
    return Interval(centre, centre - margin, centre + margin)


def paired_difference(changes: Sequence[float]) -> Interval:
    """The mean of the cases' changes in pass rate, and its 95% interval.

    Student's interval alone has no width when all cases tie, and is too narrow whenever changes
    are rare. So, as in Bonett and Price's interval for paired proportions, it is taken with two
    cases added: one wholly fixed and one wholly regressed.
    """
    _, low, high = mean_interval([*changes, 1, -1])
    return Interval(round(mean(changes), 12) + 0.0, max(low, -1), min(high, 1))


def cases_needed(difference: float, spread: float) -> int:
    """For `paired_difference` to show `difference`, if changes have the variance `spread`."""
    return bisect_left(range(_MOST_CASES), True, 1, key=lambda n: _shows(difference, spread, n))


def repetitions_needed(difference: float, between: float, within: float, cases: int) -> int | None:
    """The same with these cases, whose changes have the variance `between + within / runs`."""
    counts = range(1, _MOST_REPETITIONS + 1)
    return next((n for n in counts if _shows(difference, between + within / n, cases)), None)


def _shows(difference: float, spread: float, cases: int) -> bool:
    """Whether the interval would leave out zero four times in five."""
    padded, total = cases + 2, cases * abs(difference)
    squares = (cases - 1) * spread + cases * difference**2 + 2 - total**2 / padded
    margin = t_quantile(1 - _TAIL, padded - 1) * math.sqrt(squares * padded / (padded - 1))
    return total > margin + _POWER * math.sqrt(cases * spread)


def pass_all_k(passed: int, runs: int, k: int) -> float:
    """The share of all choices of k of the runs in which each passed, which is unbiased."""
    return math.comb(passed, k) / math.comb(runs, k)


def pass_at_k(passed: int, runs: int, k: int) -> float:
    return 1 - pass_all_k(runs - passed, runs, k)


def kappa(both: int, neither: int, only_first: int, only_second: int) -> float | None:
    """Cohen's, for two raters' yes or no. None if chance alone would make them always agree."""
    apart = (both + only_first) * (neither + only_first)
    apart += (both + only_second) * (neither + only_second)
    return 2 * (both * neither - only_first * only_second) / apart if apart else None


def percentile(ordered: Sequence[float], share: float) -> float:
    """The smallest of the sorted values with at least `share` of them at or below it."""
    return ordered[max(0, math.ceil(share * len(ordered)) - 1)]


def t_quantile(probability: float, freedom: float) -> float:
    """Of Student's t, for a probability above one half."""
    x = beta_quantile(2 * (1 - probability), freedom / 2, 0.5)
    return math.sqrt(freedom * (1 - x) / x)


@lru_cache(maxsize=4096)
def beta_quantile(probability: float, a: float, b: float) -> float:
    low, high = 0.0, 1.0
    for _ in range(44):
        middle = (low + high) / 2
        low, high = (middle, high) if beta_cdf(middle, a, b) < probability else (low, middle)
    return (low + high) / 2


def beta_cdf(x: float, a: float, b: float) -> float:
    """For 0 < x < 1, by the continued fraction of https://dlmf.nist.gov/8.17#E22."""
    if x > (a + 1) / (a + b + 2):
        return 1 - beta_cdf(1 - x, b, a)
    log_beta = math.lgamma(a) + math.lgamma(b) - math.lgamma(a + b)
    front = math.exp(a * math.log(x) + b * math.log1p(-x) - log_beta) / a
    fraction, above, below = 1.0, 1.0, 0.0
    for step in range(1, 10_000):
        m = step // 2
        top = -(a + m) * (a + b + m) if step % 2 else m * (b - m)
        term = top * x / ((a + step - 1) * (a + step))
        above, below = 1 + term / above, 1 / (1 + term * below)
        fraction *= above * below
        if abs(above * below - 1) < 1e-13:
            break
    return front / fraction
