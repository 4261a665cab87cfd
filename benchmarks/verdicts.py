"""Coverage, false verdicts and power, by simulation: python -m benchmarks.verdicts"""

from tests.support.simulations import POPULATIONS, SIZES, compared, rate_coverage, unchanged

TRIALS = 4000
KINDS = [(0.5, 0.95), (0.3, 0.6), (0.2, 0.225)]
"""The share and pass rate of easy, middling and hard cases: 70% in all."""


def improved(gain):
    """The new agent mends the same share of every kind's failures."""
    return [(share, rate, rate + (1 - rate) * gain / 0.3) for share, rate in KINDS]


def row(cases, repetitions):
    def on(population):
        return compared(population, cases, (repetitions, repetitions), TRIALS)

    populations = POPULATIONS.values()
    return [
        min(rate_coverage(each, cases, repetitions, TRIALS) for each in populations),
        min(on(each)[0] for each in populations),
        max(sum(on(unchanged(each))[1:]) for each in populations),
        *(on(improved(gain))[1] for gain in (0.05, 0.1, 0.2)),
    ]


def main():
    print("cases, repetitions, coverage of rates, of differences, false verdicts, +5, +10, +20")
    for size in sorted([*SIZES, (100, 1), (100, 5), (1000, 1)]):
        print(*size, *(f"{share:.1%}" for share in row(*size)), sep=" | ")


if __name__ == "__main__":
    main()
