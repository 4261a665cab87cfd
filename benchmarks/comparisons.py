"""Comparing and gating large experiments: python -m benchmarks.comparisons [--postgresql]"""

import random
import subprocess
import sys
from pathlib import Path

from benchmarks.experiments import logged_in, median_seconds
from evalkit.domain.scores import verdict
from tests.support.scripted import Scripted
from tests.support.trajectories import call, trajectory

SHAPES = ((20, 1), (2000, 5), (10_000, 1))
METRICS = {"prompt_tokens": 900, "completion_tokens": 60, "cost_usd": 0.002}


def script(cases, repetitions, rate):
    chance = random.Random(rate)

    def run(number):
        passed = chance.random() < rate
        lookup = call("lookup_order", {"id": f"A-{number}"}, error=None if passed else "timeout")
        return {
            "duration_seconds": chance.random(),
            "trajectory": trajectory(lookup, "refund", metrics=METRICS),
            "scores": {
                "contains": verdict(passed, f'the answer lacks "{number} EUR": "Sorry"'),
                "tool_calls": verdict(True, "the calls match (in_order): lookup_order, refund"),
                "budget.tokens": verdict(True, "2,880 tokens, against a budget of 20,000"),
            },
        }

    return {f"case-{n}": [run(n) for _ in range(repetitions)] for n in range(cases)}


def measure(api, cases, repetitions):
    scripted = Scripted(api, "bench")
    base, new = (scripted.record(script(cases, repetitions, rate)) for rate in (0.75, 0.8))

    def ask():
        assert api.get(f"/api/experiments/{new}/comparison", base=base)["cases"] == cases

    def command(*arguments):
        evalkit = Path(sys.executable).with_name("evalkit")
        return lambda: subprocess.run([evalkit, *arguments], check=True, stdout=subprocess.DEVNULL)

    actions = {
        "GET comparison": ask,
        "evalkit compare": command("compare", base, new),
        "evalkit gate": command("gate", new, "--baseline", base, "--min-pass-rate", "0.5"),
        "evalkit summary": command("summary", new),
    }
    times = (f"{name} {median_seconds(action, 5):.2f} s" for name, action in actions.items())
    print(f"{cases:,} cases x {repetitions}: {', '.join(times)}")


def main():
    with logged_in(__doc__) as api:
        api.post("/api/agents", {"name": "bench"})
        for shape in SHAPES:
            measure(api, *shape)


if __name__ == "__main__":
    main()
