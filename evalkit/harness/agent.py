"""The run loop's agent for local and server runs: a harness, which never starts a run twice.

A run is noted on the server before it is started, and again once the harness has named it. An
attempt that finds such a note follows that run, and does not start another.
"""

import asyncio
import time
from collections.abc import Awaitable, Callable, Iterable
from contextlib import ExitStack, suppress
from functools import partial

from msgspec.structs import replace

from evalkit.domain import times
from evalkit.domain.cases import Case
from evalkit.domain.errors import EvalkitError
from evalkit.domain.jsontext import Json
from evalkit.domain.runs import Run, Slot, Start
from evalkit.domain.transcript import shorten
from evalkit.harness.client import Harness
from evalkit.harness.collecting import Collector
from evalkit.harness.contract import ENDED
from evalkit.harness.transport import Fault, retried
from evalkit.runs.batches import MAX_BATCH, Batches
from evalkit.runs.loop import CANCELLED, INTERRUPTED, TIMEOUT, time_is_up
from evalkit.runs.store import Store

LEAST_PATIENCE, MOST_PATIENCE = 2.0, 60.0
"""Seconds for which a failing call is tried again: the run's time limit, within these bounds."""

_LINGER = 0.01
_LAST_CALLS = 5.0
"""Seconds allowed for each of the things that are done on leaving."""
_MAX_ERROR = 8_000
_FILES_WERE_AWAY = (
    "it failed across a restart of the server, when its files' URLs may not have worked"
)


async def until_ended(look: Callable[[], Awaitable[Json]], seconds: float) -> Json | None:
    """The run's last status; None if it was still going when the time was up.

    Looks come quickly at first, then four a second, and then a tenth of the time so far apart.
    """
    began = time.monotonic()
    while True:
        asked = time.monotonic() - began
        if (status := await look())["status"] in ENDED:
            return status
        if asked >= seconds:
            return None
        waited = time.monotonic() - began
        pause = min(0.03 + waited, max(0.25, waited / 10), 5)
        await asyncio.sleep(min(pause, max(0, seconds - waited)))


