import random

import pytest

from evalkit.domain.statistics import pass_rate, percentile, t_quantile


@pytest.mark.parametrize(
    ("passed", "runs", "low", "high"),
    [(0, 10, 0, 0.308497), (10, 10, 0.691503, 1), (5, 10, 0.187086, 0.812914), (1, 1, 0.025, 1)],
)
def test_one_run_a_case_gives_the_exact_binomial_interval(passed, runs, low, high):
    cases = [(int(index < passed), 1) for index in range(runs)]
    assert pass_rate(cases) == pytest.approx((passed / runs, low, high), abs=1e-6)


def test_repetitions_that_always_agree_add_no_certainty():
    assert pass_rate([(20, 20)] * 10) == pytest.approx(pass_rate([(1, 1)] * 10))
    repeated = pass_rate([(20, 20)] * 7 + [(0, 20)] * 3)
    assert repeated == pytest.approx(pass_rate([(1, 1)] * 7 + [(0, 1)] * 3))


def test_repetitions_that_vary_narrow_the_interval():
    once, repeated = pass_rate([(1, 1), (0, 1)] * 10), pass_rate([(4, 10), (6, 10)] * 10)
    assert repeated.high - repeated.low < (once.high - once.low) / 2


def test_no_counted_run_gives_no_rate():
    assert pass_rate([(0, 0)]) is None


@pytest.mark.parametrize("cases", [3, 10, 30])
@pytest.mark.parametrize("shape", [(0.2, 0.2), (5, 5), (0.9, 0.1), (19, 1)])
def test_the_interval_covers_the_true_rate(cases, shape):
    chance, truth, covered = random.Random(7), shape[0] / sum(shape), 0
    for _ in range(200):
        rates = [chance.betavariate(*shape) for _ in range(cases)]
        interval = pass_rate([(sum(chance.random() < p for _ in range(5)), 5) for p in rates])
        covered += interval.low <= truth <= interval.high
    assert covered >= 0.93 * 200


def test_quantiles_match_the_tables():
    quantiles = [t_quantile(0.975, freedom) for freedom in (1, 9, 100_000)]
    assert quantiles == pytest.approx([12.7062, 2.26216, 1.95999], abs=1e-4)
    assert [percentile(range(1, 21), share) for share in (0.5, 0.95)] == [10, 19]
