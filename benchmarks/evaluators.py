"""Scoring and checking configs, by CPU time: python -m benchmarks.evaluators"""

import asyncio
import time

from evalkit.domain.atif import read_atif
from evalkit.evaluators.config import check_evaluators
from evalkit.evaluators.scoring import Case, Run, Scorer
from tests.support.trajectories import call, trajectory

CONFIG = {
    "contains": ["40 EUR"],
    "tool_calls": [{"name": "lookup", "arguments": {"id": 1}}, "refund"],
    "forbidden_tools": ["delete_*"],
    "loops": True,
    "budget": {"tokens": 20000},
}


async def report(label, times, work):
    started = time.process_time()
    for _ in range(times):
        if asyncio.iscoroutine(result := work()):
            await result
    print(f"{label:<44}{(time.process_time() - started) / times * 1000:10.3f} ms")


async def main():
    scorer, case = Scorer({"trajectory": True}), Case("late", {})
    await report("check a config of five evaluators", 10_000, lambda: check_evaluators(CONFIG))
    answered = Run("40 EUR")
    await report("score contains", 10_000, lambda: scorer.score({"contains": "40"}, case, answered))
    for size in (3, 10_000):
        lookups = [call("lookup", {"id": n}) for n in range(size - 1)]
        metrics = {"prompt_tokens": 90, "completion_tokens": 10}
        document = trajectory(*lookups, "refund", metrics=metrics)
        run, times = Run("40 EUR", trajectory=read_atif(document)), 10_000 // size
        await report(f"read ATIF, {size:,} calls", times, lambda d=document: read_atif(d))
        label = f"score five evaluators, {size:,} calls"
        await report(label, times, lambda run=run: scorer.score(CONFIG, case, run))


if __name__ == "__main__":
    asyncio.run(main())