class HarnessAgent:
    def __init__(
        self, harness: Harness, store: Store, experiment: Json, starts: Iterable[Start] = ()
    ) -> None:
        """`starts` are those of the experiment's earlier attempts."""
        self._harness, self._store = harness, store
        self._experiment_id, setup = experiment["experiment_id"], experiment["setup"]
        self._model, self._accepts = setup["model"], setup["accepts"]
        # A server that stops leaves its runs going, for the next to follow. Ctrl-C does not.
        self._stop_on = [CANCELLED] if setup["driver"] == "server" else [CANCELLED, INTERRUPTED]
        self._serves_files = setup["driver"] == "server" and self._accepts["file_urls"]
        self._traced = experiment["trajectory_source"] == "otel"
        self._collector = Collector(harness, store, setup["provides"])
        self._earlier = {start.slot: start for start in starts}
        self._owners = {s.run_id: s.slot for s in self._earlier.values() if s.run_id}
        self._noted: Batches[Start, None] = Batches(self._note, _LINGER, setup["concurrency"])
        self._starting: set[asyncio.Task[Start]] = set()
        self._live: dict[Slot, Start] = {}
        self._down = self._leaving = False

    async def invoke(self, case: Case, run: Run, seconds: float | None) -> None:
        seconds = seconds or TIMEOUT
        patience = min(max(seconds, LEAST_PATIENCE), MOST_PATIENCE)
        run.model = self._model
        try:
            start = await self._reattach(run, patience)
            inherited = start is not None
            if not (start and start.run_id):
                # Shielded, so that a cancelled experiment still learns which run to stop.
                task = asyncio.create_task(self._start(case, run, start, seconds, patience))
                self._starting.add(task)
                task.add_done_callback(self._started)
                start = await asyncio.shield(task)
            await self._follow(start, run, seconds, patience, inherited)
            if inherited and run.status == "failed" and case.fixtures and self._serves_files:
                run.fail(f"{_FILES_WERE_AWAY}: {run.error}", "unreachable")
        except Fault as fault:
            run.fail(str(fault), "unreachable")
            await self._give_up([run.slot], min(patience, _LAST_CALLS))
        self._live.pop(run.slot, None)

    async def flush(self) -> str:
        return ""

    async def refetch(self, run: Run) -> None:
        if run.session_ids:
            await self._collector.collect(run, LEAST_PATIENCE, MOST_PATIENCE)

    async def leave(self, stop_reason: str) -> None:
        """End the attempt. Runs under way are stopped, or else left for the next to follow."""
        self._leaving = True
        if self._starting:
            await asyncio.wait(self._starting, timeout=_LAST_CALLS)
        for task in self._starting:
            task.cancel()
        self._noted.close()
        if stop_reason in self._stop_on:
            self._live |= {slot: s for slot, s in self._earlier.items() if s.run_id}
            await self._give_up(list(self._live), _LAST_CALLS)

    def _started(self, task: asyncio.Task[Start]) -> None:
        self._starting.discard(task)
        if not task.cancelled():
            task.exception()  # Nobody else reads it once `invoke` has been cancelled.

    async def _reattach(self, run: Run, patience: float) -> Start | None:
        """What an earlier attempt started in this slot; None if a new run is due."""
        start = self._earlier.get(run.slot)
        if start and start.resumed and await self._is_dropped(start.run_id, patience):
            del self._earlier[run.slot]
            return None
        self._earlier.pop(run.slot, None)
        if start and start.stopped:
            self._live[run.slot], run.run_id = start, start.run_id
            raise Fault("it was stopped before its time was up; resume to run it again")
        if start and not start.run_id and not self._accepts["idempotency_key"]:
            run.run_id = start.key
            raise Fault(
                "its driver stopped while starting it, so the harness may have run it; without "
                "accepts.idempotency_key it is not started again until you resume"
            )
        return start

    async def _is_dropped(self, run_id: str, patience: float) -> bool:
        try:
            status = await retried(partial(self._harness.status, run_id, patience), patience)
        except Fault as fault:
            return fault.answered in (404, 410)
        return bool(status["status"] == "cancelled")

    async def _start(
        self, case: Case, run: Run, start: Start | None, seconds: float, patience: float
    ) -> Start:
        request = await self._request(case, run, seconds)
        uploads = [] if self._accepts["file_urls"] else case.fixtures
        paths = [(fixture.key, await self._store.fixture_file(fixture)) for fixture in uploads]
        if start is None:
            start = Start(run.case_id, run.repetition, run.run_id, _now())
            await self._noted.call(start)
        run.run_id = key = start.key
        began, sent_at, in_doubt = time.monotonic(), "", False

        async def post() -> str:
            nonlocal sent_at
            with ExitStack() as stack:
                files = [(name, stack.enter_context(file.open("rb"))) for name, file in paths]
                sent_at = _now()
                return await self._harness.start(request, files, key, max(seconds, patience))

        def again(fault: Fault) -> bool:
            nonlocal in_doubt
            in_doubt |= not fault.untouched
            safe = fault.untouched or self._accepts["idempotency_key"]
            # A busy harness may take a whole run to make room. Once one has been down for
            # longer than our patience, the other runs try once each until it is back.
            patient = not self._down and time.monotonic() - began < patience
            return (
                fault.passing and safe and not self._leaving and (fault.answered == 429 or patient)
            )

        try:
            run_id = await retried(post, max(seconds, patience), again)
        except Fault as fault:
            self._down |= fault.passing and fault.untouched and fault.answered != 429
            if in_doubt:
                raise Fault(f"{fault}; the run may have started, so it was not repeated") from None
            raise
        self._down = False
        if self._owners.setdefault(run_id, run.slot) != run.slot:
            raise Fault(f'POST /runs gave the run_id "{run_id}" twice; give each run its own')
        self._live[run.slot] = start = replace(start, run_id=run_id, started_at=sent_at)
        await self._noted.call(start)
        return start

    async def _request(self, case: Case, run: Run, seconds: float) -> Json:
        files: list[Json] = [{"name": each.key, "context": each.context} for each in case.fixtures]
        if self._accepts["file_urls"]:
            for file, fixture in zip(files, case.fixtures, strict=True):
                # It may wait as long to be started as it may then take.
                file["url"] = await self._store.fixture_url(fixture, 2 * seconds)
        metadata = {"experiment_id": self._experiment_id, **run.slot._asdict()}
        model = {"model": self._model} if self._model else {}
        return {"input": case.input, **model, "files": files, "metadata": metadata}

    async def _follow(
        self, start: Start, run: Run, seconds: float, patience: float, unwatched: bool
    ) -> None:
        self._live[run.slot], run.run_id = start, start.run_id
        run.session_ids, run.started_at = [start.run_id], start.started_at
        run.traced = run.spans_from_elsewhere = self._traced

        queued = False

        async def look() -> Json:
            nonlocal unwatched, queued
            status = await retried(partial(self._harness.status, run.run_id, patience), patience)
            unwatched &= status["status"] in ENDED and not status.get("duration_seconds")
            queued = status["status"] == "queued"
            return status

        status = await until_ended(look, seconds - _since(start.started_at))
        run.duration_seconds = _since(start.started_at)
        run.doubtful_seconds = run.duration_seconds if unwatched else 0
        if status is None and queued:
            error = (
                f"it was still queued after {seconds:g} s; lower --concurrency or raise --timeout"
            )
            run.fail(error + await self._stop(run.slot, patience), "unreachable")
        elif status is None:
            run.fail(time_is_up(seconds) + await self._stop(run.slot, patience))
        else:
            del self._live[run.slot]
            _take_status(run, status)
        # What a run left behind helps to explain its failure, but is not worth waiting for.
        await self._collector.collect(run, patience if run.status == "completed" else 0, patience)

    async def _give_up(self, slots: list[Slot], seconds: float) -> None:
        """Stop runs, having noted it, since a harness may report them as failed or completed."""
        stopping = [replace(self._live[s], stopped=True) for s in slots if s in self._live]
        if stopping and self._accepts["stop"]:
            with suppress(EvalkitError, TimeoutError):  # They must be stopped even so.
                async with asyncio.timeout(_LAST_CALLS):
                    for first in range(0, len(stopping), MAX_BATCH):
                        await self._note(stopping[first : first + MAX_BATCH])
        await asyncio.gather(*(self._stop(slot, seconds) for slot in slots))

    async def _stop(self, slot: Slot, seconds: float) -> str:
        """The end of a message that says what became of the run."""
        if (start := self._live.get(slot)) is None:
            return ""
        if not self._accepts["stop"]:
            return "; the harness does not accept stop, so it may still be running"
        ending = ""
        try:
            await retried(partial(self._harness.stop, start.run_id, seconds), seconds)
        except Fault as fault:
            ending = f"; it may still be running, since {fault}"
        self._live.pop(slot, None)
        return ending

    async def _note(self, starts: list[Start]) -> list[None]:
        await self._store.record_starts(starts)
        return [None] * len(starts)


def _take_status(run: Run, status: Json) -> None:
    run.answer, run.output = status.get("answer"), status.get("output")
    run.model = status.get("model") or run.model
    if status.get("artifacts") is not None:
        run.artifacts = [{"path": artifact["path"]} for artifact in status["artifacts"]]
    if 0 < (own := status.get("duration_seconds") or 0) < run.duration_seconds:
        # The wait for its spans counts from its end, which must not move earlier.
        run.started_at = times.to_iso(time.time_ns() - int(own * times.SECOND))
        run.duration_seconds = float(own)
    error = shorten(status.get("error") or "", _MAX_ERROR)
    if status["status"] == "failed":
        run.fail(error or "the harness reports that it failed, and gives no error")
    elif status["status"] == "cancelled":
        run.fail(f"it was cancelled on the harness{error and f': {error}'}", "unreachable")


def _now() -> str:
    return times.to_iso(time.time_ns())


def _since(moment: str) -> float:
    return max(0.0, (time.time_ns() - times.from_iso(moment)) / times.SECOND)
