"""The list of an agent's runs."""

from collections.abc import Iterable, Iterator
from itertools import chain, islice
from typing import Any

from evalkit.collector.queries import segments
from evalkit.collector.queries.listed import END, Listed, RunReader
from evalkit.collector.queries.segments import Stretch
from evalkit.collector.queries.terms import Search
from evalkit.collector.sessions.summary import decode_breakdown
from evalkit.domain.errors import Invalid
from evalkit.domain.times import SECOND
from evalkit.rpc.v1 import sessions_pb2 as pb

DEFAULT_LIMIT, MAX_LIMIT = 50, 1000
_FIRST_BATCH = 200
_MAX_SEGMENTS = 64


def window(request: Any) -> tuple[int, int]:
    until = request.until if request.HasField("until") else END
    if request.HasField("since") and until <= request.since:
        raise Invalid("until must be later than since; a date means the start of that day in UTC")
    return request.since, until


def list_runs(reader: RunReader, request: pb.ListRunsRequest) -> pb.ListRunsResponse:
    limit = request.limit if request.HasField("limit") else DEFAULT_LIMIT
    if not 1 <= limit <= MAX_LIMIT:
        raise Invalid(f"limit must be from 1 to {MAX_LIMIT:,}; use offset for more")
    search, period = Search.of(request), window(request)
    if request.offset or any(search):
        found = list(islice(_Finder(reader, search, request.offset).runs(*period), limit + 1))
        indexed = iter(reader.listed([each for each in found[:limit] if isinstance(each, str)]))
        runs = [next(indexed) if isinstance(each, str) else each for each in found[:limit]]
        more = len(found) > limit
    else:
        runs = reader.newest(*period, limit + 1)
        more = len(runs) > limit
    return pb.ListRunsResponse(
        runs=map(run_summary, runs[:limit]), next_offset=request.offset + limit if more else None
    )


class _Finder:
    """Goes through the matches, newest first, from the index wherever it has a segment."""

    def __init__(self, reader: RunReader, search: Search, offset: int) -> None:
        self._reader, self._search, self._skip = reader, search, offset

    def runs(self, since: int, until: int) -> Iterator[Listed | str]:
        """The index gives only ids."""
        rest, size = segments.stretches(self._reader, since, until), 3
        while rest:
            some, rest, size = rest[:size], rest[size:], min(size * 4, _MAX_SEGMENTS)
            ids = [stretch.id for stretch in some if stretch.id]
            places = segments.places_matching(self._reader, ids, self._search)
            for stretch in some:
                for run in self._within(stretch, places):
                    if self._skip:
                        self._skip -= 1
                    else:
                        yield run

    def _within(self, stretch: Stretch, places: dict[str, list[int]]) -> Iterable[Listed | str]:
        if not stretch.id:
            parts = self._reader.in_parts(stretch.since, stretch.until, _FIRST_BATCH)
            return filter(self._search.matches, chain.from_iterable(parts))
        matching = places.get(stretch.id, ()) if any(self._search) else range(stretch.runs)
        if not matching or (stretch.whole and len(matching) <= self._skip):
            self._skip -= len(matching)
            return ()
        [(_, part)] = segments.read_parts(self._reader, [stretch.id], segments.RUNS)
        ids, starts = segments.decode_runs(part)
        return (ids[i] for i in matching if stretch.since <= starts[i] < stretch.until)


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
        calls_without_tokens=run.calls_without_tokens,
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
