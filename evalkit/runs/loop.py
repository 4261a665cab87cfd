"""The run loop. Between SDK, local and server runs only the `Agent` and the `Store` differ."""

import asyncio
import math
import time
from collections import deque
from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Protocol

from evalkit.domain import times, trajectories
from evalkit.domain.cases import Case
from evalkit.domain.errors import EvalkitError, Invalid
from evalkit.domain.runs import Run, Slot
from evalkit.domain.scores import judge_usages
from evalkit.evaluators.scoring import Scorer
from evalkit.runs import settling
from evalkit.runs.batches import MAX_BATCH, Batches
from evalkit.runs.grading import MAX_IN_HAND, Grader
from evalkit.runs.store import Store

CONCURRENCY = 10
TIMEOUT = 1800.0
HEARTBEAT_SECONDS = 2.0
MAX_CONCURRENCY = 1000
INTERRUPTED, CANCELLED = "its process was told to stop", "it was cancelled"
CAPPED = "it reached its spending cap"

_LINGER, _JOURNAL_LINGER = 0.005, 0.05
_MAX_LEAD = 0.5
"""Seconds that the journal may be ahead of the server: what resuming elsewhere could repeat."""
_SCORING_GRACE, _STORING_GRACE = 2.0, 10.0
"""Seconds that a stopping loop allows."""


class Agent(Protocol):
    async def invoke(self, case: Case, run: Run, seconds: float | None) -> None:
        """Run the agent once, for at most `seconds`, and fill in `run`, whose `fail` reports a
        fault. An exception stops the experiment.
        """

    async def leave(self, stop_reason: str) -> None:
        """The attempt is ending, and any `invoke` that was under way has been cancelled."""

    async def flush(self) -> str:
        """Deliver this process's spans. Returns why some were lost; empty if none were."""


Fetch = Callable[[Run], Awaitable[None]]
"""Reads again what a recorded run left on its harness."""


class Journal(Protocol):
    def keep(self, run: Run, alone: bool) -> bool:
        """Whether resuming will now find this run if the process is killed before it is stored.

        With `alone`, every earlier run is stored and may be forgotten.
        """


class Interrupted(Exception):
    """Raised by an `Agent` in place of KeyboardInterrupt, which would tear down the event loop."""


@dataclass(frozen=True)
class Limits:
    concurrency: int
    timeout: float | None
    """Seconds, for a case that sets none."""
    max_cost: float | None = None
    """Of the agent and the judge together. Runs under way when it is reached still finish."""
    trace_timeout: float = settling.TRACE_TIMEOUT

    def __post_init__(self) -> None:
        check_amount("concurrency", self.concurrency, whole=True, most=MAX_CONCURRENCY)
        for name in ("timeout", "max_cost", "trace_timeout"):
            check_amount(name, getattr(self, name))


def check_amount(name: str, value: object, whole: bool = False, most: float = math.inf) -> None:
    fits = isinstance(value, int if whole else int | float) and 0 < value <= most
    if value is not None and (not fits or isinstance(value, bool) or value == math.inf):
        upper = "" if most == math.inf else f" and up to {most:,}"
        raise Invalid(f"{name} must be a {'whole ' * whole}number above 0{upper}, not {value!r}")


def time_is_up(seconds: float | None) -> str:
    return f"it did not finish within {seconds:g} s"


