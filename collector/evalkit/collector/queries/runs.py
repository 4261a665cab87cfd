"""The list of an agent's runs."""

from collections.abc import Iterator
from itertools import islice
from typing import Any

from evalkit.collector.queries.listed import Listed, RunReader
from evalkit.collector.queries.terms import Search
from evalkit.collector.sessions.summary import decode_breakdown
from evalkit.domain.errors import Invalid
from evalkit.domain.times import LATEST, SECOND
from evalkit.rpc.v1 import sessions_pb2 as pb

DEFAULT_LIMIT, MAX_LIMIT = 50, 1000
_MAX_BATCH = 2000


def window(request: Any) -> tuple[int, int]:
    return request.since, request.until if request.HasField("until") else LATEST


def list_runs(reader: RunReader, request: pb.ListRunsRequest) -> pb.ListRunsResponse:
    limit = request.limit if request.HasField("limit") else DEFAULT_LIMIT
    if not 1 <= limit <= MAX_LIMIT:
        raise Invalid(f"limit must be from 1 to {MAX_LIMIT:,}; use offset for more")
    end = request.offset + limit
    matching = filter(Search.of(request).matches, _scan(reader, *window(request), end + 1))
    runs = list(islice(matching, request.offset, end + 1))
    return pb.ListRunsResponse(
        runs=map(run_summary, runs[:limit]), next_offset=end if len(runs) > limit else None
    )


def _scan(reader: RunReader, since: int, until: int, count: int) -> Iterator[Listed]:
    """Newest first, beginning with a batch of `count`."""
    while True:
        count = min(count, _MAX_BATCH)
        yield from (runs := reader.newest(since, until, count))
        if len(runs) < count:
            return
        until, count = runs[-1].started_at, count * 8


def run_summary(run: Listed) -> pb.RunSummary:
    breakdown = decode_breakdown(run.breakdown)
    ratings = [rating for rating in run.ratings if rating is not None]
    return pb.RunSummary(
        run_id=run.run_id,
        source=run.source,
        started_at=run.started_at,
        duration_seconds=run.duration / SECOND,
        status="error" if run.failed else "ok",
        user=run.user,
        question=run.question,
        answer=run.answer,
        spans=run.spans,
        llm_calls=run.llm_calls,
        tool_calls=run.tool_calls,
        tool_errors=run.tool_errors,
        prompt_tokens=run.prompt_tokens,
        completion_tokens=run.completion_tokens,
        cached_tokens=run.cached_tokens,
        cost_usd=run.cost_usd,
        models=sorted(filter(None, breakdown.models)),
        tools=sorted(breakdown.tools),
        experiment_id=run.experiment_id,
        case_id=run.case_id,
        repetition=run.repetition,
        score=run.outcome,
        feedback=len(run.ratings),
        rating=sum(ratings) / len(ratings) if ratings else None,
    )
