"""Reading, comparing and gating experiments of 10,000 runs, through every interface."""

from benchmarks.common import Bench
from evalkit.client import pages
from evalkit.domain.scores import verdict
from tests.support.scripted import Scripted
from tests.support.trajectories import call, trajectory

METRICS = {"prompt_tokens": 900, "completion_tokens": 60, "cost_usd": 0.002}


def script(bench, cases, repetitions, rate):
    def run(number):
        passed = bench.random.random() < rate
        lookup = call("lookup_order", {"id": f"A-{number}"}, error=None if passed else "timeout")
        return {
            "duration_seconds": bench.random.random(),
            "trajectory": trajectory(lookup, "refund", metrics=METRICS),
            "scores": {
                "contains": verdict(passed, f'the answer lacks "{number} EUR": "Sorry"'),
                "tool_calls": verdict(True, "the calls match (in_order): lookup_order, refund"),
                "budget.tokens": verdict(True, "2,880 tokens, against a budget of 20,000"),
            },
        }

    return {f"case-{n}": [run(n) for _ in range(repetitions)] for n in range(cases)}


def measure(bench, cases, repetitions):
    scripted, size = Scripted(bench.api, "bench"), f"{cases:,} cases x {repetitions}"
    base, new = (scripted.record(script(bench, cases, repetitions, p)) for p in (0.75, 0.8))
    route, this = f"/api/experiments/{new}", {"experiment_id": new}
    assert bench.api.get(f"{route}/comparison", base=base)["cases"] == cases
    for row, work in {
        "API, scorecard": bench.get(f"{route}/scorecard"),
        "API, runs": bench.get(f"{route}/runs"),
        "API, comparison": bench.get(f"{route}/comparison", base=base),
        "evalkit summary": bench.command("summary", new),
        "evalkit compare": bench.command("compare", base, new),
        "evalkit gate": bench.command("gate", new, "--baseline", base, "--min-pass-rate", 0.2),
        "page, experiments": bench.page("/experiments"),
        "page, the experiment": bench.page(pages.experiment(new)),
        "page, the comparison": bench.page(pages.comparison(base, new)),
        "page, a run": bench.page(pages.run("bench", scripted.run_ids(new)[0])),
        "MCP, list_experiments": bench.tool("list_experiments"),
        "MCP, get_experiment": bench.tool("get_experiment", **this),
        "MCP, list_case_scores": bench.tool("list_case_scores", **this, outcomes=["failed"]),
        "MCP, compare_experiments": bench.tool("compare_experiments", **this, base=base),
    }.items():
        bench.time(f"{size}: {row}", work)


def main():
    with Bench(__doc__, repetitions=1) as bench:
        bench.api.post("/api/agents", {"name": "bench"})
        repetitions = bench.options.repetitions
        for runs in (20, bench.scaled(10_000)):
            measure(bench, max(runs // repetitions, 1), repetitions)


if __name__ == "__main__":
    main()
