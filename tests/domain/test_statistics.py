import itertools
import math
from collections import Counter

import numpy
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from statsmodels.stats.inter_rater import cohens_kappa
from statsmodels.stats.proportion import proportion_confint

from evalkit.domain import statistics
from evalkit.domain.statistics import paired_difference, pass_rate, percentile
from tests.support.simulations import POPULATIONS, SIZES, compared, rate_coverage, unchanged

tallies = st.integers(1, 8).flatmap(lambda runs: st.tuples(st.integers(0, runs), st.just(runs)))


@pytest.mark.parametrize("runs", [1, 2, 10, 200, 50_000])
def test_one_run_a_case_gives_the_exact_binomial_interval(runs):
    for passed in {0, 1, runs // 3, runs - 1, runs}:
        cases = [(int(index < passed), 1) for index in range(runs)]
        exact = proportion_confint(passed, runs, method="beta")
        assert pass_rate(cases) == pytest.approx((passed / runs, *exact), abs=1e-8)


def test_repeated_cases_give_the_bounds_of_random_weighting():
    passes = [5] * 14 + [4] * 6 + [3, 3, 2, 2, 1, 1, 0, 0, 0, 0]
    weights = stats.dirichlet.rvs(numpy.ones(31), 100_000, random_state=7)
    low, high = (
        numpy.quantile(weights @ [*passes, extra] / 5, share)
        for extra, share in ((0, 0.025), (5, 0.975))
    )
    assert pass_rate([(n, 5) for n in passes])[1:] == pytest.approx((low, high), abs=0.005)


def test_repetitions_that_always_agree_add_no_certainty():
    assert pass_rate([(20, 20)] * 10) == pytest.approx(pass_rate([(1, 1)] * 10))
    repeated = pass_rate([(20, 20)] * 7 + [(0, 20)] * 3)
    assert repeated == pytest.approx(pass_rate([(1, 1)] * 7 + [(0, 1)] * 3))


def test_repetitions_that_vary_narrow_the_interval():
    once, repeated = pass_rate([(1, 1), (0, 1)] * 10), pass_rate([(4, 10), (6, 10)] * 10)
    assert repeated.high - repeated.low < (once.high - once.low) / 2


def test_one_more_failure_never_raises_the_lower_bound():
    lows = [pass_rate([(4, 5)] * n + [(5, 5)] * (30 - n)).low for n in range(31)]
    assert lows == sorted(lows, reverse=True)


@given(st.lists(tallies, min_size=1, max_size=40))
def test_a_rate_lies_in_its_interval_whatever_the_repetitions(cases):
    value, low, high = pass_rate(cases)
    assert 0 <= low <= value <= high <= 1 and low < high


def test_no_counted_run_gives_no_rate():
    assert pass_rate([(0, 0)]) is None


@given(st.lists(st.tuples(tallies, tallies), min_size=1, max_size=40))
def test_a_difference_is_students_with_two_cases_added(pairs):
    changes = [new[0] / new[1] - base[0] / base[1] for base, new in pairs]
    wanted = stats.ttest_1samp([*changes, 1, -1], 0).confidence_interval()
    value, low, high = paired_difference(changes)
    assert (value, low, high) == pytest.approx(
        (numpy.mean(changes), *numpy.clip(wanted, -1, 1)), abs=1e-8
    )
    assert low <= value <= high
    assert paired_difference([-c for c in changes]) == pytest.approx((-value, -high, -low))


@pytest.mark.parametrize(("cases", "repetitions"), SIZES)
def test_simulated_intervals_cover_the_truth(cases, repetitions):
    for name, population in POPULATIONS.items():
        assert rate_coverage(population, cases, repetitions, 1000) >= 0.93, name
        assert compared(population, cases, (repetitions,) * 2, 1000)[0] >= 0.93, name


@pytest.mark.parametrize("cases", [10, 30, 200])
@pytest.mark.parametrize("repetitions", [(1, 1), (5, 5), (1, 20)])
def test_identical_agents_are_seldom_called_different(cases, repetitions):
    for name, population in POPULATIONS.items():
        _, better, worse = compared(unchanged(population), cases, repetitions, 2000)
        assert better + worse <= 0.06, name


@pytest.mark.parametrize("cases", [10, 30, 200])
def test_coverage_holds_at_its_worst_where_changes_are_rare_and_all_one_way(cases):
    intervals = [paired_difference([1] * n + [0] * (cases - n)) for n in range(cases + 1)]
    _, low, high = numpy.array(intervals).T
    truths = numpy.linspace(0, 1, 2001)[:, None]
    chances = stats.binom.pmf(range(cases + 1), cases, truths)
    assert (chances * ((low <= truths) & (truths <= high))).sum(axis=1).min() >= 0.93


@pytest.mark.parametrize(("before", "after"), [(0.7, 0.8), (0.5, 0.8), (0.9, 0.8)])
def test_the_advised_size_gives_a_verdict_about_four_times_in_five(before, after):
    population, within = [(1, before, after)], before * (1 - before) + after * (1 - after)
    cases = statistics.cases_needed(after - before, within)
    assert sum(compared(population, cases, (1, 1), 1000)[1:]) == pytest.approx(0.8, abs=0.05)
    repetitions = statistics.repetitions_needed(after - before, 0, within, cases // 3)
    assert sum(compared(population, cases // 3, (repetitions,) * 2, 1000)[1:]) >= 0.75


def test_no_number_of_repetitions_makes_up_for_too_few_cases():
    assert statistics.repetitions_needed(0.1, 0, 0.5, cases=10) is None


def test_one_cases_change_is_judged_as_fishers_test_would():
    for passed, other, tried in itertools.product(range(11), range(8), (1, 9)):
        table = [[passed, 10 - passed], [other, 7 - other]]
        wanted = stats.fisher_exact(table, alternative="greater").pvalue <= 0.025 / tried
        assert statistics.is_beyond_chance((passed, 10), (other, 7), tried) == wanted


@pytest.mark.parametrize("k", [1, 2, 5])
def test_pass_k_estimates_are_unbiased(k):
    chances = stats.binom.pmf(range(6), 5, 0.6)
    at_k, all_k = (
        sum(chance * estimate(passed, 5, k) for passed, chance in enumerate(chances))
        for estimate in (statistics.pass_at_k, statistics.pass_all_k)
    )
    assert (at_k, all_k) == pytest.approx((1 - 0.4**k, 0.6**k))
    draws = Counter(map(sum, itertools.combinations([1, 1, 1, 0, 0], k)))
    assert statistics.pass_all_k(3, 5, k) == draws[k] / math.comb(5, k)


@pytest.mark.parametrize("cells", [(20, 15, 5, 10), (9, 0, 1, 0), (0, 0, 3, 4), (4, 4, 0, 0)])
@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_kappa_agrees_with_statsmodels(cells):
    both, neither, first, second = cells
    wanted = cohens_kappa([[both, first], [second, neither]], return_results=False)
    assert statistics.kappa(*cells) == pytest.approx(wanted)


def test_kappa_is_undefined_when_every_verdict_is_the_same():
    assert statistics.kappa(7, 0, 0, 0) is None


def test_means_and_quantiles_agree_with_scipy():
    values = [0.3, -1.2, 4.5, 2.0, 0.7]
    wanted = stats.ttest_1samp(values, 0).confidence_interval()
    assert statistics.mean_interval(values)[1:] == pytest.approx(wanted)
    for freedom in (1, 9, 100_000, 1_000_000):
        wanted = stats.t.ppf(0.975, freedom)
        assert statistics.t_quantile(0.975, freedom) == pytest.approx(wanted, rel=1e-6)
    for a, b in itertools.product((0.2, 1, 7.5, 40_000), repeat=2):
        wanted = stats.beta.ppf(0.025, a, b)
        assert statistics.beta_quantile(0.025, a, b) == pytest.approx(wanted, abs=1e-8)
    assert [percentile(range(1, 21), share) for share in (0.5, 0.95)] == [10, 19]
