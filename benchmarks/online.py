"""Online scoring's rate, and what it costs the API and an idle server."""

import statistics
import time

from benchmarks.common import Bench, timed
from benchmarks.workload import Workload
from tests.support.online import Watched

HEALTH = {"tool_errors": True, "loops": True, "not_contains": "sorry", "budget": {"steps": 20}}


def latencies(call, count):
    """Spaced out, as people's requests are."""
    return [time.sleep(0.01) or timed(call) * 1e3 for _ in range(count)]


def spread(times):
    p99 = statistics.quantiles(times, n=100, method="inclusive")[-1]
    return f"median {statistics.median(times):.1f} ms, 99th percentile {p99:.1f} ms"


def main():
    with Bench(__doc__) as bench:
        watched, runs = bench.agent(Watched), bench.scaled(3000)
        watched.set("health", HEALTH, settle_seconds=3600)
        for body in Workload(runs, seed=bench.options.seed).exports(512):
            watched.post(body).raise_for_status()
        if bench.wants("idle"):
            while bench.share_of_a_core(2) > 0.05:  # The collector compacts and indexes.
                pass
            print(f"idle, with runs settling: {bench.share_of_a_core(10):.2%} of a core")
        print(f"list 50 runs, at rest: {spread(latencies(watched.runs, 100))}")
        during = []

        def score():
            watched.set("health")
            while sum(watched.rules()["health"]["outcomes"].values()) < runs:
                during.extend(latencies(watched.runs, 10))

        bench.once(f"score {runs:,} runs", score, runs)
        print(f"list 50 runs, while scoring: {spread(during)}")


if __name__ == "__main__":
    main()