class RunLoop:
    """Carries out one attempt, by `run` or `rescore`, each of which returns why it stopped early.

    A worker starts its next run only once the last is on the server or in the journal, so a killed
    process repeats none that had finished. Scoring goes on beside the workers. Cancelling keeps the
    runs that have ended, and leaves the experiment interrupted.
    """

    def __init__(
        self,
        store: Store,
        scorer: Scorer,
        cases: Iterable[Case],
        limits: Limits,
        on_scored: Callable[[Run], None] = lambda run: None,
        journal: Journal | None = None,
    ) -> None:
        self._journal = journal
        self._unstored: dict[Slot, float] = {}
        """When each ended, oldest first."""
        self._store, self._limits, self._on_scored = store, limits, on_scored
        self._cases = {case.id: case for case in cases}
        self._grader = Grader(store, scorer, self._cases, limits.trace_timeout, self._count)
        growth = (_JOURNAL_LINGER, MAX_BATCH) if journal else (_LINGER, limits.concurrency)
        self._ended: Batches[Run, None] = Batches(self._store_ended, *growth)
        self._agent: Agent | None = None
        self._workers: set[asyncio.Task[None]] = set()
        self._storing: set[asyncio.Task[None]] = set()
        self._grading: set[asyncio.Task[None]] = set()
        self._over = asyncio.Event()
        self._fault: BaseException | None = None
        self._stop_reason = ""
        self._spent = 0.0
        self._costs: dict[str, float] = {}

    async def run(
        self,
        agent: Agent,
        missing: Iterable[Slot],
        unsettled: Sequence[Slot] = (),
        spent: float = 0,
    ) -> str:
        """Run the `missing` slots. `unsettled` ones hold a run with no verdict on its pinned case,
        and are scored again or, where that cannot help, run again. `spent` counts towards the cap.
        """
        self._agent, self._spent = agent, spent
        return await self._supervise(self._run(agent, deque(missing), unsettled))

    async def rescore(self, slots: Sequence[Slot], *, refetch: bool, fetch: Fetch | None) -> str:
        """Score recorded runs again, with `refetch` on the spans that the server now holds."""
        return await self._supervise(self._rescore(slots, refetch, fetch))

    async def _run(self, agent: Agent, queue: deque[Slot], unsettled: Sequence[Slot]) -> None:
        async for runs in self._recorded(unsettled):
            for run, held in zip(runs, await settling.spans_held(self._store, runs), strict=True):
                if settling.must_run_again(run, held):
                    queue.append(run.slot)
                    continue
                self._costs[run.run_id] = _cost(run)
                read = run.scores is None or (run.outcome == "incomplete" and held > run.spans)
                same = not read and run.case_hash == self._cases[run.case_id].content_hash()
                keep = run.scores if same else None
                self._spawn(self._grader.grade(run, read=read, keep=keep), self._grading)
        if self._limits.max_cost is not None:
            self._hurry()
        count = min(self._limits.concurrency, len(queue))
        await _all([self._spawn(self._work(agent, queue), self._workers) for _ in range(count)])
        self._hurry()
        await _all(self._grading)
        await self._flush()
        for run in await self._grader.grown():
            self._spawn(self._grader.grade(run), self._grading)
        await _all(self._grading)

    async def _rescore(self, slots: Sequence[Slot], refetch: bool, fetch: Fetch | None) -> None:
        fetching = asyncio.Semaphore(self._limits.concurrency)

        async def grade(run: Run) -> None:
            if fetch:
                async with fetching:
                    await fetch(run)
            await self._grader.grade(run, read=refetch or run.scores is None)

        self._grader.hurry()
        async for runs in self._recorded(slots):
            for run in runs:
                self._spawn(grade(run), self._grading)
        await _all(self._grading)

    async def _recorded(self, slots: Sequence[Slot]) -> AsyncIterator[list[Run]]:
        done = 0
        while done < len(slots):
            while len(self._grading) >= MAX_IN_HAND:
                await asyncio.wait(self._grading, return_when=asyncio.FIRST_COMPLETED)
            runs = await self._store.read_runs(slots[done : done + MAX_BATCH])
            done += len(runs)
            yield runs

    async def _work(self, agent: Agent, queue: deque[Slot]) -> None:
        cap = self._limits.max_cost
        while queue and not self._over.is_set():
            if cap is not None and self._spent >= cap:
                self._stop_reason = f"{CAPPED} of ${cap:g}"
                return
            run = Run(*queue.popleft())
            await self._invoke(agent, run)
            if self._over.is_set():
                return  # The agent swallowed our cancellation, so this is no fair result.
            kept = self._journal and self._journal.keep(run, alone=not self._unstored)
            self._unstored[run.slot] = now = time.monotonic()
            stored = self._spawn(self._ended.call(run), self._storing)
            graded = self._spawn(self._grade_once(stored, run), self._grading)
            if not kept or now - next(iter(self._unstored.values())) > _MAX_LEAD:
                await asyncio.wait([stored])
            if cap is not None and run.traced and run.spans_from_elsewhere:
                # Waiting for it to settle would cost every run the exporters' delay.
                await asyncio.wait([stored])
                early = await self._grader.so_far(run)
                if run.run_id not in self._costs:
                    self._spend(early)
            elif cap is not None:
                await asyncio.wait([graded])

    async def _invoke(self, agent: Agent, run: Run) -> None:
        case = self._cases[run.case_id]
        run.started_at, began = times.to_iso(time.time_ns()), time.monotonic()
        await agent.invoke(case, run, case.timeout or self._limits.timeout)
        run.duration_seconds = run.duration_seconds or time.monotonic() - began

    async def _grade_once(self, stored: asyncio.Task[None], run: Run) -> None:
        await asyncio.shield(stored)
        await self._grader.grade(run)

    async def _store_ended(self, runs: list[Run]) -> list[None]:
        stored, _ = await asyncio.gather(self._grader.record(runs), self._flush())
        for run in runs:
            del self._unstored[run.slot]
        return stored

    async def _flush(self) -> None:
        if self._agent and (problem := await self._agent.flush()):
            self._grader.export_problem = problem

    def _hurry(self) -> None:
        self._ended.hurry()
        self._grader.hurry()

    def _count(self, run: Run) -> None:
        if self._limits.max_cost is not None:
            self._spend(run)
        self._on_scored(run)

    def _spend(self, run: Run) -> None:
        cost = _cost(run)
        self._spent += cost - self._costs.get(run.run_id, 0)
        self._costs[run.run_id] = cost

    async def _heartbeat(self) -> None:
        while True:
            await asyncio.sleep(HEARTBEAT_SECONDS)
            if (await self._store.record([]))["cancelled"]:
                self._stop_reason = CANCELLED
                self._over.set()

    def _spawn(
        self, work: Coroutine[Any, Any, None], group: set[asyncio.Task[None]]
    ) -> asyncio.Task[None]:
        def ended(task: asyncio.Task[None]) -> None:
            group.discard(task)
            if not task.cancelled() and (error := task.exception()):
                self._fault = self._fault or error
                self._over.set()

        task = asyncio.create_task(work)
        group.add(task)
        task.add_done_callback(ended)
        return task

    async def _supervise(self, work: Coroutine[Any, Any, None]) -> str:
        own: set[asyncio.Task[None]] = set()
        self._spawn(work, own).add_done_callback(lambda _: self._over.set())
        self._spawn(self._heartbeat(), own)
        try:
            await self._over.wait()
        except asyncio.CancelledError as cancelled:
            self._fault = cancelled
            self._over.set()
        if self._fault:
            stopped = isinstance(self._fault, asyncio.CancelledError | Interrupted)
            self._stop_reason = INTERRUPTED if stopped else str(self._fault)
        try:
            await self._wind_down(own)
        finally:
            for task in (*self._storing, *self._grading):
                task.cancel()
            self._ended.close()
            self._grader.close()
        if self._fault:
            with suppress(EvalkitError, TimeoutError):
                await asyncio.wait_for(self._store.finish(self._stop_reason), _SCORING_GRACE)
            raise self._fault
        await self._store.finish(self._stop_reason)
        return self._stop_reason

    async def _wind_down(self, own: set[asyncio.Task[None]]) -> None:
        """A run that is stored but not scored in time is scored on resuming."""
        for task in (*own, *self._workers):
            task.cancel()
        self._hurry()
        await _all(self._workers | self._storing, _STORING_GRACE)
        if self._agent:
            await self._agent.leave(self._stop_reason)
        await _all(self._grading, _SCORING_GRACE)


async def _all(tasks: Iterable[asyncio.Task[None]], seconds: float | None = None) -> None:
    if waiting := list(tasks):
        await asyncio.wait(waiting, timeout=seconds)


def _cost(run: Run) -> float:
    """What is known of it, for the agent and the judge."""
    agent = trajectories.totals(run.trajectory).cost_usd if run.trajectory else None
    return (agent or 0) + sum(usage.cost_usd or 0 for usage in judge_usages(run.scores or {}))
