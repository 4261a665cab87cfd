"""When a run's spans count as all there."""

import time
from collections.abc import Sequence

from evalkit.domain import times
from evalkit.domain.jsontext import Json
from evalkit.domain.runs import Run, Slot
from evalkit.domain.scores import Missing
from evalkit.runs.batches import MAX_BATCH
from evalkit.runs.store import Store

EXPORT_DELAY = 6.0
"""Seconds: stock exporters hold spans for 5, and then need a moment to deliver them."""

TRACE_TIMEOUT = 30.0


def first_look(run: Run, trace_timeout: float) -> float:
    """Seconds from now until no stock exporter can still be holding the run's spans."""
    return _left(run, min(EXPORT_DELAY, trace_timeout)) if run.spans_from_elsewhere else 0


def patience(run: Run, trace_timeout: float) -> float:
    """Seconds from now until missing spans are given up on."""
    return _left(
        run, trace_timeout if run.spans_from_elsewhere else min(EXPORT_DELAY, trace_timeout)
    )


def _left(run: Run, seconds: float) -> float:
    """Counted from the run's own end, so that the waits of all runs overlap."""
    ended = times.from_iso(run.started_at or "1970-01-01") / times.SECOND + run.duration_seconds
    return min(seconds, max(0.0, ended + seconds - time.time()))


def take_reading(run: Run, reading: Json, export_problem: str) -> None:
    run.trajectory, run.spans = reading["trajectory"], reading["spans"]
    run.mapping_version = reading["mapping_version"]
    if reading["pending"]:
        run.missing_evidence = "the server is still assembling its spans"
    elif run.stray_span:
        run.missing_evidence = (
            f'the span "{run.stray_span}" began outside any run while this one was going; start '
            "the agent's threads with contextvars.copy_context().run, or put work that is no "
            "run's under tracing.eval_run(None)"
        )
    elif run.spans < run.expected_spans:
        cause = export_problem or "the rest were lost or never ended"
        if len(run.session_ids) > 1 and not export_problem:
            cause += f', or none came for the session "{run.session_ids[-1]}"'
        run.missing_evidence = (
            f"the server holds {run.spans} of its {run.expected_spans} spans: {cause}"
        )
    else:
        run.missing_evidence = reading["missing_evidence"]


async def spans_held(store: Store, runs: Sequence[Run]) -> list[int]:
    """The count for each run; for one that is not traced, its own."""
    traced = [run for run in runs if run.traced]
    held: dict[Slot, int] = {}
    for start in range(0, len(traced), MAX_BATCH):
        some = traced[start : start + MAX_BATCH]
        readings = (await store.read_sessions(some, counts_only=True))["runs"]
        held |= {run.slot: reading["spans"] for run, reading in zip(some, readings, strict=True)}
    return [held.get(run.slot, run.spans) for run in runs]


def must_run_again(run: Run, held: int) -> bool:
    """Whether the run has no verdict, and scoring it again could not give it one."""
    if run.status != "completed" or run.outcome not in (None, "incomplete"):
        return run.status == "unreachable"
    if run.scores is None:
        # Its process died between storing the run and delivering the spans.
        return run.traced and not run.spans_from_elsewhere and held < run.expected_spans
    lacked = any(isinstance(score, Missing) for score in run.scores.values())
    return lacked and held <= run.spans
