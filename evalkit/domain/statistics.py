"""Intervals for pass rates and their differences, and the distributions behind them."""

import math
from bisect import bisect_left
from collections import Counter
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

    Each case is one cluster. With one run a case, or repetitions that always agree, this is
    Clopper and Pearson's exact interval. None when no run counts.
    """
    alike = Counter(case for case in cases if case[1])
    if not alike:
        return None
    passes, runs = (sum(case[i] * count for case, count in alike.items()) for i in (0, 1))
    failures = Counter({(counted - passed, counted): n for (passed, counted), n in alike.items()})
    return Interval(passes / runs, _lower_bound(alike), 1 - _lower_bound(failures))


def _lower_bound(alike: Counter[tuple[int, int]]) -> float:
    """Gaffke's bound: a low quantile of the rate when the cases, and one more that always fails,
    are given random weights. We take it from the beta distribution of the same mean and variance.

    The extra case stands for those not seen yet. Without it, repetitions of a few easy cases would
    seem to rule out hard ones.
    """
    passes = sum(passed * count for (passed, _), count in alike.items())
    if not passes:
        return 0.0
    cases, runs = alike.total(), sum(counted * count for (_, counted), count in alike.items())
    extra = runs / cases
    rate = passes / (runs + extra)
    squares = sum((passed - rate * counted) ** 2 * n for (passed, counted), n in alike.items())
    spread = (squares + (rate * extra) ** 2) / (runs + extra) ** 2 * (cases + 1) / (cases + 2)
    # However well the cases agree, they tell no more than as many unrelated runs would.
    size = min(max(rate * (1 - rate) / spread - 1, 1), runs + extra)
    return beta_quantile(_TAIL, size * rate, size * (1 - rate))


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


@lru_cache(maxsize=4096)
def is_beyond_chance(better: tuple[int, int], worse: tuple[int, int], tried: int) -> bool:
    """Whether one case's two (passed, counted) differ, by Fisher's exact test. Bonferroni's
    correction allows for having `tried` it on that many cases."""
    (passed, runs), (other_passed, other_runs) = better, worse
    passes = passed + other_passed
    ways = sum(
        math.comb(runs, n) * math.comb(other_runs, passes - n)
        for n in range(passed, min(runs, passes) + 1)
    )
    return ways / math.comb(runs + other_runs, passes) <= _TAIL / tried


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
    """By Newton's method, halving the bracket wherever a step would leave it."""
    low, high, x = 0.0, 1.0, a / (a + b)
    for _ in range(100):
        excess = beta_cdf(x, a, b) - probability
        low, high = (x, high) if excess < 0 else (low, x)
        density = _beta_kernel(x, a, b) / (x * (1 - x))
        step = excess / density if density else 1
        if abs(step) < 1e-13 or high - low < 1e-13:
            break
        x = x - step if low < x - step < high else (low + high) / 2
    return x


def _beta_kernel(x: float, a: float, b: float) -> float:
    log_beta = math.lgamma(a) + math.lgamma(b) - math.lgamma(a + b)
    return math.exp(a * math.log(x) + b * math.log1p(-x) - log_beta)


def beta_cdf(x: float, a: float, b: float) -> float:
    """For 0 < x < 1, by the continued fraction of https://dlmf.nist.gov/8.17#E22."""
    if x > (a + 1) / (a + b + 2):
        return 1 - beta_cdf(1 - x, b, a)
    fraction, above, below = 1.0, 1.0, 0.0
    for step in range(1, 10_000):
        m = step // 2
        top = -(a + m) * (a + b + m) if step % 2 else m * (b - m)
        term = top * x / ((a + step - 1) * (a + step))
        above, below = 1 + term / above, 1 / (1 + term * below)
        fraction *= above * below
        if abs(above * below - 1) < 1e-13:
            break
    return _beta_kernel(x, a, b) / a / fraction
