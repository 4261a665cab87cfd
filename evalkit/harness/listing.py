"""The runs that a harness lists itself, which include those that evalkit did not start."""

import asyncio
from collections.abc import Sequence

from evalkit.domain.jsontext import Json, storable
from evalkit.harness.client import Harness
from evalkit.harness.transport import Fault

MAX_LISTED = 10_000
SECONDS = 10

_AT_ONCE = 8


async def read_listing(harness: Harness, since: int | None, until: int | None) -> Json:
    """`{runs, problem}`. What was read before a fault or a limit is kept."""
    runs: dict[str, Json] = {}
    problem = ""
    try:
        async with asyncio.timeout(SECONDS):
            async for page in harness.runs(since, until):
                for run in page:
                    id = storable(run["run_id"])
                    runs[id] = {
                        "run_id": id,
                        "status": run["status"],
                        "created_at": run["created_at"],
                    }
                if len(runs) > MAX_LISTED:
                    problem = f"only {MAX_LISTED:,} of its runs were read; choose a shorter period"
                    break
    except Fault as fault:
        problem = str(fault)
    except TimeoutError:
        problem = f"it did not list them all within {SECONDS} s; choose a shorter period"
    return {"runs": list(runs.values())[:MAX_LISTED], "problem": problem}


async def read_runs(harness: Harness, ids: Sequence[str], trajectories: bool) -> list[Json]:
    """For each, `{answer, output, error, trajectory}`. A fault is given as its run's error."""
    slots = asyncio.Semaphore(_AT_ONCE)

    async def read(run_id: str) -> Json:
        run: Json = {"answer": "", "output": None, "error": "", "trajectory": None}
        async with slots:
            try:
                status = await harness.status(run_id)
                run |= {
                    key: status[key] for key in ("answer", "output", "error") if status.get(key)
                }
                if trajectories:
                    run["trajectory"] = await harness.trajectory(run_id)
            except Fault as fault:
                run["error"] = run["error"] or str(fault)
        return run

    return await asyncio.gather(*map(read, ids))
