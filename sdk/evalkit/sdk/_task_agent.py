"""The run loop's agent for SDK runs: the user's task, called in this process."""

import asyncio
import inspect
import shutil
import tempfile
import time
import traceback
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager, nullcontext, suppress
from copy import deepcopy
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from evalkit.domain import times
from evalkit.domain.cases import Case
from evalkit.domain.errors import Invalid
from evalkit.domain.runs import Run, known_seconds
from evalkit.domain.transcript import shorten
from evalkit.runs.loop import Interrupted, time_is_up
from evalkit.runs.threads import Threads
from evalkit.sdk._binding import Task, take_result
from evalkit.sdk._loop_time import Overlap, Stopwatch, Turns
from evalkit.sdk._results import Fixture

if TYPE_CHECKING:
    from evalkit.sdk._run_spans import RunSpans

_MAX_ERROR = 8_000


@dataclass(frozen=True)
class TaskAgent:
    task: Task
    threads: Threads
    task_threads: Threads
    """Apart from the rest, so that with a concurrency of 1 the task always has the same thread."""
    experiment_id: str | None
    model: str | None
    fixtures: Mapping[str, Path]
    """By sha256."""
    traced: bool
    has_tokens: bool
    spans: "RunSpans | None"
    """None without OpenTelemetry, when spans can still come from another process."""
    turns: Turns
    overlap: Overlap | None
    """None if the user has chosen how many runs overlap."""

    async def invoke(self, case: Case, run: Run, seconds: float | None) -> None:
        run.model, run.session_ids = self.model, [run.run_id]
        run.traced, run.spans_from_elsewhere = self.traced, self.has_tokens
        given = deepcopy(case.input)
        if isinstance(given, dict):
            given.pop("files", None)
        metadata = {
            "session_id": run.run_id,
            "experiment_id": self.experiment_id,
            "case_id": case.id,
            "repetition": run.repetition,
            "tags": list(case.tags),
        }
        turn = self.overlap.turn() if self.overlap else nullcontext()
        async with turn, self._files(case) as files:
            values = {"input": given, "files": files, "model": self.model, "metadata": metadata}
            with self.spans.around(run) if self.spans else nullcontext():
                # In a task of its own, so that the context variables it sets reach no other run.
                await asyncio.create_task(self._timed(run, values, seconds))

    async def leave(self, stop_reason: str) -> None:
        pass

    async def flush(self) -> str:
        return await self.threads.call(self.spans.flush) if self.spans else ""

    async def _timed(self, run: Run, values: Mapping[str, Any], seconds: float | None) -> None:
        """From the task's first step to its last, since others may block the loop around them."""
        run.started_at, watch = times.to_iso(time.time_ns()), Stopwatch(self.turns)
        with suppress(TimeoutError):
            async with watch.timeout(seconds) as limit:
                await self._call(run, values)
        took, doubtful = run.duration_seconds, run.doubtful_seconds = watch.read()
        if limit.expired() or (seconds and took - doubtful > seconds):
            run.fail(time_is_up(seconds))
        if self.overlap:
            self.overlap.count(watch.has_blocked(), known_seconds(took, doubtful) is None)

    async def _call(self, run: Run, values: Mapping[str, Any]) -> None:
        try:
            task = self.task
            returned = task(values) if task.is_async else await self.task_threads.call(task, values)
            if inspect.isawaitable(returned):
                returned = await returned
        except KeyboardInterrupt:
            raise Interrupted from None
        except BaseException as error:
            if (current := asyncio.current_task()) and current.cancelling():
                raise asyncio.CancelledError from None
            return run.fail(_described(error))
        try:
            take_result(run, returned)
        except Invalid as error:
            run.fail(str(error))

    @asynccontextmanager
    async def _files(self, case: Case) -> AsyncIterator[list[Fixture]]:
        """Copies, because a task may change or delete the files that it is given."""
        if not (case.fixtures and self.task.takes("files")):
            yield []
            return
        with tempfile.TemporaryDirectory(prefix="evalkit-", ignore_cleanup_errors=True) as folder:
            files = [Fixture(f.key, Path(folder, f.key), f.context) for f in case.fixtures]
            for fixture, file in zip(case.fixtures, files, strict=True):
                await self.threads.call(shutil.copyfile, self.fixtures[fixture.sha256], file.path)
            yield files


def _described(error: BaseException) -> str:
    """The exception in a line, then its traceback from the task on."""
    ours = (__name__, Task.__module__, Threads.__module__)
    frames = error.__traceback__
    while frames and frames.tb_frame.f_globals.get("__name__") in ours:
        frames = frames.tb_next
    headline = " ".join(traceback.format_exception_only(error)[0].split())
    details = "".join(traceback.format_exception(type(error), error, frames))
    return f"{shorten(headline, 500)}\n{shorten(details, _MAX_ERROR)}"
